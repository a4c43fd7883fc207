// The list of violations, with its totals and its chart.

import { changed, link } from './address.js';
import { apiURL } from './api.js';
import { chart } from './chart.js';
import { h } from './dom.js';
import { chips, filters, isFiltered } from './filters.js';
import { ago, count, namespaceName, number, times } from './format.js';
import { troubles } from './health.js';
import { effects, empty, pager, standing, table } from './parts.js';

// The page's parameters are the API's, except that it shows open violations unless told otherwise.
function apiParams(params) {
  const query = new URLSearchParams(params);
  if (!query.has('status')) query.set('status', 'firing');
  if (query.get('status') === 'all') query.delete('status');
  return query;
}

export const listView = (params) => ({
  url: apiURL('violations', apiParams(params)),
  needsLeader: true,
  draw: (list, overview) => ({
    title: 'Violations',
    content: [
      h('h1.unseen', 'Violations'),
      h('div.summary', totals(list.counts, params), chart(overview.history)),
      h('section.card',
        filters(params, list.facets),
        h('div.results',
          h('strong', { role: 'status' }, count(list.total, 'violation')),
          chips(params),
          list.total > 0 && h('a.download', { href: apiURL('violations.csv', apiParams(params)) }, 'Download CSV')),
        list.violations.length > 0
          ? [rows(list.violations, params, overview.now), pager(list.offset, list.limit, list.total)]
          : nothing(list, params, overview)),
    ],
  }),
});

function totals(counts, params) {
  const tile = (name, title, hint, query) =>
    h('a.tile', { class: counts[name] > 0 && name, href: link('violations', query), 'aria-current': params.toString() === query && 'true' },
      h('span.title', title), h('span.figure', number(counts[name])), h('span.muted', hint));
  return h('nav.tiles', { 'aria-label': 'Totals' },
    tile('open', 'Open', 'per workload and rule', ''),
    tile('blocked', 'Blocked', 'a request was refused', 'blocked=true'),
    tile('stuck', 'Stuck', 'Pods cannot start', 'stuck=true'),
    tile('resolved', 'Ended', 'recently', 'status=resolved'));
}

function rows(violations, params, now) {
  const columns = [['Workload', 'workload'], ['Policy', 'policy'], ['State', 'standing'], ['Effect', 'effect'], ['Last seen', 'seen']];
  if ((params.get('sort') ?? 'namespace') !== 'namespace') {
    return table('violations', columns, h('tbody', violations.map((v) => row(v, now, { withNamespace: true }))));
  }
  return table('violations', columns, [...Map.groupBy(violations, (v) => v.namespace)].map(([namespace, group]) =>
    h('tbody',
      h('tr.group', h('th', { scope: 'rowgroup', colspan: columns.length },
        h('a', { href: changed({ namespace }), title: 'Show only this namespace' }, namespaceName(namespace)))),
      group.map((v, i) => row(v, now, { again: i > 0 && sameWorkload(v.workload, group[i - 1].workload) })))));
}

const sameWorkload = (a, b) => a.kind === b.kind && a.name === b.name;

function row(v, now, { withNamespace, again }) {
  const href = link(`violations/${v.fingerprint}`);
  const onclick = (event) => {
    if (!event.target.closest('a') && getSelection().isCollapsed) location.hash = href;
  };
  return h('tr.violation', { class: again && 'again', onclick },
    h('td.workload', h('div',
      h('strong', v.workload.name || '(unnamed)'),
      h('div.muted', v.workload.kind, withNamespace && v.namespace && ` in ${v.namespace}`))),
    h('td.policy',
      h('a', { href }, v.policy || '(unnamed)', v.rule && ` / ${v.rule}`), ' ', h('span.muted', v.engine),
      h('div.message', { title: v.message }, v.message)),
    h('td.standing', standing(v), v.resolved_at && h('div.muted', ago(v.resolved_at, now))),
    h('td.effect', effects(v)),
    h('td.seen', ago(v.last_seen, now), h('div.muted', times(v.count))));
}

function nothing({ total, counts }, params, overview) {
  if (total > 0) return empty('Nothing on this page', h('a', { href: changed({}) }, 'Go to the first page'));
  if (isFiltered(params)) return empty('No violation matches', h('a', { href: link('violations') }, 'Clear the search and the filters'));
  if (params.get('status') === 'resolved') return empty('No violation has ended recently');
  if (overview.mode === 'starting') return empty('No violations so far', 'The exporter is still reading the cluster.');
  return empty('No open violations',
    overview.mode === 'replay' ? 'Nothing breaks a policy at the end of the saved data.' : 'No engine reports a workload that breaks a policy.',
    troubles({ ...overview, receivers: [] }) > 0 && h('a', { href: link('health') }, 'Some sources cannot be read, so violations may be missing'),
    counts.resolved > 0 && h('a', { href: changed({ status: 'resolved' }) }, `Show the ${number(counts.resolved)} that ended recently`));
}
