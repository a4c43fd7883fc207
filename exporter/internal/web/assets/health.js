// The health of each receiver and source.

import { link } from './address.js';
import { h } from './dom.js';
import { ago, known, namespaceName, none, number, reference, rehearsal } from './format.js';
import { card, grid, state } from './parts.js';

const replicaFails = (receiver) => (receiver.replicas ?? []).some((replica) => !replica.healthy);
const receiverFails = (receiver) => !receiver.healthy || replicaFails(receiver);
const sourceFails = (source) => ['failing', 'forbidden'].includes(source.state);

export const troubles = ({ receivers, sources }) => receivers.filter(receiverFails).length + sources.filter(sourceFails).length;

const worstFirst = (list, fails) => list.toSorted((a, b) => fails(b) - fails(a));

const named = (name, error) => [h('strong', name), error && h('code.error', error)];

export const healthView = {
  clusterWide: true,
  draw: (_, overview) => ({
    title: 'Health',
    content: [
      h('div.heading', h('h1', 'Health'), h('p.muted', rehearsal(overview)
        ? `A ${rehearsal(overview)} contacts no receiver. The counts are what each would have been told.`
        : 'Each receiver has a queue of its own, so one that fails delays no other.')),
      h('div.stack',
        card('Receivers', receivers(overview)),
        overview.receivers.some((r) => r.waiting) && card('What waits', waiting(overview)),
        overview.notices && card('What the exporter cannot see', gaps(overview.notices)),
        overview.team_faults && card('ViolationRoutes that are not ready', teamFaults(overview.team_faults)),
        card('Sources', sources(overview))),
    ],
  }),
};

function receivers(overview) {
  const { receivers: list, mode, now } = overview;
  if (list.length === 0) return h('p.body', none(mode === 'standby' ? 'A standby sends nothing.' : 'No receiver is running.'));
  const columns = [
    ['Receiver'], ['Sink', 'tight'], ['State', 'tight'],
    ['Waiting', 'number'], ['Delivered', 'number'], ['Given up', 'number'], ['Last success', 'tight'],
  ];
  return grid('receivers', columns, worstFirst(list, receiverFails).map((r) => [
    [named(r.name, r.error), r.replicas?.map((server) => replica(server, now))],
    r.sink,
    state((!r.healthy && 'failing') || (replicaFails(r) && 'degraded') || (rehearsal(overview) ? 'not contacted' : 'healthy')),
    [
      number(r.backlog),
      r.rejected > 0 && h('div.muted', `${number(r.rejected)} rejected`),
      known(r.oldest_since) && h('div.muted', 'oldest: ', ago(r.oldest_since, now)),
    ],
    number(r.delivered),
    number(r.given_up),
    ago(r.last_success, now),
  ]));
}

// A replica that has not been written to yet is not known to be well.
const replica = ({ address, healthy, error, last_success: lastSuccess }, now) => h('div.replica',
  address, ' ', state((!healthy && 'failing') || (known(lastSuccess) ? 'healthy' : 'not contacted')),
  known(lastSuccess) && h('span.muted', ', last success ', ago(lastSuccess, now)),
  error && h('code.error', error));

// waiting lists the oldest notifications of each backlog, and counts the rest.
function waiting({ receivers: list, now }) {
  const pending = (r) => (r.waiting ?? []).map((p) => [
    [
      h('a', { href: link(`violations/${p.fingerprint}`) }, `${reference(p.workload)}: ${p.policy}`),
      h('div.muted', namespaceName(p.namespace)),
    ],
    [r.name, p.target && h('div.muted', p.target)],
    p.reason,
    p.why,
    ago(p.since, now),
  ]);
  const unlisted = (r) => r.backlog - (r.waiting?.length ?? 0);
  return [
    grid('waiting', [['Violation'], ['Receiver'], ['News', 'tight'], ['Why'], ['Due', 'tight']], list.flatMap(pending)),
    list.filter((r) => unlisted(r) > 0).map((r) => h('p.body', none(`${r.name} has ${number(unlisted(r))} more, which are newer.`))),
  ];
}

const teamFaults = (faults) => h('div.body', faults.map((fault) => h('p', fault)));

const gaps = (notices) => grid('gaps', [['Gap'], ['Cure']], notices.map(({ text, cure }) => [text, cure]));

function sources({ sources: list, mode, now }) {
  if (list.length === 0) return h('p.body', none(mode === 'replay' ? 'A replay reads files, and watches nothing.' : 'Nothing is being watched yet.'));
  return grid('sources', [['Resource'], ['State', 'tight'], ['Last contact', 'tight']],
    worstFirst(list, sourceFails).map((s) => [named(s.resource, s.error), state(s.state), ago(s.last_contact, now)]));
}
