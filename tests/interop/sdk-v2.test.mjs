// Servers built on @modelcontextprotocol/server 2.x.
import assert from 'node:assert/strict';
import { createServer } from 'node:http';
import { test } from 'node:test';
import { toNodeHandler } from '@modelcontextprotocol/node';
import { createMcpHandler, McpServer } from '@modelcontextprotocol/server';
import { createShop, goShopping } from './lib/shop.mjs';
import { listen, startStandin, startTurnq } from './lib/stage.mjs';

/** Gives the headers of each request that the server got. */
async function shopAt(t, options, settings) {
  const shop = createShop();
  const handle = toNodeHandler(createMcpHandler(() => shop.stock(McpServer), options));
  const seen = [];
  const port = await listen(t, createServer((request, response) => {
    seen.push(request.headers);
    handle(request, response);
  }));
  const standin = await startStandin(t);
  const turnq = await startTurnq(t, standin, { mcpServers: { shop: { url: `http://127.0.0.1:${port}/mcp`, ...settings } } });
  await goShopping(turnq, standin, shop);
  return seen;
}

const versions = (seen) => [...new Set(seen.map((headers) => headers['mcp-protocol-version']).filter(Boolean))];

for (const [name, options] of Object.entries({ 'of both eras': {}, 'that rejects legacy clients': { legacy: 'reject' } })) {
  test(`server 2.x: a modern chat, with x-mcp-header, with a server ${name}`, async (t) => {
    const seen = await shopAt(t, options);
    assert.deepEqual(versions(seen), ['2026-07-28']);
    assert.ok(seen.some((headers) => headers['mcp-param-city'] === '=?base64?S8O2bG4=?='));
  });
}

test('server 2.x: a chat pinned to the legacy era', async (t) => {
  assert.deepEqual(versions(await shopAt(t, {}, { era: 'legacy' })), ['2025-11-25']);
});
