// TLS and HTTP/2, in front of both the model and an MCP server.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { createServer, request } from 'node:http';
import { createSecureServer } from 'node:http2';
import { join } from 'node:path';
import { test } from 'node:test';
import { toNodeHandler } from '@modelcontextprotocol/node';
import { createMcpHandler, McpServer } from '@modelcontextprotocol/server';
import { tree } from '../bench/lib/proc.mjs';
import { createShop, goShopping } from './lib/shop.mjs';
import { listen, startStandin, startTurnq, tempDir, until } from './lib/stage.mjs';

function certify(t, subject = 'IP:127.0.0.1') {
  const dir = tempDir(t);
  const [key, file] = [join(dir, 'key.pem'), join(dir, 'cert.pem')];
  execFileSync('openssl', [
    'req', '-x509', '-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256', '-nodes', '-days', '1',
    '-subj', '/CN=turnq test', '-addext', `subjectAltName=${subject}`, '-keyout', key, '-out', file,
  ], { stdio: 'pipe' });
  return { file, key: readFileSync(key), cert: readFileSync(file) };
}

const endToEnd = (headers) => Object.fromEntries(
  Object.entries(headers).filter(([name]) => !/^(:|connection$|keep-alive$|transfer-encoding$)/.test(name)));

/** A proxy to `target` that speaks nothing but HTTP/2. It reads no request until `opened` resolves. */
async function front(t, target, { key, cert }, opened) {
  const counts = { connections: 0, requests: 0 };
  const server = createSecureServer({ key, cert }, async (incoming, outgoing) => {
    counts.requests++;
    await opened;
    const options = { method: incoming.method, headers: endToEnd(incoming.headers) };
    incoming.pipe(request(target + incoming.url, options, (reply) => {
      reply.pipe(outgoing.writeHead(reply.statusCode, endToEnd(reply.headers)));
    }).on('error', () => outgoing.destroy()));
  }).on('session', () => counts.connections++);
  return { url: `https://127.0.0.1:${await listen(t, server)}`, counts };
}

test('a chat over TLS and HTTP/2 keeps to one connection for each host', async (t) => {
  const certificate = certify(t);
  const shop = createShop();
  const port = await listen(t, createServer(toNodeHandler(createMcpHandler(() => shop.stock(McpServer)))));
  const standin = await startStandin(t);
  const model = await front(t, standin.url, certificate);
  const tools = await front(t, `http://127.0.0.1:${port}`, certificate);
  const turnq = await startTurnq(t, standin, {
    ca_file: certificate.file,
    anthropic: { base_url: model.url },
    mcpServers: { shop: { url: `${tools.url}/mcp` } },
  });

  await goShopping(turnq, standin, shop);
  assert.deepEqual(model.counts, { connections: 1, requests: 4 });
  assert.equal(tools.counts.connections, 1);
});

test("a worker sleeps while the peer's window is shut, and large bodies then pass both ways", async (t) => {
  const certificate = certify(t);
  const standin = await startStandin(t);
  let open;
  const model = await front(t, standin.url, certificate, new Promise((resolve) => { open = resolve; }));
  const turnq = await startTurnq(t, standin, {
    ca_file: certificate.file, anthropic: { base_url: model.url }, isolation: 'shared',
  });
  const answers = [...'abcdef'].map((letter) => letter.repeat(300_000));
  const turns = answers.map((answer) => turnq.turn([answer]));

  await until(() => model.counts.requests === answers.length);
  const workers = tree([turnq.pid]).map((pid) => () => readFileSync(`/proc/${pid}/stat`, 'utf8'))
    .filter((stat) => stat().includes('(turnq-worker)'));
  assert.notEqual(workers.length, 0);
  await until(() => workers.every((stat) => stat().includes(') S ')));
  open();
  assert.deepEqual((await Promise.all(turns)).map(({ text }) => text), answers);
});

for (const [name, trust] of Object.entries({
  "that the system's roots do not vouch for": (t) => [certify(t), undefined],
  'that ca_file does not vouch for': (t) => [certify(t), certify(t).file],
  'for another name': (t) => {
    const other = certify(t, 'DNS:other.invalid');
    return [other, other.file];
  },
})) {
  test(`a certificate ${name} is refused`, async (t) => {
    const [certificate, caFile] = trust(t);
    const standin = await startStandin(t);
    const model = await front(t, standin.url, certificate);
    const turnq = await startTurnq(t, standin, { ca_file: caFile, anthropic: { base_url: model.url } });

    const { state, error } = await turnq.turn(['Never said.']);
    assert.equal(state, 'failed');
    assert.match(error.message, /certificate/i);
    assert.equal(model.counts.requests, 0);
  });
}
