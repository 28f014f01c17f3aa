// Following a run's events. A browser has six connections to a server for all its tabs, so few may stay open.

import { events } from "./api.js";

/** @typedef {(event: import("./api.js").Entry | import("./api.js").Passing) => void} Receive */

const LOCKS = ["zeitlich.stream.1", "zeitlich.stream.2", "zeitlich.stream.3"];
/** A tab that may not keep its stream hangs up after this many milliseconds of silence. */
const BRIEF = 200;

/**
 * Reads events for as long as the connection lasts, or as this tab may keep it.
 * @param {string} run
 * @param {number} after
 * @param {AbortSignal} signal
 * @param {Receive} receive
 * @returns {Promise<boolean>} Whether there are none left.
 */
export async function follow(run, after, signal, receive) {
  const keeping = (/** @type {boolean} */ mayKeep) => read(run, after, signal, receive, mayKeep);
  if (document.hidden) return keeping(false);
  // Only a secure page has locks.
  if (!navigator.locks) return keeping(true);
  for (const name of LOCKS) {
    const isOver = await navigator.locks.request(name, { ifAvailable: true }, (lock) => lock && keeping(true));
    if (isOver !== null) return isOver;
  }
  return keeping(false);
}

/**
 * `EventSource` cannot send the token.
 * @param {string} run
 * @param {number} after
 * @param {AbortSignal} signal
 * @param {Receive} receive
 * @param {boolean} mayKeep
 */
async function read(run, after, signal, receive, mayKeep) {
  const response = await events(run, after, signal);
  if (response.status === 204 || !response.body) return true;
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let [unfinished, heardAt] = ["", Date.now()];
  const watch = setInterval(() => {
    if ((!mayKeep || document.hidden) && Date.now() - heardAt >= BRIEF) reader.cancel().catch(() => {});
  }, BRIEF / 2);
  try {
    for (let piece = await reader.read(); !piece.done; piece = await reader.read()) {
      const lines = piece.value.split("\n");
      lines[0] = unfinished + lines[0];
      unfinished = lines.pop() ?? "";
      for (const line of lines.filter((it) => it.startsWith("data:"))) {
        const event = JSON.parse(line.slice(5));
        if (event.id) heardAt = Date.now();
        // A part of a reply would only flicker.
        if (event.id || mayKeep) receive(event);
      }
      if (unfinished) heardAt = Date.now();
    }
  } finally {
    clearInterval(watch);
  }
  return false;
}
