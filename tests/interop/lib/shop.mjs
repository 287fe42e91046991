// A small shop's tools, for an McpServer of either SDK generation, and the chat that tries them.
import assert from 'node:assert/strict';
import { z } from 'zod';
import { textOf } from './stage.mjs';

const PIXEL = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==';
const say = (text) => ({ content: [{ type: 'text', text }] });

export function createShop() {
  const refunds = [];
  let open;
  const refunded = new Promise((resolve) => { open = resolve; });

  function stock(McpServer) {
    const server = new McpServer({ name: 'shop', version: '1.0.0' }, { instructions: 'Be fair to customers.' });
    const tool = (name, shape, run, more) => server.registerTool(name, { inputSchema: z.object(shape), ...more }, run);

    // Ends only after a refund, so the two must run at once, and they finish out of order.
    tool('balance', {}, async () => {
      await refunded;
      return { ...say('See the figures.'), structuredContent: { euros: 12 } };
    }, { outputSchema: z.object({ euros: z.number() }), annotations: { readOnlyHint: true } });

    tool('refund', { city: z.string().meta({ 'x-mcp-header': 'City' }) }, async ({ city }, context) => {
      const { _meta, notify = context.sendNotification } = context.mcpReq ?? context;
      await notify({ method: 'notifications/progress', params: { progressToken: _meta.progressToken, progress: 1 } });
      refunds.push(city);
      open();
      return say(`Refunded in ${city}`);
    });
    tool('photo.take', {}, () => ({ content: [{ type: 'image', mimeType: 'image/png', data: PIXEL }] }));
    tool('restock', {}, () => { throw new Error('The supplier is away'); });
    return server;
  }

  return { stock, refunds };
}

/** Two turns of one chat. `progress` is false for a server that cannot stream any. */
export async function goShopping(turnq, standin, shop, { progress = true } = {}) {
  const { results, events } = await turnq.call(
    [['balance', {}], ['refund', { city: 'Köln' }], ['restock', {}], ['refund', { city: 7 }]], { chat: 'c' });
  assert.deepEqual(results.map((result) => result.is_error ?? false), [false, false, true, true]);
  assert.deepEqual(JSON.parse(textOf(results[0])), { euros: 12 });
  assert.equal(textOf(results[1]), 'Refunded in Köln');
  assert.match(textOf(results[2]), /The supplier is away/);
  assert.deepEqual(shop.refunds, ['Köln']);
  assert.equal(events.some(({ type }) => type === 'tool_progress'), progress);

  const { tools, system } = await standin.ledger('model/0/body');
  assert.equal(tools.length, 4);
  assert.match(JSON.stringify(system), /Be fair to customers\./);
  const { results: [photo] } = await turnq.call([[tools[2].name, {}]], { chat: 'c' });
  assert.deepEqual(photo.content[0].source, { type: 'base64', media_type: 'image/png', data: PIXEL });
}
