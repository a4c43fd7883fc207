package track

import (
	"encoding/binary"
	"slices"
	"time"

	"github.com/violation-exporter/violation-exporter/exporter/internal/lifecycle"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

// namespaceWait is far longer than one watch trails another.
const namespaceWait = time.Second

// awaitNamespace holds a new episode back while its Namespace may be yet to
// arrive, since without its labels the wrong team would be told.
func (t *Tracker) awaitNamespace(v *tracked, now schedule.Instant) bool {
	if v.Opened != 0 || !t.started || v.Namespace == "" || v.Workload.Kind == model.Namespace ||
		!t.cache.Listed(model.Namespace) || t.cache.Namespace(v.Namespace) != nil {
		return false
	}
	namespace := t.namespaces[v.Namespace]
	if namespace.awaitedUntil == 0 {
		namespace.awaitedUntil = now.Add(min(namespaceWait, t.Lifecycle.OwnerWait))
	}
	if now >= namespace.awaitedUntil {
		return false
	}
	t.deadlines.Set(v, namespace.awaitedUntil)
	return true
}

// begin opens a new episode, and reports whether it did. One that is over already
// is history, unless it came and went while no replica was running.
func (t *Tracker) begin(j judge) bool {
	v, now := j.v, j.now
	t.identify(v)
	proven := v.Basis.Ending == violation.Fixed || v.Basis.Ending == violation.Exempted
	switch {
	case t.resuming && proven && v.Basis != lifecycle.OutOfScope:
		v.SetFacts(j.facts(everything))
	case v.Basis.Ending == "" && !j.outdated() && !t.auditedSince(v) && !t.deletedDuringFailover(j):
		v.SetFacts(j.facts(standing))
	default:
		t.metrics.Ignored.WithLabelValues("history").Inc()
		v.SetReason(violation.Expired)
		t.end(v, now)
		return false
	}
	v.Opened, v.Changed, v.modified = now, now, false
	t.tally.add(v.Facts(), 1)
	t.metrics.Opened.WithLabelValues(v.Engine()).Inc()
	t.observer.Changed(&v.Episode, now)
	return true
}

// auditedSince reports whether a later audit has dropped all that stands against a
// workload. If that audit only skipped the kind, the next one opens the violation.
// After a failover it is told all the same, since it came and went unheard.
func (t *Tracker) auditedSince(v *tracked) bool {
	return !t.resuming && !slices.ContainsFunc(v.Evidence, func(e model.Evidence) bool {
		return e.Ending() == "" && e.FirstClean == 0
	})
}

// deletedDuringFailover reports whether an episode is only warnings from before
// this term, about a workload that nothing refused and that is not there.
func (t *Tracker) deletedDuringFailover(j judge) bool {
	v := j.v
	if !t.resuming || j.workload != nil || !t.cache.Listed(v.Workload.Kind) {
		return false
	}
	onlyWarned := !slices.ContainsFunc(v.Evidence, func(e model.Evidence) bool { return e.Class != model.Admission })
	return onlyWarned && !slices.ContainsFunc(slices.Collect(t.ofWorkload(j.key(v.Workload))), (*tracked).refused)
}

// outdated reports whether all that stands against a workload is what was said,
// before its last edit, of objects that are not there.
func (j judge) outdated() bool {
	edited := j.workload.Spec().Latest.Second()
	return !slices.ContainsFunc(j.v.Evidence, func(e model.Evidence) bool {
		gone := e.Class != model.Refusal && !e.Listed() && e.Object() != j.v.Workload && j.cache.Get(j.v.Namespace, e.Object()) == nil
		return e.Ending() == "" && (!gone || edited <= e.At.Second())
	})
}

// identify fixes an episode's fingerprint and ID. The API group is part of the
// fingerprint only where it must be, to part two workloads of one kind and name.
func (t *Tracker) identify(v *tracked) {
	for other := range t.named(v.name()) {
		rival := other.Workload != v.Workload && other.PolicyKind() == v.PolicyKind() && !other.GroupInFingerprint
		// Of two that begin together, the same one always gets the plain fingerprint.
		first := other.Opened != 0 || other.Ended == 0 && other.Workload.Kind.Group() < v.Workload.Kind.Group()
		v.GroupInFingerprint = v.GroupInFingerprint || rival && first
	}
	v.SetKey()
	var seed [16 + 8 + 8]byte
	copy(seed[:], v.Key[:])
	binary.BigEndian.PutUint64(seed[16:], uint64(v.ID))
	binary.BigEndian.PutUint64(seed[24:], uint64(v.FirstSeen))
	v.ID = model.HashOf(string(seed[:]))
}

// end makes an ending final. The episode is then remembered for a while.
func (t *Tracker) end(v *tracked, now schedule.Instant) {
	if v.Open() {
		t.tally.add(v.Facts(), -1)
	}
	v.Ended, v.seen = now, nil
	if v.Basis != lifecycle.Exception && v.Basis != lifecycle.PossibleException {
		v.Edit(func(c *model.Common) { c.Exception = "" })
	}
	t.retire(v)
	delete(t.suspended, v)
	t.unlinkRelease(v)
	delete(t.demanding, v)
	t.observer.Changed(&v.Episode, now)
	t.deadlines.Set(v, schedule.Never)
	t.remembered.Set(v.Namespace, v, v.Ended)
	t.limitRemembered(v.Namespace)
}

// forget drops an episode that has ended.
func (t *Tracker) forget(v *tracked) {
	if v.forgotten {
		return
	}
	v.forgotten = true
	t.remembered.Set(v.Namespace, v, schedule.Never)
	t.remove(v)
	t.observer.Forgotten(&v.Episode)
}
