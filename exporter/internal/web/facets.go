package web

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/violation-exporter/violation-exporter/exporter/internal/status"
)

// These keep an answer small in a cluster of thousands of namespaces.
const (
	maxFacetValues = 50
	maxLabels      = 20
)

// nameLabel is on every Namespace, and only repeats its name.
const nameLabel = "kubernetes.io/metadata.name"

// facetValue is how many rows would match if its field's filter had this value.
type facetValue struct {
	Value string `json:"value"`
	Count int    `json:"count"`
}

// facets counts the rows of one query by field and by label.
type facets struct {
	fields []field
	// asked has the labels that the query names.
	asked []string
	// counts has the number of rows by field and value. For a label, it lacks the matches.
	counts map[string]map[string]int
	// routings counts the matches by what they share, so that no row costs a lookup for each label.
	routings map[*status.Routing]int
}

func newFacets(q query) *facets {
	f := &facets{asked: q.labels(), counts: map[string]map[string]int{}, routings: map[*status.Routing]int{}}
	for _, field := range fields() {
		if field.facet {
			f.fields = append(f.fields, field)
			f.counts[field.name] = map[string]int{}
		}
	}
	for _, name := range f.asked {
		f.counts[name] = map[string]int{}
	}
	return f
}

func (f *facets) addMatch(r *status.Row) {
	for _, field := range f.fields {
		f.counts[field.name][field.value(r)]++
	}
	f.routings[r.Routing]++
}

// addRefused counts a row that only one field's filter refuses in that field,
// so that the page can offer the other values beside the chosen ones.
func (f *facets) addRefused(r *status.Row, by field) {
	f.counts[by.name][by.value(r)]++
}

// labels returns those that the query names and the commonest of the matches', by name.
func (f *facets) labels() []field {
	sizes := map[string]int{}
	for routing, rows := range f.routings {
		for key := range routing.NamespaceLabels {
			if key != nameLabel {
				sizes[namespaceLabel+key] += rows
			}
		}
		for key := range routing.RouteLabels {
			sizes[routeLabel+key] += rows
		}
	}
	names := slices.Clone(f.asked)
	for _, common := range largest(sizes, maxLabels) {
		names = append(names, common.Value)
	}
	slices.Sort(names)
	var labels []field
	for _, name := range slices.Compact(names) {
		if label, ok := fieldNamed(name); ok {
			labels = append(labels, label)
		}
	}
	return labels
}

// top returns the largest values of each field and label.
func (f *facets) top() map[string][]facetValue {
	all := map[string][]facetValue{}
	for _, field := range f.fields {
		all[field.name] = largest(f.counts[field.name], maxFacetValues)
	}
	var sample status.Row
	for _, label := range f.labels() {
		sizes := map[string]int{}
		maps.Copy(sizes, f.counts[label.name])
		for routing, rows := range f.routings {
			sample.Routing = routing
			sizes[label.value(&sample)] += rows
		}
		all[label.name] = largest(sizes, maxFacetValues)
	}
	return all
}

func largest(sizes map[string]int, most int) []facetValue {
	values := make([]facetValue, 0, len(sizes))
	for value, count := range sizes {
		values = append(values, facetValue{value, count})
	}
	slices.SortFunc(values, func(a, b facetValue) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), strings.Compare(a.Value, b.Value))
	})
	return values[:min(len(values), most)]
}
