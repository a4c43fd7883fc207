package web

import (
	"cmp"
	"slices"
	"strings"

	"github.com/violation-exporter/violation-exporter/exporter/internal/status"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

// order is a value of the sort parameter. Ties go by workload, so each order is
// total, and pages of the same data neither overlap nor leave gaps.
type order struct {
	name string
	// key is highest for the first row; nil leaves all to the workload.
	key func(*status.Row) int64
}

// orders lists the default first.
func orders() []order {
	return []order{
		{"namespace", nil},
		{"severity", urgency},
		{"last_seen", func(r *status.Row) int64 { return r.LastSeen.UnixMicro() }},
		{"first_seen", func(r *status.Row) int64 { return r.FirstSeen.UnixMicro() }},
		{"resolved_at", func(r *status.Row) int64 { return r.ResolvedAt.UnixMicro() }},
		{"count", func(r *status.Row) int64 { return int64(r.Count) }},
	}
}

// apply takes rows that are sorted by workload, and leaves them so.
func (o order) apply(rows []*status.Row) []*status.Row {
	if o.key == nil {
		return rows
	}
	type ranked struct {
		key   int64
		index int
	}
	ranks := make([]ranked, len(rows))
	for i, r := range rows {
		ranks[i] = ranked{o.key(r), i}
	}
	slices.SortFunc(ranks, func(a, b ranked) int { return cmp.Or(cmp.Compare(b.key, a.key), a.index-b.index) })
	sorted := make([]*status.Row, len(rows))
	for i, r := range ranks {
		sorted[i] = rows[r.index]
	}
	return sorted
}

func withinNamespace(a, b *status.Row) int {
	// cmp.Or evaluates every argument, and the name settles most pairs.
	if c := strings.Compare(a.Workload.Name, b.Workload.Name); c != 0 {
		return c
	}
	return cmp.Or(
		strings.Compare(a.Workload.Kind, b.Workload.Kind),
		strings.Compare(a.Policy, b.Policy),
		strings.Compare(a.Rule, b.Rule),
		strings.Compare(a.Fingerprint, b.Fingerprint),
	)
}

// urgency ranks by being open, then severity, then stuck, then blocked.
func urgency(r *status.Row) int64 {
	var rank int64
	for _, fact := range [...]bool{
		r.Status == violation.Firing, r.Severity == violation.Critical, r.Severity == violation.Warning, r.Stuck, r.Blocked,
	} {
		rank <<= 1
		if fact {
			rank++
		}
	}
	return rank
}
