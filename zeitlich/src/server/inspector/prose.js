// A model's text, as the server has parsed its Markdown. Links and HTML stay plain text.

import { button, h } from "./dom.js";
import { visible } from "./format.js";

/** How much of a text is laid out before somebody asks for the rest. */
const FIRST = 20_000;

/** Each has the direction of its own text. @type {(keyof HTMLElementTagNameMap)[]} */
const BLOCKS = ["p", "h3", "li", "td"];
/** @type {(keyof HTMLElementTagNameMap)[]} */
const OTHERS = ["blockquote", "ul", "ol", "pre", "code", "em", "strong", "table", "tr", "hr"];

/**
 * @param {import("./api.js").Markup} node
 * @param {boolean} isCode
 * @returns {Node | string}
 */
function build(node, isCode) {
  if (!Array.isArray(node)) return isCode ? visible(`${node}`) : `${node}`;
  const [name, ...children] = node;
  const element = h([...BLOCKS, ...OTHERS].find((it) => it === name) ?? "span", {});
  if (element instanceof HTMLOListElement) element.start = children.shift();
  if (BLOCKS.includes(name)) element.dir = "auto";
  for (const child of children) element.append(build(child, name === "pre" || name === "code"));
  // An item takes its direction only from children that set none.
  if (name === "li" && element.firstChild instanceof HTMLElement) element.firstChild.removeAttribute("dir");
  return element;
}

/** @param {import("./api.js").Message} message */
export const prose = ({ text, markdown }) =>
  markdown
    ? h("div", "prose", ...markdown.map((node) => build(node, false)))
    : clipped(text, (shown) => h("div", { className: "prose said", dir: "auto" }, shown));

/**
 * @param {string} text
 * @param {(text: string) => HTMLElement} show
 */
export function clipped(text, show) {
  if (text.length <= FIRST) return show(text);
  const element = h("div", "", show(text.slice(0, FIRST)));
  const all = `Show all ${text.length.toLocaleString("en")} characters`;
  element.append(button("more", all, () => element.replaceChildren(h("pre", "plain", visible(text)))));
  return element;
}
