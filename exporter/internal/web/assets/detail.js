// One violation: what it is, the evidence for it, and why it went where it did.

import { link } from './address.js';
import { apiURL } from './api.js';
import { h } from './dom.js';
import { ago, command, known, moment, namespaceName, none, number, reference, rehearsal, times } from './format.js';
import { badge, card, effects, grid, meanings, standing, state } from './parts.js';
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
            card(rehearsal(overview) ? 'Who would be told' : 'Who was told', deliveries(v.deliveries, overview.now, rehearsal(overview))),
            card('Route path', routePath(v.path)),
            card('Evidence', evidence(v, overview.now))),
          card('Details', facts(v, overview.now, url))),
      ],
    }),
  };
}

const listOf = (filter, text) => h('a', { href: link('violations', { ...filter, status: 'all' }) }, text);

function heading(v) {
  const open = v.status === 'firing';
  const effect = (v.stuck && 'stuck') || (v.blocked && 'blocked') || v.action;
  return h('div.heading',
    h('nav.crumbs', { 'aria-label': 'Breadcrumbs' },
      h('a', { href: link('violations') }, 'Violations'), ' / ',
      h('a', { href: link('violations', { namespace: v.namespace }) }, namespaceName(v.namespace))),
    h('h1', reference(v.workload), h('span.muted', open ? ' breaks ' : ' broke '), v.policy),
    h('p.verdict', standing(v), effects(v), h('span.muted', meanings[open ? effect : v.reason])),
    open && v.ending && h('p.notice.good', h('strong', `About to end as ${v.ending}.`), ' Receivers are told once that has held for ', h('code', 'resolve_delay'), '.'));
}

function explanation(v) {
  const messages = v.messages.length > 0 ? v.messages : [v.message].filter(Boolean);
  const commands = [describe(v), refusals(v)].filter(Boolean).map((line) => h('div', line));
  return h('div.body',
    messages.length > 0 ? messages.map((message) => h('pre.quote', message)) : h('p', none('The engine gave no message.')),
    commands.length > 0 && [none('To look further:'), commands],
    /^https?:\/\//i.test(v.runbook) && h('p', h('a', { href: v.runbook, target: '_blank', rel: 'noopener noreferrer' }, 'Open the policy’s runbook')));
}

// describe returns a command to paste, unless the object may never have been
// admitted, is gone, or has a kind that kubectl would take for a flag.
function describe({ workload: { kind, name }, namespace, blocked, stuck, reason }) {
  if (!name || !/^\w+$/.test(kind) || (blocked && !stuck) || reason === 'deleted') return null;
  const scope = namespace && kind !== 'Namespace' ? ['-n', namespace] : [];
  return command('kubectl', ...scope, 'describe', `${kind.toLowerCase()}/${name}`);
}

// A Deployment's refusals are Events of its ReplicaSet, which describe does not show.
const refusals = ({ status, stuck, namespace }) =>
  status === 'firing' && stuck && command('kubectl', '-n', namespace, 'get', 'events', '--field-selector', 'reason=FailedCreate');

function deliveries(list, now, rehearsing) {
  if (list.length === 0) return h('p.body', none('No receiver. The route path shows why.'));
  return grid('deliveries', [['Receiver'], ['State', 'tight'], ['Why'], ['Last told', 'tight']], list.map((d) => [
    [h('strong', d.receiver), d.target && h('div.muted', d.target)],
    state(d.state),
    rehearsing && d.state === 'delivered' ? none(`Only on paper: a ${rehearsing} contacts nobody.`) : d.why,
    d.told ? [d.told, known(d.at) && [', ', ago(d.at, now)]] : none('nothing yet'),
  ]));
}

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
  const unnamed = v.object_count - v.objects.length;
  return h('dl.body', [
    ['Cluster', v.cluster],
    ['Namespace', listOf({ namespace: v.namespace }, namespaceName(v.namespace))],
    ['Workload', listOf({ namespace: v.namespace, workload_kind: v.workload.kind, workload: v.workload.name }, reference(v.workload))],
    ['Policy', [listOf({ policy: v.policy }, v.policy || '(unnamed)'), h('div.muted', v.policy_kind)]],
    ['Rule', v.rule],
    ['Engine', v.engine],
    ['Severity', v.severity],
    ['Seen', times(v.count)],
    ['First seen', when(v.first_seen)],
    ['Last seen', when(v.last_seen)],
    ['Ended', when(v.resolved_at)],
    ['Asked by', lines(v.users)],
    ['Objects', v.objects.length > 0 && [lines(v.objects.map(reference)), unnamed > 0 && none(`and ${number(unnamed)} more`)]],
    ['Fingerprint', h('a', { href: url, title: 'This violation as JSON' }, h('code', v.fingerprint))],
    ['Episode', v.episode && h('code', v.episode)],
  ].map(([term, value]) => value && [h('dt', term), h('dd', value)]));
}
