// The number of open violations over time, as steps.

import { h, patch } from './dom.js';
import { moment, number } from './format.js';

const series = ['open', 'blocked', 'stuck'];
const width = 1000;
const height = 100;

export function chart(points) {
  if (points.length < 2) {
    return h('figure.chart.card', h('figcaption', h('strong', 'Over time')), h('p.waiting.muted', 'Not enough history yet.'));
  }
  const [first, last] = [points[0], points.at(-1)];
  const start = Date.parse(first.time);
  const span = Date.parse(last.time) - start || 1;
  const peak = Math.max(...points.map((p) => p.open));
  const top = ceiling(peak);
  // The last step needs some width to be seen.
  const x = (p) => Math.round(((Date.parse(p.time) - start) / span) * width * 0.98);
  const y = (value) => (height * (1 - value / top)).toFixed(1);
  const steps = (name) => `M0 ${y(first[name])}${points.map((p) => `H${x(p)}V${y(p[name])}`).join('')}H${width}`;

  const point = (svg, p) => {
    patch(svg.closest('figure').querySelector('figcaption'), legend(p ?? last, p));
    svg.querySelector('.cursor').setAttribute('d', p ? `M${x(p)} 0V${height}` : '');
  };
  const onpointermove = ({ currentTarget: svg, clientX }) => {
    const box = svg.getBoundingClientRect();
    const at = ((clientX - box.left) / box.width) * width;
    point(svg, points.findLast((p) => x(p) <= at));
  };

  return h('figure.chart.card',
    h('figcaption', legend(last)),
    h('div.plot',
      h('div.axis.y', { 'aria-hidden': 'true' }, h('span', number(top)), h('span', '0')),
      h('svg', {
        viewBox: `0 0 ${width} ${height}`, preserveAspectRatio: 'none', role: 'img',
        'aria-label': `Open violations went from ${number(first.open)} to ${number(last.open)}, with a peak of ${number(peak)}.`,
        onpointermove, onpointerleave: ({ currentTarget }) => point(currentTarget),
      },
      h('path.rules', { d: `M0 0H${width}M0 ${height / 2}H${width}M0 ${height}H${width}` }),
      h('path.area.open', { d: `${steps('open')}V${height}H0Z` }),
      series.map((name) => h('path.series', { class: name, d: steps(name) })),
      h('path.cursor')),
      h('div.axis.x', h('span', moment(first.time)), h('span', moment(last.time)))));
}

const legend = (p, pointed) => [
  h('strong', pointed ? moment(p.time) : 'Over time'),
  series.map((name) => h('span.key', h('span.swatch', { class: name }), `${number(p[name])} ${name}`)),
];

// ceiling returns a round number that is at least n.
function ceiling(n) {
  if (n <= 4) return 4;
  const unit = 10 ** Math.floor(Math.log10(n));
  return [1, 1.5, 2, 3, 4, 5, 6, 8, 10].map((factor) => factor * unit).find((top) => top >= n);
}
