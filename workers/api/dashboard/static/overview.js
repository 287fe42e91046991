// The first page: is the queue moving, and if not, why?
import { get } from './api.js';
import { h } from './dom.js';
import { count, duration, roughly, short, words } from './format.js';
import { ago, badge, card, empty, heading, meter, table, tabs, tile, turnLink, turnsLink } from './parts.js';
import { plot } from './plot.js';

const MINUTES = [5, 15, 30];
const SAMPLES_A_MINUTE = 12;
const MOST_SAMPLES = 360;

const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

function hold({ reason, since, ...whom }) {
  const names = ['agent', 'tenant', 'user'].filter((name) => whom[name]);
  const who = names.map((name) => `${name} ${whom[name]}`).join(', ');
  if (reason === 'paused') {
    const options = names.map((name) => ` --${name} ${quoted(whom[name])}`).join('');
    return h('p.notice', h('b', who ? `Paused for ${who}.` : 'The queue is paused.'),
      ' To let turns start, run ', h('code', `turnq resume${options}`));
  }
  return h('p.notice', h('b', `Model calls are failing${who && ` for ${who}`}: ${words(reason ?? 'cause unknown')}.`),
    ' It began ', ago(since), '. If it lasts, turns wait in the queue until the provider is back.');
}

function reasons({ holds, hosts, queued, delayed }) {
  const ready = hosts.filter((host) => host.ready);
  const full = ready.length > 0 && queued > delayed && ready.every((host) => host.running >= host.concurrency);
  return [
    ready.length === 0 && h('p.notice.bad', h('b', 'No host is taking turns.'), ' Start one with ', h('code', 'turnq serve')),
    full && h('p.notice', h('b', 'Every host is full.'), ' Add a host, or raise ', h('code', 'concurrency')),
    ...holds.map(hold),
  ].filter(Boolean);
}

/** Each point's rates are over the `lag` samples before it. */
function pointsOf(samples, lag) {
  return samples.map((sample, i) => {
    const before = samples[Math.max(0, i - lag)];
    const rise = (name) => Math.max(0, sample.totals[name] - before.totals[name]);
    const rate = (name) => (sample.at > before.at ? (rise(name) * 60_000) / (sample.at - before.at) : null);
    const mean = (name) => (rise('completed') ? rise(name) / rise('completed') : null);
    const { at, queued, running } = sample;
    return { at, queued, running, completed: rate('completed'), failed: rate('failed'), waiting: mean('wait_ms'), working: mean('run_ms') };
  });
}

function plots(stats, minutes) {
  const from = stats.at - minutes * 60_000;
  const points = pointsOf([...stats.samples, stats], Math.max(3, minutes / 5)).filter((point) => point.at >= from);
  const shared = { points, from, to: stats.at, format: short };
  return h('div.plots',
    plot({ ...shared, title: 'Throughput', unit: 'turns a minute', series: { completed: 'completed', failed: 'failed' } }),
    plot({ ...shared, title: 'Backlog', unit: 'turns', series: { queued: 'queued', running: 'running' } }),
    plot({ ...shared, title: 'Latency', unit: 'mean of completed turns', series: { waiting: 'queued', working: 'model' }, format: duration, least: 100 }));
}

function tiles(stats, minutes) {
  const first = stats.samples.find((sample) => sample.at >= stats.at - minutes * 60_000) ?? stats;
  const lately = (state) => `${count(stats.totals[state] - first.totals[state])} in the last ${minutes} min`;
  const due = stats.queued > stats.delayed;
  const notes = {
    queued: due ? `oldest ${duration(stats.oldest_queued_ms)}` : stats.delayed ? 'all for later' : 'no backlog',
    running: `of ${count(stats.hosts.reduce((sum, host) => sum + host.concurrency, 0))} places`,
    needs_action: 'waiting for an answer',
    completed: lately('completed'),
    failed: lately('failed'),
  };
  return h('div.tiles', Object.entries(notes).map(([state, note]) =>
    tile(words(state), count(stats[state]), note, { href: turnsLink({ state }), 'data-tone': state })));
}

const HOST_COLUMNS = [
  ['Host', (host) => h('span.id', { title: host.id }, host.id)],
  ['State', (host) => (host.ready ? badge('completed', 'ready') : host.draining ? badge('needs_action', 'draining') : badge('failed', 'not ready'))],
  ['Turns', (host) => [meter(host.running, host.concurrency), `${count(host.running)} / ${count(host.concurrency)}`]],
  ['Workers', (host) => `${count(host.workers)} / ${count(host.max_workers)}`, 'number wide'],
  ['Worker restarts', (host) => count(host.worker_deaths), 'number wide'],
  ['Version', (host) => host.version, 'number wide'],
  ['Up', (host) => roughly(Date.now() - host.started_at), 'number wide'],
];

function latest(title, state, { turns }, detail, none) {
  const columns = [['Turn', (turn) => turnLink(turn.id)], detail, ['Created', (turn) => ago(turn.created_at), 'number']];
  return card(title, turns.length ? table(columns, turns) : empty(none), h('a', { href: turnsLink({ state }) }, 'See all'));
}

export async function overview(params) {
  const minutes = MINUTES.find((each) => each === Number(params.minutes)) ?? MINUTES[0];
  const [stats, waiting, failed] = await Promise.all([
    get('stats', { samples: Math.min((minutes + 1) * SAMPLES_A_MINUTE, MOST_SAMPLES) }),
    get('turns', { state: 'needs_action', limit: 3 }),
    get('turns', { state: 'failed', limit: 3 }),
  ]);
  const why = reasons(stats);
  return [
    heading('Overview', why.length ? badge('needs_action', 'held') : badge('completed', 'taking turns'),
      tabs('Period', MINUTES.map((each) => [`${each} min`, `#/?minutes=${each}`, each === minutes]))),
    h('div.stack', why),
    tiles(stats, minutes),
    plots(stats, minutes),
    h('div.halves',
      latest('Waiting for an answer', 'needs_action', waiting, ['User', (turn) => h('span.clip', turn.user)], 'Nobody is being waited for.'),
      latest('Latest failures', 'failed', failed, ['Error', (turn) => h('code.error', turn.error.code)], 'No turn has failed.')),
    card('Hosts', stats.hosts.length ? table(HOST_COLUMNS, stats.hosts) : empty('No host is alive.')),
  ];
}
