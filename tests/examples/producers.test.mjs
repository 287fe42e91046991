import assert from 'node:assert/strict';
import { test } from 'node:test';
import { launch, startStandin, startTurnq, tempDir, until } from '../interop/lib/stage.mjs';
import { example, freePort, openGate, scripted } from './support.mjs';

const ADA = 'ada@example.com';
const RESULTS = 'turnq:{default}:results';

async function stage(t) {
  const port = String(await freePort());
  const server = launch(t, 'redis-server', ['--bind', '127.0.0.1', '--port', port, '--save', ''], { cwd: tempDir(t) });
  await until(() => server.out.includes('Ready to accept'));
  const env = { TURNQ_REDIS_URL: `redis://127.0.0.1:${port}` };
  const standin = await startStandin(t);
  const turnq = await startTurnq(t, standin, { redis: env.TURNQ_REDIS_URL, app_tools: { ask: {} } });
  async function redis(...words) {
    const run = launch(t, 'redis-cli', ['-p', port, ...words]);
    await run.done;
    return run.out;
  }
  const python = (message) => launch(t, process.env.PYTHON, [example('python/producer.py'), ADA, 'c', message], { env });
  const node = (...messages) => launch(t, 'node', [example('node/producer.mjs'), ADA, ...messages], { env });
  return { standin, turnq, redis, python, node };
}

async function reports(run, count) {
  await until(() => run.out.split('\n').length > count || run.err);
  assert.equal(run.err, '');
  return run.out.trim().split('\n').map((line) => JSON.parse(line));
}

test('Python streams an answer, goes on with its chat, and reports a failure', async (t) => {
  const { standin, python } = await stage(t);
  const first = python(scripted('a', { content: [{ type: 'text', deltas: ['Olá, ', { gate: 'rest' }, 'Ada.'] }] }));
  await until(() => first.out || first.err);
  assert.equal(first.out, 'Olá, ', first.err);
  await openGate(standin, 'rest');
  assert.equal(await first.done, 0, first.err);
  assert.equal(first.out, 'Olá, Ada.\n');

  const second = python(scripted('b', { status: 401 }));
  assert.equal(await second.done, 1);
  assert.match(second.err, /refused the key/);
  assert.equal((await standin.ledger('model/1/body')).messages.length, 3);
});

test('Node reports each turn once through its consumer group, also those that it missed', async (t) => {
  const { turnq, redis, node } = await stage(t);
  const first = node('One', scripted('waits', { content: [{ call: 'ask' }] }), 'Two');
  const seen = await reports(first, 2);
  assert.deepEqual(seen.map(({ text }) => text).sort(), ['You said: One', 'You said: Two']);
  assert.deepEqual(seen.map(({ input_tokens }) => input_tokens), [100, 100]);
  await until(async () => /pending\n0\n[^]*entries-read\n3\n/.test(await redis('XINFO', 'GROUPS', RESULTS)));
  process.kill(first.pid);
  await first.done;

  // As if it had crashed with two entries in hand, of which one has been erased since.
  await turnq.turn(['Erased.'], { user: 'bob@example.com' });
  await turnq.turn(['Taken.']);
  await redis('XREADGROUP', 'GROUP', 'billing', 'main', 'STREAMS', RESULTS, '>');
  await turnq.cli(['forget', '--user', 'bob@example.com']);
  await turnq.turn(['Missed.']);
  assert.deepEqual((await reports(node(), 2)).map(({ text }) => text), ['Taken.', 'Missed.']);
});
