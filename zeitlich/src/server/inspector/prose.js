// A model's text, with code, emphasis, headings and lists set off. Links and HTML stay plain text.

import { button, h } from "./dom.js";
import { visible } from "./format.js";

/** How much of a text is laid out before somebody asks for the rest. */
const FIRST = 20_000;

/** @param {string} line */
const spans = (line) =>
  line.split(/(`[^`]+`|\*\*[^*]+\*\*)/).map((part, index) => {
    if (index % 2 === 0) return part;
    return part.startsWith("`") ? h("code", "", part.slice(1, -1)) : h("strong", "", part.slice(2, -2));
  });

/** @param {string} line */
function paragraph(line) {
  const [start = "", indent = "", mark] = /^( *)(#{1,6}|[-*]|\d{1,3}\.) +/.exec(line) ?? [];
  const content = spans(line.slice(start.length));
  if (!mark) return h("p", { dir: "auto" }, ...content);
  if (mark.startsWith("#")) return h("p", "heading", ...content);
  return h(
    "p",
    indent ? "item inner" : "item",
    h("span", "mark", mark.endsWith(".") ? mark : "•"),
    h("span", "", ...content),
  );
}

/** @param {string} text */
export const prose = (text) =>
  clipped(text, (shown) => {
    const element = h("div", "prose");
    for (const [index, part] of shown.split(/^ *```.*\n?/m).entries()) {
      if (index % 2 === 1) element.append(h("pre", "", visible(part.trimEnd())));
      else for (const line of part.split("\n")) if (line.trim()) element.append(paragraph(line));
    }
    return element;
  });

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
