// One violation: what it is, the evidence for it, and why it went where it did.

import { link } from './address.js';
import { apiURL, token } from './api.js';
import { h } from './dom.js';
import { ago, ahead, command, known, labelsOf, moment, namespaceName, none, number, reference, rehearsal, times } from './format.js';
import { lastListed } from './list.js';
import { badge, card, effects, grid, labelTag, meanings, standing, state, worstEffect } from './parts.js';
import { routePath } from './path.js';

export function detailView(fingerprint) {
  const url = apiURL(`violations/${fingerprint}`);
  return {
    url,
    needsLeader: true,
    draw: (v, overview) => ({
      title: `${reference(v.workload)}: ${v.policy}`,
      content: [
        heading(v),
        h('div.columns',
          h('div.stack',
            card('What the policy says', explanation(v)),
            card(rehearsal(overview) ? 'Who would be told' : 'Who was told', deliveries(v, overview.now, rehearsal(overview))),
            card('Route path', routePath(v, overview.restricted)),
            card('Evidence', evidence(v, overview.now))),
          card('Details', facts(v, overview.now, url))),
      ],
    }),
  };
}

const listOf = (filter, text) => h('a', { href: link('violations', { ...filter, status: 'all' }) }, text);

function heading(v) {
  const open = v.status === 'firing';
  const effect = worstEffect(v) ?? v.action;
  // Both links keep to the list that the reader came from, or else to one that has this violation.
  const list = lastListed ?? new URLSearchParams(open ? {} : { status: 'resolved' });
  const view = [...list].filter(([name]) => name === 'status');
  return h('div.heading',
    h('nav.crumbs', { 'aria-label': 'Breadcrumbs' },
      h('a', { href: link('violations', list) }, 'Violations'), ' / ',
      h('a', { href: link('violations', [['namespace', v.namespace], ...view]) }, namespaceName(v.namespace))),
    h('h1', reference(v.workload), h('span.muted', open ? ' breaks ' : ' broke '), v.policy),
    h('p.verdict', standing(v), effects(v), h('span.muted', meanings[open ? effect : v.reason])),
    v.basis_text && h('p.basis', { title: v.basis }, h('strong', open ? 'Why: ' : 'Why it ended: '), v.basis_text),
    open && v.ending && h('p.notice.good', h('strong', `About to end as ${v.ending}.`), ' Receivers are told once that has held for ', h('code', 'resolve_delay'), '.'));
}

