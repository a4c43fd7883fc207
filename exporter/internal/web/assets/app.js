// Picks the view that the URL names, loads its data and keeps it fresh.

import { here, link } from './address.js';
import { Refusal, apiURL, get } from './api.js';
import { detailView } from './detail.js';
import { patch, h, visible } from './dom.js';
import { footer, header, notices, standbyPage } from './frame.js';
import { healthView } from './health.js';
import { listView } from './list.js';
import { loginPage } from './login.js';
import { empty } from './parts.js';
import { begin, remember, restore, turn } from './position.js';
import { routesView } from './routes.js';

// A standby is cheap to ask, and may take over at any moment.
const refreshAfter = () => (overview?.mode === 'standby' ? 2000 : 10_000);
const main = document.getElementById('view');

// overview is undefined until the exporter has answered, and while it wants a token.
let overview;
let request;
let timer;
let paused = false;
// What main shows: {address, path, draw, failed}. draw makes it again from the same data.
let drawn;
// How the address last changed, until its view is drawn: 'link', 'pager' or 'history'.
let arrival;

// A view is {url, needsLeader, clusterWide, draw}: what to fetch, if anything, whether a standby lacks
// it, whether it takes rights in all namespaces, and a function from it and the overview to {title, content}.
function viewOf({ path, params }) {
  const [, fingerprint] = path.match(/^violations\/(\w+)$/) ?? [];
  if (fingerprint) return detailView(fingerprint);
  if (path === 'violations') return listView(params);
  if (path === 'routes') return routesView(params);
  if (path === 'health') return healthView;
  return { draw: () => deadEnd('No such page') };
}

const message = (title, ...lines) => ({ title, content: [h('h1.unseen', title), h('section.card', empty(title, ...lines))] });

const deadEnd = (title, why) => message(title, why, h('a', { href: link('violations') }, 'Show all open violations'));

// fetchView returns {latest, draw}: the overview, and a function that draws the view.
async function fetchView(view, signal) {
  let latest;
  try {
    latest = await get(apiURL('overview'), signal);
    if (view.needsLeader && latest.mode === 'standby') return { latest, draw: () => standbyPage(latest) };
    if (view.clusterWide && latest.restricted) throw new Refusal(403, 'It takes the right to list Events in all namespaces.');
    const data = view.url && (await get(view.url, signal));
    return { latest, draw: () => view.draw(data, latest) };
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    if (error.status === 401) return { draw: () => loginPage(error.message) };
    return { latest, draw: () => refused(error, latest) };
  }
}

function refused({ status, message: why }, latest) {
  if (status === 403) return deadEnd('You may not see this', why);
  if (status !== 404) return deadEnd('This link cannot be read', why);
  return deadEnd('This violation is not here', latest?.restricted
    ? 'It ended a while ago, is in a namespace where you may not list Events, or is of another cluster.'
    : 'It ended a while ago, or the link is for another cluster.');
}

async function load({ background = false } = {}) {
  clearTimeout(timer);
  request?.abort();
  request = new AbortController();
  const { signal } = request;
  const place = here();
  const address = link(place.path, place.params);
  if (!background) main.setAttribute('aria-busy', 'true');
  let failure;
  try {
    const { latest, draw } = await fetchView(viewOf(place), signal);
    signal.throwIfAborted();
    overview = latest;
    show({ address, path: place.path, draw }, background);
  } catch (error) {
    failure = error;
  }
  if (signal.aborted) return;
  // What was loaded may stay, but not under another view's address.
  if (failure && address !== drawn?.address) {
    show({ address, path: place.path, failed: true, draw: () => message('This view could not be loaded') }, background);
  }
  main.setAttribute('aria-busy', 'false');
  drawFrame(failure);
  if (failure || (overview && overview.mode !== 'replay')) timer = setTimeout(refresh, refreshAfter());
}

function refresh() {
  if (paused || document.hidden) timer = setTimeout(refresh, 1000);
  else load({ background: true });
}

function show(next, background) {
  const { title, content } = next.draw();
  document.title = visible([title, overview?.cluster, 'violation-exporter'].filter(Boolean).join(' · '));
  if (drawn && !drawn.failed && next.address !== drawn.address) remember(drawn.address);
  const otherView = next.path !== drawn?.path;
  if (otherView) main.replaceChildren();
  const busyControl = document.activeElement.closest(background ? 'input[type=search], select' : 'input[type=search]');
  patch(main, content, arrival ? null : busyControl);
  if (otherView && drawn) main.focus({ preventScroll: true });
  if (arrival || otherView) position(next.address, otherView);
  drawn = next;
  arrival = null;
  // Only Back and Forward lead to an entry that has this mark.
  if (!history.state) history.replaceState('drawn', '');
}

// position returns to where a view was left after Back, and after a link from another view such as the breadcrumb.
function position(address, otherView) {
  const returning = arrival === 'history' || (otherView && !main.querySelector('.target'));
  if (returning && restore(address, main)) return;
  if (arrival === 'pager') turn(main);
  else begin(main);
}

function drawFrame(failure) {
  const togglePause = () => {
    paused = !paused;
    if (paused) drawFrame(failure);
    else load({ background: true });
  };
  const shownAsOf = !drawn?.failed && overview?.now;
  patch(document.getElementById('top'), header(overview, here().path, { paused, failure }, togglePause));
  patch(document.getElementById('notices'), notices(overview, !viewOf(here()).needsLeader, failure && { error: failure, shownAsOf }, () => load()));
  patch(document.getElementById('bottom'), overview && footer(overview));
}

let clickedPager = false;
addEventListener('click', ({ target }) => {
  clickedPager = Boolean(target.closest('[data-direction][href]'));
}, { capture: true });
addEventListener('hashchange', () => {
  arrival = (history.state && 'history') || (clickedPager && 'pager') || 'link';
  clickedPager = false;
  load();
});
addEventListener('adjust', () => load());
addEventListener('redraw', () => show(drawn, true));
addEventListener('keydown', (event) => {
  const search = main.querySelector('input[type=search]');
  if (event.key !== '/' || !search || event.target === search || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  search.select();
});

drawFrame();
load();
