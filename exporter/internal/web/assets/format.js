// Numbers, times and names as people read them.

import { h } from './dom.js';

const numbers = new Intl.NumberFormat('en');
const moments = new Intl.DateTimeFormat('en', {
  month: 'short', day: 'numeric', hour: '2-digit', minute: '2-digit', second: '2-digit', hourCycle: 'h23', timeZoneName: 'short',
});
const units = [['d', 86400], ['h', 3600], ['min', 60], ['s', 1]];

export const number = (n) => numbers.format(n);

export const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? '' : 's'}`;

export const times = (n) => (n === 1 ? 'once' : count(n, 'time'));

export const moment = (time) => moments.format(new Date(time));

// Go's zero time, in the year 1, means that there is none.
export const known = (time) => Date.parse(time) > 0;

// rehearsal names a run that contacts no receiver, and is false for one that does.
export const rehearsal = (overview) => (overview.mode === 'replay' && 'replay') || (overview.dry_run && 'dry run');

// ago measures from the exporter's clock, which in a replay is the end of the input.
export function ago(time, now) {
  if (!known(time)) return none('never');
  const seconds = (Date.parse(now) - Date.parse(time)) / 1000;
  const unit = units.find(([, size]) => seconds >= size);
  return h('time', { datetime: time, title: moment(time) }, unit ? `${Math.floor(seconds / unit[1])} ${unit[0]} ago` : 'just now');
}

export const none = (text) => h('span.muted', text);

export const reference = ({ kind, name }) => (name ? `${kind}/${name}` : kind);

export const namespaceName = (namespace) => namespace || '(cluster-scoped)';

// command returns a line to paste, or null if a word would need quoting: tenants choose
// names, and no quoting is safe in every shell.
export const command = (...words) => (words.every((word) => /^[\w./:=-]+$/.test(word)) ? h('code.command', words.join(' ')) : null);
