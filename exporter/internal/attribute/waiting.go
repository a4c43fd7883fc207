package attribute

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/internal/multimap"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
)

const (
	// historyWait is long because nobody is waiting for history, and it lets a
	// watch that had stalled deliver the object after all.
	historyWait = 5 * time.Minute
	// clockSkew is how far the API server's clock may be ahead of ours.
	clockSkew = 5 * time.Second

	maxWaiting             = 50_000
	maxWaitingPerNamespace = 5_000
	maxWaitingMessage      = 8 << 10
)

// waitingList holds the sightings that wait.
type waitingList struct {
	deadlines schedule.FairQueue[*waiter]
	awaiting  multimap.Sets[awaited, *waiter]
	arrivals  int
}

type awaited struct{ namespace, name string }

type waiter struct {
	schedule.Slot
	model.Sighting
	since   schedule.Instant
	awaits  []string
	arrival int
}

func newWaitingList() waitingList {
	return waitingList{awaiting: multimap.Sets[awaited, *waiter]{}}
}

// hasRoom reports whether one more sighting of a namespace may wait, and counts it if not.
func (a *Attributor) hasRoom(namespace string) bool {
	if a.deadlines.LenOf(namespace) >= maxWaitingPerNamespace {
		a.overflow(namespace)
		return false
	}
	return true
}

func (a *Attributor) overflow(namespace string) {
	a.metrics.LimitHits.WithLabelValues("waiting_sightings").Inc()
	a.Overflowed(namespace)
}

// enqueue has a sighting wait. If too many then do, the namespace with most has one placed at once.
func (a *Attributor) enqueue(s *model.Sighting, d decision, now schedule.Instant) {
	a.arrivals++
	w := &waiter{Sighting: *s, since: now, arrival: a.arrivals}
	if len(w.Message) > maxWaitingMessage {
		w.Message = a.cache.Intern(w.Message[:maxWaitingMessage])
	}
	a.startWaiting(w, d)
	if a.deadlines.Len() > maxWaiting {
		evicted := a.deadlines.Evict()
		a.overflow(evicted.Object.Namespace)
		a.stopWaiting(evicted)
		a.carryOut(&evicted.Sighting, a.decide(&evicted.Sighting), now)
	}
}

func (a *Attributor) startWaiting(w *waiter, d decision) {
	w.awaits = d.awaits
	a.deadlines.Set(w.Object.Namespace, w, w.since.Add(a.waitFor(&w.Sighting, d)))
	for _, name := range w.awaits {
		a.awaiting.Add(awaited{w.Object.Namespace, name}, w)
	}
}

func (a *Attributor) stopWaiting(w *waiter) {
	a.deadlines.Set(w.Object.Namespace, w, schedule.Never)
	for _, name := range w.awaits {
		a.awaiting.Remove(awaited{w.Object.Namespace, name}, w)
	}
}

// Arrived tries again the sightings that wait for an object.
func (a *Attributor) Arrived(object model.Key, now schedule.Instant) {
	waiting := a.awaiting[awaited{object.Namespace, object.Name}]
	if len(waiting) == 0 {
		return
	}
	for _, w := range slices.SortedFunc(maps.Keys(waiting), func(a, b *waiter) int { return cmp.Compare(a.arrival, b.arrival) }) {
		a.stopWaiting(w)
		d := a.decideOnDemand(&w.Sighting, now)
		if a.predates(w) {
			d = decision{history: true}
		}
		if a.waitFor(&w.Sighting, d) > 0 {
			a.startWaiting(w, d)
		} else {
			a.carryOut(&w.Sighting, d, now)
		}
	}
}

// predates reports whether a finding was already waiting when the object of its
// name was created. It is then about an earlier one, such as a StatefulSet's last Pod.
func (a *Attributor) predates(w *waiter) bool {
	o := a.cache.Get(w.Object.Namespace, w.Object.Ref)
	return w.Class == model.Finding && w.UID == 0 && o != nil && o.Created > w.since.Add(clockSkew)
}

// Next returns when Tick has work.
func (a *Attributor) Next() schedule.Instant { return a.deadlines.Next() }

// Tick places the sightings that have waited long enough.
func (a *Attributor) Tick(now schedule.Instant) {
	for w, ok := a.deadlines.Pop(now); ok; w, ok = a.deadlines.Pop(now) {
		a.stopWaiting(w)
		a.carryOut(&w.Sighting, a.decide(&w.Sighting), now)
	}
}
