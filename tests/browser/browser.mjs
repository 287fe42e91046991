// Headless Chromium, driven by Playwright, for the length of one test `t`.
import assert from 'node:assert/strict';
import { chromium } from 'playwright-core';
import { defer } from '../interop/lib/stage.mjs';

export { urlOf } from '../interop/lib/stage.mjs';

const PATIENCE_MS = 60_000;
const OFFLINE = ['--disable-quic', '--disable-background-networking', '--disable-component-update', '--disable-sync'];

/**
 * Gives a Playwright page; `options` are those of a browser context. The test fails if a script
 * throws, opens an alert, breaks the content policy, or asks for anything beyond 127.0.0.1.
 */
export async function openPage(t, options = {}) {
  const browser = await chromium.launch({ executablePath: process.env.CHROMIUM, args: OFFLINE });
  const faults = [];
  defer(t, () => browser.close());
  const page = await browser.newPage(options);
  page.setDefaultTimeout(PATIENCE_MS);
  page.on('pageerror', (error) => faults.push(error.stack));
  page.on('dialog', (dialog) => faults.push(`a dialog: ${dialog.message()}`) && dialog.dismiss());
  page.on('console', (line) => /Content.Security.Policy|Trusted/i.test(line.text()) && faults.push(line.text()));
  await page.route((url) => url.hostname !== '127.0.0.1', (route) =>
    faults.push(`a request for ${route.request().url()}`) && route.abort());
  t.after(() => assert.deepEqual(faults, []));
  return page;
}
