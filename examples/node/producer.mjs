// Enqueues each message as a one-off turn, then reports every turn that ends until it is stopped.
// usage: node producer.mjs USER [MESSAGE...]
import { randomUUID } from 'node:crypto';
import { createClient } from 'redis';

const KEY = 'turnq:{default}';
const RESULTS = `${KEY}:results`;
const GROUP = 'billing';
const CONSUMER = process.env.CONSUMER ?? 'main'; // One name for each process that shares the work.

const redis = await createClient({ url: process.env.TURNQ_REDIS_URL }).connect();
const call = async (command, name, argument) => JSON.parse(await redis.sendCommand([command, name, '1', KEY, argument]));

await redis.xGroupCreate(RESULTS, GROUP, '0', { MKSTREAM: true }).catch((error) => {
  if (!error.message.startsWith('BUSYGROUP')) throw error;
});

const [user, ...messages] = process.argv.slice(2);
for (const message of messages) {
  await call('FCALL', 'turnq_enqueue', JSON.stringify({ id: randomUUID(), user, message }));
}

async function report({ id, state, usage }) {
  if (state === 'needs_action') return; // It will come again when it ends, with all its usage.
  const turn = await call('FCALL_RO', 'turnq_get', id); // Null once it has expired or been erased.
  console.log(JSON.stringify({ id, state, text: turn?.text, ...JSON.parse(usage) }));
}

// "0" gives what this consumer took and never acknowledged, as after a crash; ">" gives what is new.
// So an entry can come twice: store it under its turn's id.
for (let id = '0'; ; ) {
  const streams = await redis.xReadGroup(GROUP, CONSUMER, { key: RESULTS, id }, { BLOCK: 2000, COUNT: 100 });
  const entries = streams?.[0].messages ?? [];
  for (const entry of entries) {
    if (entry.message) await report(entry.message); // An erased user's entries are empty.
    await redis.xAck(RESULTS, GROUP, entry.id);
  }
  if (entries.length === 0) id = '>';
}
