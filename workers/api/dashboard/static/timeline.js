// A turn's calls on one time axis, a row each, so that those that ran together overlap.
import { h } from './dom.js';
import { cacheHits, duration, inputTokens, short, words } from './format.js';

const SHORTEST_WAIT_MS = 100;
const LONGEST_WAIT = 0.25; // A wait is drawn at most this long, as a share of all the work.
const NOW_DOING = { queued: 'queued', running: 'under way', needs_action: 'waiting for an answer' };

/** A call has a span only once it ends, so the last message tells what a running turn waits for. */
function awaited({ state, messages }) {
  const last = state === 'running' && messages.at(-1);
  if (!last) return null;
  const calls = last.role === 'assistant' ? last.content.filter(({ type }) => type === 'tool_use') : [];
  return calls.length ? `the round of ${calls.map(({ name }) => name).join(', ')}` : 'a model call';
}

/** The spans in order of their start, and between them the times when there was none. */
function rowsOf(turn, spans) {
  const rows = [];
  let busyUntil = turn.created_at;
  function waitUntil(at, name, what) {
    if (at - busyUntil >= SHORTEST_WAIT_MS) rows.push({ kind: 'wait', name, what, at: busyUntil, ms: at - busyUntil });
  }
  for (const span of spans.toSorted((a, b) => a.at - b.at)) {
    waitUntil(span.at, rows.length ? 'waiting' : 'queued');
    rows.push(span);
    busyUntil = Math.max(busyUntil, span.at + span.ms);
  }
  waitUntil(turn.finished_at ?? Date.now(), NOW_DOING[turn.state] ?? 'waiting', awaited(turn));
  return rows;
}

/** Gives each row a `left` and a `width`, with long waits cut short, and returns the whole width. */
function layOut(rows, start) {
  const work = rows.reduce((sum, row) => sum + (row.kind === 'wait' ? 0 : row.ms), 0);
  let skipped = 0;
  for (const row of rows) {
    row.left = row.at - start - skipped;
    row.width = row.kind === 'wait' ? Math.min(row.ms, Math.max(work * LONGEST_WAIT, SHORTEST_WAIT_MS)) : row.ms;
    skipped += row.ms - row.width;
  }
  return Math.max(1, ...rows.map((row) => row.left + row.width));
}

function detail({ kind, what, failed, outcome, server, usage, first_token_ms: firstToken, ms, width }) {
  if (failed) return words(outcome);
  if (kind === 'wait') return [what, width < ms && 'not to scale'].filter(Boolean).join('; ');
  if (kind !== 'model') return kind === 'list' ? 'list tools' : server;
  const tokens = `${short(inputTokens(usage))} in, ${cacheHits(usage)} cached, ${short(usage.output_tokens)} out`;
  return firstToken == null ? tokens : `${tokens}, first after ${duration(firstToken)}`;
}

export function timeline(turn, spans) {
  const rows = rowsOf(turn, spans);
  const whole = layOut(rows, turn.created_at);
  const place = (row) => `left: ${(100 * row.left) / whole}%; width: ${(100 * row.width) / whole}%;`
    + `--silent: ${(100 * (row.first_token_ms ?? 0)) / Math.max(1, row.ms)}%`;
  return h('ol.timeline', rows.map((row) =>
    h('li', { 'data-tone': row.failed ? 'failed' : row.kind },
      h('div.what', h('b.clip', { title: row.name }, row.name), h('small.clip', { title: detail(row) }, detail(row))),
      h('div.track', h('i', { style: place(row), title: `from ${duration(row.at - turn.created_at)}` })),
      h('span.number', duration(row.ms)))));
}
