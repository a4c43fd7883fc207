// The route tree. It is drawn as an indented table, a page at a time, so that
// its size does not matter.

import { adjust, link } from './address.js';
import { apiURL } from './api.js';
import { h } from './dom.js';
import { count, none, number } from './format.js';
import { badge, destination, empty, matchers, pager, pageTurner, searchBox, table, toolbar } from './parts.js';

const pageSize = 100;

// The IDs of the routes whose children are hidden.
const collapsed = new Set();

export const routesView = (params) => ({
  url: apiURL('routes'),
  clusterWide: true,
  draw(root) {
    const all = flatten(root);
    const accepts = filterOf(params);
    const target = all.find((node) => node.id === params.get('route'));
    for (const node of ancestors(target)) collapsed.delete(node.id);
    const found = accepts ? all.filter(accepts) : all;
    const shown = accepts ? withAncestors(found) : all.filter((node) => !ancestors(node).some(({ id }) => collapsed.has(id)));
    const wanted = target ? shown.indexOf(target) : Number(params.get('offset')) || 0;
    const offset = Math.floor(Math.max(0, Math.min(wanted, shown.length - 1)) / pageSize) * pageSize;
    const columns = [['Route'], ['Receiver', 'receiver'], ['Takes', 'number'], ['Below', 'number']];
    return {
      title: 'Routes',
      content: [
        h('div.heading', h('h1', 'Routes'),
          h('p.muted', 'The first route that matches takes a violation, unless it says “continue”. The counts are open violations; one that continues counts at each route that takes it.')),
        h('section.card',
          controls(params),
          h('div.results', h('strong', { role: 'status' }, accepts && `${number(found.length)} of `, count(all.length, 'route')),
            pageTurner(offset, pageSize, shown.length)),
          shown.length === 0 ? empty('No route matches', h('a', { href: link('routes') }, 'Show all routes')) : [
            table('routes', columns, h('tbody',
              withAncestors(shown.slice(offset, offset + pageSize)).map((node) => row(node, node === target, !accepts && toggle(node, offset))))),
            pager(offset, pageSize, shown.length),
          ]),
      ],
    };
  },
});

// flatten lists a tree from the top down. Each node gains its parent.
function flatten(route, parent = null, list = []) {
  const node = { ...route, parent };
  list.push(node);
  for (const child of route.children ?? []) flatten(child, node, list);
  return list;
}

const ancestors = (node) => (node?.parent ? [...ancestors(node.parent), node.parent] : []);

const withAncestors = (nodes) => [...new Set(nodes.flatMap((node) => [...ancestors(node), node]))];

function filterOf(params) {
  const words = (params.get('q') ?? '').toLowerCase().split(/\s+/).filter(Boolean);
  const onlyUsed = params.get('used') === 'true';
  if (words.length === 0 && !onlyUsed) return null;
  return (node) => {
    const text = [node.id, node.name, node.drop ? 'dropped' : node.receiver, node.target, ...node.matchers].join(' ').toLowerCase();
    return (!onlyUsed || node.open > 0) && words.every((word) => text.includes(word));
  };
}

const controls = (params) => toolbar(
  searchBox(params, 'Search names, matchers, receivers'),
  h('label.check',
    h('input', { type: 'checkbox', name: 'used', checked: params.get('used') === 'true', onchange: ({ target }) => adjust({ used: target.checked || null }) }),
    'Only routes with violations'));

function row(node, isTarget, toggler) {
  const figure = (n, filter) => (n > 0 ? h('a', { href: link('violations', { [filter]: node.id }) }, h('strong', number(n))) : none('0'));
  const isParent = node.children?.length > 0;
  return h('tr', { key: node.id, class: isTarget && 'target' },
    h('td.route', h('div.branch',
      ancestors(node).map(() => h('span.indent')),
      (isParent && toggler) || h('span.leaf'),
      h('div',
        h('a', { href: link('routes', { route: node.id }) }, node.name || node.id), ' ',
        node.matchers.length > 0 ? matchers(node.matchers) : none('matches everything '),
        node.name && h('span.muted.id', node.id)))),
    h('td.receiver', destination(node), ' ', node.continue && badge('continue')),
    h('td.number', figure(node.open, 'route')),
    h('td.number.below', (isParent || node.below > 0) && figure(node.below, 'below_route')));
}

const toggle = (node, offset) => h('button.toggle', {
  type: 'button', 'aria-expanded': String(!collapsed.has(node.id)), 'aria-label': `Routes below ${node.name || node.id}`,
  onclick() {
    if (!collapsed.delete(node.id)) collapsed.add(node.id);
    adjust({ offset: offset || null }, true);
  },
});
