// An MCP server on stdio that misbehaves on request. It notes all that happens in the file $LOG.
// Its argument is `modern` (no handshake), `stubborn` (outlives its input) or nothing.
import { spawn } from "node:child_process";
import { appendFileSync, readFileSync } from "node:fs";
import { createInterface } from "node:readline";

const mode = process.argv[2];
const log = (line) => appendFileSync(process.env.LOG, `${line}\n`);
const send = (message) => console.log(JSON.stringify({ jsonrpc: "2.0", ...message }));
const text = (text) => ({ result: { content: [{ type: "text", text }] } });
const fresh = mode === "modern" ? { resultType: "complete", ttlMs: 0, cacheScope: "private" } : {};

const tools = {
  answer: (reply) => reply,
  hang: () => undefined,
  die_once: () =>
    readFileSync(process.env.LOG, "utf8").split("call die_once").length > 2 ? text("alive") : process.exit(1),
  variable: ({ name }) => text(process.env[name] ?? "unset"),
  "files.read": () => text("dot"),
  files_read: () => text("underscore"),
  "2fa/check": () => text("slash"),
};

function answer({ method, params }) {
  const capabilities = { tools: {} };
  if (method === "server/discover" && mode === "modern") {
    return { result: { ...fresh, supportedVersions: ["2026-07-28"], capabilities } };
  }
  if (method === "initialize" && mode !== "modern") {
    return { result: { protocolVersion: "2025-06-18", capabilities, serverInfo: { name: "odd", version: "1" } } };
  }
  if (method === "tools/list") {
    const all = Object.keys(tools).map((name) => ({ name, inputSchema: {}, annotations: { idempotentHint: true } }));
    const page = params?.cursor ? { tools: all.slice(2) } : { tools: all.slice(0, 2), nextCursor: "more" };
    return { result: { ...fresh, ...page } };
  }
  if (method === "tools/call") {
    log(`call ${params.name}`);
    return tools[params.name](params.arguments);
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
  const message = JSON.parse(line);
  if (message.method === "notifications/cancelled") log("cancelled");
  const reply = "id" in message && answer(message);
  if (reply) send({ id: message.id, ...reply });
}
log("closed");
