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
)

// field is a column that a parameter of the same name filters on.
type field struct {
	name  string
	value func(*status.Row) string
	// choices is nil where any value can occur.
	choices []string
	// facet says that a list counts its matches by this field.
	facet bool
}

func fields() []field {
	flag := []string{"true", "false"}
	return []field{
		{name: "namespace", value: func(r *status.Row) string { return r.Namespace }, facet: true},
		{name: "workload", value: func(r *status.Row) string { return r.Workload.Name }},
		{name: "workload_kind", value: func(r *status.Row) string { return r.Workload.Kind }},
		{name: "engine", value: func(r *status.Row) string { return r.Engine }, facet: true},
		{name: "policy", value: func(r *status.Row) string { return r.Policy }, facet: true},
		{name: "policy_kind", value: func(r *status.Row) string { return r.PolicyKind }},
		{name: "rule", value: func(r *status.Row) string { return r.Rule }},
		{name: "action", value: func(r *status.Row) string { return string(r.Action) }, choices: []string{"dryrun", "audit", "warn", "deny"}},
		{name: "blocked", value: func(r *status.Row) string { return strconv.FormatBool(r.Blocked) }, choices: flag},
		{name: "stuck", value: func(r *status.Row) string { return strconv.FormatBool(r.Stuck) }, choices: flag},
		{name: "severity", value: func(r *status.Row) string { return string(r.Severity) }, choices: []string{"info", "warning", "critical"}},
		{name: "status", value: func(r *status.Row) string { return string(r.Status) }, choices: []string{"firing", "resolved"}},
		{name: "reason", value: func(r *status.Row) string { return string(r.Reason) }, choices: []string{"fixed", "exempted", "deleted", "expired"}},
	}
}

// filter accepts the rows whose field has any of the values.
type filter struct {
	field
	values []string
}

func (f *filter) accepts(r *status.Row) bool { return slices.Contains(f.values, f.value(r)) }

// query is what one request asks of the list.
type query struct {
	filters       []filter
	search        *search
	order         order
	offset, limit int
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
		key := strings.ToLower(name)
		folded[key] = append(folded[key], params[name]...)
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
	var names []string
	for _, f := range fields() {
		if f.name != name {
			names = append(names, f.name)
			continue
		}
		if f.choices == nil {
			return filter{f, values}, nil
		}
		var chosen []string
		for _, value := range values {
			choice := strings.ToLower(value)
			if !slices.Contains(f.choices, choice) {
				return filter{}, notOneOf(value, f.choices)
			}
			chosen = append(chosen, choice)
		}
		return filter{f, chosen}, nil
	}
	return filter{}, fmt.Errorf("unknown; use q, sort, offset, limit, %s", strings.Join(names, ", "))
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
