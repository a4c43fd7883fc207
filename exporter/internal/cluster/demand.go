package cluster

import (
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
)

// A kind that is not built in, such as Service, is watched on demand: only while
// a sighting or a violation needs it. Its watch begins after the first sighting,
// so an object's absence shows a deletion only if the object was seen before.

// demand is the watch of such a kind.
type demand struct {
	Watch
	// settled says that the kind has been listed, or that waiting for that is no use.
	settled bool
	// lastNeeded is when Need was last called for it.
	lastNeeded schedule.Instant
}

// OnDemand has Need call wake for each new kind. Until then, nothing is ever Pending.
func (c *Cache) OnDemand(wake func()) { c.wake = wake }

// Need asks for a kind to be watched, or to stay so.
func (c *Cache) Need(kind model.Kind, now schedule.Instant) {
	if c.wake == nil || kind.BuiltIn() {
		return
	}
	if c.demands[kind] == nil {
		// Nothing that depends on the kind may end before it is listed.
		c.demands[kind] = &demand{Watch: Watch{UpSince: schedule.Never}}
		c.wake()
	}
	c.demands[kind].lastNeeded = now
}

// Pending reports whether the objects of a kind may be about to arrive.
func (c *Cache) Pending(kind model.Kind) bool {
	if c.wake == nil || kind.BuiltIn() {
		return false
	}
	d := c.demands[kind]
	return d == nil || !d.settled
}

// Settle ends the wait for a kind, and reports whether there was one.
func (c *Cache) Settle(kind model.Kind) bool {
	d := c.demands[kind]
	if d == nil || d.settled {
		return false
	}
	d.settled = true
	return true
}

// WatchOnDemand returns the Watch of a kind that is not built in.
func (c *Cache) WatchOnDemand(kind model.Kind) *Watch {
	if c.demands[kind] == nil {
		c.demands[kind] = &demand{}
	}
	return &c.demands[kind].Watch
}

// ListedOnDemand reports whether an object of this kind that was cached, and is not now, has been deleted.
func (c *Cache) ListedOnDemand(kind model.Kind) bool {
	d := c.demands[kind]
	return d != nil && d.Listed
}

// NeededCount returns how many kinds are needed.
func (c *Cache) NeededCount() int { return len(c.demands) }

// KeepNeeded returns the kinds that have been needed since a time, and forgets the Watches of the rest.
func (c *Cache) KeepNeeded(since schedule.Instant) []model.Kind {
	var needed []model.Kind
	for kind, d := range c.demands {
		if d.lastNeeded < since {
			delete(c.demands, kind)
		} else {
			needed = append(needed, kind)
		}
	}
	return needed
}

// NeedOwners calls Need for the kinds of all controllers above an object, which may be nil.
func (c *Cache) NeedOwners(o *Object, now schedule.Instant) {
	for depth := 0; depth < maxDepth && o != nil && o.Owned(); depth++ {
		c.Need(o.Owner().Kind, now)
		o = c.Parent(o)
	}
}

// NeedLinks calls Need for the kinds that link a workload to its objects, as Knative's Revisions do.
func (c *Cache) NeedLinks(workload model.Key, now schedule.Instant) {
	c.descend(workload, maxDepth, func(owner model.Key) bool { return !owner.Kind.BuiltIn() }, func(o *Object) bool {
		if c.ChildCount(o) > 0 {
			c.Need(o.Kind, now)
		}
		return true
	})
}

// NeedGroup calls Need for the kinds of one API group that control anything in a namespace.
func (c *Cache) NeedGroup(namespace, group string, now schedule.Instant) {
	s := c.namespaces[namespace]
	if s == nil {
		return
	}
	for owner := range s.families {
		if !owner.Kind.BuiltIn() && owner.Kind.Group() == group {
			c.Need(owner.Kind, now)
		}
	}
}
