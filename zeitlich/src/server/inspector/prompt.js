// Where the user writes: the box below a transcript, and the dialog for a new run or a fork.

import { button, h } from "./dom.js";

/**
 * Enter sends, and Shift+Enter starts a line. The text stays if sending fails.
 * @param {string} label
 * @param {(text: string) => Promise<unknown>} send
 */
export function composer(label, send) {
  const box = h("textarea", { rows: 1, ariaLabel: "Message" });
  const submit = button("primary", label, async () => {
    if (!box.value.trim()) return box.focus();
    await send(box.value);
    box.value = "";
  });
  box.onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    submit.click();
  };
  return { box, submit, element: h("div", "composer", box, submit) };
}

/**
 * @param {{title: string, hint: string, label: string, extra?: HTMLElement | false}} words
 * @param {(text: string) => Promise<unknown>} send
 */
export function ask({ title, hint, label, extra }, send) {
  const dialog = h("dialog", { ariaLabel: title });
  const { box, submit } = composer(label, (text) => send(text).then(() => dialog.close()));
  Object.assign(box, { rows: 5, autofocus: true, placeholder: "What should the agent do?" });
  const footer = h(
    "footer",
    "",
    extra,
    button("", "Close", () => dialog.close()),
    submit,
  );
  dialog.append(h("h2", "", title), h("p", "meta", hint), box, footer);
  dialog.onclose = () => dialog.remove();
  document.body.append(dialog);
  dialog.showModal();
}
