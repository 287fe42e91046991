// node table.mjs [WORKLOAD...]: runs the systems in turn, ROUNDS times over, and prints each one's best.
import { spawnSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';

const PEERS = ['node', 'node-warm'];
const OURS = ['turnq', 'turnq-shared'];
const cpu = (run) => run.cpuMsPerTurn + run.redisCpuMsPerTurn;
const ROWS = [
  ['warm', 'CPU a turn, ms', cpu],
  ['long', 'CPU a turn, ms', cpu],
  ['paced', 'CPU a turn, ms', cpu],
  ['cold', 'CPU a turn, ms', cpu],
  ['latency', 'to the first model request, p50 ms', (run) => run.toFirstRequestMs.p50],
  ['latency', 'to the result, p50 ms', (run) => run.toResultMs.p50],
  ['paced', 'to the result, p50 ms', (run) => run.toResultMs.p50],
  ['hold', 'memory, MB', (run) => run.memoryMb],
].filter(([workload]) => process.argv.length === 2 || process.argv.includes(workload));

function measure(system, workload) {
  const bench = fileURLToPath(new URL('bench.mjs', import.meta.url));
  const { status, stdout } = spawnSync(process.execPath, [bench, '--system', system, '--workload', workload],
    { encoding: 'utf8', stdio: ['ignore', 'pipe', 'inherit'] });
  process.stderr.write(stdout);
  if (status !== 0) throw new Error(`${system} did not run ${workload} cleanly`);
  return JSON.parse(stdout);
}

const runs = [];
for (const workload of new Set(ROWS.map(([name]) => name))) {
  for (let round = 0; round < Number(process.env.ROUNDS || 2); round++) {
    for (const system of [...PEERS, ...OURS]) runs.push(measure(system, workload));
  }
}

const show = (value) => value.toFixed(value < 100 ? 1 : 0);
console.log('| Workload | Figure | Best Node peer | Default | `shared` |\n|---|---|---|---|---|');
for (const [workload, label, figure] of ROWS) {
  const best = (systems) =>
    Math.min(...runs.filter((run) => run.workload === workload && systems.includes(run.system)).map(figure));
  const peer = best(PEERS);
  const ours = OURS.map((system) => `${show(best([system]))} (${(peer / best([system])).toFixed(2)}x)`);
  console.log(`| \`${workload}\` | ${label} | ${show(peer)} | ${ours.join(' | ')} |`);
}
