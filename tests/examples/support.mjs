import { once } from 'node:events';
import { createServer } from 'node:net';
import { fileURLToPath } from 'node:url';

export const example = (path) => fileURLToPath(new URL(`../../examples/${path}`, import.meta.url));

/** A message that has the stand-in's model play these replies. */
export const scripted = (label, ...replies) => `${label} ${JSON.stringify(replies)}`;

export const openGate = (standin, gate) => fetch(`${standin.url}/open/${gate}`, { method: 'POST' });

/** For a server whose address others must know before it starts. */
export async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}
