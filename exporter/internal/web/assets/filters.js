// The controls above the list of violations.

import { adjust, changed, here } from './address.js';
import { h } from './dom.js';
import { fieldName, isLabel, none, number, valueName } from './format.js';
import { searchBox, toolbar } from './parts.js';

// The API cuts each facet off at this many values.
const facetLimit = 50;

// These parameters choose the view. The others narrow it.
const viewParams = ['status', 'sort', 'group', 'offset', 'limit'];

const filterNames = (params) => [...new Set(params.keys())].filter((name) => !viewParams.includes(name));

export const isFiltered = (params) => filterNames(params).length > 0;

// unfiltered links to the same view with no search and no filter.
export const unfiltered = (params) => changed(Object.fromEntries(filterNames(params).map((name) => [name, null])));

export const showsEnded = (params) => params.get('status') === 'resolved';

// The title of the picker that is open, if any.
let opened = null;

export function filters(params, facets) {
  const labels = Object.keys(facets).filter(isLabel);
  const counted = (name) => ({ name, options: facets[name].toSorted((a, b) => a.value.localeCompare(b.value)) });
  const fixed = (name, ...values) => ({ name, options: values.map((value) => ({ value })) });
  const sorts = [['namespace', 'Namespace'], ['severity', 'Severity'], ['last_seen', 'Last seen'], ['first_seen', 'Newest'], ['count', 'Most seen']];
  if (params.has('status')) sorts[showsEnded(params) ? 'unshift' : 'push'](['resolved_at', 'End']);
  sorts[0][0] = null;
  return [
    toolbar(
      searchBox(params, 'Search workloads, policies, messages'),
      select(params, 'status', 'Status', [[null, 'Open'], ['resolved', 'Ended'], ['all', 'All']]),
      select(params, 'group', 'Group by', [[null, 'Default'], ...['namespace', 'policy', ...labels].map((name) => [name, fieldName(name)])]),
      select(params, 'sort', 'Sort by', sorts)),
    h('div.pickers', { role: 'group', 'aria-label': 'Filters' },
      picker(params, 'Namespace', [counted('namespace')]),
      labels.length > 0 && picker(params, 'Labels', labels.map(counted)),
      picker(params, 'Policy', [counted('policy')]),
      picker(params, 'Engine', [counted('engine')]),
      picker(params, 'Severity', [fixed('severity', 'critical', 'warning', 'info')]),
      picker(params, 'Effect', [
        ...['stuck', 'blocked', 'enforced'].map((name) => fixed(name, 'true', 'false')),
        fixed('action', 'deny', 'warn', 'audit', 'dryrun'),
      ]),
      params.has('status') && picker(params, 'Reason', [fixed('reason', 'fixed', 'exempted', 'deleted', 'expired')])),
  ];
}

// select takes options as [value, text]. A null value is the parameter left out.
function select(params, name, label, options) {
  const chosen = params.get(name);
  if (!options.some(([value]) => value === chosen)) options.push([chosen, fieldName(chosen)]);
  return h('label', h('span', label),
    h('select', { name, onchange: ({ target }) => adjust({ [name]: JSON.parse(target.value) }) },
      options.map(([value, text]) => h('option', { value: JSON.stringify(value), selected: value === chosen }, text))));
}

// picker is a button that opens a checkbox for each value of some fields, which are {name, options}.
function picker(params, title, fields) {
  const chosen = fields.flatMap(({ name }) => params.getAll(name)).length;
  const open = opened === title;
  const toggle = () => {
    opened = open ? null : title;
    dispatchEvent(new Event('redraw'));
  };
  const onkeydown = ({ key, currentTarget }) => {
    if (key !== 'Escape') return;
    currentTarget.previousSibling.focus();
    toggle();
  };
  return [
    h('button.button.picker', { key: title, type: 'button', class: chosen > 0 && 'chosen', 'aria-expanded': String(open), onclick: toggle },
      title, chosen > 0 && ` (${chosen})`),
    open && h('div.choices', { key: title, onkeydown }, fields.map((field) => checkboxes(params, field, fields.length > 1 || isLabel(field.name)))),
  ];
}

function checkboxes(params, { name, options }, titled) {
  const chosen = params.getAll(name);
  // A chosen value that nothing has any more must still be there to untick.
  const gone = chosen.filter((value) => !options.some((option) => option.value === value)).map((value) => ({ value }));
  const box = ({ value, count }) => h('label', { key: value },
    h('input', { type: 'checkbox', name, checked: chosen.includes(value), onchange: ({ target }) => choose(name, value, target.checked) }),
    h('span', valueName(name, value), count && none(` ${number(count)}`)));
  return h('fieldset', { key: name },
    h('legend', { class: !titled && 'unseen' }, fieldName(name)),
    options.length + gone.length > 0 ? [...options, ...gone].map(box) : none('Nothing to choose from.'),
    options.length >= facetLimit && none(`These are the ${facetLimit} commonest. Search to find others.`));
}

// choose reads the address afresh, since a box can be ticked before the last one's answer is drawn.
function choose(name, value, ticked) {
  const others = here().params.getAll(name).filter((other) => other !== value);
  adjust({ [name]: ticked ? [...others, value] : others });
}

// chips lists every filter in force, those without a control too.
export function chips(params) {
  return h('span.chips',
    filterNames(params).filter((name) => name !== 'q').map((name) => {
      const text = `${fieldName(name)}: ${params.getAll(name).map((value) => valueName(name, value)).join(', ')}`;
      return h('a.chip', { href: changed({ [name]: null }), 'aria-label': `Remove the filter ${text}` }, text, ' ×');
    }),
    isFiltered(params) && h('a', { href: unfiltered(params) }, 'Clear all'));
}
