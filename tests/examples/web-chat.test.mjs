import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { openPage, urlOf } from '../browser/browser.mjs';
import { launch, startStandin, startTurnq, until } from '../interop/lib/stage.mjs';
import { example, freePort, openGate, scripted } from './support.mjs';

const secrets = { api_token: 'dummy-api-token', signing_secret: `whsec_${btoa('a dummy signing secret')}` };
const words = (...deltas) => ({ content: [{ type: 'text', deltas }] });
const refundOf = (order) => ({ content: ['One moment.', { call: 'refund', input: { order } }] });

test('the web chat', async (t) => {
  const port = await freePort();
  const origin = `http://127.0.0.1:${port}`;
  const config = JSON.parse(readFileSync(example('web-chat/turnq.json'), 'utf8').replaceAll(':3000', `:${port}`));
  const standin = await startStandin(t);
  const turnq = await startTurnq(t, standin, { ...config, ...secrets, listen: '127.0.0.1:0' });
  const env = {
    PORT: port,
    TURNQ_URL: await urlOf(turnq),
    TURNQ_API_TOKEN: secrets.api_token,
    TURNQ_SIGNING_SECRET: secrets.signing_secret,
  };
  const app = launch(t, 'node', [example('web-chat/server.mjs')], { env });
  await until(() => app.out.includes(origin));
  const page = await openPage(t);

  const click = (name) => page.getByRole('button', { name }).click();
  const shows = (part, text) => until(async () => (await page.locator(part).last().textContent()) === text);
  const lastMessages = async () => (await standin.ledger('model')).at(-1).body.messages;
  async function ask(message) {
    await page.goto(origin);
    await page.getByLabel('Message').fill(message);
    await click('Send');
  }

  await t.test('streams an answer as text, and drops what a failed attempt said', async () => {
    await ask(scripted('stream', [
      words('False start', { gate: 'fail' }, { error: 'overloaded_error' }),
      words('<img src=x onerror=alert(1)>', { gate: 'rest' }, ' and more'),
    ]));
    await shows('.answer', 'False start');
    await openGate(standin, 'fail');
    await shows('.answer', '<img src=x onerror=alert(1)>');
    await openGate(standin, 'rest');
    await shows('.status', '');
    await shows('.answer', '<img src=x onerror=alert(1)> and more');
  });

  await t.test('stops, keeping what was seen, and regenerates in its place', async () => {
    await ask(scripted('stop', [words('Once upon', { gate: 'never' }), 'A short tale.']));
    await shows('.answer', 'Once upon');
    await click('Stop');
    await shows('.status', 'Stopped');
    await shows('.answer', 'Once upon');

    await click('Regenerate');
    await shows('.answer', 'A short tale.');
    assert.equal(await page.locator('article').count(), 1);
    assert.equal((await lastMessages()).length, 1);
  });

  await t.test('runs a refund only once it is approved', async () => {
    await ask(scripted('deny', refundOf('1041'), 'As you wish.'));
    await click('Deny');
    await shows('.answer', 'As you wish.');
    assert.match((await lastMessages()).at(-1).content[0].content, /denied/);

    await ask(scripted('approve', refundOf('1042'), 'Refunded.'));
    assert.match(await page.getByRole('group', { name: 'Run refund?' }).textContent(), /"order": "1042"/);
    assert.doesNotMatch(app.out, /Refunding/);
    await click('Approve');
    await shows('.answer', 'Refunded.');
    assert.equal((await lastMessages()).at(-1).content[0].content, '{"refunded":"1042"}');
    assert.deepEqual(app.out.match(/Refunding \d+ to [^,]+/g), ['Refunding 1042 to ada@example.com']);
  });

  await t.test("refuses an unsigned call, another site and another user's turn", async () => {
    const post = async (path, body, from = origin) =>
      (await fetch(origin + path, { method: 'POST', headers: { Origin: from }, body: JSON.stringify(body) })).status;
    const bobs = await turnq.turn(['Hello.'], { user: 'bob@example.com' });
    assert.equal(await post('/tools/refund', { arguments: { order: '1' } }), 401);
    assert.equal(await post('/send', { message: 'Hi' }, 'https://other.example'), 403);
    assert.equal(await post('/cancel', { turn: bobs.id }), 404);
  });
});
