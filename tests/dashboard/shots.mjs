// Pictures of every page, light and dark, after some minutes of scripted turns.
import { join } from 'node:path';
import { test } from 'node:test';
import { setTimeout as pause } from 'node:timers/promises';
import { calling, startService, visit } from './rig.mjs';

const LOAD_MS = Number(process.argv[2]) * 1000;
const USERS = ['ada', 'bob', 'cyd', 'dee', 'eli', 'fay'];
const PAGES = { overview: '#/', turns: '#/turns', turn: '#/turns/refund-8841', usage: '#/usage' };

const taking = (delay_ms, ...content) => ({ delay_ms, content });
const call = (name, delay_ms, text) => ({ call: name, input: { delay_ms, text } });

const refund = [
  taking(900, 'Let me look at the order.', { delay_ms: 400 },
    call('find_order', 700, 'Order 8841: one kettle, 49.00 EUR'), call('track_parcel', 1500, 'Lost in transit'), call('read_policy', 450, 'Refund lost parcels.')),
  taking(800, 'The parcel is lost, so I will refund it.', { delay_ms: 500 }, { call: 'refund', input: { order: 8841, amount: '49.00 EUR' } }),
];

function scriptOf(n) {
  if (n % 97 === 11) return [{ content: ['Sorry.'], stop: n % 2 ? 'refusal' : 'max_tokens' }];
  if (n % 251 === 7) return calling(['refund', { order: n }]);
  return [taking(600 + (n % 7) * 150, call('find_order', 300 + (n % 5) * 200, 'Found.')), taking(900, 'Done.')];
}

test('pictures', async (t) => {
  const service = await startService(t, { tools: ['find_order', 'track_parcel', 'read_policy'], config: { concurrency: 10 } });
  await service.tell('settings', { record: false });
  let isBusy = true;
  const load = (async () => {
    for (let n = 0, start = Date.now(); isBusy; n++) {
      const user = `${USERS[n % USERS.length]}@example.com`;
      await service.run({ id: `turn-${4000 + n}`, user, tenant: n % 3 ? 'acme' : 'globex', chat: `chat-${n}`, script: scriptOf(n) });
      await pause(1000 / (3 + 1.6 * Math.sin((Date.now() - start) / 21_000)));
    }
  })();
  const page = await visit(t, service, '', { viewport: { width: 1280, height: 800 } });
  await pause(LOAD_MS);
  await service.tell('settings', { script: refund });
  await service.run({ id: 'refund-8841', tenant: 'acme', chat: 'support', priority: 'high', message: 'My kettle never came. Order 8841.', metadata: { ticket: 'T-2291' } });
  await service.reach('refund-8841', 'needs_action');

  for (const [name, hash] of Object.entries(PAGES)) {
    await page.goto(`${service.url}/${hash}`);
    await page.reload();
    await page.locator('h1').waitFor();
    for (const colorScheme of ['light', 'dark']) {
      await page.emulateMedia({ colorScheme });
      await page.screenshot({ path: join(process.env.BUILD_DIR, 'shots', `${name}-${colorScheme}.png`), fullPage: name !== 'turns' });
    }
  }
  isBusy = false;
  await load;
});
