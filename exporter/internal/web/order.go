package web

import (
	"cmp"
	"strings"

	"github.com/violation-exporter/violation-exporter/exporter/internal/status"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

// order is a value of the sort parameter. Each is total, so that pages of the
// same data neither overlap nor leave gaps.
type order struct {
	name    string
	compare func(a, b *status.Row) int
}

// orders lists the default first.
func orders() []order {
	return []order{
		{"namespace", byWorkload},
		{"severity", thenByWorkload(func(a, b *status.Row) int { return cmp.Compare(urgency(b), urgency(a)) })},
		{"last_seen", thenByWorkload(func(a, b *status.Row) int { return b.LastSeen.Compare(a.LastSeen) })},
		{"first_seen", thenByWorkload(func(a, b *status.Row) int { return b.FirstSeen.Compare(a.FirstSeen) })},
		{"count", thenByWorkload(func(a, b *status.Row) int { return cmp.Compare(b.Count, a.Count) })},
	}
}

func thenByWorkload(first func(a, b *status.Row) int) func(a, b *status.Row) int {
	return func(a, b *status.Row) int {
		if c := first(a, b); c != 0 {
			return c
		}
		return byWorkload(a, b)
	}
}

func byWorkload(a, b *status.Row) int {
	// cmp.Or evaluates every argument, and these two settle nearly every pair.
	if c := strings.Compare(a.Namespace, b.Namespace); c != 0 {
		return c
	}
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
func urgency(r *status.Row) int {
	rank := 0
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
