// node width.mjs [CASE...]: turnq's CPU, with Redis's, for a job of one size and of ten times that size.
import { randomBytes, randomUUID } from 'node:crypto';
import { fileURLToPath } from 'node:url';
import { cpuMs, memoryKb } from './lib/proc.mjs';
import { newChat, openStage, until } from './lib/stage.mjs';
import { formatScenario } from './scenario.mjs';

const SHORT = { rounds: 0, deltas: 10 };
const PNG_HEAD = Buffer.from('89504e470d0a1a0a0000000d49484452000004000000040008060000', 'hex');
const times = (count, make) => Array.from({ length: count }, (_, i) => make(i));

async function completed(stage, job) {
  const { ok, error } = await stage.system.wait(await stage.system.enqueue({ user: newChat(0).user, ...job }));
  if (!ok) throw new Error(error);
}

async function turn(stage, chat, fields) {
  const { ok, error } = await stage.turn(chat, fields);
  if (!ok) throw new Error(error);
}

const scenario = (fields) => formatScenario({ tag: randomUUID(), ...fields });

// `run` is measured `repeats` times, after `prepare` and one run that is not measured.
const CASES = {
  tools: {
    label: 'A new chat, with N tools', sizes: [50, 500], repeats: 60,
    options: (size) => ({ tools: times(size, (i) => ({
      name: `tool_${i}`, description: 'Does one thing. '.repeat(20),
      inputSchema: { type: 'object', properties: { query: { type: 'string', description: 'What to look for.' } } },
    })) }),
    run: (stage) => turn(stage, newChat(0), SHORT),
  },
  calls: {
    label: 'A round of N calls', sizes: [5, 50], repeats: 60,
    run: (stage, size) => turn(stage, newChat(0), { rounds: 1, tools: size, effects: size, deltas: 10 }),
  },
  stdio: {
    label: 'A round of N calls to a 2026-07-28 stdio server, its CPU included', sizes: [5, 50], repeats: 100,
    options: (size) => ({
      config(config) {
        config.mcpServers = { local: { command: process.execPath, args: [fileURLToPath(new URL('stdio-server.mjs', import.meta.url))] } };
      },
      reply: ({ round }) => (round ? undefined : { content: times(size, (i) => ({ type: 'tool_use', name: 'local', input: { size: 2048, i } })) }),
    }),
    run: (stage) => completed(stage, { text: scenario(SHORT) }),
  },
  image: {
    label: 'A message with an image of N kB', sizes: [500, 5000], repeats: 10,
    run: (stage, size) => completed(stage, { chat: randomUUID(), text: [
      { type: 'image', source: { type: 'base64', media_type: 'image/png', data: Buffer.concat([PNG_HEAD, randomBytes(size * 1000)]).toString('base64') } },
      { type: 'text', text: scenario(SHORT) },
    ] }),
  },
  chat: {
    label: 'One more turn in a chat of N', sizes: [200, 2000], repeats: 50,
    async prepare(stage, size) {
      for (let i = 0; i < size; i++) await completed(stage, { chat: 'long', text: scenario(SHORT) });
    },
    run: (stage) => completed(stage, { chat: 'long', text: scenario(SHORT) }),
  },
  flight: {
    label: 'N turns in flight at once, `shared`', sizes: [1000, 10000], repeats: 1, system: 'turnq-shared',
    options: () => ({ config: (config) => Object.assign(config, { concurrency: 10000 }) }),
    async run(stage, size) {
      const turns = [];
      for (let i = 0; i < size; i++) {
        await until(() => i - stage.upstream.stats().held < 200);
        turns.push(turn(stage, newChat(i), { rounds: 1, tools: 1, deltas: 20, hold: 1 }));
      }
      await until(() => stage.upstream.stats().held === size);
      console.error(`${size} in flight: ${Math.round(memoryKb(stage.system.pids()).total / 1024)} MB`);
      stage.upstream.release();
      await Promise.all(turns);
    },
  },
};

async function measure({ system = 'turnq', options, prepare, run, repeats }, size) {
  const stage = await openStage(system, options?.(size));
  const spent = async () => cpuMs(stage.system.pids()) + await stage.redis.cpuMs();
  await prepare?.(stage, size);
  if (repeats > 1) await run(stage, size);
  const before = await spent();
  for (let i = 0; i < repeats; i++) await run(stage, size);
  const each = (await spent() - before) / repeats;
  const { violations, firstViolations, errorResults } = stage.upstream.stats();
  if (violations || errorResults) throw new Error(`${errorResults} error results; ${JSON.stringify(firstViolations)}`);
  await stage.close();
  return each;
}

process.setMaxListeners(0); // Each stage adds one.
console.log('| Job | N | CPU, ms | 10 N | CPU, ms | Growth |\n|---|---|---|---|---|---|');
for (const name of process.argv.length > 2 ? process.argv.slice(2) : Object.keys(CASES)) {
  const { label, sizes } = CASES[name];
  const costs = [await measure(CASES[name], sizes[0]), await measure(CASES[name], sizes[1])];
  console.log(`| ${label} | ${sizes.map((size, i) => `${size} | ${costs[i].toFixed(1)}`).join(' | ')} | ${(costs[1] / costs[0]).toFixed(1)}x |`);
}
process.exit(0);
