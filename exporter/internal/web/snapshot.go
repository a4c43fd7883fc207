package web

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/violation-exporter/violation-exporter/exporter/internal/status"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

// snapshot is the violations at one moment. Its rows never change.
type snapshot struct {
	// byNamespace has each namespace's rows, sorted by workload.
	byNamespace map[string][]*status.Row
	retention   status.Retention
	counts      counts
	// sorted has the rows in each order, worked out on first use.
	sorted map[string]func() []*status.Row
}

func newSnapshot(rows []status.Row, retention status.Retention) *snapshot {
	byNamespace := map[string][]*status.Row{}
	for i := range rows {
		r := &rows[i]
		byNamespace[r.Namespace] = append(byNamespace[r.Namespace], r)
	}
	// Sorting one namespace at a time is faster, since that many rows fit in the processor's cache.
	for _, group := range byNamespace {
		slices.SortFunc(group, withinNamespace)
	}
	return snapshotOf(byNamespace, retention)
}

func snapshotOf(byNamespace map[string][]*status.Row, retention status.Retention) *snapshot {
	s := &snapshot{byNamespace: byNamespace, retention: retention, sorted: map[string]func() []*status.Row{}}
	var rows []*status.Row
	for _, namespace := range slices.Sorted(maps.Keys(byNamespace)) {
		rows = append(rows, byNamespace[namespace]...)
	}
	for _, r := range rows {
		s.counts.add(r)
	}
	for _, o := range orders() {
		s.sorted[o.name] = sync.OnceValue(func() []*status.Row { return o.apply(rows) })
	}
	return s
}

// namespaces returns those that the snapshot knows anything of.
func (s *snapshot) namespaces() []string {
	names := slices.Collect(maps.Keys(s.byNamespace))
	for namespace := range s.retention.Cut {
		if s.byNamespace[namespace] == nil {
			names = append(names, namespace)
		}
	}
	return names
}

// find returns nil if no row has the fingerprint.
func (s *snapshot) find(fingerprint string) *status.Row {
	for _, row := range s.sorted[orders()[0].name]() {
		if row.Fingerprint == fingerprint {
			return row
		}
	}
	return nil
}

// only returns a snapshot that holds nothing of any other namespace, so that
// no count, facet or column that is made from it can give one away.
func (s *snapshot) only(namespaces []string) *snapshot {
	byNamespace := map[string][]*status.Row{}
	retention := status.Retention{Window: s.retention.Window, Since: s.retention.Since, Cut: map[string]time.Time{}}
	for _, namespace := range namespaces {
		byNamespace[namespace] = s.byNamespace[namespace]
		if cut, ok := s.retention.Cut[namespace]; ok {
			retention.Cut[namespace] = cut
		}
	}
	return snapshotOf(byNamespace, retention)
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
