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

// period says a length of time in its largest whole unit. One day is "24 hours", which cannot be read as "yesterday".
export function period(seconds) {
  const names = [['day', 86400], ['hour', 3600], ['minute', 60]];
  const [name, size] = names.find(([, length]) => seconds > length && seconds % length === 0) ?? ['second', 1];
  return count(seconds / size, name);
}

export const moment = (time) => moments.format(new Date(time));

// Go's zero time, in the year 1, means that there is none.
export const known = (time) => Date.parse(time) > 0;

// rehearsal names a run that contacts no receiver, and is false for one that does.
export const rehearsal = (overview) => (overview.mode === 'replay' && 'replay') || (overview.dry_run && 'dry run');

// ago measures from the exporter's clock, which in a replay is the end of the input.
export function ago(time, now) {
  if (!known(time)) return none('never');
  const seconds = (Date.parse(now) - Date.parse(time)) / 1000;
  return h('time', { datetime: time, title: moment(time) }, seconds >= 1 ? `${roughly(seconds)} ago` : 'just now');
}

// ahead is ago for what is still to come.
export function ahead(time, now) {
  const seconds = (Date.parse(time) - Date.parse(now)) / 1000;
  return h('time', { datetime: time, title: moment(time) }, seconds >= 1 ? `in ${roughly(seconds)}` : 'now');
}

function roughly(seconds) {
  const [name, size] = units.find(([, length]) => seconds >= length);
  return `${Math.floor(seconds / size)} ${name}`;
}

export const none = (text) => h('span.muted', text);

export const reference = ({ kind, name }) => (name ? `${kind}/${name}` : kind);

export const namespaceName = (namespace) => namespace || '(cluster-scoped)';

const labelPrefix = /^(namespace|route)\.labels\./;

export const isLabel = (field) => labelPrefix.test(field);

export const labelKey = (field) => field.replace(labelPrefix, '');

// fieldName and valueName say a parameter of the API, and its value, to a reader.
export const fieldName = (field) => (isLabel(field) ? field.replace(labelPrefix, '$1 label ') : field.replaceAll('_', ' '));

export const valueName = (field, value) => (field === 'namespace' ? namespaceName(value) : value || '(none)');

// labelsOf returns a violation's labels as [field, value], without the one that repeats its namespace's name.
export const labelsOf = (v) => [
  ...Object.entries(v.namespace_labels ?? {}).map(([key, value]) => [`namespace.labels.${key}`, value]),
  ...Object.entries(v.route_labels ?? {}).map(([key, value]) => [`route.labels.${key}`, value]),
].filter(([field]) => field !== 'namespace.labels.kubernetes.io/metadata.name');

// command returns a line to paste, or null if a word would need quoting: tenants choose
// names, and no quoting is safe in every shell.
export const command = (...words) => (words.every((word) => /^[\w./:=-]+$/.test(word)) ? h('code.command', words.join(' ')) : null);
