// Tokens by tenant and model, and by day.
import { get } from './api.js';
import { h } from './dom.js';
import { cacheHits, count, inputTokens, short } from './format.js';
import { card, empty, heading, meter, table, tabs, tile, turnsLink } from './parts.js';

const PERIODS = [[7, '7 days'], [30, '30 days'], [1, 'today']];
const MOST_ROWS = 200;
const COUNTERS = {
  turns: 'Turns',
  input_tokens: 'Input',
  output_tokens: 'Output',
  cache_read_input_tokens: 'Cache read',
  cache_creation_input_tokens: 'Cache written',
};

const tokens = (row) => inputTokens(row) + row.output_tokens;
const total = (rows) =>
  Object.fromEntries(Object.keys(COUNTERS).map((name) => [name, rows.reduce((sum, row) => sum + row[name], 0)]));

function byTenantAndModel(rows) {
  const groups = new Map();
  for (const row of rows) {
    const key = JSON.stringify([row.tenant, row.model]);
    groups.set(key, groups.has(key) ? { ...row, ...total([row, groups.get(key)]) } : row);
  }
  return [...groups.values()].sort((a, b) => tokens(b) - tokens(a));
}

function sums(labels, rows) {
  const most = Math.max(...rows.map(tokens));
  return table([
    ...labels,
    ['All tokens', (row) => [meter(tokens(row), most), short(tokens(row))]],
    ...Object.entries(COUNTERS).map(([name, title]) => [title, (row) => count(row[name]), 'number']),
    ['Cache hits', cacheHits, 'number'],
  ], rows);
}

const TENANT = ['Tenant', ({ tenant }) => (tenant ? h('a.clip', { href: turnsLink({ tenant }) }, tenant) : h('small', 'none'))];
const MODEL = ['Model', (row) => row.model];
const DAY = ['Day (UTC)', (row) => new Date(row.day).toISOString().slice(0, 10)];

export async function usage(params) {
  const [period] = PERIODS.find(([each]) => each === Number(params.days)) ?? PERIODS[0];
  const { days } = await get('usage', { days: period });
  const groups = byTenantAndModel(days.flatMap((day) => day.rows));
  const all = total(groups);
  const periods = PERIODS.toSorted(([a], [b]) => a - b).map(([each, text]) => [text, `#/usage?days=${each}`, each === period]);
  return [
    heading('Usage', tabs('Period', periods)),
    h('div.tiles',
      tile('turns', count(all.turns), 'that have ended'),
      tile('input tokens', short(inputTokens(all)), 'cached or not'),
      tile('output tokens', short(all.output_tokens), 'failed calls too'),
      tile('cache hits', cacheHits(all), 'of input tokens')),
    card('By tenant and model', groups.length ? sums([TENANT, MODEL], groups.slice(0, MOST_ROWS)) : empty('No tokens were used.'),
      groups.length > MOST_ROWS && h('small', `the largest ${MOST_ROWS} of ${count(groups.length)}`)),
    days.length > 0 && card('By day', sums([DAY], days.map(({ day, rows }) => ({ day, ...total(rows) })))),
  ];
}
