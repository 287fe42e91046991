// Servers built on @modelcontextprotocol/sdk 1.x.
import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { createServer } from 'node:http';
import { test } from 'node:test';
import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js';
import { EmptyResultSchema } from '@modelcontextprotocol/sdk/types.js';
import { createShop, goShopping } from './lib/shop.mjs';
import { listen, startStandin, startTurnq, textOf, until } from './lib/stage.mjs';

async function stage(t, build, options, config) {
  const sessions = new Map();
  const port = await listen(t, createServer(async (request, response) => {
    const id = request.headers['mcp-session-id'];
    if (id && !sessions.has(id)) return response.writeHead(404).end();
    let transport = sessions.get(id);
    if (!transport) {
      transport = new StreamableHTTPServerTransport({
        ...options,
        onsessioninitialized: (opened) => sessions.set(opened, transport),
        onsessionclosed: (closed) => sessions.delete(closed),
      });
      await build(McpServer).connect(transport);
    }
    await transport.handleRequest(request, response);
  }));
  const standin = await startStandin(t);
  const turnq = await startTurnq(t, standin, { mcpServers: { shop: { url: `http://127.0.0.1:${port}/mcp` } }, ...config });
  return { sessions, standin, turnq };
}

const stateful = { sessionIdGenerator: randomUUID };

for (const [name, options] of Object.entries({
  'a stateful server that streams': stateful,
  'a stateful server that answers in JSON': { ...stateful, enableJsonResponse: true },
  'a stateless server': {},
})) {
  test(`sdk 1.x: a chat with ${name}`, async (t) => {
    const shop = createShop();
    const { sessions, standin, turnq } = await stage(t, shop.stock, options, { timeouts: { session_idle_ms: 100 } });
    await goShopping(turnq, standin, shop, { progress: !options.enableJsonResponse });
    await until(() => sessions.size === 0);
  });
}

test('sdk 1.x: a forgotten session is opened again, and the call runs once', async (t) => {
  const shop = createShop();
  const { sessions, turnq } = await stage(t, shop.stock, stateful);
  await turnq.call([['refund', { city: 'Oslo' }]], { chat: 'c' });
  assert.equal(sessions.size, 1);
  sessions.clear();

  await turnq.call([['refund', { city: 'Bern' }]], { chat: 'c' });
  assert.deepEqual(shop.refunds, ['Oslo', 'Bern']);
});

test("sdk 1.x: the server's ping is answered in mid-call", async (t) => {
  const { turnq } = await stage(t, () => {
    const server = new McpServer({ name: 'pinger', version: '1.0.0' });
    server.registerTool('knock', {}, async ({ sendRequest }) => {
      await sendRequest({ method: 'ping' }, EmptyResultSchema);
      return { content: [{ type: 'text', text: 'Someone is in' }] };
    });
    return server;
  }, stateful);
  const { results } = await turnq.call([['knock', {}]]);
  assert.equal(textOf(results[0]), 'Someone is in');
});
