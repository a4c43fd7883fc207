package cluster

import (
	"slices"

	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
)

// Owner is an object's controller.
type Owner struct {
	model.Ref
	UID model.Hash
}

// Object is what is kept of a Namespace, a Pod, a controller, or any other
// object of a kind that is watched.
type Object struct {
	model.Key
	UID     model.Hash
	Created schedule.Instant
	// owner is nil for an object without a controller. Siblings share it.
	owner *Owner
	// Revision orders a Deployment's ReplicaSets. A StatefulSet or a DaemonSet
	// shares it with the Pods of its current template.
	Revision int64
	// Details is nil for the Pods and ReplicaSets that have an owner, which are most objects.
	Details *Details
	// Wanted is how many Pods a controller wants.
	Wanted int32
	// position is the object's index among its owner's children.
	position int32
	// Idle says that a controller wants no Pods: it is scaled to zero, or finished.
	Idle     bool
	Deleting bool
}

// Details is what is kept of an object that a person may have written.
type Details struct {
	// Spec is a controller's Pod template, or the content of any other object.
	Spec model.Version
	// Whole changes with any edit but scaling: labels and annotations too.
	Whole model.Version
	// Labels are names and values in turn, and are kept only without an Owner.
	Labels []string
}

// details is empty for an object that is nil, or has none.
func (o *Object) details() Details {
	if o == nil || o.Details == nil {
		return Details{}
	}
	return *o.Details
}

// Spec returns the version of o's Pod template or content. o may be nil.
func (o *Object) Spec() model.Version { return o.details().Spec }

// Whole returns the version of all that a person wrote of o, which may be nil.
func (o *Object) Whole() model.Version { return o.details().Whole }

// SameLabels reports whether two objects have the same labels.
func (o *Object) SameLabels(other *Object) bool {
	return slices.Equal(o.details().Labels, other.details().Labels)
}

// LabelMap returns the labels of o, which may be nil, in the memory of spent, which may be too.
func (o *Object) LabelMap(spent map[string]string) map[string]string {
	labels, pairs := spent, o.details().Labels
	clear(labels)
	if labels == nil && len(pairs) > 0 {
		labels = make(map[string]string, len(pairs)/2)
	}
	for pair := range slices.Chunk(pairs, 2) {
		labels[pair[0]] = pair[1]
	}
	return labels
}

// Owned reports whether o has a controller.
func (o *Object) Owned() bool { return o.owner != nil }

// Owner returns o's controller, which is zero if it has none.
func (o *Object) Owner() Owner {
	if o.owner == nil {
		return Owner{}
	}
	return *o.owner
}

// SetOwner is for an object that is not cached yet.
func (o *Object) SetOwner(owner Owner) {
	if !owner.Kind.IsZero() {
		o.owner = &owner
	}
}

// Is reports whether o, which may be nil, can be the object with this UID.
func (o *Object) Is(uid model.Hash) bool {
	return o != nil && (uid == 0 || o.UID == 0 || o.UID == uid)
}

// MarkLive is for an update that a watch brought. A watch shows every edit, so
// if this is one, it is the object's last write.
func (o *Object) MarkLive() {
	if d := o.Details; d != nil {
		d.Spec.Earliest = max(d.Spec.Earliest, d.Spec.Latest)
		d.Whole.Earliest = max(d.Whole.Earliest, d.Whole.Latest)
	}
}

// DateEdit is for an edit that left no time, as one that only removes fields does.
// old is the cached object.
func (o *Object) DateEdit(old *Object, now schedule.Instant) {
	if old.Is(o.UID) && o.Whole().Hash != old.Whole().Hash && o.Whole().Latest <= old.Whole().Latest {
		o.Details.Whole.Latest = now
	}
}

// keepTimes gives the versions that have not changed the times that they had.
func (o *Object) keepTimes(old *Object) {
	if o.Details == nil || o.UID != old.UID {
		return
	}
	if o.Details.Spec.Hash == old.Spec().Hash {
		o.Details.Spec = old.Spec()
	}
	if o.Details.Whole.Hash == old.Whole().Hash {
		o.Details.Whole = old.Whole()
	}
}

func (o *Object) equal(other *Object) bool {
	return o.UID == other.UID && o.Owner() == other.Owner() && o.Revision == other.Revision &&
		o.Wanted == other.Wanted && o.Idle == other.Idle && o.Deleting == other.Deleting &&
		o.Spec() == other.Spec() && o.Whole() == other.Whole() && o.SameLabels(other)
}
