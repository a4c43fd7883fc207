// The routes that were tried for one violation.

import { link } from './address.js';
import { h, patch } from './dom.js';
import { count, none } from './format.js';
import { destination, matchers } from './parts.js';

// A longer run of routes that did not match is folded, or it would bury the one that did.
const longestRun = 4;

// A fold may hold thousands of routes, so it is filled only while open. These are their first routes' IDs.
const unfolded = new Set();

export const routePath = (root) => (root.route ? h('ol.path.body', step(root)) : h('p.body', none('It has not been routed.')));

function step(s) {
  return h('li', { class: s.matched ? 'matched' : 'refused' },
    h('div.step',
      h('span.mark', { role: 'img', 'aria-label': s.matched ? 'Matched' : 'Did not match' }, s.matched ? '✓' : '✕'),
      h('div',
        h('a', { href: link('routes', { route: s.route }), title: s.route }, s.name || s.route), ' ',
        s.matched ? taken(s) : [matchers([s.refused_by]), none(s.value ? `but it is “${s.value}”` : 'but it is empty')])),
    s.children?.length > 0 && h('ol', runs(s.children).map(fold)));
}

const taken = (s) => [
  s.matchers.length > 0 ? matchers(s.matchers) : none('matches everything '),
  s.final && h('span.outcome', '→ ', destination(s)),
];

// runs groups neighbours that both matched, or both did not.
function runs(steps) {
  const groups = [];
  for (const s of steps) {
    if (groups.at(-1)?.[0].matched === s.matched) groups.at(-1).push(s);
    else groups.push([s]);
  }
  return groups;
}

function fold(run) {
  if (run[0].matched || run.length <= longestRun) return run.map(step);
  const id = run[0].route;
  const content = () => unfolded.has(id) && run.map(step);
  const ontoggle = ({ target }) => {
    unfolded[target.open ? 'add' : 'delete'](id);
    patch(target.lastChild, content());
  };
  return h('li.refused', h('details', { open: unfolded.has(id), ontoggle },
    h('summary', `${count(run.length, 'route')} did not match`), h('ol', content())));
}
