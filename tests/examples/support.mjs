import { fileURLToPath } from 'node:url';

export { freePort } from '../bench/lib/port.mjs';

export const example = (path) => fileURLToPath(new URL(`../../examples/${path}`, import.meta.url));

/** A message that has the stand-in's model play these replies. */
export const scripted = (label, ...replies) => `${label} ${JSON.stringify(replies)}`;

export const openGate = (standin, gate) => fetch(`${standin.url}/open/${gate}`, { method: 'POST' });
