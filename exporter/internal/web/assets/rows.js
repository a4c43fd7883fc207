// The table of violations.

import { changed, link } from './address.js';
import { h } from './dom.js';
import { ago, isLabel, labelKey, labelsOf, namespaceName, times, valueName } from './format.js';
import { effects, labelTag, standing, table } from './parts.js';

// A namespace's heading has room for this many of its labels. A violation's page has all.
const labelsInHeading = 4;

// rows takes the API's parameters, and so the order that the violations are in.
export function rows(violations, query, now) {
  const when = { firing: 'Last seen', resolved: 'Ended' }[query.get('status')] ?? 'When';
  const columns = [['Workload', 'workload'], ['Policy', 'policy'], ['State', 'standing'], ['Effect', 'effect'], [when, 'seen']];
  const byNamespace = (query.get('sort') ?? 'namespace') === 'namespace';
  const group = query.get('group') ?? (byNamespace ? 'namespace' : null);
  const body = (members) => members.map((v, i) => row(v, now, {
    withNamespace: group !== 'namespace',
    again: i > 0 && sameWorkload(v, members[i - 1]),
    labels: rowLabels(v, group, query),
  }));
  if (!group) return table('violations', columns, h('tbody', body(violations)));
  return table('violations', columns, [...Map.groupBy(violations, (v) => valueOf(v, group))].map(([value, members]) =>
    h('tbody', { key: value },
      h('tr.group', h('th', { scope: 'rowgroup', colspan: columns.length },
        h('a.name', { href: changed({ [group]: value }), title: 'Show only these' }, isLabel(group) && `${labelKey(group)}: `, valueName(group, value)),
        group === 'namespace' && namespaceTags(members[0]))),
      body(members))));
}

// rowLabels returns the route labels, and the namespace labels that are filtered by, unless the row's heading says the same.
function rowLabels(v, group, query) {
  const inHeading = (name, value) => name === group || (group === 'namespace' && v.namespace_labels?.[labelKey(name)] === value);
  return labelsOf(v).filter(([name, value]) => (name.startsWith('route.') || query.has(name)) && !inHeading(name, value));
}

function valueOf(v, field) {
  const nested = { workload: v.workload.name, workload_kind: v.workload.kind, workload_group: v.workload.group, ...Object.fromEntries(labelsOf(v)) };
  return String(nested[field] ?? v[field] ?? '');
}

const filterTag = ([name, value]) => labelTag(name, value, changed({ [name]: value }));

// The labels that Kubernetes itself defines say least about whose namespace it is, and so come last.
function namespaceTags(v) {
  const builtIn = ([name]) => name.includes('kubernetes.io/');
  return labelsOf(v).filter(([name]) => name.startsWith('namespace.'))
    .toSorted((a, b) => builtIn(a) - builtIn(b)).slice(0, labelsInHeading).map(filterTag);
}

const sameWorkload = (a, b) => a.namespace === b.namespace && ['group', 'kind', 'name'].every((part) => a.workload[part] === b.workload[part]);

function row(v, now, { withNamespace, again, labels }) {
  const href = link(`violations/${v.fingerprint}`);
  const onclick = ({ target, currentTarget }) => {
    if (target.closest('a') || !getSelection().isCollapsed) return;
    // Back then finds the focus on this row.
    currentTarget.querySelector('.policy a').focus({ preventScroll: true });
    location.hash = href;
  };
  return h('tr.violation', { key: v.fingerprint, class: again && 'again', onclick },
    h('td.workload', h('div',
      h('strong', v.workload.name || '(unnamed)'),
      h('div.muted', { title: v.workload.group || null }, v.workload.kind, withNamespace && (v.namespace ? ` in ${v.namespace}` : ` ${namespaceName('')}`)))),
    h('td.policy',
      h('a', { href }, v.policy || '(unnamed)', v.rule && ` / ${v.rule}`), ' ', h('span.muted', v.engine), labels.map(filterTag),
      h('div.message', { title: v.message }, v.message)),
    h('td.standing', { title: v.basis_text }, standing(v)),
    h('td.effect', effects(v)),
    h('td.seen', v.resolved_at ? ['ended ', ago(v.resolved_at, now)] : ago(v.last_seen, now), h('div.muted', `seen ${times(v.count)}`)));
}
