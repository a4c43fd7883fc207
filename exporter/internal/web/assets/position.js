// Remembers where each address was scrolled to and what had the focus, so that
// Back finds them again. The browser would try before the view has loaded.

import { identity } from './dom.js';

history.scrollRestoration = 'manual';

const positions = new Map();

// remember notes the position in the view that is about to be replaced.
export function remember(address) {
  positions.set(address, { top: scrollY, focus: identity(document.activeElement) });
}

// restore reports whether it knew the address.
export function restore(address, main) {
  const position = positions.get(address);
  if (!position) return false;
  scrollTo(0, position.top);
  const focused = [...main.querySelectorAll('a')].find((a) => identity(a) === position.focus);
  focused?.focus({ preventScroll: true });
  return true;
}

// begin shows a view from its top, or from the route that it points at.
export function begin(main) {
  const target = main.querySelector('.target');
  if (target) target.scrollIntoView({ block: 'center' });
  else scrollTo(0, 0);
}

// turn shows another page of a list from its first row. The focus goes to the
// pager above that row, from where Enter turns again and Tab reads on.
export function turn(main) {
  const results = main.querySelector('.results');
  if (!results) return;
  const direction = document.activeElement.dataset.direction;
  if (results.getBoundingClientRect().top < 0) results.scrollIntoView();
  const links = [...results.querySelectorAll('[data-direction][href]')];
  const next = links.find((a) => a.dataset.direction === direction) ?? links[0];
  next?.focus({ preventScroll: true });
}
