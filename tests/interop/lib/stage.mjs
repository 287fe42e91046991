// The stand-in and `turnq serve`, with its private Redis, for the length of one test `t`.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as pause } from 'node:timers/promises';

export const API_KEY = 'dummy-anthropic-key';
const PATIENCE_MS = 60_000;
const built = (name) => join(process.env.BUILD_DIR, name);
const cleanups = new WeakMap();

/** Runs `cleanup` when the test ends, before those that were given earlier. */
export function defer(t, cleanup) {
  if (!cleanups.has(t)) {
    cleanups.set(t, []);
    t.after(async () => {
      for (const each of cleanups.get(t)) await each();
    });
  }
  cleanups.get(t).unshift(cleanup);
}

/** Polls until `condition` gives something truthy, and returns that. */
export async function until(condition) {
  for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline; await pause(20)) {
    const value = await condition();
    if (value) return value;
  }
  assert.fail(`never came true: ${condition}`);
}

export function tempDir(t) {
  const dir = mkdtempSync(join(tmpdir(), 'turnq-'));
  defer(t, () => rmSync(dir, { recursive: true, force: true }));
  return dir;
}

/** Starts a program with a scrubbed environment. `out` and `err` grow; `done` gives its exit code. */
export function launch(t, program, args, { cwd, env, input } = {}) {
  const child = spawn(program, args, { cwd, env: { PATH: process.env.PATH, HOME: cwd, ...env } });
  const run = { pid: child.pid, out: '', err: '', done: once(child, 'close').then(([code]) => code) };
  child.stdout.setEncoding('utf8').on('data', (text) => { run.out += text; });
  child.stderr.setEncoding('utf8').on('data', (text) => { run.err += text; });
  child.stdin.end(input);
  defer(t, () => child.kill() && run.done);
  return run;
}

/** Puts a node:http or node:http2 server on a loopback port, and gives the port. */
export async function listen(t, server) {
  const sockets = new Set();
  server.on('connection', (socket) => sockets.add(socket));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  defer(t, () => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  return server.address().port;
}

export async function startStandin(t) {
  const run = launch(t, built('standin'), [JSON.stringify({ api_key: API_KEY })]);
  await until(() => run.out.endsWith('\n'));
  const url = `http://127.0.0.1:${run.out.trim()}`;
  return { url, ledger: async (pointer) => (await fetch(`${url}/ledger/${pointer}`)).json() };
}

/** `config` is added to one that points at `standin`. */
export async function startTurnq(t, standin, config) {
  const cwd = tempDir(t);
  const anthropic = { base_url: standin.url, api_key: API_KEY, ...config.anthropic };
  writeFileSync(join(cwd, 'turnq.json'), JSON.stringify({ listen: false, state_dir: cwd, ...config, anthropic }));
  const cli = async (args, input) => {
    const run = launch(t, built('turnq'), args, { cwd, input });
    return { code: await run.done, out: run.out, err: run.err };
  };
  const serve = launch(t, built('turnq'), ['serve'], { cwd });
  await until(async () => (await cli(['status'])).code === 0).catch(() => assert.fail(serve.err));

  /** Runs a turn to its end with that script for the model. Gives the turn and what `tail` printed. */
  async function turn(script, job = {}) {
    const id = randomUUID();
    const message = `${id} ${JSON.stringify(script)}`;
    const queued = await cli(['enqueue'], JSON.stringify({ id, user: 'ada@example.com', message, ...job }));
    assert.equal(queued.code, 0, queued.err);
    const { out } = await cli(['tail', '--json', id]);
    assert.deepEqual(await standin.ledger('rejected'), []);
    assert.doesNotMatch(serve.err, /Sanitizer|runtime error:/);
    const events = out.trim().split('\n').map((line) => JSON.parse(line));
    return { ...JSON.parse((await cli(['show', '--json', id])).out), events };
  }

  /** Runs a turn that makes these [name, input] calls at once, and must complete. */
  async function call(calls, job) {
    const content = calls.map(([name, input]) => ({ call: name, input }));
    const { state, error, messages, events } = await turn([{ content }, 'Done.'], job);
    assert.equal(state, 'completed', `${JSON.stringify(error)}\n${serve.err}`);
    return { results: messages[2].content, events };
  }

  return { cli, turn, call, pid: serve.pid };
}

export const textOf = ({ content }) => (typeof content === 'string' ? content : content[0].text);

/** The URL of a turnq from startTurnq() whose config has `listen: '127.0.0.1:0'`. */
export async function urlOf(turnq) {
  const host = await until(async () => JSON.parse((await turnq.cli(['status', '--json'])).out).hosts[0]);
  return `http://${host.listen}`;
}
