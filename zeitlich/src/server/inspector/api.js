// The HTTP API, and the shapes of its answers.

/**
 * @typedef {Record<"input_tokens" | "output_tokens" | "cache_read_tokens" | "cache_write_tokens" | "reasoning_tokens", number>} Usage
 * @typedef {{id: string, kind: "approval" | "answer" | "sign_in" | "visit" | "form" | "signal" | "sleep" | "outcome",
 *   run_id: string, agent: string, tool: string, call_id: string | null, arguments: string, reason: string | null, url: string | null,
 *   form: string | null, deadline: string | null}} Pending
 * @typedef {{run_id: string, thread_id: string, parent: string | null, root: string, agent: string, title: string,
 *   is_workflow: boolean, status: string, error: {message: string} | null, started_at: string, worked_ms: number, turns: number,
 *   usage: Usage, positions: {from: number, to: number}, metadata: Record<string, string>, pending: Pending[],
 *   cost_usd: number | null, sent: {message_id: string, text: string, is_in_thread: boolean}[], sandbox_id: string | null,
 *   forked_from: {run_id: string, turn: number} | null}} Run
 * @typedef {{item: string, verdict: string} & Record<"run_id" | "tool" | "call_id" | "text" | "arguments" | "by" | "note" | "at", string | null>} Decision
 * @typedef {{id: string, command: string}} Job
 * @typedef {string | number | Array<any>} Markup
 * @typedef {{id: string, name: string, arguments: string}} Call
 * @typedef {{type: string, name?: string, media_type?: string, data?: string}} Attachment
 * @typedef {{position: number, role: "user" | "assistant" | "tool", text: string, model?: string, calls?: Call[],
 *   cost_usd?: number | null, markdown?: Markup[], thinking?: string, served_model?: string | null, citations?: {url: string, title: string}[],
 *   attachments?: Attachment[], call_id?: string, is_error?: boolean, subagent?: {run_id: string, agent: string} | null}} Message
 * @typedef {{id: number, run_id: string, at: string, took_ms: number, message?: Message | null} & (
 *   {type: "user" | "steps" | "result" | "rewound", position: number} | {type: "reply", position: number | null, turn: number, usage: Usage} |
 *   {type: "compacted" | "pending" | "message_waits"} | {type: "subagent", position: number, step?: string, child_run_id: string, agent: string} |
 *   {type: "sandbox", provider: string, sandbox_id: string, change: string} |
 *   {type: "stopped", exit_reason: string})} Entry
 * @typedef {{id?: undefined, run_id: string} & ({type: "text" | "thinking", text: string} | {type: "discard_text"} |
 *   {type: "retrying", cause: string, wait_ms: number} | {type: "tool_progress", call_id: string, text: string})} Passing
 */

const TOKEN = "zeitlich.token";
/** How long the server may be silent before it counts as away, in milliseconds. */
const [READ_WAIT, WRITE_WAIT] = [8000, 60_000];

/** The server has stopped, is frozen, or cannot be reached. */
export class Away extends Error {
  constructor() {
    super("The server does not answer. Check that it runs; this page goes on once it is back.");
  }
}

/** Why the last request failed, if all others would too. It fires `change`. */
export const connection = Object.assign(new EventTarget(), { trouble: "" });

/** @param {string} trouble */
function report(trouble) {
  if (connection.trouble === trouble) return;
  connection.trouble = trouble;
  connection.dispatchEvent(new Event("change"));
}

/** For a request that may have to be sent again. `randomUUID` is only on secure pages. */
export const newId = () =>
  Array.from(crypto.getRandomValues(new Uint8Array(12)), (it) => it.toString(16).padStart(2, "0")).join("");

export class Refusal extends Error {
  /** @param {{code: string, message: string}} error */
  constructor({ code, message }) {
    super(message);
    this.code = code;
  }
}

/**
 * Keeps a token once the server has taken it, so that an old link does not replace a good one.
 * @param {string} typed What no header can hold is left out.
 */
export async function useToken(typed) {
  const token = typed.replace(/[^!-~]/g, "");
  await request("agents", {}, token);
  localStorage.setItem(TOKEN, token);
}

/** @param {unknown} error */
export const lacksToken = (error) => error instanceof Refusal && error.code === "no_token";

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
 * @param {string} [candidate] A token to try in place of the one that is kept.
 */
async function request(path, init, candidate) {
  const [token, headers] = [candidate ?? localStorage.getItem(TOKEN), new Headers(init.headers)];
  if (token) headers.set("Authorization", `Bearer ${token}`);
  const silence = new AbortController();
  const timer = setTimeout(() => silence.abort(), init.method ? WRITE_WAIT : READ_WAIT);
  const signal = AbortSignal.any([silence.signal, ...(init.signal ? [init.signal] : [])]);
  const response = await fetch(`api/${path}`, { ...init, headers, signal }).catch(() => null);
  clearTimeout(timer);
  init.signal?.throwIfAborted();
  // An application's own middleware may refuse in any form.
  const { error } = (response?.ok === false && (await response.json().catch(() => null))) || {};
  if (!response || error?.code === "stopping" || (!error && [502, 503, 504].includes(response.status))) {
    const away = new Away();
    report(away.message);
    throw away;
  }
  if (error?.code === "no_token") {
    const message =
      "The server does not take this token. It has a new token at each start: open the address that it printed.";
    report(candidate === undefined && token ? message : "");
    throw new Refusal({ code: error.code, message });
  }
  report("");
  if (response.ok) return response;
  throw new Refusal(error?.code ? error : { code: "other", message: `the server answered ${response.status}` });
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
 * @param {string} run
 * @param {number} after
 * @param {AbortSignal} signal
 */
export const events = (run, after, signal) =>
  request(`${pathOf(run)}/events?markdown=true`, { signal, headers: { "Last-Event-ID": `${after}` } });
