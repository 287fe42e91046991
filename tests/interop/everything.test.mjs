// The reference server, @modelcontextprotocol/server-everything, over stdio.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { API_KEY, startStandin, startTurnq, textOf } from './lib/stage.mjs';

const program = fileURLToPath(new URL('node_modules/@modelcontextprotocol/server-everything/dist/index.js', import.meta.url));

test('server-everything: every kind of result, progress, and an environment of its own', async (t) => {
  const standin = await startStandin(t);
  const everything = { command: 'node', args: [program, 'stdio'], env: { OWNER: '${user}', TOKEN: '${secret.notes}' } };
  const turnq = await startTurnq(t, standin, { mcpServers: { everything } });
  assert.equal((await turnq.cli(['secret', 'set', '--user', 'ada@example.com', 'notes'], 'the-notes-token')).code, 0);

  const { results, events } = await turnq.call([
    ['trigger-long-running-operation', { duration: 0.2, steps: 2 }],
    ['echo', { message: 'Köln' }],
    ['get-structured-content', { location: 'Chicago' }],
    ['get-tiny-image', {}],
    ['get-resource-links', { count: 1 }],
    ['get-env', {}],
    ['get-sum', { a: 'one', b: 2 }],
  ]);
  const [slow, echo, weather, image, links, env] = results;
  assert.deepEqual(results.map((result) => result.is_error ?? false), [false, false, false, false, false, false, true]);
  assert.match(textOf(slow), /completed/);
  assert.ok(events.some(({ type }) => type === 'tool_progress'));
  assert.equal(textOf(echo), 'Echo: Köln');
  assert.equal(typeof JSON.parse(textOf(weather)).temperature, 'number');
  assert.equal(image.content.find(({ type }) => type === 'image').source.media_type, 'image/png');
  assert.match(JSON.stringify(links.content), /demo:\/\/resource/);

  const { OWNER, TOKEN, ...rest } = JSON.parse(textOf(env));
  assert.deepEqual([OWNER, TOKEN], ['ada@example.com', '[redacted]']);
  assert.deepEqual(Object.keys(rest).filter((name) => !['PATH', 'LANG', 'HOME', 'TMPDIR'].includes(name)), []);
  assert.ok(!textOf(env).includes(API_KEY));
  assert.match(JSON.stringify((await standin.ledger('model/0/body')).system), /Everything/);
});
