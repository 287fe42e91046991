// Shows the page that the address names, and keeps it fresh while the tab can be seen.
// A page is an async function that gives its nodes; it is called again for each refresh.
import { token, turnPath } from './api.js';
import { h, patch } from './dom.js';
import { overview } from './overview.js';
import { empty, heading } from './parts.js';
import { turnPage } from './turn.js';
import { turns } from './turns.js';
import { usage } from './usage.js';

const main = document.querySelector('main');
const trouble = document.querySelector('#trouble');
const finder = document.querySelector('#find');
let shown = null; // The address of what is on the page.
let latest = 0; // Counts refreshes, so that a slow one cannot overwrite a later one.
let timer;

/** Gives the page's link in the navigation, how to draw it, and how often. */
function route() {
  const [, name, id, search] = location.hash.match(/^#\/([^/?]*)(?:\/([^?]+))?(.*)$/) ?? [];
  const params = Object.fromEntries(new URLSearchParams(search));
  if (name === 'turns') return ['#/turns', () => (id ? turnPage(decodeURIComponent(id)) : turns(params)), 2000];
  if (name === 'usage') return ['#/usage', () => usage(params), 30_000];
  return ['#/', () => overview(params), 2000];
}

function show(address, nodes) {
  const page = h('div.stack', nodes);
  if (address === shown) {
    patch(main.firstChild, page);
    return;
  }
  const focused = main.contains(document.activeElement) && document.activeElement.id;
  shown = address;
  main.replaceChildren(page);
  document.title = `${page.querySelector('h1').textContent} · turnq`;
  (document.getElementById(focused) ?? main.querySelector('[autofocus]') ?? main).focus({ preventScroll: true });
  scrollTo(0, 0);
}

function signIn(complaint) {
  function onsubmit(event) {
    event.preventDefault();
    token.set(new FormData(event.target).get('token').trim());
    refresh();
  }
  token.clear();
  trouble.textContent = '';
  document.body.classList.remove('signed-in');
  show('sign in', h('form.card.stack.sign-in', { onsubmit },
    h('h1', 'Sign in'),
    h('label', 'API token', h('input', { name: 'token', type: 'password', pattern: '[ -~]+', required: true, autofocus: true })),
    h('p.notice.bad', { role: 'alert' }, complaint),
    h('button.primary', 'Sign in'),
    h('small', 'It is ', h('code', 'api_token'), ' in the config, or else the file ', h('code', 'api.token'), ' in ', h('code', 'state_dir'),
      '. Only this tab keeps it.')));
}

async function refresh() {
  const mine = ++latest;
  clearTimeout(timer);
  if (!token.get()) return signIn();
  const [link, draw, everyMs] = route();
  const { nodes, error } = await draw().then((nodes) => ({ nodes }), (error) => ({ error }));
  if (mine !== latest) return;
  if (error?.status === 401) return signIn('That is not the API token.');

  document.body.classList.add('signed-in');
  for (const a of document.querySelectorAll('header nav a')) a.ariaCurrent = a.hash === link ? 'page' : null;
  const isStale = error && error.status !== 404 && shown === location.hash;
  const warning = isStale ? `Not up to date: ${error.message}. Trying again.` : '';
  if (trouble.textContent !== warning) trouble.textContent = warning;
  if (!isStale) show(location.hash, nodes ?? [heading(error.status === 404 ? 'Not found' : 'Cannot load this page'), empty(error.message)]);
  if (!document.hidden) timer = setTimeout(refresh, everyMs);
}

finder.onsubmit = (event) => {
  event.preventDefault();
  location.hash = `#/${turnPath(finder.elements.turn.value.trim())}`;
  finder.reset();
};
document.querySelector('#sign-out').onclick = () => {
  token.clear();
  refresh();
};
addEventListener('keydown', (event) => {
  if (event.key !== '/' || event.target.closest('input, select, dialog')) return;
  event.preventDefault();
  finder.elements.turn.focus();
});
addEventListener('hashchange', () => document.querySelector('dialog')?.close());
for (const type of ['hashchange', 'visibilitychange', 'refresh']) addEventListener(type, refresh);
refresh();
