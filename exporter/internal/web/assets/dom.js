// Builds and updates elements. A string is always text, never markup.

const svgTags = new Set(['svg', 'path']);
const handlers = ['onclick', 'oninput', 'onchange', 'onsubmit', 'onpointermove', 'onpointerleave', 'ontoggle', 'onkeydown'];
const spoken = ['title', 'aria-label'];

// Control characters are invisible, and the bidirectional ones reorder the text around them.
const deceptive = /[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]/g;

export const visible = (text) =>
  String(text).replace(deceptive, (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, '0')}`);

const absent = (value) => value === null || value === undefined || value === false;

// h('a.button', {href}, 'Text'). The attributes are optional. Children may be
// nested in arrays; null, undefined, false and '' are left out. The attribute
// key tells patch what an element stands for.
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
    else if (name === 'key') element.dataset.key = visible(value);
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

// identity is the same for two nodes that stand for the same thing. A link stands
// for its target, so that a refresh never makes the focused one lead elsewhere.
export const identity = (node) => `${node.nodeName} ${node.dataset?.key ?? node.getAttribute?.('href') ?? ''}`;

// patch makes parent's children look like content. It keeps the nodes that are
// there, so that a refresh disturbs no focus or selection.
// The control named by spare keeps what the user is entering in it.
export function patch(parent, content, spare) {
  const present = Map.groupBy([...parent.childNodes].reverse(), identity);
  const wanted = nodes(content).map((node) => {
    const old = present.get(identity(node))?.pop();
    if (old && old !== spare) update(old, node, spare);
    return old ?? node;
  });
  for (const unwanted of [...present.values()].flat()) unwanted.remove();
  arrange(parent, wanted);
}

function arrange(parent, children) {
  const focused = document.activeElement;
  let next = parent.firstChild;
  for (const child of children) {
    if (child === next) next = next.nextSibling;
    else parent.insertBefore(child, next);
  }
  // Moving a node takes the focus from it.
  if (focused !== document.activeElement && focused.isConnected) focused.focus({ preventScroll: true });
}

function update(old, node, spare) {
  if (old.nodeType === Node.TEXT_NODE) {
    if (old.data !== node.data) old.data = node.data;
    return;
  }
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
