// The dialog with what a run has done to files.

import { get, pathOf } from "./api.js";
import { diff, linesOf } from "./calls.js";
import { button, h } from "./dom.js";
import { visible } from "./format.js";
import { open } from "./prompt.js";

/** The files beyond this many are drawn once they are opened. */
const OPEN_FILES = 10;

/** @param {string} run */
export async function showChanges(run) {
  /** @type {{files: {path: string, kind: string, patch: string}[]}} */
  const { files } = await get(`${pathOf(run)}/diff`);
  const views = files.map(({ path, kind, patch }, index) => {
    const summary = h("summary", "", h("span", "headline", visible(path)), h("span", "chip", kind));
    const element = h("details", { className: "call", open: index < OPEN_FILES }, summary);
    const lines = linesOf(patch);
    const firstHunk = lines.findIndex((line) => line.startsWith("@@"));
    element.ontoggle = () => {
      if (element.children.length === 1)
        element.append(h("div", "body", diff(firstHunk < 0 ? ["no text to show"] : lines.slice(firstHunk))));
    };
    return element;
  });
  const dialog = h("dialog", { className: "wide", ariaLabel: "Changes" }, h("h2", "", "Changes"), ...views);
  if (files.length === 0) dialog.append(h("p", "meta", "The run has changed no file."));
  dialog.append(
    h(
      "footer",
      "",
      button("", "Close", () => dialog.close()),
    ),
  );
  open(dialog);
}
