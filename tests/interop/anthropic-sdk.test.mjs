// The official SDK reads the stand-in, which shows that the other tests' model speaks the real protocol.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import Anthropic from '@anthropic-ai/sdk';
import { API_KEY, startStandin } from './lib/stage.mjs';

const tools = [{ name: 'read', input_schema: { type: 'object' } }];
const scripted = (script) => [{ role: 'user', content: JSON.stringify(script) }];

async function connect(t, apiKey = API_KEY) {
  const client = new Anthropic({ baseURL: (await startStandin(t)).url, apiKey, maxRetries: 1 });
  return (messages, more) =>
    client.messages.stream({ model: 'claude-opus-5-6', max_tokens: 1000, tools, messages, ...more }).finalMessage();
}

test('the SDK runs a tool loop with thinking, and its echo is accepted', async (t) => {
  const ask = await connect(t);
  const input = { city: 'Köln 😀', days: [1, 2] };
  const messages = scripted([
    { content: [{ type: 'thinking', thinking: 'Let me see.' }, 'One moment, please.', { call: 'read', input }] },
    'All done.',
  ]);

  const { content, stop_reason: stop, usage } = await ask(messages);
  assert.equal(stop, 'tool_use');
  assert.deepEqual([content[0].thinking, content[1].text, content[2].input], ['Let me see.', 'One moment, please.', input]);
  assert.deepEqual(usage, { input_tokens: 100, output_tokens: 20, cache_read_input_tokens: 50, cache_creation_input_tokens: 10 });

  messages.push({ role: 'assistant', content }, { role: 'user', content: [{ type: 'tool_result', tool_use_id: content[2].id }] });
  assert.equal((await ask(messages)).content[0].text, 'All done.');
  await assert.rejects(ask(messages, { system: 'Changed.' }), { status: 400, message: /bound to a different conversation/ });
});

test('the SDK sees a call cut off by max_tokens', async (t) => {
  const ask = await connect(t);
  const reply = await ask(scripted([{ stop: 'max_tokens', content: [{ call: 'read', deltas: ['{"a":1,"b":"x'], cut: true }] }]));
  assert.equal(reply.stop_reason, 'max_tokens');
  assert.deepEqual(reply.content[0].input, { a: 1 });
});

test('the SDK retries a 529', async (t) => {
  const ask = await connect(t);
  const reply = await ask(scripted([[{ status: 529, headers: { 'retry-after-ms': '1' } }, 'Back.']]));
  assert.equal(reply.content[0].text, 'Back.');
});

test('the SDK raises on an error event, an early end and a dropped connection', async (t) => {
  const ask = await connect(t);
  await assert.rejects(ask(scripted([{ content: ['Half', { error: 'overloaded_error' }] }])), /overloaded_error/);
  await assert.rejects(ask(scripted([{ content: ['Half', { eof: true }] }])), /ended without/);
  await assert.rejects(ask(scripted([{ content: ['Half', { drop: true }] }])), Anthropic.APIConnectionError);
});

test('the SDK knows a wrong key for what it is', async (t) => {
  const ask = await connect(t, 'wrong-key');
  await assert.rejects(ask(scripted(['Never said.'])), Anthropic.AuthenticationError);
});
