package attribute

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/violation-exporter/violation-exporter/exporter/internal/cluster"
	"github.com/violation-exporter/violation-exporter/exporter/internal/decode"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
)

const (
	// historyWait is long because nobody is waiting for history, and it lets a
	// watch that had stalled deliver the object after all.
	historyWait = 5 * time.Minute

	maxParked             = 50_000
	maxParkedPerNamespace = 5_000
	maxParkedMessage      = 8 << 10
)

// lot holds the sightings that wait.
type lot struct {
	deadlines    schedule.Queue[*parked]
	awaiting     map[awaited]map[*parked]struct{}
	perNamespace map[string]int
	tickets      int
}

type awaited struct{ namespace, name string }

type parked struct {
	schedule.Slot
	decode.Sighting
	since  schedule.Instant
	awaits []string
	ticket int
}

func newLot() lot {
	return lot{awaiting: map[awaited]map[*parked]struct{}{}, perNamespace: map[string]int{}}
}

func (a *Attributor) park(s *decode.Sighting, r ruling, now schedule.Instant) bool {
	if a.deadlines.Len() >= maxParked || a.perNamespace[s.Object.Namespace] >= maxParkedPerNamespace {
		a.metrics.LimitHits.WithLabelValues("waiting_sightings").Inc()
		return false
	}
	a.tickets++
	p := &parked{Sighting: *s, since: now, ticket: a.tickets}
	if len(p.Message) > maxParkedMessage {
		p.Message = a.cache.Intern(p.Message[:maxParkedMessage])
	}
	a.hold(p, r)
	return true
}

func (a *Attributor) hold(p *parked, r ruling) {
	wait := a.Wait
	if r.history {
		wait = max(wait, historyWait)
	}
	p.awaits = r.awaits
	a.deadlines.Set(p, p.since.Add(wait))
	a.perNamespace[p.Object.Namespace]++
	for _, name := range p.awaits {
		key := awaited{p.Object.Namespace, name}
		if a.awaiting[key] == nil {
			a.awaiting[key] = map[*parked]struct{}{}
		}
		a.awaiting[key][p] = struct{}{}
	}
}

func (a *Attributor) release(p *parked) {
	a.deadlines.Set(p, schedule.Never)
	if a.perNamespace[p.Object.Namespace]--; a.perNamespace[p.Object.Namespace] == 0 {
		delete(a.perNamespace, p.Object.Namespace)
	}
	for _, name := range p.awaits {
		key := awaited{p.Object.Namespace, name}
		if delete(a.awaiting[key], p); len(a.awaiting[key]) == 0 {
			delete(a.awaiting, key)
		}
	}
}

// Arrived tries again the sightings that wait for an object.
func (a *Attributor) Arrived(object cluster.Key, now schedule.Instant) {
	waiting := a.awaiting[awaited{object.Namespace, object.Name}]
	if len(waiting) == 0 {
		return
	}
	for _, p := range slices.SortedFunc(maps.Keys(waiting), func(a, b *parked) int { return cmp.Compare(a.ticket, b.ticket) }) {
		a.release(p)
		if r := a.rule(&p.Sighting); len(r.awaits) > 0 {
			a.hold(p, r)
		} else {
			a.carryOut(&p.Sighting, r, now)
		}
	}
}

// Next returns when Tick has work.
func (a *Attributor) Next() schedule.Instant { return a.deadlines.Next() }

// Tick places the sightings that have waited long enough.
func (a *Attributor) Tick(now schedule.Instant) {
	for p, ok := a.deadlines.Pop(now); ok; p, ok = a.deadlines.Pop(now) {
		a.release(p)
		a.carryOut(&p.Sighting, a.rule(&p.Sighting), now)
	}
}
