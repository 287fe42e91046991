// For `node --require`: a server that names no host listens on loopback, not on every interface.
// Giving listen() a host would make it asynchronous, which the conformance suite does not expect.
const { Server } = require('node:net');

const bind = Server.prototype._listen2;
if (!bind) throw new Error('This version of Node cannot be held to loopback');

Server.prototype._listen2 = function (address, port, family, ...rest) {
  return address ? bind.call(this, address, port, family, ...rest) : bind.call(this, '127.0.0.1', port, 4, ...rest);
};
