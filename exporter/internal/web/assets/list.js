// The list of violations, with its totals and its chart.

import { changed, link } from './address.js';
import { apiURL } from './api.js';
import { chart } from './chart.js';
import { h } from './dom.js';
import { downloadLink } from './download.js';
import { chips, filters, isFiltered, showsEnded, unfiltered } from './filters.js';
import { count, fieldName, moment, none, number, period, valueName } from './format.js';
import { empty, pager, pageTurner } from './parts.js';
import { rows } from './rows.js';

// The parameters of the list that was drawn last, for a violation's page to lead back to.
export let lastListed = null;

// The page's parameters are the API's, except that it shows open violations
// unless told otherwise, and ended ones by their end.
function apiParams(params) {
  const query = new URLSearchParams(params);
  if (!query.has('status')) query.set('status', 'firing');
  if (query.get('status') === 'all') query.delete('status');
  if (showsEnded(params) && !query.has('sort')) query.set('sort', 'resolved_at');
  return query;
}

export const listView = (params) => ({
  url: apiURL('violations', apiParams(params)),
  needsLeader: true,
  draw(list, overview) {
    lastListed = params;
    const query = apiParams(params);
    return {
      title: 'Violations',
      content: [
        h('h1.unseen', 'Violations'),
        h('div.summary', totals(list, params), !overview.restricted && chart(overview.history)),
        h('section.card',
          filters(params, list.facets),
          list.groups && breakdown(list, params.get('group')),
          query.get('status') !== 'firing' && endedNote(list.ended),
          h('div.results',
            h('strong', { role: 'status' }, count(list.total, 'violation')),
            chips(params),
            list.total > 0 && downloadLink(apiURL('violations.csv', query)),
            pageTurner(list.offset, list.limit, list.total)),
          list.violations.length > 0
            ? [rows(list.violations, query, overview.now), pager(list.offset, list.limit, list.total)]
            : nothing(list, params, overview)),
      ],
    };
  },
});

const span = ({ since, window_seconds: seconds }) => (since ? `since ${moment(since)}` : `in the last ${period(seconds)}`);

function totals({ counts, ended }, params) {
  const tile = (name, title, hint, query) =>
    h('a.tile', { class: counts[name] > 0 && name, href: link('violations', query), 'aria-current': params.toString() === query && 'true' },
      h('span.title', title), h('span.figure', number(counts[name])), h('span.muted', hint));
  return h('nav.tiles', { 'aria-label': 'Totals' },
    tile('open', 'Open', 'per workload and rule', ''),
    tile('blocked', 'Blocked', 'a request was refused', 'blocked=true'),
    tile('stuck', 'Stuck', 'Pods cannot start', 'stuck=true'),
    tile('resolved', 'Ended', ended.cut_until ? `or more, ${span(ended)}` : span(ended), 'status=resolved'));
}

function endedNote(ended) {
  const scope = ended.since
    ? `Endings are known ${span(ended)}, when the exporter started with no saved state.`
    : `Endings of the last ${period(ended.window_seconds)}.`;
  return h('p.window', { key: 'window' },
    none(`${scope} A violation that came back is listed as open.`),
    ended.cut_until && h('strong.cut', ` Some that ended up to ${moment(ended.cut_until)} may be missing: only so many are kept.`));
}

// breakdown counts the matches of all pages by group.
function breakdown({ groups, group_count: total }, field) {
  return h('nav.breakdown', { 'aria-label': 'Groups' },
    h('strong', `By ${fieldName(field)}`),
    groups.map(({ value, count: size }) => h('a.chip', { href: changed({ [field]: value }) }, valueName(field, value), ' ', h('strong', number(size)))),
    total > groups.length && none(`and ${number(total - groups.length)} more, which the CSV has`));
}

function nothing({ total, counts, ended }, params, overview) {
  if (total > 0) return empty('Nothing on this page', h('a', { href: changed({}) }, 'Go to the first page'));
  if (isFiltered(params)) return empty('No violation matches', h('a', { href: unfiltered(params) }, 'Clear the search and the filters'));
  if (showsEnded(params)) return empty(ended.cut_until ? 'No ended violation is kept' : `No violation has ended ${span(ended)}`);
  if (overview.mode === 'starting') return empty('No violations so far', 'The exporter is still reading the cluster.');
  const unreadable = 'Some sources cannot be read, so violations may be missing';
  return empty('No open violations',
    allClear(overview),
    overview.incomplete && (overview.restricted ? `${unreadable}.` : h('a', { href: link('health') }, unreadable)),
    counts.resolved > 0 && h('a', { href: changed({ status: 'resolved' }) }, `Show the ${number(counts.resolved)} that ended ${span(ended)}`));
}

function allClear({ mode, restricted }) {
  if (mode === 'replay') return 'Nothing breaks a policy at the end of the saved data.';
  return restricted ? 'There are none in the namespaces where you may list Events.' : 'No engine reports a workload that breaks a policy.';
}
