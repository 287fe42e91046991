// turnq's webhooks against the Standard Webhooks project's own verifier.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { test } from 'node:test';
import { Webhook } from 'standardwebhooks';
import { listen, startStandin, startTurnq, tempDir, until } from './lib/stage.mjs';

for (const configured of [`whsec_${btoa('dummy-signing-secret')}`, undefined]) {
  test(`a webhook verifies with a ${configured ? 'configured' : 'generated'} secret`, async (t) => {
    let received;
    const port = await listen(t, createServer(async (request, response) => {
      received = { body: await text(request), headers: request.headers };
      response.end();
    }));
    const dir = tempDir(t);
    const turnq = await startTurnq(t, await startStandin(t),
      { state_dir: dir, webhook_url: `http://127.0.0.1:${port}/`, signing_secret: configured });
    const turn = await turnq.turn(['Grüße']);
    const { body, headers } = await until(() => received);

    const webhook = new Webhook(configured ?? readFileSync(join(dir, 'signing.secret'), 'utf8').trim());
    const { type, timestamp, data } = webhook.verify(body, headers);
    assert.deepEqual([type, data.id, data.text], ['turn.completed', turn.id, 'Grüße']);
    assert.ok(Math.abs(Date.parse(timestamp) - turn.finished_at) < 60_000);
    assert.throws(() => webhook.verify(`${body} `, headers), /signature/);
  });
}
