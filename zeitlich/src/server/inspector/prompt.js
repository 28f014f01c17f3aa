// Where the user writes: the box below a transcript, and the dialog for a new run or a fork.

import { newId } from "./api.js";
import { button, h, isEnter } from "./dom.js";

/**
 * Enter sends, and Shift+Enter starts a line. The text stays if sending fails, and has the same id when it is sent again.
 * @param {string} label
 * @param {(text: string, id: string) => Promise<unknown>} send It may give an address to go to.
 * @param {string} [draft] The name under which the tab keeps what is not sent yet.
 */
export function composer(label, send, draft) {
  /** @type {{text: string, sent?: string, id?: string}} */
  const state = JSON.parse((draft && sessionStorage.getItem(draft)) || '{"text": ""}');
  const box = h("textarea", { rows: 1, ariaLabel: "Message", value: state.text });
  const save = () => {
    state.text = box.value;
    if (draft) sessionStorage.setItem(draft, JSON.stringify(state));
  };
  box.oninput = save;
  const submit = button("primary", label, async () => {
    const text = box.value;
    if (!text.trim()) return box.focus();
    if (state.sent !== text || !state.id) [state.sent, state.id] = [text, newId()];
    save();
    const next = await send(text, state.id);
    // What was typed meanwhile stays.
    if (box.value.startsWith(text)) box.value = box.value.slice(text.length);
    state.id = undefined;
    save();
    if (typeof next === "string") location.assign(next);
  });
  box.onkeydown = (event) => {
    if (!isEnter(event) || event.shiftKey) return;
    event.preventDefault();
    submit.click();
  };
  return { box, submit, element: h("div", "composer", box, submit) };
}

/**
 * @param {{title: string, hint: string, label: string, extra?: HTMLElement | false}} words
 * @param {(text: string, id: string) => Promise<unknown>} send
 */
export function ask({ title, hint, label, extra }, send) {
  const dialog = h("dialog", { ariaLabel: title });
  const { box, submit } = composer(label, async (text, id) => {
    const next = await send(text, id);
    dialog.close();
    return next;
  });
  Object.assign(box, { rows: 5, autofocus: true, placeholder: "What should the agent do?" });
  const footer = h(
    "footer",
    "",
    extra,
    button("", "Close", () => dialog.close()),
    submit,
  );
  dialog.append(h("h2", "", title), h("p", "meta", hint), box, footer);
  open(dialog);
}

/**
 * @param {{title: string, hint: string, label: string}} words
 * @param {() => Promise<unknown>} action
 */
export function confirmFirst({ title, hint, label }, action) {
  const dialog = h("dialog", { ariaLabel: title }, h("h2", "", title), h("p", "meta", hint));
  const yes = button("danger", label, () => action().then(() => dialog.close()));
  dialog.append(
    h(
      "footer",
      "",
      button("", "Keep it", () => dialog.close()),
      yes,
    ),
  );
  open(dialog);
}

/** @param {HTMLDialogElement} dialog */
export function open(dialog) {
  dialog.onclose = () => dialog.remove();
  document.body.append(dialog);
  dialog.showModal();
}
