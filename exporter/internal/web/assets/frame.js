// What surrounds every view: the header, the notices and the footer.

import { link } from './address.js';
import { apiURL, token } from './api.js';
import { h } from './dom.js';
import { command, count, known, moment } from './format.js';
import { troubles } from './health.js';
import { signOut } from './login.js';
import { empty, state } from './parts.js';

export function header(overview, path, { paused, failure }, togglePause) {
  const tab = (name, ...text) => h('a', { href: link(name), 'aria-current': path.split('/')[0] === name && 'page' }, text);
  const problems = overview ? troubles(overview) : 0;
  return h('div.bar',
    h('div.brand', h('img', { src: 'assets/icon.svg', alt: '', width: 22, height: 22 }), 'violation-exporter',
      overview?.cluster && h('span.cluster', { title: `Cluster ${overview.cluster}` }, overview.cluster)),
    h('nav.tabs', { 'aria-label': 'Views' },
      tab('violations', 'Violations'),
      !overview?.restricted && [
        tab('routes', 'Routes'),
        tab('health', 'Health', problems > 0 && h('span.badge.bad', count(problems, 'problem'))),
      ]),
    overview && h('div.mode', overview.mode === 'replay'
      ? h('span.muted', 'Replay', known(overview.now) && `, as of ${moment(overview.now)}`)
      : [
        state((failure && 'unreachable') || (paused && 'paused') || overview.mode),
        h('button.button', { type: 'button', onclick: togglePause }, paused ? 'Resume updates' : 'Pause updates'),
      ]));
}

const notice = (tone, title, ...text) => h('p.notice', { class: tone }, h('strong', title), ' ', text);

const whoLeads = (leader) => (leader
  ? [['Pod ', h('strong', leader), ' leads. To see its page, run this in the exporter’s namespace: '],
    command('kubectl', 'port-forward', `pod/${leader}`, '8081') ?? h('code', 'kubectl port-forward')]
  : ['No Pod holds the Lease at the moment.']);

// A standby shows no totals, because its zeros would read as a clean cluster.
export const standbyPage = ({ leader }) => ({
  title: 'Standing by',
  content: [h('h1.unseen', 'Standing by'), h('section.card', empty('This replica is standing by', ...whoLeads(leader)))],
});

export function notices(overview, mentionStandby, failure, retry) {
  if (failure) {
    return notice('bad', 'Cannot reach the exporter.', `${failure.error.message}. `,
      ['localhost', '127.0.0.1'].includes(location.hostname) && 'Is the port-forward still running? ',
      failure.shownAsOf && `What you see is from ${moment(failure.shownAsOf)}. `,
      h('button.button', { type: 'button', onclick: retry }, 'Try again'));
  }
  if (!overview) return null;
  const { mode, leader } = overview;
  return [
    mode === 'standby' && mentionStandby && notice('info', 'This replica is standing by.', whoLeads(leader)),
    overview.dry_run && notice('info', 'Dry run.', 'No receiver is contacted, and nothing is written.'),
    mode === 'starting' && notice('warn', 'Starting.', 'The exporter is still reading the cluster, so the list may be incomplete.'),
    overview.config_error && notice('bad', 'The new config was refused.', 'The last good one is still running.', h('code.error', overview.config_error)),
    overview.state_error && notice('bad', 'The state cannot be loaded or saved.', h('code.error', overview.state_error)),
  ];
}

export const footer = ({ version, user, restricted }) => [
  h('span', `violation-exporter ${version}`),
  user && h('span.user', 'Signed in as ', h('strong', user), restricted && ', who sees the namespaces in which they may list Events',
    token.get() && [' ', h('button.button', { type: 'button', onclick: signOut }, 'Sign out')]),
  // A plain link would not carry a token that was pasted in.
  !token.get() && h('span', 'JSON: ', ['violations', !restricted && 'routes', 'overview'].filter(Boolean)
    .map((name, i) => [i > 0 && ', ', h('a', { href: apiURL(name) }, name)])),
];
