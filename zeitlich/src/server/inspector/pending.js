// What a run waits for, with the buttons that decide it.

import { pathOf, post } from "./api.js";
import { argumentsOf, parse } from "./calls.js";
import { button, h, isEnter } from "./dom.js";
import { visible } from "./format.js";

/** For this long a new item takes no decision. It is longer than any double click. */
const UNREAD_MS = 900;

/** @typedef {{question: string, options?: {label: string, description?: string}[] | null, multi_select?: boolean | null}} Question */

/**
 * @param {Question} question
 * @param {string} group
 */
function field({ question, options, multi_select }, group) {
  const free = h("input", {
    type: "text",
    placeholder: options?.length ? "Or write your own" : "Your answer",
    ariaLabel: question,
  });
  const choices = (options ?? []).map(({ label, description }) => {
    const input = h("input", { type: multi_select ? "checkbox" : "radio", name: group, value: label });
    return {
      input,
      element: h(
        "label",
        "choice",
        input,
        h("span", "", h("b", "", visible(label)), description && h("small", "", visible(description))),
      ),
    };
  });
  const element = h(
    "fieldset",
    "",
    h("legend", "", visible(question)),
    h("div", "choices", ...choices.map((it) => it.element)),
    free,
  );
  // One answer is either chosen or written.
  element.oninput = ({ target }) => {
    if (multi_select) return;
    if (target === free) for (const { input } of choices) input.checked = false;
    else free.value = "";
  };
  const chosen = () => choices.filter(({ input }) => input.checked).map(({ input }) => input.value);
  return { question, element, answer: () => [...chosen(), free.value.trim()].filter(Boolean).join(", ") };
}

/** @typedef {{const: unknown, title?: string}} Titled */
/** @typedef {{type?: string, title?: string, description?: string, default?: unknown, enum?: unknown[], oneOf?: Titled[], anyOf?: Titled[], items?: Schema}} Schema */

/**
 * One field of a form. Its value is undefined while it is empty, and the server checks it.
 * @param {string} name
 * @param {Schema} schema
 * @param {string} group
 */
function formField(name, schema, group) {
  const { enum: plain, oneOf, anyOf } = schema.items ?? schema;
  const yesOrNo = schema.type === "boolean" ? [true, false] : [];
  const listed = [plain, oneOf, anyOf, yesOrNo].find(Array.isArray) ?? [];
  const isList = schema.type === "array";
  const choices = listed.map((it) => {
    const { const: value, title } = /** @type {Titled} */ (it && typeof it === "object" ? it : { const: it });
    const checked = [schema.default].flat().includes(value);
    const input = h("input", { type: isList ? "checkbox" : "radio", name: group, checked });
    return { value, input, element: h("label", "choice", input, h("span", "", visible(`${title ?? value}`))) };
  });
  const label = visible([schema.title ?? name, schema.description].filter(Boolean).join(": "));
  const free = h("input", { type: "text", placeholder: `${schema.default ?? ""}`, ariaLabel: label });
  const inputs = choices.length ? h("div", "choices", ...choices.map((it) => it.element)) : free;
  const value = () => {
    const chosen = choices.filter(({ input }) => input.checked).map((it) => it.value);
    if (choices.length) return isList && (chosen.length || schema.default) ? chosen : chosen[0];
    if (!free.value) return undefined;
    return schema.type === "string" || Number.isNaN(Number(free.value)) ? free.value : Number(free.value);
  };
  return { name, element: h("fieldset", "", h("legend", "", label), inputs), value };
}

/**
 * What an MCP server asks for: a form, or a page to open.
 * @param {import("./api.js").Pending} item
 * @param {(verb: string, body: object) => Promise<void>} send
 */
function serverRequest(item, send) {
  const schemas = Object.entries(parse(item.form ?? "{}")?.properties ?? {});
  const fields = schemas.map(([name, schema], index) => formField(name, Object(schema), `${item.id} ${index}`));
  const text = () => JSON.stringify(Object.fromEntries(fields.map((it) => [it.name, it.value()])));
  const url = item.url && /^https?:/.test(item.url) && item.url;
  const deadline = item.deadline && `denied at ${new Date(item.deadline).toLocaleString()}`;
  return h(
    "section",
    "pending",
    h("header", "", h("b", "", `${item.agent} calls ${item.tool}`), deadline && h("span", "meta", deadline)),
    h("p", "", visible(item.reason ?? "")),
    url && h("a", { className: "address", href: url, target: "_blank", rel: "noopener noreferrer" }, url),
    ...fields.map((it) => it.element),
    h(
      "footer",
      "",
      button("", "Decline", () => send("deny", {})),
      item.kind === "form"
        ? button("primary", "Answer", () => send("answer", { text: text() }))
        : button("primary", "Done", () => send("approve", {})),
    ),
  );
}

/**
 * A sleep, a signal, or a call whose outcome is unknown.
 * @param {import("./api.js").Pending} item
 * @param {(verb: string, body: object) => Promise<void>} send
 * @param {() => Promise<void>} decided
 */
