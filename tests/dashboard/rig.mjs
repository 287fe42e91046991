// A turnq with HTTP, the stand-in behind it, and a browser on its dashboard.
import assert from 'node:assert/strict';
import { openPage, urlOf } from '../browser/browser.mjs';
import { startStandin, startTurnq, until } from '../interop/lib/stage.mjs';

export const TOKEN = 'dummy-api-token';

/** `tools` are the names that the MCP server `shop` lists; `refund` needs approval. */
export async function startService(t, { tools = ['lookup'], agent, config } = {}) {
  const standin = await startStandin(t);
  const tell = (path, body) => fetch(`${standin.url}/${path}`, { method: 'POST', body: JSON.stringify(body) });
  const listed = ['refund', ...tools].map((name) => ({ name, inputSchema: { type: 'object' } }));
  await tell('settings', { servers: { shop: { tools: listed } } });
  const turnq = await startTurnq(t, standin, {
    listen: '127.0.0.1:0',
    api_token: TOKEN,
    mcpServers: { shop: { url: `${standin.url}/mcp/shop` } },
    agents: { default: { require_approval: ['refund'], ...agent } },
    ...config,
  });
  const url = await urlOf(turnq);
  const api = (path, options) => fetch(url + path, { ...options, headers: { Authorization: `Bearer ${TOKEN}`, 'Content-Type': 'application/json' } });
  const turn = async (id) => (await api(`/v1/turns/${encodeURIComponent(id)}`)).json();
  const reach = (id, state) => until(async () => (await turn(id)).state === state);

  /** Enqueues a job, with `script` for the model, and waits for `state` if one is given. */
  async function run({ script, state, message = 'Hello', ...job }) {
    const text = script ? `${job.id} ${JSON.stringify(script)}` : message;
    const response = await api('/v1/turns', { method: 'POST', body: JSON.stringify({ user: 'ada@example.com', message: text, ...job }) });
    assert.ok(response.ok, await response.text());
    if (state) await reach(job.id, state);
  }

  async function cli(args) {
    const { code, err } = await turnq.cli(args);
    assert.equal(code, 0, err);
  }

  return { url, api, run, turn, reach, tell, cli, ledger: standin.ledger };
}

export async function signIn(page, token = TOKEN) {
  await page.getByLabel('API token').fill(token);
  await page.getByRole('button', { name: 'Sign in' }).click();
}

/** A signed-in page at `hash`. */
export async function visit(t, service, hash, options) {
  const page = await openPage(t, options);
  await page.goto(`${service.url}/${hash}`);
  await signIn(page);
  await page.locator('body.signed-in h1').waitFor();
  return page;
}

/** A script in which the model makes these [name, input] calls at once. */
export const calling = (...calls) => [{ content: calls.map(([call, input]) => ({ call, input })) }, 'Done.'];
