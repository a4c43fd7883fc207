package pipeline

import (
	"time"

	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
)

const (
	// linger is how long a kind stays watched after its last need. It outlasts the
	// usual wait for an owner, and keeps a stream of sightings from causing a list each.
	linger = 15 * time.Second
	// A standby does not know what is open, so it waits longer than from one scan to the next.
	standbyLinger = 2 * time.Hour
	// maxStandbyKinds bounds what a tenant can make it remember, by naming kinds in Events.
	maxStandbyKinds = 1000
)

// OnDemand says that the caller will watch the NeededKinds, and makes sightings
// wait for that. The channel has a value when there is a new one.
func (p *Pipeline) OnDemand() <-chan struct{} {
	p.mu.Lock()
	defer p.mu.Unlock()
	needed := schedule.NewWakeup()
	p.cache.OnDemand(needed.Wake)
	return needed
}

// NeededKinds returns the kinds beyond the built-in ones that sightings and open
// violations are about. The caller must make a Feed for each that has none, and
// Close the Feeds of all others.
func (p *Pipeline) NeededKinds() []model.Kind {
	now := p.lock()
	defer p.unlock(now)
	if p.term.standby != nil {
		return p.cache.KeepNeeded(now.Add(-standbyLinger))
	}
	p.term.tracker.NeedKinds(now)
	return p.cache.KeepNeeded(now.Add(-linger))
}

// warmKinds has a standby watch the kinds that a takeover would wait for.
func (p *Pipeline) warmKinds(s *model.Sighting, now schedule.Instant) {
	if p.cache.NeededCount() < maxStandbyKinds {
		p.cache.Need(s.Object.Kind, now)
		p.cache.NeedOwners(p.cache.Get(s.Object.Namespace, s.Object.Ref), now)
	}
}

// Settle says that nothing need wait any longer for the first list of a kind that is watched on demand.
func (f *Feed) Settle() {
	now := f.p.lock()
	defer f.p.unlock(now)
	if f.p.cache.Settle(f.kind.Model()) {
		f.p.term.tracker.KindChanged(f.kind.Model())
		f.p.term.attributor.KindSettled(now)
	}
}

// Close drops the objects of a kind that is no longer needed. They do not count as deleted.
func (f *Feed) Close() {
	now := f.p.lock()
	defer f.p.unlock(now)
	f.forget(now)
}

// forget is for a kind that is watched on demand, and cannot be or need not be.
// Its violations then end as those of any unwatched kind do: on an engine's word, or by expiry.
func (f *Feed) forget(now schedule.Instant) {
	wasListed, wasDown := f.watch.Listed, f.watch.UpSince == schedule.Never
	f.watch.Listed, f.watch.UpSince = false, 0
	f.store.keepOnly(func(model.Hash) bool { return false }, now)
	if wasListed || wasDown {
		f.p.term.tracker.KindChanged(f.kind.Model())
		f.unblock()
	}
}
