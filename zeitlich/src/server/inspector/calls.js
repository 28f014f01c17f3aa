// A tool call: its arguments, its edits as diffs, and its result.

import { linkTo } from "./api.js";
import { h } from "./dom.js";
import { dot, duration, visible } from "./format.js";
import { clipped, prose } from "./prose.js";

/** Beyond this a diff is one block of text. */
const MOST_ROWS = 1500;
const EDITS = ["FileEdit", "FileMultiEdit"];
// biome-ignore lint/suspicious/noControlCharactersInRegex: a terminal's colour codes begin with one.
const COLOURS = /\x1b\[[\d;]*[mK]/g;

/**
 * None unless the arguments are an object that can be shown without rounding a number.
 * @param {string} text
 * @returns {Record<string, any> | null}
 */
export function parse(text) {
  try {
    let isExact = true;
    const value = JSON.parse(text, (_, it) => {
      isExact &&= typeof it !== "number" || Math.abs(it) <= Number.MAX_SAFE_INTEGER;
      return it;
    });
    return isExact && value?.constructor === Object ? value : null;
  } catch {
    return null;
  }
}

/**
 * @param {string[]} lines Those of a unified diff.
 * @param {number} first The number of the first new line, if no hunk says it.
 */
export function diff(lines, first = 0) {
  if (lines.length > MOST_ROWS) return h("pre", "plain", visible(lines.join("\n")));
  let [before, after] = [0, first];
  const rows = lines.map((line) => {
    const hunk = /^@@ -(\d+)\S* \+(\d+)/.exec(line);
    if (hunk) [before, after] = [Number(hunk[1]), Number(hunk[2])];
    const kind = { "+": "added", "-": "removed", " ": "same" }[line.charAt(0)];
    if (!kind) return h("div", "row hunk", visible(line));
    const number = kind === "removed" ? before : after;
    if (before && kind !== "added") before++;
    if (after && kind !== "removed") after++;
    const cells = [h("span", "number", number > 0 && `${number}`), h("span", "sign", line.charAt(0))];
    return h("div", `row ${kind}`, ...cells, h("span", "", visible(line.slice(1))));
  });
  return h("div", "diff", ...rows);
}

/** @param {string} text */
export const linesOf = (text) => (text ? text.replace(/\r?\n$/, "").split(/\r?\n/) : []);

/**
 * The diff of an edit that has not been made, so that only its own two texts are known.
 * @param {{old_string: string, new_string: string, replace_all?: boolean}} edit
 */
function proposed(edit) {
  const [old, next] = [edit.old_string.split("\n"), edit.new_string.split("\n")];
  const [head, tail] = /** @type {string[][]} */ ([[], []]);
  while (old.length > head.length && old[head.length] === next[head.length]) head.push(` ${old[head.length]}`);
  const room = Math.min(old.length, next.length) - head.length;
  while (tail.length < room && old.at(-1 - tail.length) === next.at(-1 - tail.length))
    tail.push(` ${old.at(-1 - tail.length)}`);
  const middle = (/** @type {string[]} */ lines, /** @type {string} */ sign) =>
    lines.slice(head.length, lines.length - tail.length).map((line) => sign + line);
  return [
    edit.replace_all ? "every match" : "one match",
    ...head,
    ...middle(old, "-"),
    ...middle(next, "+"),
    ...tail.reverse(),
  ];
}

/** @param {any} it */
const isEdit = (it) => typeof it?.old_string === "string" && typeof it.new_string === "string";

/**
 * Shows every argument, since an approval is for all of them.
 * @param {string} tool
 * @param {string} text
 * @param {string} [headline] A value that is already shown.
 */
export function argumentsOf(tool, text, headline) {
  const given = parse(text);
  if (!given) return [h("pre", "plain", visible(text))];
  let [rest, change] = [given, /** @type {string[]} */ ([])];
  if (tool === "FileWrite" && typeof given.content === "string") {
    change = ["the whole file; it replaces a file of this name", ...linesOf(given.content).map((line) => `+${line}`)];
    rest = { ...given, content: undefined };
  } else if (tool === "FileEdit" && isEdit(given)) {
    change = proposed(/** @type {any} */ (given));
    rest = { ...given, old_string: undefined, new_string: undefined, replace_all: undefined };
  } else if (tool === "FileMultiEdit" && Array.isArray(given.edits) && given.edits.every(isEdit)) {
    change = given.edits.flatMap(proposed);
    rest = { ...given, edits: undefined };
  }
  const shown = Object.keys(rest).find((name) => rest[name] === headline);
  const fields = Object.entries(rest).filter(([name, value]) => value !== undefined && name !== shown);
  const cells = fields.flatMap(([name, value]) => [
    h("dt", "", visible(name)),
    h("dd", "", visible(typeof value === "string" ? value : JSON.stringify(value, null, 2))),
  ]);
  return [
    cells.length > 0 && h("dl", "arguments", ...cells),
    change.length > 0 && diff(change, tool === "FileWrite" ? 1 : 0),
  ];
}

/** @param {import("./api.js").Message} message */
export const attachments = (message) =>
  (message.attachments ?? []).map((it) =>
    it.type === "image"
      ? h("img", { className: "picture", alt: "An attached image", src: `data:${it.media_type};base64,${it.data}` })
      : h("span", "chip", it.name),
  );

/** @param {import("./api.js").Call} call */
function headlineOf(call) {
  const given = parse(call.arguments) ?? {};
  const likely = [
    given.command,
    given.pattern,
    given.path,
    given.description === given.subagent ? given.prompt : given.description,
    given.subject,
    given.questions?.[0]?.question,
  ];
  return /** @type {string} */ (
    [...likely, ...Object.values(given)].find((it) => typeof it === "string") ?? call.arguments
  );
}

/**
 * @param {import("./api.js").Call} call
 * @param {{result?: import("./api.js").Message, status: string, tookMs?: number, progress?: string,
 *   child?: {id: string, agent: string}, step?: string}} state
 * @param {Map<string, boolean>} opened What the user has opened or closed, by call.
 */
export function callView(call, { result, status: progressed, tookMs, progress, child, step }, opened) {
  const headline = step ?? headlineOf(call);
  const succeeded = result !== undefined && !result.is_error && !result.text.startsWith("[Note: ");
  const madeDiff = succeeded && !step && EDITS.includes(call.name) ? linesOf(result.text).slice(1) : [];
  const changed = (/** @type {string} */ sign) => madeDiff.filter((line) => line.startsWith(sign)).length;
  const failedExit = call.name === "Bash" && /^exit code [^0]\d*/.exec(result?.text ?? "")?.[0];
  const isDenied = result?.is_error === true && result.text.startsWith("the call was denied");
  const isChanged = result?.text.startsWith("[Note: the person who approved this call changed") === true;
  const isSetAside = result?.text.startsWith("[Note: this call waits for a person") === true;
  const status = isSetAside ? "unknown" : isDenied ? "denied" : failedExit ? "failed" : progressed;
  const asked = call.name === "AskUserQuestion" ? parse(call.arguments)?.questions : undefined;
  const questions = succeeded && Array.isArray(asked) ? asked.map((it) => `${it?.question}`) : [];
  const summary = h(
    "summary",
    "",
    dot(status),
    h("span", "tool", visible(child?.agent ?? call.name)),
    h("span", "headline", visible((progress ?? headline).slice(0, 300))),
    madeDiff.length > 0 && h("span", "stat", h("ins", "", `+${changed("+")}`), h("del", "", `−${changed("-")}`)),
    failedExit && h("del", "", failedExit),
    isDenied && h("span", "chip", "denied"),
    isChanged && h("span", "chip paused", "arguments changed"),
    isSetAside && h("span", "chip", "waited while the agent replied"),
    call.name === "Bash" && parse(call.arguments)?.background === true && h("span", "chip", "background"),
    child && h("a", { href: linkTo(child.id) }, "Open run"),
    tookMs !== undefined && h("span", "took", duration(tookMs)),
  );
  const element = h("details", `call ${status}`, summary);
  const fill = () => {
    if (!element.open || element.children.length > 1) return;
    const shownWhole = headline.length < 60 && !headline.includes("\n") && !progress && !step ? headline : undefined;
    const output = (/** @type {string} */ text) => h("pre", "output", visible(text.replace(COLOURS, "")));
    if (questions.length > 0) {
      const asks = questions.map((it) => h("p", { className: "said", dir: "auto" }, visible(it)));
      const answer = h("p", { className: "said", dir: "auto" }, h("b", "", visible(result?.text ?? "")));
      return element.append(h("div", "body", h("div", "answer", ...asks, answer)));
    }
    const parts = madeDiff.length
      ? [diff(madeDiff)]
      : [
          ...argumentsOf(call.name, call.arguments, shownWhole),
          result?.text &&
            (child && succeeded && !step ? h("div", "answer", prose(result)) : clipped(result.text, output)),
          ...(result ? attachments(result) : []),
        ];
    element.append(h("div", "body", ...parts));
  };
  element.open =
    opened.get(call.id) ?? (isChanged || madeDiff.length > 0 || questions.length > 0 || result?.is_error === true);
  summary.onclick = () => opened.set(call.id, !element.open);
  element.ontoggle = fill;
  fill();
  return element;
}
