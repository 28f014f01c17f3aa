// The HTTP API, and the shapes of its answers.

/**
 * @typedef {Record<"input_tokens" | "output_tokens" | "cache_read_tokens" | "cache_write_tokens" | "reasoning_tokens", number>} Usage
 * @typedef {{id: string, kind: "approval" | "answer" | "sign_in" | "visit" | "form" | "signal" | "sleep" | "outcome",
 *   run_id: string, agent: string, tool: string, arguments: string, reason: string | null, url: string | null,
 *   form: string | null, deadline: string | null}} Pending
 * @typedef {{run_id: string, thread_id: string, parent: string | null, root: string, agent: string, title: string,
 *   is_workflow: boolean, status: string, error: {message: string} | null, started_at: string, worked_ms: number, turns: number,
 *   usage: Usage, positions: {from: number, to: number}, metadata: Record<string, string>, pending: Pending[]}} Run
 * @typedef {{id: string, name: string, arguments: string}} Call
 * @typedef {{type: string, name?: string, media_type?: string, data?: string}} Attachment
 * @typedef {{position: number, role: "user" | "assistant" | "tool", text: string, model?: string, calls?: Call[],
 *   thinking?: string, served_model?: string | null, citations?: {url: string, title: string}[],
 *   attachments?: Attachment[], call_id?: string, is_error?: boolean, subagent?: {run_id: string, agent: string} | null}} Message
 * @typedef {{id: number, run_id: string, at: string, took_ms: number, message?: Message | null} & (
 *   {type: "user" | "steps" | "result" | "rewound", position: number} | {type: "reply", position: number | null, turn: number, usage: Usage} |
 *   {type: "compacted" | "pending"} | {type: "subagent", position: number, step?: string, child_run_id: string, agent: string} |
 *   {type: "sandbox", provider: string, sandbox_id: string, change: string} |
 *   {type: "stopped", exit_reason: string})} Entry
 * @typedef {{id?: undefined, run_id: string} & ({type: "text" | "thinking", text: string} | {type: "discard_text"} |
 *   {type: "retrying", cause: string, wait_ms: number} | {type: "tool_progress", call_id: string, text: string})} Passing
 */

const TOKEN = "zeitlich.token";

export class Refusal extends Error {
  /** @param {{code: string, message: string}} error */
  constructor({ code, message }) {
    super(message);
    this.code = code;
  }
}

/** @param {string} token What no header can hold is left out. */
export const rememberToken = (token) => localStorage.setItem(TOKEN, token.replace(/[^!-~]/g, ""));

/** @param {string} run */
export const pathOf = (run) => `runs/${encodeURIComponent(run)}`;

/** @param {string} run */
export const linkTo = (run) => `#/${pathOf(run)}`;

/** @param {Pick<Run, "status">} run */
export const isOpen = ({ status }) =>
  ["queued", "running", "waiting_for_store", "interrupted", "stalled", "waiting_for_input", "sleeping"].includes(
    status,
  );

/**
 * @param {string} path
 * @param {RequestInit} init
 */
async function request(path, init) {
  const [token, headers] = [localStorage.getItem(TOKEN), new Headers(init.headers)];
  if (token) headers.set("Authorization", `Bearer ${token}`);
  const response = await fetch(`api/${path}`, { ...init, headers });
  if (response.ok) return response;
  // An application's own middleware may refuse in any form.
  const body = await response.json().catch(() => null);
  throw new Refusal(
    body?.error?.code ? body.error : { code: "other", message: `the server answered ${response.status}` },
  );
}

/**
 * @param {string} path
 * @param {AbortSignal} [signal]
 */
export const get = async (path, signal) => (await request(path, { signal })).json();

/**
 * @param {string} path
 * @param {object | string} body A string is sent as it is.
 * @returns {Promise<Run>}
 */
export async function post(path, body = {}) {
  const headers = { "Content-Type": "application/json" };
  const json = typeof body === "string" ? body : JSON.stringify(body);
  return (await request(path, { method: "POST", headers, body: json })).json();
}

/**
 * Reads a run's events for as long as the connection lasts. `EventSource` cannot send the token.
 * @param {string} run
 * @param {number} after
 * @param {AbortSignal} signal
 * @param {(event: Entry | Passing) => void} receive
 * @returns {Promise<boolean>} Whether there are none left.
 */
export async function follow(run, after, signal, receive) {
  const response = await request(`${pathOf(run)}/events`, { signal, headers: { "Last-Event-ID": `${after}` } });
  if (response.status === 204 || !response.body) return true;
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let piece = await reader.read(); !piece.done; piece = await reader.read()) {
    const lines = piece.value.split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop() ?? "";
    for (const line of lines) if (line.startsWith("data:")) receive(JSON.parse(line.slice(5)));
  }
  return false;
}
