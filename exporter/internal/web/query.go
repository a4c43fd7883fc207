package web

import (
	"fmt"
	"maps"
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/violation-exporter/violation-exporter/exporter/internal/status"
)

const (
	defaultLimit = 50
	maxLimit     = 1000
	// maxValues bounds the work that one filter can ask for.
	maxValues = 200
	// maxParameters bounds the number of filters, since labels have any name.
	maxParameters = 40
)

// filter accepts the rows that have any of its values.
type filter struct {
	field
	values  []string
	accepts func(*status.Row) bool
}

// query is what one request asks of the list.
type query struct {
	filters []filter
	search  *search
	order   order
	// group is nil unless the matches are grouped by a field.
	group         *field
	offset, limit int
}

// values returns what the filter of that name accepts, if there is one.
func (q *query) values(name string) []string {
	for _, f := range q.filters {
		if f.name == name {
			return f.values
		}
	}
	return nil
}

// labels returns the names of the labels that the query filters or groups by.
func (q *query) labels() []string {
	var names []string
	for _, f := range q.filters {
		if isLabel(f.name) {
			names = append(names, f.name)
		}
	}
	if q.group != nil && isLabel(q.group.name) {
		names = append(names, q.group.name)
	}
	return names
}

// parseQuery is strict, since a misspelt filter would otherwise answer with
// every tenant's violations as if they matched.
func parseQuery(raw string) (query, error) {
	params, err := url.ParseQuery(raw)
	if err != nil {
		return query{}, fmt.Errorf("cannot read the query string: %w", err)
	}
	folded := url.Values{}
	for _, name := range slices.Sorted(maps.Keys(params)) {
		key := foldName(name)
		folded[key] = append(folded[key], params[name]...)
	}
	if len(folded) > maxParameters {
		return query{}, fmt.Errorf("the query has %d different parameters; the most is %d", len(folded), maxParameters)
	}
	q := query{search: &search{}, order: orders()[0], limit: defaultLimit}
	for _, name := range slices.Sorted(maps.Keys(folded)) {
		if err := q.set(name, folded[name]); err != nil {
			return query{}, fmt.Errorf("parameter %q: %w", name, err)
		}
	}
	return q, nil
}

func (q *query) set(name string, values []string) (err error) {
	if len(values) > maxValues {
		return fmt.Errorf("is given %d times; the most is %d", len(values), maxValues)
	}
	last := values[len(values)-1]
	switch name {
	case "q":
		q.search, err = newSearch(strings.Join(values, " "))
	case "sort":
		q.order, err = parseOrder(last)
	case "group":
		q.group, err = parseGroup(last)
	case "route", "below_route":
		q.filters = append(q.filters, routeFilter(name, values))
	case "offset":
		q.offset, err = parseNumber(last, math.MaxInt32)
	case "limit":
		q.limit, err = parseNumber(last, maxLimit)
	default:
		var f filter
		f, err = parseFilter(name, values)
		q.filters = append(q.filters, f)
	}
	return err
}

func parseFilter(name string, values []string) (filter, error) {
	f, known := fieldNamed(name)
	if !known {
		return filter{}, fmt.Errorf("unknown; use q, sort, offset, limit, %s, route, below_route, group", strings.Join(fieldNames(), ", "))
	}
	if f.choices != nil {
		for i, value := range values {
			values[i] = strings.ToLower(value)
			if !slices.Contains(f.choices, values[i]) {
				return filter{}, notOneOf(value, f.choices)
			}
		}
	}
	return filter{f, values, func(r *status.Row) bool { return slices.Contains(values, f.value(r)) }}, nil
}

// routeFilter accepts what one of the routes took or, for below_route, what a route under one of them took.
func routeFilter(name string, ids []string) filter {
	wanted := func(stop string) bool { return slices.Contains(ids, stop) }
	if name == "below_route" {
		wanted = func(stop string) bool {
			return slices.ContainsFunc(ids, func(id string) bool { return status.IsBelow(stop, id) })
		}
	}
	return filter{field{name: name}, ids, func(r *status.Row) bool { return slices.ContainsFunc(r.Routes, wanted) }}
}

func parseGroup(name string) (*field, error) {
	f, known := fieldNamed(name)
	if !known {
		return nil, notOneOf(name, fieldNames())
	}
	return &f, nil
}

func parseOrder(name string) (order, error) {
	var names []string
	for _, o := range orders() {
		if strings.EqualFold(o.name, name) {
			return o, nil
		}
		names = append(names, o.name)
	}
	return order{}, notOneOf(name, names)
}

func parseNumber(value string, most int) (int, error) {
	n, err := strconv.Atoi(value)
	if err != nil || n < 0 || n > most {
		return 0, fmt.Errorf("%q is not a whole number from 0 to %d", value, most)
	}
	return n, nil
}

func notOneOf(value string, choices []string) error {
	return fmt.Errorf("%q is not one of %s", value, strings.Join(choices, ", "))
}
