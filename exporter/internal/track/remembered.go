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
		t.forgottenUntil[v.Namespace] = max(t.forgottenUntil[v.Namespace], v.Ended)
	}
	// The metric's label for remembered endings is public.
	t.observer.Evicted("tombstones", v.Namespace)
	t.forget(v)
}

// inferForgotten estimates forgottenUntil, which the state does not hold. Where
// the restored endings are near a limit, older ones may have been forgotten early.
func (t *Tracker) inferForgotten() {
	near := func(count, limit int) bool { return 10*count >= 9*limit }
	var most int
	for namespace := range t.namespaces {
		most = max(most, t.remembered.LenOf(namespace))
	}
	sharedLimit := near(t.remembered.Len(), t.Limits.Violations)
	for namespace := range t.namespaces {
		count := t.remembered.LenOf(namespace)
		if count > 0 && (near(count, t.Limits.ViolationsPerNamespace) || sharedLimit && near(count, most)) {
			t.forgottenUntil[namespace] = t.remembered.NextOf(namespace)
		}
	}
}

// PruneForgotten drops the times of ForgottenUntil whose endings would no longer be remembered anyway.
func (t *Tracker) PruneForgotten(now schedule.Instant) {
	horizon := now.Add(-t.Lifecycle.RememberEndedFor)
	maps.DeleteFunc(t.forgottenUntil, func(_ string, at schedule.Instant) bool { return at <= horizon })
}

// ForgottenUntil returns, for each namespace, the time up to which a limit may have had endings forgotten early.
func (t *Tracker) ForgottenUntil(now schedule.Instant) map[string]time.Time {
	t.PruneForgotten(now)
	until := make(map[string]time.Time, len(t.forgottenUntil))
	for namespace, at := range t.forgottenUntil {
		until[namespace] = at.Time()
	}
	return until
}
