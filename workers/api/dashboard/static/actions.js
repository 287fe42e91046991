// What an operator can do to a turn. Each action asks first, and shows a refusal where it asked.
import { post, turnPath } from './api.js';
import { h } from './dom.js';
import { json } from './format.js';

/** `act` is given the form's fields, and may return an address to go to. */
function ask({ question, body, verb, isRisky, act }) {
  const refusal = h('p.notice.bad', { role: 'alert' });
  const confirm = h(isRisky ? 'button.risky' : 'button.primary', verb);
  async function onsubmit(event) {
    event.preventDefault();
    const fields = Object.fromEntries(new FormData(event.target));
    confirm.disabled = true;
    try {
      const next = await act(fields);
      dialog.close();
      if (next) location.hash = next;
      else dispatchEvent(new Event('refresh'));
    } catch (error) {
      refusal.textContent = error.message;
      confirm.disabled = false;
    }
  }
  const back = h('button', { type: 'button', onclick: () => dialog.close() }, 'Back');
  const dialog = h('dialog', { 'aria-label': question, onclose: () => dialog.remove() },
    h('form.stack', { onsubmit }, h('h2', question), body, refusal, h('div.actions', back, confirm)));
  document.body.append(dialog);
  dialog.showModal();
}

export const cancel = (turn) => ask({
  question: 'Cancel this turn?',
  body: h('p', 'It stops at once. Tools that have run are not undone.'),
  verb: 'Cancel turn',
  isRisky: true,
  act: async () => { await post(`${turnPath(turn.id)}/cancel`); },
});

export const retry = (turn) => ask({
  question: 'Retry this turn?',
  body: h('p', 'A new turn goes on from the last finished step.'),
  verb: 'Retry',
  act: async () => `#/${turnPath((await post(`${turnPath(turn.id)}/retry`)).id)}`,
});

async function answer(turn, item, action, value) {
  await post(`${turnPath(turn.id)}/answer`, { id: item.id, action, value: value || undefined, by: 'dashboard' });
}

export const approve = (turn, item) => ask({
  question: `Approve ${item.tool}?`,
  body: h('pre', json(item.input)),
  verb: 'Approve',
  act: () => answer(turn, item, 'approve'),
});

export const deny = (turn, item) => ask({
  question: `Deny ${item.tool}?`,
  body: h('label', 'Reason, for the model (optional)', h('input', { name: 'reason', autocomplete: 'off' })),
  verb: 'Deny',
  isRisky: true,
  act: ({ reason }) => answer(turn, item, 'deny', reason),
});
