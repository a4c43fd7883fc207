// Builds and updates elements. A string is always text, never markup.

const svgTags = new Set(['svg', 'path']);
const handlers = ['onclick', 'oninput', 'onchange', 'onsubmit', 'onpointermove', 'onpointerleave', 'ontoggle'];
const spoken = ['title', 'aria-label'];

// Control characters are invisible, and the bidirectional ones reorder the text around them.
const deceptive = /[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]/g;

export const visible = (text) =>
  String(text).replace(deceptive, (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, '0')}`);

const absent = (value) => value === null || value === undefined || value === false;

// h('a.button', {href}, 'Text'). The attributes are optional. Children may be
// nested in arrays; null, undefined, false and '' are left out.
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split('.');
  const element = svgTags.has(tag)
    ? document.createElementNS('http://www.w3.org/2000/svg', tag)
    : document.createElement(tag);
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (absent(value)) continue;
    if (handlers.includes(name)) element[name] = value;
    else if (name === 'class') classes.push(value);
    else if (spoken.includes(name)) element.setAttribute(name, visible(value));
    else element.setAttribute(name, value === true ? '' : value);
  }
  if (classes.length) element.setAttribute('class', classes.join(' '));
  for (const node of nodes(rest)) element.append(node);
  return element;
}

const nodes = (children) =>
  [children].flat(Infinity)
    .filter((child) => !absent(child) && child !== '')
    .map((child) => (child instanceof Node ? child : document.createTextNode(visible(child))));

// patch makes parent's children look like content. It keeps the nodes that are
// there, so that a refresh disturbs no focus or selection.
// The control named by spare keeps what the user is entering in it.
export function patch(parent, content, spare) {
  const wanted = nodes(content);
  const present = [...parent.childNodes];
  wanted.forEach((node, i) => {
    const old = present[i];
    if (!old) parent.append(node);
    else if (old.nodeName !== node.nodeName) old.replaceWith(node);
    else if (old.nodeType === Node.TEXT_NODE) {
      if (old.data !== node.data) old.data = node.data;
    } else if (old !== spare) update(old, node, spare);
  });
  for (const extra of present.slice(wanted.length)) extra.remove();
}

function update(old, node, spare) {
  const { value, checked } = node;
  for (const name of old.getAttributeNames()) {
    if (!node.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const attribute of node.attributes) {
    if (old.getAttribute(attribute.name) !== attribute.value) old.setAttribute(attribute.name, attribute.value);
  }
  for (const name of handlers) {
    if (old[name] !== node[name]) old[name] = node[name];
  }
  patch(old, [...node.childNodes], spare);
  if (old.matches('input, select') && old.value !== value) old.value = value;
  if (old.matches('input')) old.checked = checked;
}
