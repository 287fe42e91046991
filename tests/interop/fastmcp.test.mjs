// Servers built on FastMCP, in Python.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { launch, startStandin, startTurnq, tempDir, textOf, until, urlOf } from './lib/stage.mjs';

const program = fileURLToPath(new URL('lib/fastmcp_shop.py', import.meta.url));
const dataOf = ({ results }) => JSON.parse(textOf(results[0]));

test('FastMCP', async (suite) => {
  const python = launch(suite, join(process.env.CONDA_BIN, 'python'), [program], { cwd: tempDir(suite) });
  await until(() => python.out.endsWith('\n')).catch(() => assert.fail(python.err));
  const urls = JSON.parse(python.out);

  for (const kind of ['stateful', 'stateless']) {
    await suite.test(`a chat with a ${kind} server, through its redirect from /mcp/`, async (t) => {
      const standin = await startStandin(t);
      const turnq = await startTurnq(t, standin, { mcpServers: { shop: { url: `${urls[kind]}/mcp/` } } });
      const first = await turnq.call([['refund', { city: 'Köln' }], ['restock', {}], ['refund', {}]], { chat: 'c' });
      assert.deepEqual(first.results.map((result) => result.is_error ?? false), [false, true, true]);
      assert.equal(dataOf(first).city, 'Köln');
      assert.match(textOf(first.results[1]), /The supplier is away/);
      assert.ok(first.events.some(({ type }) => type === 'tool_progress'));
      assert.match(JSON.stringify((await standin.ledger('model/0/body')).system), /Be fair to customers\./);

      const second = await turnq.call([['refund', { city: 'Bonn' }]], { chat: 'c' });
      assert.equal(dataOf(second).session === dataOf(first).session, kind === 'stateful');
    });
  }

  await suite.test('registering, signing in and refreshing at its authorization server', async (t) => {
    const turnq = await startTurnq(t, await startStandin(t), {
      listen: '127.0.0.1:0',
      public_url: 'https://turnq.example.com',
      mcpServers: { shop: { url: `${urls.oauth}/mcp`, auth: { type: 'oauth' } } },
    });
    const link = await turnq.cli(['connect', '--no-wait', '--user', 'ada@example.com', 'shop']);
    assert.equal(link.code, 0, link.err);
    const { pathname, search } = new URL((await fetch(link.out, { redirect: 'manual' })).headers.get('location'));
    const page = await fetch(`${await urlOf(turnq)}${pathname}${search}`);
    assert.match(await page.text(), /^Connected to shop/);

    const seen = new Set();
    for (let round = 0; round < 3; round++) {
      for (const token of dataOf(await turnq.call([['expire_tokens', {}]], { chat: 'c' })).refresh_tokens) seen.add(token);
    }
    assert.equal(seen.size, 3);
  });
});
