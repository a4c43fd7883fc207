// The health of each receiver and source.

import { h } from './dom.js';
import { ago, known, none, number, rehearsal } from './format.js';
import { card, grid, state } from './parts.js';

const receiverFails = (receiver) => !receiver.healthy;
const sourceFails = (source) => ['failing', 'forbidden'].includes(source.state);

export const troubles = ({ receivers, sources }) => receivers.filter(receiverFails).length + sources.filter(sourceFails).length;

const worstFirst = (list, fails) => list.toSorted((a, b) => fails(b) - fails(a));

const named = (name, error) => [h('strong', name), error && h('code.error', error)];

export const healthView = {
  draw: (_, overview) => ({
    title: 'Health',
    content: [
      h('div.heading', h('h1', 'Health'), h('p.muted', rehearsal(overview)
        ? `A ${rehearsal(overview)} contacts no receiver. The counts are what each would have been told.`
        : 'Each receiver has a queue of its own, so one that fails delays no other.')),
      h('div.stack', card('Receivers', receivers(overview)), card('Sources', sources(overview))),
    ],
  }),
};

function receivers(overview) {
  const { receivers: list, mode, now } = overview;
  if (list.length === 0) return h('p.body', none(mode === 'standby' ? 'A standby sends nothing.' : 'No receiver is running.'));
  const columns = [['Receiver'], ['Sink', 'tight'], ['State', 'tight'], ['Waiting', 'number'], ['Delivered', 'number'], ['Last success', 'tight']];
  return grid('receivers', columns, worstFirst(list, receiverFails).map((r) => [
    named(r.name, r.error),
    r.sink,
    state((!r.healthy && 'failing') || (rehearsal(overview) ? 'not contacted' : 'healthy')),
    [number(r.backlog), known(r.oldest_since) && h('div.muted', 'oldest: ', ago(r.oldest_since, now))],
    number(r.delivered),
    ago(r.last_success, now),
  ]));
}

function sources({ sources: list, mode, now }) {
  if (list.length === 0) return h('p.body', none(mode === 'replay' ? 'A replay reads files, and watches nothing.' : 'Nothing is being watched yet.'));
  return grid('sources', [['Resource'], ['State', 'tight'], ['Last contact', 'tight']],
    worstFirst(list, sourceFails).map((s) => [named(s.resource, s.error), state(s.state), ago(s.last_contact, now)]));
}
