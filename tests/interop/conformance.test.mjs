// The official MCP conformance suite, through driver.c. A scenario can pass while it tests nothing,
// so conformance.json holds how many checks each must pass. A null there is one that turnq fails.
import assert from 'node:assert/strict';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { launch, tempDir, until } from './lib/stage.mjs';

const here = (path) => fileURLToPath(new URL(path, import.meta.url));
const expected = JSON.parse(readFileSync(here('conformance.json')));
const onLoopback = [join(process.env.CONDA_BIN, 'node'), '--require', here('lib/loopback.cjs')];

async function node(t, args) {
  const run = launch(t, onLoopback[0], [...onLoopback.slice(1), ...args], { cwd: tempDir(t) });
  return { code: await run.done, text: run.out + run.err };
}

async function runSuite(t, args) {
  const cwd = tempDir(t);
  const socket = join(cwd, 'redis');
  launch(t, 'redis-server', ['--port', '0', '--unixsocket', socket, '--save', ''], { cwd });
  await until(() => existsSync(socket));
  const command = `${join(process.env.BUILD_DIR, 'driver')} unix://${socket}`;
  const suite = here('node_modules/@modelcontextprotocol/conformance/dist/index.js');
  const run = await node(t, [suite, 'client', '--command', command, '--timeout', '90000', ...args]);
  assert.doesNotMatch(run.text, /Sanitizer|runtime error:/);
  return run;
}

/** Runs all of a revision's scenarios at once. Gives their counts, and the names of the required. */
async function runRevision(t, revision) {
  const { text } = await runSuite(t, ['--requirements', revision]);
  const counts = {};
  for (const [, mark, name, passed, rest] of text.matchAll(/^([✓✗]) (\S+): (\d+) passed, (.*)$/gm)) {
    counts[name] = mark === '✓' && rest === '0 failed' ? Number(passed) : null;
  }
  const unscored = [...text.matchAll(/^ {2}[✓✗] (\S+) \(/gm)].map(([, name]) => name);
  return { counts, required: Object.keys(counts).filter((name) => !unscored.includes(name)) };
}

/** This scenario times a reconnection, so it does not share the machine with the others. */
async function runAlone(t, name, revision) {
  const { code, text } = await runSuite(t, ['--scenario', name, '--spec-version', revision]);
  return code === 0 ? Number(text.match(/Passed: (\d+)\/\1, 0 failed/)[1]) : null;
}

test('a server that names no host is held to loopback', async (t) => {
  const script = 'const server = net.createServer().listen(0); console.log(server.address().address); server.close()';
  assert.equal((await node(t, ['--eval', script])).text, '127.0.0.1\n');
});

for (const revision of Object.keys(expected)) {
  test(`conformance to ${revision}, as docs/mcp.md states it`, async (t) => {
    const { counts, required } = await runRevision(t, revision);
    if ('sse-retry' in counts) counts['sse-retry'] = await runAlone(t, 'sse-retry', revision);
    assert.deepEqual(counts, expected[revision]);

    const passed = required.filter((name) => counts[name]);
    const checks = passed.reduce((sum, name) => sum + counts[name], 0);
    const row = `| ${revision} | ${passed.length} of ${required.length} | ${checks} |`;
    t.diagnostic(row);
    assert.ok(readFileSync(here('../../docs/mcp.md'), 'utf8').includes(row), `docs/mcp.md lacks ${row}`);
  });
}
