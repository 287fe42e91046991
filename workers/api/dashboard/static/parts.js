// What several pages are made of.
import { query, turnPath } from './api.js';
import { h } from './dom.js';
import { roughly, words } from './format.js';

export const turnsLink = (filter) => `#/turns${query(filter)}`;
export const turnLink = (id) => h('a.id', { href: `#/${turnPath(id)}`, title: id }, id);
export const badge = (state, text = words(state)) => h('span.badge', { 'data-tone': state }, text);
export const empty = (text) => h('p.empty', text);

export function ago(at) {
  const date = new Date(at);
  return h('time', { datetime: date.toISOString(), title: date.toLocaleString() }, `${roughly(Date.now() - at)} ago`);
}

export const heading = (title, ...beside) => h('div.heading', h('h1', title), beside);

export const card = (title, body, beside) =>
  h('section.card', { 'aria-label': title }, h('div.heading', h('h2', title), beside), body);

export const tile = (label, value, note, attributes = {}) =>
  h(attributes.href ? 'a.tile' : 'div.tile', attributes, h('span', label), h('strong', value), h('small', note));

/** Links of which one is current. Each choice is [text, href, isCurrent]. */
export const tabs = (label, choices) =>
  h('nav.tabs', { 'aria-label': label }, choices.map(([text, href, isCurrent], i) =>
    h('a', { id: `${label}-${i}`, href, 'aria-current': isCurrent && 'true' }, text)));

/** Each column is [title, cell(row), classes]. */
export function table(columns, rows) {
  const line = (row) => h('tr', { 'data-key': row.id }, columns.map(([, cell, kind]) => h('td', { class: kind }, cell(row))));
  return h('div.scrolls', h('table',
    h('thead', h('tr', columns.map(([title, , kind]) => h('th', { scope: 'col', class: kind }, title)))),
    h('tbody', rows.map(line))));
}

export const meter = (part, whole) =>
  h('span.meter', { 'aria-hidden': 'true' }, h('i', { style: `width: ${whole ? (100 * part) / whole : 0}%` }));
