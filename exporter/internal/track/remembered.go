package track

import (
	"maps"
	"time"

	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
)

// limitRemembered forgets the oldest endings early, once a namespace has gained one and there are too many.
func (t *Tracker) limitRemembered(namespace string) {
	for t.remembered.LenOf(namespace) > t.Limits.ViolationsPerNamespace {
		t.forgetEarly(t.remembered.EvictOf(namespace))
	}
	for t.remembered.Len() > t.Limits.Violations {
		t.forgetEarly(t.remembered.Evict())
	}
}

func (t *Tracker) forgetEarly(v *tracked) {
	if v.Opened != 0 {
		t.cut[v.Namespace] = max(t.cut[v.Namespace], v.Ended)
	}
	t.observer.Evicted("tombstones", v.Namespace)
	t.forget(v)
}

// inferCuts stands in for what an earlier leader knew, which the state does not
// hold. Where the restored endings are near a limit, older ones may have been cut.
func (t *Tracker) inferCuts() {
	near := func(count, limit int) bool { return 10*count >= 9*limit }
	var most int
	for namespace := range t.spaces {
		most = max(most, t.remembered.LenOf(namespace))
	}
	sharedLimit := near(t.remembered.Len(), t.Limits.Violations)
	for namespace := range t.spaces {
		count := t.remembered.LenOf(namespace)
		if count > 0 && (near(count, t.Limits.ViolationsPerNamespace) || sharedLimit && near(count, most)) {
			t.cut[namespace] = t.remembered.NextOf(namespace)
		}
	}
}

// PruneCuts drops the cuts that are older than any ending that would still be remembered.
func (t *Tracker) PruneCuts(now schedule.Instant) {
	horizon := now.Add(-t.Lifecycle.RememberEndedFor)
	maps.DeleteFunc(t.cut, func(_ string, at schedule.Instant) bool { return at <= horizon })
}

// Cuts returns, for each namespace, the time up to which a limit may have had endings forgotten early.
func (t *Tracker) Cuts(now schedule.Instant) map[string]time.Time {
	t.PruneCuts(now)
	cuts := make(map[string]time.Time, len(t.cut))
	for namespace, at := range t.cut {
		cuts[namespace] = at.Time()
	}
	return cuts
}

// StartedAt returns the time of Start.
func (t *Tracker) StartedAt() schedule.Instant { return t.startedAt }
