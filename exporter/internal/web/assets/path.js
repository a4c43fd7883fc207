// The routes that were tried for one violation.

import { link } from './address.js';
import { h, patch } from './dom.js';
import { count, none } from './format.js';
import { destination, matchers } from './parts.js';

// A longer run of routes that did not match is folded, or it would bury the one that did.
const longestRun = 4;

// A fold may hold thousands of routes, so it is filled only while open. These are their first routes' IDs.
const unfolded = new Set();

// routePath takes restricted for a reader who may not see the route tree, and is sent only the routes that matched.
export function routePath(v, restricted) {
  if (!v.path.route) return h('p.body', none('It has not been routed.'));
  const ending = v.status !== 'firing' || v.ending;
  // Of an ending's routes, only the names may have been kept.
  const reader = { linked: !restricted, hasMatchers: !restricted && !ending };
  return h('div.body',
    ending && !v.routes && h('p', none('Its routes are not on record. This is the path that it would take now.')),
    h('ol.path', step(v.path, reader)));
}

function step(s, reader) {
  const name = s.name || s.route;
  return h('li', { key: s.route, class: s.matched ? 'matched' : 'refused' },
    h('div.step',
      h('span.mark', { role: 'img', 'aria-label': s.matched ? 'Matched' : 'Did not match' }, s.matched ? '✓' : '✕'),
      h('div',
        reader.linked ? h('a', { href: link('routes', { route: s.route }), title: s.route }, name) : h('strong', name), ' ',
        s.matched ? taken(s, reader) : [matchers([s.refused_by]), none(s.value ? `but it is “${s.value}”` : 'but it is empty')])),
    s.children?.length > 0 && h('ol', runs(s.children).map((run) => fold(run, reader))));
}

const taken = (s, reader) => [
  s.matchers.length > 0 ? matchers(s.matchers) : reader.hasMatchers && none('matches everything '),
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

function fold(run, reader) {
  const steps = () => run.map((s) => step(s, reader));
  if (run[0].matched || run.length <= longestRun) return steps();
  const id = run[0].route;
  const content = () => unfolded.has(id) && steps();
  const ontoggle = ({ target }) => {
    unfolded[target.open ? 'add' : 'delete'](id);
    patch(target.lastChild, content());
  };
  return h('li.refused', { key: `from ${id}` }, h('details', { open: unfolded.has(id), ontoggle },
    h('summary', `${count(run.length, 'route')} did not match`), h('ol', content())));
}
