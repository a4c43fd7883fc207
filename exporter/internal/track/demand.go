package track

import (
	"slices"

	"github.com/violation-exporter/violation-exporter/exporter/internal/lifecycle"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
)

// Kinds that are not built in are watched only while an episode needs them.

// needKinds asks for the kinds of an episode's workload, of its objects and of their owners.
func (t *Tracker) needKinds(v *tracked, now schedule.Instant) {
	t.demanding[v] = struct{}{}
	t.needKindsOf(v.Namespace, v.Workload, now)
	for i := range v.Evidence {
		t.needKindsOf(v.Namespace, v.Evidence[i].Object(), now)
	}
}

func (t *Tracker) needKindsOf(namespace string, object model.Ref, now schedule.Instant) {
	t.cache.Need(object.Kind, now)
	t.cache.NeedOwners(t.cache.Get(namespace, object), now)
}

// hasOtherKinds reports whether an episode's workload or any of its objects is of a kind that is not built in.
func (v *tracked) hasOtherKinds() bool {
	return !v.Workload.Kind.BuiltIn() || slices.ContainsFunc(v.Evidence, func(e model.Evidence) bool { return !e.Object().Kind.BuiltIn() })
}

// hasMembers reports whether any of an episode's evidence is about what its workload controls.
func (v *tracked) hasMembers() bool {
	return slices.ContainsFunc(v.Evidence, func(e model.Evidence) bool { return e.Object() != v.Workload })
}

// NeedKinds asks the cache again for each kind that an open episode needs.
func (t *Tracker) NeedKinds(now schedule.Instant) {
	type scope struct{ namespace, group string }
	scopes := map[scope]struct{}{}
	for v := range t.demanding {
		t.needKinds(v, now)
		if !v.Workload.Kind.BuiltIn() && v.hasMembers() {
			t.cache.NeedLinks(model.Key{Namespace: v.Namespace, Ref: v.Workload}, now)
			scopes[scope{v.Namespace, v.Workload.Kind.Group()}] = struct{}{}
		}
	}
	// Links are not stored, so after a restart the workload's own API group is the only lead to them.
	for s := range scopes {
		t.cache.NeedGroup(s.namespace, s.group, now)
	}
}

// KindChanged says that a kind which is watched on demand has been listed, or no longer can be.
func (t *Tracker) KindChanged(kind model.Kind) {
	for v := range t.demanding {
		if t.involves(v, kind) {
			t.reroute(v)
		}
	}
}

// involves reports whether a kind is that of an episode's workload or objects, or of the workload's topmost owner.
func (t *Tracker) involves(v *tracked, kind model.Kind) bool {
	if v.Workload.Kind == kind || slices.ContainsFunc(v.Evidence, func(e model.Evidence) bool { return e.Object().Kind == kind }) {
		return true
	}
	workload := t.cache.Get(v.Namespace, v.Workload)
	return workload != nil && t.cache.Top(workload).Kind == kind
}

// workloadExists looks among the cluster-scoped objects too: one of those can own objects in any namespace.
func (j judge) workloadExists() bool {
	return j.workload != nil || !j.v.Workload.Kind.BuiltIn() && j.cache.Get("", j.v.Workload) != nil
}

// workloadAbsent reports whether the workload's kind is listed, and the list lacks it.
func (j judge) workloadAbsent() bool {
	kind := j.v.Workload.Kind
	return !j.workloadExists() && (j.cache.Listed(kind) || j.cache.ListedOnDemand(kind))
}

// OwnerDeleted says that a cluster-scoped object is gone, which may be a workload in any namespace.
func (t *Tracker) OwnerDeleted(owner model.Ref) {
	for namespace := range t.namespaces {
		t.WorkloadChanged(model.Key{Namespace: namespace, Ref: owner}, false)
	}
}

// predatesDeletion reports whether a sighting is from before its workload, which
// is watched on demand, was deleted. Audits and reports can outlive what they list.
func (t *Tracker) predatesDeletion(v *tracked, s *model.Sighting) bool {
	return v.Basis == lifecycle.WorkloadDeleted && !v.Workload.Kind.BuiltIn() &&
		s.Class == model.Finding && s.At <= v.Improved && !t.judge(v, v.Ended).workloadExists()
}
