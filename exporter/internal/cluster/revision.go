package cluster

import "github.com/violation-exporter/violation-exporter/exporter/internal/model"

// OneOfMany reports whether o is a revision or a run: a ReplicaSet that has an
// owner, or a CronJob's Job. A newer one supersedes it.
func (o *Object) OneOfMany() bool {
	return o.Kind == model.ReplicaSet && o.Owned() || o.Kind == model.Job && o.Owner().Kind == model.CronJob
}

// Newest returns the latest revision or run among o and its siblings.
func (c *Cache) Newest(o *Object) *Object {
	if !o.OneOfMany() {
		return o
	}
	latest := c.family(o.Namespace, o.Owner().Ref).latest
	if latest == nil || !newer(latest, o) {
		return o
	}
	if latest.supersedes(o) {
		return latest
	}
	// The family has the children of an earlier or later owner of the same name too.
	newest := o
	for sibling := range c.Children(o.Namespace, o.Owner().Ref, o.Owner().UID) {
		if sibling.Kind == o.Kind && newer(sibling, newest) {
			newest = sibling
		}
	}
	return newest
}

// Superseded reports whether o is a revision or a run, and there is a newer one.
func (c *Cache) Superseded(o *Object) bool { return c.Newest(o) != o }

// supersedes reports whether o, which may be nil, is a newer revision or run than one of the same family.
func (o *Object) supersedes(other *Object) bool {
	return o != nil && o.Kind == other.Kind && o.Owner().UID == other.Owner().UID && newer(o, other)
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
	case model.Pod:
		if o.Owner().Kind != model.Job {
			return false
		}
		job := c.Parent(o)
		return job != nil && c.Historic(job)
	case model.Job:
		return o.Idle && c.Superseded(o)
	case model.ReplicaSet:
		return o.Idle && c.ChildCount(o) == 0 && c.Superseded(o)
	default:
		return false
	}
}

// Current reports whether o was made from its workload's latest template.
func (c *Cache) Current(o *Object) bool {
	if o.Kind != model.Pod {
		return !c.Superseded(o) && !c.outdatedRun(o)
	}
	parent := c.Parent(o)
	switch {
	case parent == nil:
		return true
	case parent.OneOfMany():
		return c.Current(parent)
	case o.Revision != 0 && parent.Revision != 0:
		return o.Revision == parent.Revision
	default:
		return versionAtCreation(o, parent) != model.Earlier
	}
}

// outdatedRun reports whether o is a Job from before its CronJob's last edit. It can
// be the newest all the same: the next is not due yet, or has been deleted.
func (c *Cache) outdatedRun(o *Object) bool {
	if o.Kind != model.Job || !o.OneOfMany() {
		return false
	}
	ran, wanted := o.Spec(), c.Parent(o).Spec()
	return ran.Hash != 0 && ran.Hash != wanted.Hash && o.Created.Second() < wanted.Latest.Second()
}

// MadeFrom identifies the template that an owned object was made from. Two
// objects of one kind and workload have the same hash if nobody edited the
// workload in between. It is zero if that cannot be told.
func (c *Cache) MadeFrom(o *Object) model.Hash {
	switch {
	case o.OneOfMany():
		return c.Template(o).Hash
	case o.Kind != model.Pod:
		return o.Whole().Hash
	case o.Revision != 0:
		return model.Hash(o.Revision).With(0)
	}
	parent := c.Parent(o)
	if parent != nil && parent.OneOfMany() {
		return c.Template(parent).Hash
	}
	return versionAtCreation(o, parent)
}

// Makes returns what MadeFrom would say of the Pods that a controller makes now.
func (c *Cache) Makes(controller *Object) model.Hash {
	if !controller.OneOfMany() && controller.Revision != 0 {
		return model.Hash(controller.Revision).With(0)
	}
	return c.Template(controller).Hash
}

// LacksPods reports whether a controller, which may be nil, has fewer Pods than it wants.
func (c *Cache) LacksPods(controller *Object) bool {
	return controller != nil && makesPods(controller.Kind) && c.Listed(model.Pod) && c.ChildCount(controller) < int(controller.Wanted)
}

// Template returns the version of the Pod template of a controller, which may be nil.
func (c *Cache) Template(controller *Object) model.Version {
	if controller == nil || !controller.OneOfMany() {
		return controller.Spec()
	}
	// The template of a revision or a run never changes.
	version := model.Version{Hash: controller.Spec().Hash, Earliest: controller.Created, Latest: controller.Created}
	if controller.Kind == model.ReplicaSet {
		// Its name ends in a hash of the template.
		version.Hash = model.HashOf(controller.Name)
	} else if version.Hash == 0 {
		version.Hash = versionAtCreation(controller, c.Parent(controller))
	}
	return version
}

// versionAtCreation returns the spec that an owner, which may be nil, had when it made a child.
func versionAtCreation(child, owner *Object) model.Hash {
	if child.Created.Second() < owner.Spec().Earliest.Second() {
		return model.Earlier
	}
	return owner.Spec().Hash
}
