// The form that asks for a token, where the exporter wants one and no proxy supplies it.

import { token } from './api.js';
import { h } from './dom.js';
import { command } from './format.js';

// loginPage takes the exporter's refusal, which is news only if a token was sent.
export const loginPage = (refusal) => ({
  title: 'Sign in',
  content: h('section.card.login', h('form.body', { onsubmit },
    h('h1', 'Sign in'),
    h('p', 'Paste a token of this cluster. You will see the violations of the namespaces in which it may list Events.'),
    h('p.muted', 'For a ServiceAccount: ', command('kubectl', '-n', 'NAMESPACE', 'create', 'token', 'NAME')),
    token.get() && h('p.error', { role: 'alert' }, refusal),
    h('input', {
      type: 'password', name: 'token', 'aria-label': 'Token', placeholder: 'Token', autocomplete: 'off', required: true,
      pattern: '\\s*(Bearer )?[!-~]+\\s*', title: 'A token is one word of ASCII characters.',
    }),
    h('button.button', { type: 'submit' }, 'Sign in'))),
});

function onsubmit(event) {
  event.preventDefault();
  token.set(event.target.elements.token.value.trim().replace(/^Bearer /, ''));
  dispatchEvent(new Event('adjust'));
}

export function signOut() {
  token.forget();
  dispatchEvent(new Event('adjust'));
}
