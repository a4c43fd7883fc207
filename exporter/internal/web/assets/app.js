// Picks the view that the URL names, loads its data and keeps it fresh.

import { here, link } from './address.js';
import { Refusal, apiURL, get } from './api.js';
import { detailView } from './detail.js';
import { patch, h, visible } from './dom.js';
import { footer, header, notices, standbyPage } from './frame.js';
import { healthView } from './health.js';
import { listView } from './list.js';
import { empty } from './parts.js';
import { routesView } from './routes.js';

// A standby is cheap to ask, and may take over at any moment.
const refreshAfter = () => (overview?.mode === 'standby' ? 2000 : 10_000);
const main = document.getElementById('view');

let overview;
let request;
let timer;
let paused = false;
let drawnPath;
// A link was followed, and its view is not drawn yet.
let navigating = false;

// A view is {url, needsLeader, draw}: what to fetch, if anything, whether a
// standby lacks it, and a function from it and the overview to {title, content}.
function viewOf({ path, params }) {
  const [, fingerprint] = path.match(/^violations\/(\w+)$/) ?? [];
  if (fingerprint) return detailView(fingerprint);
  if (path === 'violations') return listView(params);
  if (path === 'routes') return routesView(params);
  if (path === 'health') return healthView;
  return { draw: () => deadEnd('No such page') };
}

const deadEnd = (title, why) => ({
  title,
  content: [h('h1.unseen', title), h('section.card', empty(title, why, h('a', { href: link('violations') }, 'Show all open violations')))],
});

async function render(view, latest, signal) {
  if (view.needsLeader && latest.mode === 'standby') return standbyPage(latest);
  try {
    return view.draw(view.url && (await get(view.url, signal)), latest);
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    if (error.status === 400) return deadEnd('This link cannot be read', error.message);
    return deadEnd('This violation is not here', 'It ended a while ago, or the link is for another cluster.');
  }
}

async function load({ background = false } = {}) {
  clearTimeout(timer);
  request?.abort();
  request = new AbortController();
  const { signal } = request;
  const place = here();
  if (!background) main.setAttribute('aria-busy', 'true');
  let failure;
  try {
    const latest = await get(apiURL('overview'), signal);
    const page = await render(viewOf(place), latest, signal);
    signal.throwIfAborted();
    overview = latest;
    show(page, place.path, background);
  } catch (error) {
    failure = error;
  }
  if (signal.aborted) return;
  main.setAttribute('aria-busy', 'false');
  drawFrame(failure);
  if (failure || overview.mode !== 'replay') timer = setTimeout(refresh, refreshAfter());
}

function refresh() {
  if (paused || document.hidden) timer = setTimeout(refresh, 1000);
  else load({ background: true });
}

function show({ title, content }, path, background) {
  document.title = visible([title, overview.cluster, 'violation-exporter'].filter(Boolean).join(' · '));
  if (path !== drawnPath) main.replaceChildren();
  const busyControl = document.activeElement.closest(background ? 'input, select' : 'input[type=search]');
  patch(main, content, navigating ? null : busyControl);
  if (navigating && drawnPath && path !== drawnPath) main.focus({ preventScroll: true });
  if (navigating || !drawnPath) scroll(path);
  drawnPath = path;
  navigating = false;
}

function scroll(path) {
  const target = main.querySelector('.target');
  if (target) target.scrollIntoView({ block: 'center' });
  else if (history.state?.path === path) scrollTo(0, history.state.top);
  else scrollTo(0, 0);
}

function drawFrame(failure) {
  const togglePause = () => {
    paused = !paused;
    if (paused) drawFrame(failure);
    else load({ background: true });
  };
  patch(document.getElementById('top'), header(overview, here().path, { paused, failure }, togglePause));
  patch(document.getElementById('notices'), notices(overview, !viewOf(here()).needsLeader, failure, () => load()));
  patch(document.getElementById('bottom'), overview && footer(overview));
}

// The browser would restore the scroll position before the view has loaded, so
// note it when a click may lead away, and restore it after drawing.
history.scrollRestoration = 'manual';
addEventListener('click', () => history.replaceState({ path: drawnPath, top: scrollY }, ''), { capture: true });
addEventListener('hashchange', () => {
  navigating = true;
  load();
});
addEventListener('adjust', () => load());
addEventListener('keydown', (event) => {
  const search = main.querySelector('input[type=search]');
  if (event.key !== '/' || !search || event.target === search || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  search.select();
});

drawFrame();
load();
