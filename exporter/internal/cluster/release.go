package cluster

import (
	"iter"
	"maps"

	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
)

// Release is what is kept of a GitOps release.
type Release struct {
	model.Key
	UID model.Hash
	// Revision stands for what its last sync applied, or tried to. It is zero if that is unknown.
	Revision model.Hash
	// Refused is when admission refused that sync, and Synced when all of it was in
	// the cluster. Both are zero while it is under way, or has failed in another way.
	Refused, Synced schedule.Instant
	// Errors stands for that sync's errors, so that a new one is a change.
	Errors model.Hash
	// Remote says that it applies to another cluster.
	Remote bool
	// NamesObjects says that its status names what was refused, and its Events do not.
	NamesObjects bool
}

// Release returns a release, or nil.
func (c *Cache) Release(key model.Key) *Release { return c.releases[key] }

// HasReleases reports whether any is cached.
func (c *Cache) HasReleases() bool { return len(c.releases) > 0 }

// Releases yields every release. The caller may delete them.
func (c *Cache) Releases() iter.Seq[*Release] { return maps.Values(c.releases) }

// PutRelease takes ownership of r, and reports whether it differs from what was cached.
func (c *Cache) PutRelease(r *Release) bool {
	old := c.releases[r.Key]
	c.releases[r.Key] = r
	return old == nil || *old != *r
}

// DeleteRelease removes a release.
func (c *Cache) DeleteRelease(r *Release) { delete(c.releases, r.Key) }

// WatchReleases is WatchObjects for a kind of release.
func (c *Cache) WatchReleases(kind model.Kind) *Watch {
	c.releaseKinds[kind] = &Watch{}
	return c.releaseKinds[kind]
}

// ReleaseWatch returns the Watch of a kind of release. One that is not installed has no releases.
func (c *Cache) ReleaseWatch(kind model.Kind) Watch {
	if w := c.releaseKinds[kind]; w != nil {
		return *w
	}
	return Watch{Listed: c.discovered}
}
