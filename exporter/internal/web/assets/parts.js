// Pieces that several views share.

import { adjust, changed } from './address.js';
import { h } from './dom.js';
import { fieldName, labelKey, number } from './format.js';

const tones = {
  critical: 'bad', stuck: 'bad', failed: 'bad', 'given up': 'bad', failing: 'bad', forbidden: 'bad', unreachable: 'bad',
  warning: 'warn', blocked: 'warn', enforced: 'warn', waiting: 'warn', degraded: 'warn', starting: 'warn', live: 'warn',
  info: 'info',
  fixed: 'good', delivered: 'good', healthy: 'good', watching: 'good', leading: 'good',
};

export const meanings = {
  stuck: 'The policy is refusing a controller’s Pods, so a rollout or a job cannot go on.',
  blocked: 'The policy refused a request.',
  enforced: 'The policy refuses what breaks it, so the next rollout or the next new Pod will be refused.',
  deny: 'The policy refuses requests like this one.',
  warn: 'The policy admits requests like this one, with a warning.',
  audit: 'The policy only reports.',
  dryrun: 'The policy is on trial, and only reports.',
  fixed: 'Evidence shows the workload clean.',
  exempted: 'The policy no longer applies to the workload.',
  deleted: 'The workload, its namespace or the policy is gone.',
  expired: 'There has been no evidence either way for too long.',
};

export const badge = (word) => h('span.badge', { class: tones[word], title: meanings[word] }, word);

// state is a word behind a coloured dot.
export const state = (word) => h('span.state', { class: tones[word] }, word);

export const standing = (v) => (v.status === 'firing' ? state(v.severity) : state(v.reason || 'ended'));

export const worstEffect = (v) => ['stuck', 'blocked', 'enforced'].find((fact) => v[fact]);

// What has ended has no colour of alarm.
export function effects(v) {
  const worst = worstEffect(v);
  return h('span.badges', worst && badge(v.status === 'firing' ? worst : `was ${worst}`), badge(v.action));
}

export const labelTag = (field, value, href) =>
  [' ', h('a.tag', { href, title: `Show only those with this ${fieldName(field)}` }, `${labelKey(field)}=${value}`)];

export const matchers = (list) => list.map((matcher) => [h('code.matcher', matcher), ' ']);

export const destination = (route) => [
  route.drop ? badge('dropped') : h('strong', route.receiver),
  route.target && ` ${route.target}`,
  route.source && [' ', none(`by ViolationRoute ${route.source}`)],
  route.team_routes && [' ', badge('team routes')],
  route.protected && [' ', badge('protected')],
];

export const card = (title, ...content) => h('section.card', h('h2', title), content);

export const empty = (title, ...content) => h('div.empty', h('h2', title), content.map((line) => line && h('p', line)));

// table takes columns as [heading, class].
export const table = (name, columns, ...bodies) =>
  h('table', { class: name },
    h('thead', h('tr', columns.map(([heading, kind]) => h('th', { scope: 'col', class: kind }, heading)))),
    bodies);

// grid is a table whose rows become labelled lists on a narrow screen.
export const grid = (name, columns, rows) =>
  table(`grid ${name}`, columns, h('tbody', rows.map((cells) =>
    h('tr', cells.map((cell, i) => h('td', { class: columns[i][1], 'data-label': columns[i][0] }, h('div', cell)))))));

let typing;
addEventListener('hashchange', () => clearTimeout(typing));

export const searchBox = (params, label) =>
  h('input', {
    type: 'search', name: 'q', value: params.get('q'), placeholder: label, title: 'Press / to search', 'aria-label': label,
    'aria-keyshortcuts': '/', autocomplete: 'off', spellcheck: 'false',
    oninput({ target }) {
      clearTimeout(typing);
      typing = setTimeout(() => adjust({ q: target.value.trim() || null }, true), 150);
    },
  });

export const toolbar = (...controls) => h('form.toolbar', { role: 'search', onsubmit: (e) => e.preventDefault() }, controls);

// pageLink leads to the page that begins at an offset. Without one, it is disabled.
const pageLink = (text, direction, offset) => h('a.button', {
  key: text, 'data-direction': direction,
  ...(offset === false ? { role: 'link', 'aria-disabled': 'true' } : { href: changed({ offset: offset || null }) }),
}, text);

const previous = (text, offset, limit) => pageLink(text, 'back', offset > 0 && Math.max(0, offset - limit));
const next = (text, offset, limit, total) => pageLink(text, 'on', offset + limit < total && offset + limit);
const fitsOnePage = (offset, limit, total) => total <= limit && offset === 0;

// pageTurner goes above a list, and pager below it.
export const pageTurner = (offset, limit, total) => !fitsOnePage(offset, limit, total) &&
  h('nav.turner', { 'aria-label': 'Previous and next page' }, previous('‹ Previous', offset, limit), next('Next ›', offset, limit, total));

export const pager = (offset, limit, total) => !fitsOnePage(offset, limit, total) &&
  h('nav.pager', { 'aria-label': 'Pages' },
    h('span.muted', `${number(offset + 1)}–${number(Math.min(offset + limit, total))} of ${number(total)}`),
    pageLink('First', 'back', offset > 0 && 0),
    previous('Previous', offset, limit),
    next('Next', offset, limit, total),
    pageLink('Last', 'on', offset + limit < total && Math.floor((total - 1) / limit) * limit));
