// The dashboard, as an operator uses it. browser.mjs fails any test whose page throws, breaks the
// content policy or loads something from elsewhere.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { openPage } from '../browser/browser.mjs';
import { until } from '../interop/lib/stage.mjs';
import { calling, signIn, startService, TOKEN, visit } from './rig.mjs';

const MARKUP = '<img src=x onerror=alert(1)><b id="x">\'&amp;';
const REFUSAL = [{ content: ['No.'], stop: 'refusal' }];

const turnAt = (id) => `#/turns/${encodeURIComponent(id)}`;
const see = (within, text) => within.getByText(text).first().waitFor();
const press = (within, name) => within.getByRole('button', { name, exact: true }).first().click();
const card = (page, name) => page.getByRole('region', { name });
const seeState = (page, state) => see(page.locator('.heading .badge'), state);
const seeRows = (page, ids) => until(async () => String(await page.locator('td a.id').allTextContents()) === String(ids));

test('it asks for the token, keeps it out of addresses, and forgets it', async (t) => {
  const service = await startService(t);
  const page = await openPage(t);
  const addresses = [];
  page.on('request', (request) => addresses.push(request.url()));
  const response = await page.goto(service.url);
  assert.match(response.headers()['content-security-policy'], /default-src 'none'/);
  await signIn(page, 'wrong');
  await see(page, 'That is not the API token.');
  await signIn(page);
  await see(page, 'taking turns');
  await page.reload();
  await see(page, 'taking turns');
  assert.deepEqual(addresses.filter((address) => address.includes(TOKEN) || !address.startsWith(service.url)), []);

  await press(page, 'Sign out');
  await page.getByLabel('API token').waitFor();
  assert.equal(await page.evaluate(() => sessionStorage.length + localStorage.length), 0);
  assert.equal((await service.api('/dashboard/nothing.js')).status, 404);
});

test('the overview follows the queue, and says why it is held', async (t) => {
  const service = await startService(t);
  const page = await visit(t, service, '');
  const legend = (title) => page.getByRole('figure', { name: title }).locator('.legend');
  await see(card(page, 'Hosts'), 'ready');
  await service.cli(['pause']);
  for (const id of ['a', 'b']) await service.run({ id });
  await see(page, 'The queue is paused.');
  await see(legend('Backlog'), 'queued 2');

  await service.cli(['resume']);
  await service.run({ id: 'c', script: REFUSAL });
  await see(page.locator('.tile[data-tone=completed] strong'), '2');
  await see(legend('Throughput'), /completed [1-9]/);
  await see(legend('Latency'), /waiting [\d.]+ m?s/);
  await see(card(page, 'Latest failures'), 'refusal');
  for (const period of ['15 min', '30 min']) {
    await page.getByRole('link', { name: period, exact: true }).click();
    await see(page, `2 in the last ${period}`);
  }
  assert.doesNotMatch(await page.locator('main').innerHTML(), /NaN|undefined/);

  await page.context().setOffline(true);
  await see(page, 'Not up to date');
  await page.context().setOffline(false);
  await page.locator('#trouble').waitFor({ state: 'hidden' });
});

