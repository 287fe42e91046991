// The app behind index.html. It holds the API token, says who the user is, and has one tool.
// The page reads each turn's events straight from turnq, with that turn's stream token.
import { createHmac, timingSafeEqual } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';

const { TURNQ_API_TOKEN, TURNQ_SIGNING_SECRET, TURNQ_URL = 'http://127.0.0.1:8750', PORT = 3000 } = process.env;
if (!TURNQ_API_TOKEN || !TURNQ_SIGNING_SECRET) throw new Error('Set TURNQ_API_TOKEN and TURNQ_SIGNING_SECRET.');
const ORIGIN = `http://127.0.0.1:${PORT}`;
const MAX_BODY_BYTES = 1 << 20;
const refusal = (status, message) => [status, { error: { message } }];

const userOf = (request) => 'ada@example.com'; // Your app's sign-in goes here.

async function turnq(path, body) {
  const response = await fetch(`${TURNQ_URL}/v1/turns${path}`, {
    method: body ? 'POST' : 'GET',
    headers: { Authorization: `Bearer ${TURNQ_API_TOKEN}`, 'Content-Type': 'application/json' },
    body: body && JSON.stringify(body),
  });
  return [response.status, await response.json()];
}

// Only chosen fields are passed on, since a job can also name its user, agent and system text.
async function send(user, { chat, message, replaces }) {
  const [status, turn] = await turnq('', { user, chat, message, replaces, on_busy: 'interrupt' });
  return [status, { ...turn, events: `${TURNQ_URL}/v1/turns/${turn.id}/events?stream_token=${turn.stream_token}` }];
}

// The API token reaches every user's turns, so it is for the app to check whose this one is.
async function act(user, verb, { turn, id, action }) {
  const path = `/${encodeURIComponent(turn)}`;
  const [, found] = await turnq(path);
  if (found.user !== user || found.tenant !== null) return refusal(404, 'There is no such turn.');
  return turnq(`${path}/${verb}`, verb === 'answer' ? { id, action, by: user } : {});
}

function isFromTurnq(headers, body) {
  const { 'webhook-id': id, 'webhook-timestamp': timestamp, 'webhook-signature': signature = '' } = headers;
  const key = Buffer.from(TURNQ_SIGNING_SECRET.replace(/^whsec_/, ''), 'base64');
  const expected = Buffer.from(`v1,${createHmac('sha256', key).update(`${id}.${timestamp}.${body}`).digest('base64')}`);
  const given = Buffer.from(signature);
  const fresh = Math.abs(Date.now() / 1000 - timestamp) < 300;
  return fresh && given.length === expected.length && timingSafeEqual(given, expected);
}

function refund({ user, arguments: { order }, idempotency_key }) {
  console.log(`Refunding ${order} to ${user}, under the key ${idempotency_key}`);
  return [200, { refunded: order }];
}

async function route(request) {
  const { url, headers } = request;
  if (!(headers['content-length'] <= MAX_BODY_BYTES)) return refusal(400, 'Send a body of up to 1 MiB.');
  const body = await text(request);
  if (url === '/tools/refund') return isFromTurnq(headers, body) ? refund(JSON.parse(body)) : refusal(401, 'Bad signature.');
  if (headers.origin !== ORIGIN) return refusal(403, `Open the page at ${ORIGIN}.`);
  if (url === '/send') return send(userOf(request), JSON.parse(body));
  if (url === '/cancel' || url === '/answer') return act(userOf(request), url.slice(1), JSON.parse(body));
  return refusal(404, 'There is no such route.');
}

const page = readFileSync(new URL('index.html', import.meta.url));
createServer(async (request, response) => {
  if (request.method === 'GET') {
    return response.writeHead(200, { 'Content-Type': 'text/html', 'X-Frame-Options': 'DENY' }).end(page);
  }
  const [status, reply] = await route(request).catch((error) => refusal(500, error.message));
  response.writeHead(status, { 'Content-Type': 'application/json' }).end(JSON.stringify(reply));
}).listen(PORT, '127.0.0.1', () => console.log(`Open ${ORIGIN}`));
