package track

import (
	"cmp"

	"github.com/violation-exporter/violation-exporter/exporter/internal/lifecycle"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
)

// A limit that namespaces share takes from the one that has most, so that a
// noisy namespace cannot keep a quiet one's violations out.

// makeRoom reports whether a namespace may have one more violation. It may end another namespace's for that.
func (t *Tracker) makeRoom(namespace string, now schedule.Instant) bool {
	var own int
	if s := t.namespaces[namespace]; s != nil {
		own = s.active
	}
	if own >= t.Limits.ViolationsPerNamespace {
		t.observer.Refused("violations_per_namespace", namespace)
		return false
	}
	if t.active < t.Limits.Violations {
		return true
	}
	// Two namespaces that differ by one would take from each other for ever.
	largest := t.largest.First()
	if largest.active <= own+1 {
		t.observer.Refused("violations", namespace)
		return false
	}
	t.evict(largest.leastUrgent(), now)
	return true
}

// leastUrgent returns the newest of the episodes that block least.
func (s *namespaceIndex) leastUrgent() *tracked {
	var least *tracked
	for v := range s.byWorkload.Values() {
		if least == nil || cmp.Or(v.urgency()-least.urgency(), cmp.Compare(least.FirstSeen, v.FirstSeen)) < 0 {
			least = v
		}
	}
	return least
}

func (v *tracked) urgency() int {
	switch {
	case v.Facts().Stuck:
		return 2
	case v.Facts().Blocked:
		return 1
	default:
		return 0
	}
}

// evict ends an episode at once. Any other ending that it was waiting for is still unproven.
func (t *Tracker) evict(v *tracked, now schedule.Instant) {
	v.SetReason(lifecycle.OverLimit.Ending)
	v.Basis, v.Improved = lifecycle.OverLimit, now
	if v.Opened == 0 {
		t.identify(v)
	} else {
		t.metrics.Ended.WithLabelValues(string(v.Reason())).Inc()
	}
	t.observer.Evicted("violations", v.Namespace)
	t.end(v, now)
}
