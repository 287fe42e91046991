// One turn: what it waits for, how it spent its time, and what was said.
import { approve, cancel, deny, retry } from './actions.js';
import { get, turnPath } from './api.js';
import { h } from './dom.js';
import { cacheHits, count, duration, json, roughly, words } from './format.js';
import { messages } from './messages.js';
import { ago, badge, card, empty, heading, turnLink, turnsLink } from './parts.js';
import { timeline } from './timeline.js';

const WAITS_FOR = { approval: 'Needs approval: ', app_tool: 'Waits for the app to run ', elicitation: 'A question from ' };

const facts = (pairs) =>
  h('dl', pairs.filter(([, value]) => value).map(([name, value]) => [h('dt', name), h('dd', value)]));

function pending(turn, item) {
  // What asks for a value is the app's to answer.
  const mayApprove = item.kind === 'approval' || (item.kind === 'elicitation' && !item.input.requestedSchema);
  return h('section.notice.stack', { 'data-key': item.id, 'aria-label': item.tool },
    h('div.heading', h('h2', WAITS_FOR[item.kind], h('code', item.tool)),
      h('div.actions', h('small', `expires in ${roughly(item.expires_at - Date.now())}`),
        h('button', { onclick: () => deny(turn, item) }, 'Deny'),
        mayApprove && h('button.primary', { onclick: () => approve(turn, item) }, 'Approve'))),
    h('pre', json(item.input)));
}

function action(turn) {
  if (!turn.finished_at) return h('button', { 'data-key': 'cancel', onclick: () => cancel(turn) }, 'Cancel');
  return turn.state !== 'completed' && h('button.primary', { 'data-key': 'retry', onclick: () => retry(turn) }, 'Retry');
}

function about(turn) {
  const { tenant, user, chat, agent, usage } = turn;
  const link = (text, filter) => text && h('a', { href: turnsLink(filter) }, text);
  const metadata = Object.entries(turn.metadata);
  return h('div.stack',
    card('Details', facts([
      ['User', link(user, { tenant, user })],
      ['Tenant', link(tenant, { tenant })],
      ['Chat', link(chat, { tenant, user, chat })],
      ['Agent', link(agent, { agent })],
      ['Model', turn.model],
      ['Priority', turn.priority],
      ['Created', ago(turn.created_at)],
      ['Queued for', turn.started_at && duration(turn.started_at - turn.created_at)],
      ['Took', turn.started_at && turn.finished_at && duration(turn.finished_at - turn.started_at)],
      ['Attempts', count(turn.attempts)],
      ['Stop reason', turn.stop_reason],
      ['Retry of', turn.retry_of && turnLink(turn.retry_of)],
      ...(turn.answers ?? []).map((given) => ['Answer', [words(given.action), given.by && ` by ${given.by}`, ', ', ago(given.at)]]),
    ])),
    card('Tokens', facts([
      ['Input', count(usage.input_tokens)],
      ['Output', count(usage.output_tokens)],
      ['Cache read', count(usage.cache_read_input_tokens)],
      ['Cache written', count(usage.cache_creation_input_tokens)],
      ['Cache hits', cacheHits(usage)],
    ])),
    metadata.length > 0 && card('Metadata', facts(metadata)));
}

export async function turnPage(id) {
  const [turn, spans] = await Promise.all([get(turnPath(id)), get(`${turnPath(id)}/timeline`)]);
  const { error } = turn;
  return [
    heading(h('code', id), badge(turn.state, turn.paused ? 'paused' : undefined), h('div.actions', action(turn))),
    h('div.stack',
      error && h('p.notice.bad', h('code.error', error.code), ' ', error.message, ' ', h('small', `(${error.class})`)),
      turn.pending.map((item) => pending(turn, item))),
    card('Timeline', timeline(turn, spans)),
    h('div.sided',
      h('div.stack',
        card('Messages', turn.messages?.length ? messages(turn.messages) : empty('Messages appear once the turn has started.')),
        turn.output !== undefined && card('Output', h('pre', json(turn.output)))),
      about(turn)),
  ];
}
