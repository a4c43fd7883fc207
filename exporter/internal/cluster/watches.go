package cluster

import (
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
)

// Watch says how far the cache can be believed about one kind.
type Watch struct {
	// Listed says that an object which is not cached is not there.
	Listed bool
	// UpSince is when the watch last came back. It is Never while the watch is
	// failing or forbidden, and zero if it has never been down.
	UpSince schedule.Instant
}

type watches struct {
	// objects has the Events' watch too.
	objects map[model.Kind]*Watch
	// policyKinds is by the kind's name, which is all that sightings give.
	policyKinds               map[string]*Watch
	reportKinds, releaseKinds map[model.Kind]*Watch
	// discovered says that every installed kind of policy has a Watch.
	discovered bool
	// demands has the kinds that are watched on demand, and wake is told of a new one.
	demands map[model.Kind]*demand
	wake    func()
}

func (w *watches) forgetEngines() {
	w.policyKinds, w.reportKinds, w.discovered = map[string]*Watch{}, map[model.Kind]*Watch{}, false
	w.demands, w.wake = map[model.Kind]*demand{}, nil
	w.releaseKinds = map[model.Kind]*Watch{}
	delete(w.objects, model.Event)
}

// WatchObjects records that a kind of object is watched, and returns its new Watch.
func (c *Cache) WatchObjects(kind model.Kind) *Watch {
	c.objects[kind] = &Watch{}
	return c.objects[kind]
}

// WatchPolicies is WatchObjects for a kind of policy.
func (c *Cache) WatchPolicies(kind model.Kind) *Watch {
	c.policyKinds[kind.Name()] = &Watch{}
	return c.policyKinds[kind.Name()]
}

// WatchReports is WatchObjects for a kind of report.
func (c *Cache) WatchReports(kind model.Kind) *Watch {
	c.reportKinds[kind] = &Watch{}
	return c.reportKinds[kind]
}

// Unwatch forgets the Watch of a kind.
func (c *Cache) Unwatch(kind model.Kind, w *Watch) {
	if c.policyKinds[kind.Name()] == w {
		delete(c.policyKinds, kind.Name())
	}
	delete(c.objects, kind)
	delete(c.reportKinds, kind)
	delete(c.releaseKinds, kind)
}

// SetDiscovered records that every installed kind of policy is watched.
func (c *Cache) SetDiscovered() { c.discovered = true }

// Listed reports whether a kind is built in, and an object of it that is not cached is not there.
func (c *Cache) Listed(kind model.Kind) bool {
	w := c.objects[kind]
	return w != nil && w.Listed
}

// PoliciesListed is Listed for a kind of policy. One that is not installed has no policies.
func (c *Cache) PoliciesListed(kind string) bool {
	w := c.policyKinds[kind]
	if w == nil {
		return c.discovered
	}
	return w.Listed
}

// UpSince returns the latest Watch.UpSince of some kinds of object.
func (c *Cache) UpSince(kinds ...model.Kind) schedule.Instant {
	var since schedule.Instant
	for _, kind := range kinds {
		if w := c.objects[kind]; w != nil {
			since = max(since, w.UpSince)
		} else if d := c.demands[kind]; d != nil {
			since = max(since, d.UpSince)
		}
	}
	return since
}

// PoliciesUpSince is UpSince for a kind of policy.
func (c *Cache) PoliciesUpSince(kind string) schedule.Instant {
	if w := c.policyKinds[kind]; w != nil {
		return w.UpSince
	}
	return 0
}

// ReportsUpSince is UpSince for all kinds of report.
func (c *Cache) ReportsUpSince() schedule.Instant {
	var since schedule.Instant
	for _, w := range c.reportKinds {
		since = max(since, w.UpSince)
	}
	return since
}