function workflowWait(item, send, decided) {
  const until = item.deadline && `until ${new Date(item.deadline).toLocaleString()}`;
  const head = (/** @type {string} */ title) =>
    h("header", "", h("b", "", visible(title)), h("span", "meta", visible(item.reason ?? until ?? "")));
  if (item.kind === "sleep") return h("section", "pending", head(`${item.agent} sleeps at ${item.tool}`));
  const isSignal = item.kind === "signal";
  const label = isSignal ? "The signal's value, as JSON" : "The call's result, if it had its effect";
  const value = h("input", { type: "text", placeholder: label, ariaLabel: label });
  // As it was typed, since a browser would round its numbers.
  const signal = () => post(`${pathOf(item.run_id)}/signals/${encodeURIComponent(item.tool)}`, value.value);
  const buttons = isSignal
    ? [button("", "Decline", () => send("deny", {})), button("primary", "Send", () => signal().then(decided))]
    : [
        button("", "It failed", () => send("deny", {})),
        button("", "Call again", () => send("approve", {})),
        button("primary", "It worked", () => send("answer", { text: value.value || "null" })),
      ];
  return h(
    "section",
    "pending",
    head(isSignal ? `${item.agent} waits for the signal ${item.tool}` : `The outcome of ${item.tool} is unknown`),
    !isSignal && h("div", "body", ...argumentsOf(item.tool, item.arguments)),
    h("footer", "", value, ...buttons),
  );
}

/** @param {import("./api.js").Run["sent"]} sent */
export const sentView = (sent) =>
  h(
    "section",
    "pending",
    h("header", "", h("b", "", "Sent since the call was made")),
    ...sent.map((it) => h("p", { className: "said", dir: "auto" }, visible(it.text))),
  );

/**
 * Lets an approver write other arguments. They stay text, since a browser would round their numbers.
 * @param {import("./api.js").Pending} item
 */
function changes(item) {
  const given = parse(item.arguments);
  const shown = given ? JSON.stringify(given, null, 2) : item.arguments;
  const box = h("textarea", { ariaLabel: "Arguments", value: shown, rows: Math.min(12, shown.split("\n").length) });
  const note = h("input", { type: "text", placeholder: "A note for the record", ariaLabel: "Note" });
  const summary = h("summary", "", "Change the arguments, or add a note");
  const element = h("details", "change", summary, box, note);
  // What is folded away is not what the approver reads.
  const edited = () => (element.open && box.value !== shown ? box.value : undefined);
  return { element, arguments: edited, note: () => note.value };
}

/**
 * @param {string} root
 * @param {import("./api.js").Pending} item
 * @param {() => Promise<void>} decided
 */
export function pendingView(root, item, decided) {
  const view = itemView(root, item, decided);
  // It may have taken the place of one whose button was clicked twice.
  const buttons = [...view.querySelectorAll("button")];
  for (const it of buttons) it.disabled = true;
  setTimeout(() => {
    for (const it of buttons) it.disabled = false;
  }, UNREAD_MS);
  return view;
}

/**
 * @param {string} root
 * @param {import("./api.js").Pending} item
 * @param {() => Promise<void>} decided
 */
function itemView(root, item, decided) {
  const send = (/** @type {string} */ verb, /** @type {object} */ body) =>
    post(`${pathOf(root)}/${verb}`, { item: item.id, ...body }).then(decided);
  if (item.url || item.form) return serverRequest(item, send);
  if (["sleep", "signal", "outcome"].includes(item.kind)) return workflowWait(item, send, decided);
  const isApproval = item.kind === "approval";
  /** @type {Question[] | undefined} */
  const asked = !isApproval && item.tool === "AskUserQuestion" ? parse(item.arguments)?.questions : undefined;
  const questions = asked ?? (isApproval ? [] : [{ question: "The call's result" }]);
  const fields = questions.map((question, index) => field(question, `${item.id} ${index}`));
  const answer = () => {
    if (fields.some((it) => !it.answer())) throw new Error("Choose or write an answer to each question.");
    const answers = fields.map((it) => (fields.length > 1 ? `${it.question} ${it.answer()}` : it.answer()));
    return send("answer", { text: answers.join("\n") });
  };
  const reason = h("input", {
    type: "text",
    placeholder: "If you deny it, tell the model why",
    ariaLabel: "Reason for a denial",
  });
  const change = changes(item);
  const yes = isApproval
    ? button("primary", "Approve", () => send("approve", { arguments: change.arguments(), note: change.note() }))
    : button("primary", "Answer", answer);
  for (const { element } of fields) element.onkeydown = (event) => void (isEnter(event) && yes.click());
  const deadline = item.deadline && `denied at ${new Date(item.deadline).toLocaleString()}`;
  return h(
    "section",
    "pending",
    h(
      "header",
      "",
      h("b", "", asked ? `${item.agent} asks` : `${item.agent} wants to call ${item.tool}`),
      h("span", "meta", visible([item.reason, deadline].filter(Boolean).join(" · "))),
    ),
    !asked && h("div", "body", ...argumentsOf(item.tool, item.arguments)),
    isApproval && change.element,
    ...fields.map((it) => it.element),
    h(
      "footer",
      "",
      isApproval && reason,
      button("", isApproval ? "Deny" : "Decline", () => send("deny", { reason: reason.value, note: change.note() })),
      yes,
    ),
  );
}
