package cluster

import (
	"iter"

	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

// maxDepth ends a loop of owner references.
const maxDepth = 8

// Top is where a chain of controllers ends.
type Top struct {
	violation.Ref
	Foreign bool
	// Missing, if set, is an owner that should be cached and is not. The chain
	// then ends below it.
	Missing violation.Ref
}

// Top follows o's controllers, checking UIDs. An owner whose kind is not cached
// is taken at its word.
func (c *Cache) Top(o *Object) Top {
	for range maxDepth {
		if o.Owner.Kind == "" {
			break
		}
		if o.Owner.Foreign || !c.listed[o.Owner.Kind] {
			return Top{Ref: o.Owner.Ref, Foreign: o.Owner.Foreign}
		}
		parent := c.parent(o)
		if parent == nil {
			return Top{Ref: o.Ref, Missing: o.Owner.Ref}
		}
		o = parent
	}
	return Top{Ref: o.Ref}
}

func (c *Cache) parent(o *Object) *Object {
	if parent := c.Get(o.Namespace, o.Owner.Ref); !o.Owner.Foreign && parent.Is(o.Owner.UID) {
		return parent
	}
	return nil
}

// Children yields the objects that the named one controls. A zero uid matches any.
func (c *Cache) Children(namespace string, owner violation.Ref, uid Hash) iter.Seq[*Object] {
	return func(yield func(*Object) bool) {
		s := c.spaces[namespace]
		if s == nil {
			return
		}
		for _, child := range s.children[owner] {
			if (uid == 0 || child.Owner.UID == uid) && !yield(child) {
				return
			}
		}
	}
}

// Superseded reports whether o is a ReplicaSet whose owner has a newer one, or
// the run of a CronJob that has a newer one.
func (c *Cache) Superseded(o *Object) bool {
	if o.Kind == ReplicaSet && o.Owner.Kind != "" || o.Kind == Job && o.Owner.Kind == CronJob {
		for sibling := range c.Children(o.Namespace, o.Owner.Ref, o.Owner.UID) {
			if sibling.Kind == o.Kind && newer(sibling, o) {
				return true
			}
		}
	}
	return false
}

func newer(a, b *Object) bool {
	if a.Revision != b.Revision {
		return a.Revision > b.Revision
	}
	return a.Created > b.Created
}

// Historic reports whether o is kept only as a record: a superseded ReplicaSet
// with no Pods, a finished Job that has a newer run, or a Pod of such a Job.
func (c *Cache) Historic(o *Object) bool {
	switch o.Kind {
	case Pod:
		if o.Owner.Kind != Job {
			return false
		}
		job := c.parent(o)
		return job != nil && c.Historic(job)
	case Job:
		return o.Idle && c.Superseded(o)
	case ReplicaSet:
		for range c.Children(o.Namespace, o.Ref, o.UID) {
			return false
		}
		return o.Idle && c.Superseded(o)
	default:
		return false
	}
}

// Current yields the objects of one kind that make up a workload's current
// revision, the workload itself excepted.
func (c *Cache) Current(namespace string, workload violation.Ref, kind string) iter.Seq[*Object] {
	return func(yield func(*Object) bool) {
		c.descend(namespace, workload, c.Get(namespace, workload), kind, maxDepth, yield)
	}
}

func (c *Cache) descend(namespace string, ref violation.Ref, parent *Object, kind string, depth int, yield func(*Object) bool) bool {
	var uid Hash
	if parent != nil {
		uid = parent.UID
	}
	for child := range c.Children(namespace, ref, uid) {
		switch {
		case child.Deleting || depth == 0 || c.Superseded(child):
		case child.Kind == Pod && parent != nil && parent.Kind == StatefulSet &&
			child.Revision != 0 && parent.Revision != 0 && child.Revision != parent.Revision:
		case child.Kind == kind:
			if !yield(child) {
				return false
			}
		case !c.descend(namespace, child.Ref, child, kind, depth-1, yield):
			return false
		}
	}
	return true
}
