package teams

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/violation-exporter/violation-exporter/config/teamroutes"
	"github.com/violation-exporter/violation-exporter/config/v1alpha1"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
)

const (
	// deletionGrace is how long a deleted object stays in force. It is often being
	// replaced, or going with the workloads that it snoozes, which is no news for anybody.
	deletionGrace = 5 * time.Second
	// maxWhole is how many of a namespace's objects are kept with their spec. The
	// rest are not used anyway, and a tenant can make any number of them.
	maxWhole = 2 * teamroutes.MaxPerNamespace
)

// object is a ViolationRoute with only the fields that are read. Reports share
// it outside the lock, so it is replaced and never changed.
type object struct {
	*v1alpha1.ViolationRoute
	// trimmed says that its spec was not kept.
	trimmed bool
}

func newObject(from *v1alpha1.ViolationRoute) *object {
	return &object{ViolationRoute: &v1alpha1.ViolationRoute{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: from.Namespace, Name: from.Name, UID: from.UID, ResourceVersion: from.ResourceVersion,
			Generation: from.Generation, CreationTimestamp: from.CreationTimestamp,
		},
		Spec: from.Spec, Status: from.Status,
	}}
}

func (o *object) withoutSpec() *object {
	trimmed := newObject(o.ViolationRoute)
	trimmed.trimmed = true
	trimmed.Spec = v1alpha1.Spec{}
	trimmed.Status.LastValidSpec = nil
	return trimmed
}

// sameEffect reports whether a newer version of an object leaves its rules as
// they are, as when only its labels or its counts changed.
func (o *object) sameEffect(newer *object) bool {
	if o.UID != newer.UID || o.Generation != newer.Generation || o.trimmed != newer.trimmed || !equality.Semantic.DeepEqual(o.Spec, newer.Spec) {
		return false
	}
	last := newer.Status.LastValidSpec
	return equality.Semantic.DeepEqual(last, o.Status.LastValidSpec) || equality.Semantic.DeepEqual(last, &newer.Spec)
}

// Put takes a new or changed object, which the caller must not change afterwards.
func (r *Registry) Put(from *v1alpha1.ViolationRoute, now schedule.Instant) {
	n := r.namespaces[from.Namespace]
	if n == nil {
		n = &namespace{name: from.Namespace, applyAt: schedule.Never, edited: map[string]bool{}}
		n.report = reportTimer{namespace: n, due: schedule.Never}
		r.namespaces[n.name] = n
	}
	old := n.remove(from.Name)
	kept := n.insert(newObject(from))
	if old == nil || !old.sameEffect(kept) {
		n.edited[kept.Name] = true
		r.applyBy(n, now)
	}
}

// Delete takes the last state of an object.
func (r *Registry) Delete(gone *v1alpha1.ViolationRoute, now schedule.Instant) {
	if n := r.namespaces[gone.Namespace]; n != nil && n.remove(gone.Name) != nil {
		r.applyBy(n, now.Add(deletionGrace))
	}
}

// DeleteFunc deletes the objects that a list did not have.
func (r *Registry) DeleteFunc(gone func(*v1alpha1.ViolationRoute) bool, now schedule.Instant) {
	for _, n := range r.namespaces {
		before := len(n.objects)
		n.objects = slices.DeleteFunc(n.objects, func(o *object) bool { return gone(o.ViolationRoute) })
		if len(n.objects) < before {
			r.applyBy(n, now.Add(deletionGrace))
		}
	}
}

// Complete takes an object that was fetched because its spec had not been kept.
// It is ignored if the watch has brought another version, or will.
func (r *Registry) Complete(fetched *v1alpha1.ViolationRoute, now schedule.Instant) {
	n := r.namespaces[fetched.Namespace]
	if n != nil && slices.ContainsFunc(n.objects, func(o *object) bool {
		return o.trimmed && o.UID == fetched.UID && o.ResourceVersion == fetched.ResourceVersion
	}) {
		r.Put(fetched, now)
	}
}

// Objects returns the objects that were kept whole, in no order.
func (r *Registry) Objects() []*v1alpha1.ViolationRoute {
	var all []*v1alpha1.ViolationRoute
	for _, n := range r.namespaces {
		all = append(all, n.usable()...)
	}
	return all
}

func (n *namespace) remove(name string) *object {
	i := slices.IndexFunc(n.objects, func(o *object) bool { return o.Name == name })
	if i < 0 {
		return nil
	}
	removed := n.objects[i]
	n.objects = slices.Delete(n.objects, i, i+1)
	return removed
}

// insert returns the object as it is kept.
func (n *namespace) insert(o *object) *object {
	at, _ := slices.BinarySearchFunc(n.objects, o, func(a, b *object) int { return teamroutes.Compare(a.ViolationRoute, b.ViolationRoute) })
	n.objects = slices.Insert(n.objects, at, o)
	// The object that is past the limit is either the new one, or the one that it pushed there.
	if past := max(at, maxWhole); past < len(n.objects) {
		n.objects[past] = n.objects[past].withoutSpec()
	}
	return n.objects[at]
}

// usable returns the objects to apply. It stops short of one that has moved up
// to where it is used but lacks its spec, until that has been fetched.
func (n *namespace) usable() []*v1alpha1.ViolationRoute {
	var usable []*v1alpha1.ViolationRoute
	for i, o := range n.objects {
		if o.needsSpec(i) {
			break
		}
		usable = append(usable, o.ViolationRoute)
	}
	return usable
}

// needsSpec reports whether the object, at this place in its namespace, must be fetched.
func (o *object) needsSpec(place int) bool { return o.trimmed && place < teamroutes.MaxPerNamespace }