test('turns are filtered and paged, and a refresh keeps what is being typed', async (t) => {
  const service = await startService(t);
  await service.run({ id: 'bad', user: 'bob+1@example.com', tenant: 'a&b', script: REFUSAL, state: 'failed' });
  const later = Array.from({ length: 50 }, (_, i) => `t-${i}`);
  for (const id of later) await service.run({ id, delay_ms: 600_000 });
  const page = await visit(t, service, '#/turns');
  await seeRows(page, later.toReversed());
  await see(page.locator('td'), /due in \d+ min/);
  assert.equal(await page.locator('select option:checked').textContent(), 'Any time');
  await page.getByRole('link', { name: 'Older' }).click();
  await seeRows(page, ['bad']);

  await page.getByRole('link', { name: 'bob+1@example.com' }).click();
  await until(async () => (await page.getByLabel('Tenant').inputValue()) === 'a&b');
  await seeRows(page, ['bad']);
  await page.getByRole('link', { name: 'completed' }).click();
  await see(page, 'No turn fits.');
  await page.getByRole('link', { name: 'Clear' }).click();
  await seeRows(page, later.toReversed());

  await page.getByLabel('Error code').fill('refusal');
  await service.run({ id: 'new', delay_ms: 600_000 });
  await page.getByRole('link', { name: 'new', exact: true }).waitFor();
  await page.getByLabel('Created').selectOption('Last hour');
  await press(page, 'Filter');
  await seeRows(page, ['bad']);
  assert.match(page.url(), /error=refusal&newer_than_ms=3600000$/);
  await page.getByLabel('Chat').fill('c');
  await press(page, 'Filter');
  await see(page, 'needs a user');

  await service.run({ id: 'first', chat: 'c', script: calling(['lookup', { gate: 'held' }]), state: 'running' });
  await service.run({ id: 'second', chat: 'c' });
  await page.getByLabel('User').fill('ada@example.com');
  await page.getByLabel('Error code').clear();
  await press(page, 'Filter');
  await see(page.locator('td'), /behind\s*first/);
  await service.tell('open/held', {});

  await page.getByLabel('Open a turn by id').fill('nothing');
  await page.keyboard.press('Enter');
  await see(page, 'Not found');
});

test('parallel calls are drawn side by side, between the model calls', async (t) => {
  const service = await startService(t, { tools: ['left', 'right'], agent: { model: 'm' } });
  await service.run({ id: 'a', script: calling(['left', { gate: 'held' }], ['right', { gate: 'held' }]) });
  await until(async () => (await service.ledger('waiting')).held === 2);
  const page = await visit(t, service, turnAt('a'));
  await see(page.locator('.timeline'), 'the round of left, right');
  await service.tell('open/held', {});
  await seeState(page, 'completed');
  await until(async () => (await page.locator('.timeline [data-tone=model]').count()) === 2);
  const rows = (name) => page.locator('.timeline li').filter({ has: page.getByTitle(name, { exact: true }) });
  const [first, left, right, last] = await Promise.all(
    [rows('m').first(), rows('left'), rows('right'), rows('m').last()].map((row) => row.locator('.track i').boundingBox()));
  assert.ok(left.x < right.x + right.width && right.x < left.x + left.width, 'they overlap in time');
  assert.ok(Math.abs(left.y - right.y) >= left.height, 'each has its own row');
  assert.ok(first.x <= left.x && left.x < last.x);
  await see(rows('m'), '160 in, 31% cached, 20 out');

  await page.getByRole('link', { name: 'Usage' }).click();
  await see(card(page, 'By tenant and model').getByRole('cell'), /^200$/);
});

test('a call is approved or denied, with its input shown exactly', async (t) => {
  const service = await startService(t);
  const input = '{"key":"yes","order":12345678901234567891,"sum":1e999,"to":"a\u202eb"}';
  const exact = { type: 'tool_use', id: 'toolu_1', name: 'refund', input: {}, deltas: [{ type: 'input_json_delta', partial_json: input }] };
  await service.run({ id: 'a', script: [{ content: [exact, { call: 'refund', input: { key: 'no' } }] }, 'Done.'], state: 'needs_action' });
  const page = await visit(t, service, turnAt('a'));
  const dialog = page.getByRole('dialog');
  await press(page, 'Approve');
  await see(dialog, '12345678901234567891');
  await see(dialog, '1e999');
  await see(dialog, 'a\\u202eb');
  await press(dialog, 'Back');
  assert.equal((await service.turn('a')).pending.length, 2);

  await press(page, 'Approve');
  await press(dialog, 'Approve');
  await until(async () => (await card(page, 'refund').count()) === 1);
  await press(page, 'Deny');
  await dialog.getByLabel('Reason').fill('Too late.');
  await press(dialog, 'Deny');
  await seeState(page, 'completed');
  await see(card(page, 'Messages'), 'Too late.');
  await see(card(page, 'Details'), 'approve by dashboard');
  assert.deepEqual(Object.keys(await service.ledger('calls')), ['yes']);
});

