package web

import (
	"maps"
	"slices"
	"time"

	"github.com/violation-exporter/violation-exporter/exporter/internal/status"
)

// maxGroups keeps an answer small when a field has thousands of values.
const maxGroups = 500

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
	// Groups has the largest of GroupCount groups, if the query asks for them.
	Groups     []facetValue `json:"groups,omitempty"`
	GroupCount int          `json:"group_count,omitempty"`
	Ended      endings      `json:"ended"`
}

// endings says how complete the list of ended violations is.
type endings struct {
	WindowSeconds int64     `json:"window_seconds"`
	Since         time.Time `json:"since,omitzero"`
	// CutUntil is the latest ending that a limit pushed out. The list is whole after it.
	CutUntil time.Time `json:"cut_until,omitzero"`
}

func (s *snapshot) list(q query) listing {
	matches, facets := s.match(q)
	first := min(q.offset, len(matches))
	last := min(first+q.limit, len(matches))
	l := listing{
		Total: len(matches), Offset: q.offset, Limit: q.limit, Violations: array(matches[first:last]),
		Counts: s.counts, Facets: facets.top(), Ended: s.endings(q),
	}
	if q.group != nil {
		sizes := map[string]int{}
		for _, r := range matches {
			sizes[q.group.value(r)]++
		}
		l.Groups, l.GroupCount = largest(sizes, maxGroups), len(sizes)
	}
	return l
}

// match returns the matches of every page, in order, and their facets.
func (s *snapshot) match(q query) ([]*status.Row, *facets) {
	var matches []*status.Row
	facets := newFacets(q)
	for _, r := range s.sorted[q.order.name]() {
		by, n := q.refusals(r)
		if n > 1 || (n == 1 && !by.facet) || !q.search.accepts(r) {
			continue
		}
		if n == 1 {
			facets.addRefused(r, by.field)
			continue
		}
		facets.addMatch(r)
		matches = append(matches, r)
	}
	if q.group != nil {
		matches = grouped(matches, q.group)
	}
	return matches, facets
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

// grouped sorts rows by a field, with those that lack it last. Each group keeps its order.
func grouped(rows []*status.Row, by *field) []*status.Row {
	groups := map[string][]*status.Row{}
	for _, r := range rows {
		value := by.value(r)
		groups[value] = append(groups[value], r)
	}
	lacking := groups[""]
	delete(groups, "")
	sorted := make([]*status.Row, 0, len(rows))
	for _, value := range slices.Sorted(maps.Keys(groups)) {
		sorted = append(sorted, groups[value]...)
	}
	return append(sorted, lacking...)
}

func (s *snapshot) endings(q query) endings {
	e := endings{WindowSeconds: int64(s.retention.Window / time.Second), Since: s.retention.Since}
	chosen := q.values("namespace")
	for namespace, cut := range s.retention.Cut {
		if (chosen == nil || slices.Contains(chosen, namespace)) && cut.After(e.CutUntil) {
			e.CutUntil = cut
		}
	}
	return e
}
