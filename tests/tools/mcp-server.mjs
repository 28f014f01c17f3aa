// An MCP server on stdio that misbehaves on request. It notes all that happens in the file $LOG.
// Its argument is `modern` (no handshake), `strict` (ends unless the handshake comes first),
// `stubborn` (outlives its input) or nothing. $TOOLS lists further tools, which echo their arguments.
import { spawn } from "node:child_process";
import { appendFileSync, readFileSync } from "node:fs";
import { createInterface } from "node:readline";

/** @typedef {{name: string, cursor?: string, arguments: Record<string, string>}} Params */
/** @typedef {{id?: string | number, method?: string, params?: Params, result?: object}} Message */

const mode = process.argv[2];
const logFile = process.env.LOG ?? "";
const log = (/** @type {string} */ line) => appendFileSync(logFile, `${line}\n`);
const send = (/** @type {object} */ message) => console.log(JSON.stringify({ jsonrpc: "2.0", ...message }));
const text = (/** @type {string} */ text) => ({ result: { content: [{ type: "text", text }] } });
const fresh = mode === "modern" ? { resultType: "complete", ttlMs: 0, cacheScope: "private" } : {};
/** What waits for the client's responses. @type {Map<unknown, (result?: object) => void>} */
const asked = new Map();

/** @type {Record<string, (args: Record<string, string>, id: unknown) => object | undefined | Promise<object>>} */
const tools = {
  answer: (reply) => reply,
  hang: () => undefined,
  die_once: () => (readFileSync(logFile, "utf8").split("call die_once").length > 2 ? text("alive") : process.exit(1)),
  variable: ({ name }) => text(process.env[name] ?? "unset"),
  "files.read": () => text("dot"),
  files_read: () => text("underscore"),
  "2fa/check": () => text("slash"),
  write_bytes: ({ result }, id) => {
    process.stdout.write(Buffer.from(`{"jsonrpc":"2.0","id":${id},"result":${result}}\n`, "latin1"));
    return undefined;
  },
  question: async ({ message }, call) => {
    const [id, requestedSchema] = [`q${call}`, { type: "object", properties: { word: { type: "string" } } }];
    send({ id, method: "elicitation/create", params: { message, requestedSchema } });
    return text(JSON.stringify(await new Promise((resolve) => asked.set(id, resolve))));
  },
  pause: () => new Promise((resolve) => setTimeout(resolve, 300, text("paused"))),
};

/** @param {Message} request */
function answer({ id, method, params }) {
  const about = { capabilities: { tools: {} }, instructions: "Be brief.\nBe kind." };
  if (method === "server/discover" && mode === "modern") {
    return { result: { ...fresh, supportedVersions: ["2026-07-28"], ...about } };
  }
  if (method === "server/discover" && mode === "strict") process.exit(1);
  if (method === "initialize" && mode !== "modern") {
    return { result: { protocolVersion: "2025-06-18", ...about, serverInfo: { name: "odd", version: "1" } } };
  }
  if (method === "tools/list") {
    const own = Object.keys(tools).map((name) => ({ name, inputSchema: {}, annotations: { idempotentHint: true } }));
    const all = [...own, ...JSON.parse(process.env.TOOLS ?? "[]")];
    const page = params?.cursor ? { tools: all.slice(2) } : { tools: all.slice(0, 2) };
    return { result: { ...fresh, ...page, nextCursor: "more" } };
  }
  if (method === "tools/call" && params) {
    log(`call ${params.name}`);
    return params.name in tools ? tools[params.name](params.arguments, id) : text(JSON.stringify(params.arguments));
  }
  return { error: { code: -32601, message: "no such method" } };
}

log(`start ${process.pid}`);
console.error("more than a pipe holds\n".repeat(10_000));
if (mode === "stubborn") {
  log(`start ${spawn("sleep", ["100"]).pid}`);
  setTimeout(() => {}, 100_000);
}
for await (const line of createInterface({ input: process.stdin })) {
  /** @type {Message} */
  const message = JSON.parse(line);
  if (message.method === "notifications/cancelled") log("cancelled");
  if (!message.method) asked.get(message.id)?.(message.result);
  else if ("id" in message) Promise.resolve(answer(message)).then((it) => it && send({ id: message.id, ...it }));
}
log("closed");
