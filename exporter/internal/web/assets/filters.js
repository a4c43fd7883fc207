// The controls above the list of violations.

import { adjust, changed, link } from './address.js';
import { h } from './dom.js';
import { namespaceName, number } from './format.js';
import { searchBox, toolbar } from './parts.js';

// The API cuts each facet off at this many values.
const facetLimit = 50;

const notFilters = ['status', 'sort', 'offset', 'limit'];

export const isFiltered = (params) => [...params.keys()].some((name) => !notFilters.includes(name));

export function filters(params, facets) {
  // Options are [value, text]. A null value is the parameter left out, which
  // differs from the empty one: that is the namespace of cluster-scoped objects.
  const select = (name, label, options, hint) => {
    const chosen = params.get(name);
    if (!options.some(([value]) => value === chosen)) options.push([chosen, shown(name, chosen)]);
    return h('label', h('span', label),
      h('select', { name, onchange: ({ target }) => adjust({ [name]: JSON.parse(target.value) }) },
        options.map(([value, text]) => h('option', { value: JSON.stringify(value), selected: value === chosen }, text)),
        hint && h('option', { disabled: true }, hint)));
  };
  const choice = (name, label, values) => select(name, label, [[null, 'All'], ...values.map((value) => [value, value])]);
  const facet = (name, label) => select(name, label,
    [[null, 'All'], ...facets[name]
      .toSorted((a, b) => a.value.localeCompare(b.value))
      .map(({ value, count }) => [value, `${shown(name, value)} (${number(count)})`])],
    facets[name].length >= facetLimit && 'Search to find others');

  return toolbar(
    searchBox(params, 'Search workloads, policies, messages'),
    select('status', 'Status', [[null, 'Open'], ['resolved', 'Ended'], ['all', 'All']]),
    facet('namespace', 'Namespace'),
    facet('policy', 'Policy'),
    facet('engine', 'Engine'),
    choice('severity', 'Severity', ['critical', 'warning', 'info']),
    choice('action', 'Action', ['deny', 'warn', 'audit', 'dryrun']),
    select('sort', 'Sort by', [[null, 'Namespace'], ['severity', 'Severity'], ['last_seen', 'Last seen'], ['first_seen', 'Newest'], ['count', 'Most seen']]));
}

const shown = (name, value) => (name === 'namespace' ? namespaceName(value) : value || '(none)');

// chips lists every filter in force, those without a control too.
export function chips(params) {
  const names = [...new Set(params.keys())].filter((name) => name !== 'q' && !notFilters.includes(name));
  return h('span.chips',
    names.map((name) => {
      const text = `${name}: ${params.getAll(name).map((value) => shown(name, value)).join(', ')}`;
      return h('a.chip', { href: changed({ [name]: null }), 'aria-label': `Remove the filter ${text}` }, text, ' ×');
    }),
    isFiltered(params) && h('a', { href: link('violations') }, 'Clear all'));
}
