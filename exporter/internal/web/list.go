package web

import (
	"cmp"
	"iter"
	"slices"
	"strings"
	"sync"

	"github.com/violation-exporter/violation-exporter/exporter/internal/status"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

// maxFacetValues keeps an answer small in a cluster of thousands of namespaces.
const maxFacetValues = 50

// listing is the body of /api/v1/violations.
type listing struct {
	// Total counts the matches on all pages.
	Total      int           `json:"total"`
	Offset     int           `json:"offset"`
	Limit      int           `json:"limit"`
	Violations []*status.Row `json:"violations"`
	// Counts ignores the query.
	Counts counts                  `json:"counts"`
	Facets map[string][]facetValue `json:"facets"`
}

type counts struct {
	Open     int `json:"open"`
	Blocked  int `json:"blocked"`
	Stuck    int `json:"stuck"`
	Resolved int `json:"resolved"`
}

func (c *counts) add(r *status.Row) {
	if r.Status != violation.Firing {
		c.Resolved++
		return
	}
	c.Open++
	if r.Blocked {
		c.Blocked++
	}
	if r.Stuck {
		c.Stuck++
	}
}

// facetValue is how many rows would match if its field's filter had this value.
type facetValue struct {
	Value string `json:"value"`
	Count int    `json:"count"`
}

// snapshot is the violations at one moment. Its rows never change.
type snapshot struct {
	counts counts
	// sorted has the rows in each order, worked out on first use.
	sorted map[string]func() []*status.Row
}

func newSnapshot(rows []status.Row) *snapshot {
	s := &snapshot{sorted: map[string]func() []*status.Row{}}
	for i := range rows {
		s.counts.add(&rows[i])
	}
	sorted := byWorkload(rows)
	for _, o := range orders() {
		s.sorted[o.name] = sync.OnceValue(func() []*status.Row { return o.apply(sorted) })
	}
	return s
}

// matching yields the matches of every page.
func (s *snapshot) matching(q query) iter.Seq[*status.Row] {
	return func(yield func(*status.Row) bool) {
		for _, r := range s.sorted[q.order.name]() {
			if _, n := q.refusals(r); n == 0 && q.search.accepts(r) && !yield(r) {
				return
			}
		}
	}
}

func (s *snapshot) list(q query) listing {
	l := listing{Offset: q.offset, Limit: q.limit, Violations: []*status.Row{}, Counts: s.counts, Facets: map[string][]facetValue{}}
	facets := newFacets()
	for _, r := range s.sorted[q.order.name]() {
		// A row that only a facet's own filter refuses still counts in that
		// facet, so that the page can offer the other namespaces beside the chosen one.
		by, n := q.refusals(r)
		if n > 1 || (n == 1 && !by.facet) || !q.search.accepts(r) {
			continue
		}
		for _, f := range facets {
			if n == 0 || f.name == by.name {
				f.counts[f.value(r)]++
			}
		}
		if n == 0 {
			if l.Total >= q.offset && len(l.Violations) < q.limit {
				l.Violations = append(l.Violations, r)
			}
			l.Total++
		}
	}
	for _, f := range facets {
		l.Facets[f.name] = f.top()
	}
	return l
}

// refusals returns the last filter that refuses r, and how many do.
func (q *query) refusals(r *status.Row) (by *filter, n int) {
	for i := range q.filters {
		if f := &q.filters[i]; !f.accepts(r) {
			by, n = f, n+1
		}
	}
	return by, n
}

type facet struct {
	field
	counts map[string]int
}

func newFacets() []*facet {
	var facets []*facet
	for _, f := range fields() {
		if f.facet {
			facets = append(facets, &facet{f, map[string]int{}})
		}
	}
	return facets
}

func (f *facet) top() []facetValue {
	values := make([]facetValue, 0, len(f.counts))
	for value, count := range f.counts {
		values = append(values, facetValue{value, count})
	}
	slices.SortFunc(values, func(a, b facetValue) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), strings.Compare(a.Value, b.Value))
	})
	return values[:min(len(values), maxFacetValues)]
}
