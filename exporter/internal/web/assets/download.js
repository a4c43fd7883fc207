// The link to a CSV file. It fetches the file itself, so that a failure is a
// message beside the link, and does not replace the page.

import { request } from './api.js';
import { h } from './dom.js';

// The URL whose download failed last, and why.
let failure;

export const downloadLink = (url) => [
  failure?.url === url && h('span.error', { role: 'alert' }, `The download failed: ${failure.message}`),
  h('a.download', { key: 'download', href: url, download: 'violations.csv', onclick: (event) => download(event, url) }, 'Download CSV'),
];

async function download(event, url) {
  event.preventDefault();
  failure = null;
  try {
    const response = await request(url);
    const file = URL.createObjectURL(await response.blob());
    h('a', { href: file, download: 'violations.csv' }).click();
    setTimeout(() => URL.revokeObjectURL(file), 60_000);
  } catch ({ message }) {
    failure = { url, message };
  }
  dispatchEvent(new Event('redraw'));
}
