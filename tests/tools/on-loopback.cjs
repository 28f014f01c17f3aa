// Preloaded into a server that would listen on every interface. It writes the port to $PORT_FILE, if that is set.
const { Server } = require("node:net");
const { writeFileSync } = require("node:fs");

/** @typedef {(this: Server, address: string, port: number, family: number, ...rest: unknown[]) => void} Bind */

// Giving `listen` a host would put off the binding, and some servers ask for their port at once.
const internals = /** @type {{_listen2: Bind}} */ (/** @type {unknown} */ (Server.prototype));
const bind = internals._listen2;
internals._listen2 = function (_address, port, _family, ...rest) {
  bind.call(this, "127.0.0.1", port, 4, ...rest);
  const [file, bound] = [process.env.PORT_FILE, this.address()];
  if (file && bound && typeof bound === "object") writeFileSync(file, `${bound.port}\n`);
};
