// Preloaded into a server that would listen on every interface. It writes the port to $PORT_FILE.
const { Server } = require("node:net");
const { writeFileSync } = require("node:fs");

const listen = Server.prototype.listen;
Server.prototype.listen = function (port, ready) {
  this.once("listening", () => writeFileSync(process.env.PORT_FILE, `${this.address().port}\n`));
  return listen.call(this, Number(port), "127.0.0.1", ready);
};
