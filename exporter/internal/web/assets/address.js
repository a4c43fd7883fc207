// All that a view shows follows from the URL's fragment, so every view can be
// linked to, under any path that a proxy serves the page at.

export function here() {
  const [path, ...query] = location.hash.slice(1).split('?');
  return { path: path.replace(/^\/|\/$/g, '') || 'violations', params: new URLSearchParams(query.join('?')) };
}

export function link(path, params = {}) {
  const query = new URLSearchParams(params).toString();
  return `#/${path}${query && `?${query}`}`;
}

// changed links to this view with other parameters. A list gives a parameter
// several values, and null removes it. The place in the list is forgotten unless it is among them.
export function changed(changes) {
  const { path, params } = here();
  for (const [name, value] of Object.entries({ offset: null, ...(path === 'routes' && { route: null }), ...changes })) {
    params.delete(name);
    for (const one of [value ?? []].flat()) params.append(name, one);
  }
  return link(path, params);
}

// adjust follows a change in a control. Unlike a link, it leaves the scroll
// position alone; with replace, the browser's history too.
export function adjust(changes, replace = false) {
  history[replace ? 'replaceState' : 'pushState'](null, '', changed(changes));
  dispatchEvent(new Event('adjust'));
}
