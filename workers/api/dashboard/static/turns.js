// Turns, newest first. The filter and the page are in the address.
import { get } from './api.js';
import { h } from './dom.js';
import { duration, roughly, words } from './format.js';
import { ago, badge, empty, heading, table, tabs, turnLink, turnsLink } from './parts.js';

const STATES = ['queued', 'running', 'needs_action', 'completed', 'failed', 'cancelled'];
const FIELDS = { user: 'User', tenant: 'Tenant', chat: 'Chat', agent: 'Agent', error: 'Error code' };
const AGES = { 'Any time': '', 'Last 5 minutes': '300000', 'Last hour': '3600000', 'Last day': '86400000' };
const PAGE = 50;
const MOST_REQUESTS = 5;

const narrow = (text, filter) => text && h('a.clip', { href: turnsLink(filter), title: text }, text);

/** Why a turn failed, or is still queued. */
function why({ error, hold }) {
  if (error) return h('a', { href: turnsLink({ error: error.code }), title: error.message }, h('code.error', error.code));
  if (hold?.reason === 'behind') return h('span.behind', 'behind', turnLink(hold.turn));
  if (hold?.reason === 'delayed') return `due in ${roughly(hold.until - Date.now())}`;
  return hold && `${hold.scope} ${hold.reason === 'paused' ? 'paused' : 'at its limit'}`;
}

const COLUMNS = [
  ['Turn', (turn) => turnLink(turn.id)],
  ['State', (turn) => badge(turn.state)],
  ['User', ({ tenant, user }) => narrow(user, { tenant, user }), 'wide'],
  ['Tenant', ({ tenant }) => narrow(tenant, { tenant }), 'wide'],
  ['Chat', ({ tenant, user, chat }) => narrow(chat, { tenant, user, chat }), 'wide'],
  ['Agent', ({ agent }) => narrow(agent, { agent }), 'wide'],
  ['Why', why, 'wide'],
  ['Took', (turn) => turn.started_at && duration((turn.finished_at ?? Date.now()) - turn.started_at), 'number wide'],
  ['Created', (turn) => ago(turn.created_at), 'number'],
];

// A filter that few turns fit gives short pages, so a few are joined.
async function readPage(filter, cursor) {
  const found = [];
  for (let i = 0; i < MOST_REQUESTS && found.length < PAGE && cursor !== null; i++) {
    const page = await get('turns', { ...filter, cursor, limit: PAGE - found.length });
    found.push(...page.turns);
    cursor = page.cursor;
  }
  return { found, older: cursor };
}

function filterForm(filter) {
  function onsubmit(event) {
    event.preventDefault();
    location.hash = turnsLink({ ...filter, ...Object.fromEntries(new FormData(event.target)) });
  }
  return h('form.filters', { onsubmit },
    Object.entries(FIELDS).map(([name, label]) =>
      h('label', label, h('input', { id: `filter-${name}`, name, value: filter[name], autocomplete: 'off' }))),
    h('label', 'Created', h('select', { id: 'filter-age', name: 'newer_than_ms' },
      Object.entries(AGES).map(([text, value]) => h('option', { value, selected: value === filter.newer_than_ms }, text)))),
    h('button', { id: 'filter' }, 'Filter'),
    h('a.button.quiet', { href: turnsLink({}) }, 'Clear'));
}

export async function turns({ cursor, ...filter }) {
  const { found, older, refusal } = await readPage(filter, cursor).catch((error) => {
    if (error.status !== 400) throw error;
    return { found: [], refusal: error.message };
  });
  const none = refusal ?? (older ? 'No turn on this page fits; older ones may.' : 'No turn fits.');
  return [
    heading('Turns', tabs('State', [undefined, ...STATES].map((state) =>
      [words(state ?? 'all'), turnsLink({ ...filter, state }), state === filter.state]))),
    filterForm(filter),
    h('section.card', found.length ? table(COLUMNS, found) : empty(none)),
    h('nav.actions', { 'aria-label': 'Paging' },
      cursor && h('a.button', { href: turnsLink(filter) }, 'Newest'),
      older && h('a.button', { id: 'older', href: turnsLink({ ...filter, cursor: older }) }, 'Older')),
  ];
}