test('a turn is cancelled and retried, and an answer that comes second is told so', async (t) => {
  const service = await startService(t);
  await service.run({ id: 'a', script: [{ gate: 'held', content: [{ call: 'refund' }] }, 'Done.'], state: 'running' });
  const page = await visit(t, service, turnAt('a'));
  const dialog = page.getByRole('dialog');
  await see(page.locator('.timeline'), 'a model call');
  await press(page, 'Cancel');
  await press(dialog, 'Cancel turn');
  await seeState(page, 'cancelled');

  await service.tell('open/held', {});
  await press(page, 'Retry');
  await press(dialog, 'Retry');
  await seeState(page, 'needs action');
  await see(card(page, 'Details'), 'Retry of');
  await press(page, 'Approve');
  await service.cli(['cancel', await page.locator('h1').textContent()]);
  await press(dialog, 'Approve');
  await dialog.getByRole('alert').waitFor();
  assert.deepEqual(await service.ledger('calls'), {});
});

test('markup stays text on every page', async (t) => {
  const service = await startService(t, { tools: [MARKUP], agent: { model: MARKUP } });
  const who = { user: MARKUP, tenant: MARKUP, chat: MARKUP, metadata: { [MARKUP]: MARKUP } };
  await service.run({ id: 'list', state: 'completed' });
  const alias = (await service.ledger('model/0/body')).tools.find(({ name }) => name !== 'refund').name;
  const id = `${MARKUP}/?#%`;
  const content = [MARKUP, { call: alias, input: { text: MARKUP } }, { call: MARKUP }];
  await service.run({ ...who, id, script: [{ content }, { content: [{ call: 'refund', input: { [MARKUP]: MARKUP } }] }], state: 'needs_action' });
  await service.run({ id: 'bad', script: [{ status: 400, error: { message: MARKUP } }], state: 'failed' });
  await service.cli(['pause', '--user', MARKUP]);

  const page = await visit(t, service, '');
  async function isText(...places) {
    for (const place of places) await see(place, MARKUP);
    assert.equal(await page.locator('#x, img[src=x]').count(), 0);
  }
  await isText(page.locator('.notice'), card(page, 'Waiting for an answer'));
  await card(page, 'Waiting for an answer').getByRole('link', { name: id }).click();
  await isText(page.locator('h1'), page.locator('.timeline [data-tone=tool]'),
    page.locator('.messages .prose'), card(page, 'Details'), card(page, 'Metadata'));
  await page.locator('.messages summary').first().click();
  await see(page.locator('.messages pre'), '<img src=x');
  await card(page, 'Details').getByRole('link').first().click();
  await isText(page.locator('td'));
  await page.goto(`${service.url}/${turnAt('bad')}`);
  await isText(page.locator('main .notice'));
  await page.getByRole('link', { name: 'Usage' }).click();
  await isText(card(page, 'By tenant and model'));
});

test('it follows the system into the dark, and fits a phone', async (t) => {
  const service = await startService(t);
  await service.run({ id: 'a'.repeat(100), script: calling(['refund', { note: 'b'.repeat(300) }]), state: 'needs_action' });
  const page = await visit(t, service, '', { viewport: { width: 375, height: 700 } });
  const brightness = () => page.evaluate(() => Number(getComputedStyle(document.body).backgroundColor.match(/\d+/)[0]));
  assert.ok((await brightness()) > 200);
  await page.emulateMedia({ colorScheme: 'dark' });
  assert.ok((await brightness()) < 50);
  for (const [hash, title] of [['#/turns', 'Turns'], [turnAt('a'.repeat(100)), 'aaa'], ['#/usage', 'Usage'], ['#/', 'Overview']]) {
    await page.goto(`${service.url}/${hash}`);
    await see(page.locator('h1'), title);
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 375, hash);
  }
});