function explanation(v) {
  const messages = v.messages.length > 0 ? v.messages : [v.message].filter(Boolean);
  const commands = [describe(v), refusals(v)].filter(Boolean).map((line) => h('div', line));
  return h('div.body',
    (v.policy_title || v.policy_description) && h('p.about', v.policy_title && [h('strong', v.policy_title), ' '], none(v.policy_description)),
    messages.length > 0 ? messages.map((message) => h('pre.quote', message)) : h('p', none('The engine gave no message.')),
    commands.length > 0 && [none('To look further:'), commands],
    /^https?:\/\//i.test(v.runbook) && h('p', h('a', { href: v.runbook, target: '_blank', rel: 'noopener noreferrer' }, 'Open the policy’s runbook')));
}

// describe returns a command to paste, unless the object may never have been
// admitted, is gone, or has a kind that kubectl would take for a flag.
function describe({ workload: { group, kind, name }, namespace, blocked, stuck, reason }) {
  if (!name || !/^\w+$/.test(kind) || (blocked && !stuck) || reason === 'deleted') return null;
  const scope = namespace && kind !== 'Namespace' ? ['-n', namespace] : [];
  // Kinds of different groups can share a name, and kubectl prefers the built-in ones, whose groups have no dot.
  const resource = group?.includes('.') ? `${kind.toLowerCase()}.${group}` : kind.toLowerCase();
  return command('kubectl', ...scope, 'describe', `${resource}/${name}`);
}

// A Deployment's refusals are Events of its ReplicaSet, which describe does not show.
const refusals = ({ status, stuck, namespace }) =>
  status === 'firing' && stuck && command('kubectl', '-n', namespace, 'get', 'events', '--field-selector', 'reason=FailedCreate');

function deliveries({ deliveries: list, status }, now, rehearsing) {
  if (list.length === 0) {
    return h('p.body', none(status === 'firing' ? 'No receiver. The route path shows why.' : 'No delivery is on record, and neither is the reason.'));
  }
  return grid('deliveries', [['Receiver'], ['State', 'tight'], ['Why'], ['Last told', 'tight']], list.map((d) => [
    d.receiver ? [h('strong', d.receiver), d.target && h('div.muted', d.target, d.fallback && ' (fallback)')] : none('nobody'),
    state(d.given_up ? 'given up' : d.state),
    rehearsing && d.state === 'delivered' ? paper(d, rehearsing) : [d.why, known(d.retry_at) && h('div.muted', 'Next attempt ', ahead(d.retry_at, now))],
    d.told ? [d.told, known(d.at) && [', ', ago(d.at, now)]] : none(status === 'firing' && d.receiver && !d.given_up ? 'nothing yet' : 'nothing'),
  ]));
}

// A fallback is as true in a rehearsal as in a real run.
const paper = ({ fallback }, rehearsing) => [
  none(`Only on paper: a ${rehearsing} contacts nobody.`),
  fallback && h('div', 'The Namespace’s ', h('code', fallback.key), fallback.value ? ` is “${fallback.value}”, which cannot be used.` : ' is not set.'),
];

const evidenceKinds = { refusal: 'Refused at admission', admission: 'Seen at admission', finding: 'Found by an audit' };

function evidence(v, now) {
  if (v.evidence.length === 0) return h('p.body', none('None is kept for this violation.'));
  return grid('evidence', [['Object'], ['What happened'], ['Action', 'tight'], ['Verdict', 'tight'], ['Last seen', 'tight']], v.evidence.map((e) => [
    reference(e.object),
    [evidenceKinds[e.kind] ?? e.kind, e.listed && none(', still listed')],
    badge(e.action),
    state(e.verdict),
    ago(e.last_seen, now),
  ]));
}

function facts(v, now, url) {
  const when = (time) => known(time) && [ago(time, now), h('div.muted', moment(time))];
  const lines = (texts) => texts.length > 0 && texts.map((text) => h('div', text));
  const tags = (prefix) => {
    const labels = labelsOf(v).filter(([field]) => field.startsWith(prefix));
    return labels.length > 0 && labels.map(([field, value]) => labelTag(field, value, link('violations', { [field]: value })));
  };
  const unnamed = v.object_count - v.objects.length;
  return h('dl.body', [
    ['Cluster', v.cluster],
    ['Namespace', listOf({ namespace: v.namespace }, namespaceName(v.namespace))],
    ['Namespace labels', tags('namespace.')],
    ['Route labels', tags('route.')],
    ['Workload', [
      listOf({ namespace: v.namespace, workload_kind: v.workload.kind, workload: v.workload.name }, reference(v.workload)),
      v.workload.group && h('div.muted', v.workload.group),
    ]],
    ['Release', v.release && [reference(v.release), h('div.muted', `in ${v.release.namespace}`)]],
    ['Policy', [listOf({ policy: v.policy }, v.policy || '(unnamed)'), h('div.muted', v.policy_kind)]],
    ['Rule', v.rule],
    ['Engine', v.engine],
    ['Enforced', v.enforced ? 'yes' : 'no'],
    ['Exception', v.exception],
    ['Severity', v.severity],
    ['Seen', times(v.count)],
    ['First seen', when(v.first_seen)],
    ['Last seen', when(v.last_seen)],
    ['Ended', when(v.resolved_at)],
    ['Asked by', lines(v.users)],
    ['Objects', v.objects.length > 0 && [lines(v.objects.map(reference)), unnamed > 0 && none(`and ${number(unnamed)} more`)]],
    ['Fingerprint', h('a', { href: !token.get() && url, title: 'This violation as JSON' }, h('code', v.fingerprint))],
    ['Episode', v.episode && h('code', v.episode)],
  ].map(([term, value]) => value && [h('dt', term), h('dd', value)]));
}
