// Numbers, times and statuses as people read them.

import { h } from "./dom.js";

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

/** @param {number} number */
export const count = (number) => compact.format(number).replace("K", "k");

/**
 * @param {number} number
 * @param {string} noun
 */
export const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

/** @param {number} milliseconds */
export function duration(milliseconds) {
  const seconds = Math.round(milliseconds / 1000);
  if (milliseconds < 1) return "<1 ms";
  if (milliseconds < 1000) return `${Math.round(milliseconds)} ms`;
  if (seconds < 60) return `${(milliseconds / 1000).toFixed(1)} s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
  return `${Math.floor(seconds / 3600)} h ${Math.floor(seconds / 60) % 60} min`;
}

/** @param {string} time */
export function ago(time) {
  const minutes = Math.floor((Date.now() - Date.parse(time)) / 60_000);
  if (minutes < 1) return "now";
  if (minutes < 60) return `${minutes} min ago`;
  if (minutes < 1440) return `${Math.floor(minutes / 60)} h ago`;
  return new Date(time).toLocaleDateString(undefined, { month: "short", day: "numeric" });
}

/** @param {string} time */
export const clock = (time) => new Date(time).toLocaleTimeString(undefined, { hour12: false });

/** @param {import("./api.js").Usage} usage */
export const inputOf = (usage) => usage.input_tokens + usage.cache_read_tokens + usage.cache_write_tokens;

/** @param {import("./api.js").Usage} usage */
export const tokens = (usage) => `${count(inputOf(usage))} in · ${count(usage.output_tokens)} out`;

/** @param {number | null} usd */
export function cost(usd) {
  if (usd === null) return "cost unknown";
  return usd > 0 && usd < 0.0001 ? "<$0.0001" : `$${usd.toFixed(usd >= 1 || usd === 0 ? 2 : 4)}`;
}

/** @param {string} status */
export const statusName = (status) => (status === "waiting_for_input" ? "waiting" : status.replaceAll("_", " "));

/** @param {string} status */
export const dot = (status) => h("span", { className: `dot ${status}`, role: "img", ariaLabel: statusName(status) });

/**
 * Spells out what could hide or reorder the text around it, such as a command to approve.
 * @param {string} text
 */
export const visible = (text) =>
  text
    .replaceAll("\r\n", "\n")
    .replace(
      /[^\P{Cc}\n\t]|[\p{Bidi_Control}\u200b\u2060-\u2064\ufeff\u{e0000}-\u{e007f}]/gu,
      (hidden) => `\\u{${hidden.codePointAt(0)?.toString(16)}}`,
    );
