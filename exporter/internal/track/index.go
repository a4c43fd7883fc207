package track

import (
	"hash/maphash"
	"iter"
	"slices"

	"github.com/violation-exporter/violation-exporter/exporter/internal/cluster"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/internal/multimap"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

// index finds the episode of a sighting, and those that a change in the cluster bears on.
type index struct {
	// byName is by a hash of a name. It has the remembered episodes too.
	byName multimap.Sparse[uint64, *tracked]
	seed   maphash.Seed
	// namespaces and byPolicy have only the episodes that have not ended, which active counts.
	namespaces map[string]*namespaceIndex
	byPolicy   multimap.Sets[string, *tracked]
	active     int
	// largest orders the namespaces by their active episodes.
	largest schedule.Largest[*namespaceIndex]
}

// namespaceIndex is one namespace's share of the index.
type namespaceIndex struct {
	schedule.Slot
	// byWorkload is by Ref.Hash.
	byWorkload    multimap.Sparse[model.Hash, *tracked]
	active, ended int
	// awaitedUntil ends the wait for a Namespace that is not cached.
	awaitedUntil schedule.Instant
}

// name is the part of an identity that every source gives. Only some give the
// workload's API group and the policy's kind.
type name struct{ namespace, kind, workload, engine, policy, rule string }

func (v *tracked) name() name {
	return name{v.Namespace, v.Workload.Kind.Name(), v.Workload.Name, v.Engine(), v.Policy(), v.Rule()}
}

func newIndex() index {
	return index{
		byName: multimap.NewSparse[uint64, *tracked](), seed: maphash.MakeSeed(),
		namespaces: map[string]*namespaceIndex{}, byPolicy: multimap.Sets[string, *tracked]{},
	}
}

// hash is the sum of two parts, since a cached report has only a hash of each rule.
func (x *index) hash(n name) uint64 {
	return x.workloadHash(n.namespace, n.kind, n.workload) + cluster.RuleHash(n.engine, n.policy, n.rule)
}

func (x *index) workloadHash(namespace, kind, name string) uint64 {
	return maphash.Comparable(x.seed, [...]string{namespace, kind, name})
}

// ofRules yields a workload's episodes of some rules that have not ended, however many others it has.
func (x *index) ofRules(workload model.Key, rules iter.Seq[uint64]) iter.Seq[*tracked] {
	return func(yield func(*tracked) bool) {
		if s := x.namespaces[workload.Namespace]; s == nil || !s.byWorkload.Has(workload.Hash()) {
			return
		}
		hash := x.workloadHash(workload.Namespace, workload.Kind.Name(), workload.Name)
		for rule := range rules {
			for v := range x.byName.Get(hash + rule) {
				if v.Ended == 0 && v.Workload == workload.Ref && !yield(v) {
					return
				}
			}
		}
	}
}

// named yields the episodes that share a name.
func (x *index) named(n name) iter.Seq[*tracked] {
	return func(yield func(*tracked) bool) {
		for v := range x.byName.Get(x.hash(n)) {
			if v.name() == n && !yield(v) {
				return
			}
		}
	}
}

// find returns the episode of a sighting. Where either lacks the workload's
// group or the policy's kind, the rest is enough.
func (x *index) find(s *model.Sighting, p model.Placement) *tracked {
	var loose *tracked
	for v := range x.named(name{s.Object.Namespace, p.Workload.Kind.Name(), p.Workload.Name, s.Engine, s.Policy, s.Rule}) {
		sameGroup, sameKind := v.Workload == p.Workload, v.LearntKind() == s.PolicyKind
		if sameGroup && sameKind {
			return v
		}
		groupFits := sameGroup || v.GroupGuessed || p.GroupGuessed
		kindFits := sameKind || v.LearntKind() == "" || s.PolicyKind == ""
		if groupFits && kindFits && (loose == nil || loose.Ended != 0) {
			loose = v
		}
	}
	return loose
}

func (x *index) insert(v *tracked) {
	x.byName.Add(x.hash(v.name()), v)
	s := x.namespaces[v.Namespace]
	if s == nil {
		s = &namespaceIndex{byWorkload: multimap.NewSparse[model.Hash, *tracked]()}
		x.namespaces[v.Namespace] = s
	}
	if v.Ended != 0 {
		s.ended++
		return
	}
	s.active++
	x.active++
	x.largest.Set(s, s.active)
	s.byWorkload.Add(v.Workload.Hash(), v)
	x.byPolicy.Add(v.Policy(), v)
}

// retire leaves an episode that has ended in byName alone.
func (x *index) retire(v *tracked) {
	s := x.namespaces[v.Namespace]
	s.active--
	s.ended++
	x.active--
	x.largest.Set(s, s.active)
	s.byWorkload.Remove(v.Workload.Hash(), v)
	x.byPolicy.Remove(v.Policy(), v)
}

// remove drops an episode that has been retired.
func (x *index) remove(v *tracked) {
	x.byName.Remove(x.hash(v.name()), v)
	s := x.namespaces[v.Namespace]
	s.ended--
	if s.active+s.ended == 0 {
		delete(x.namespaces, v.Namespace)
	}
}

// setGroup gives an episode that has not ended the API group that a source has now named.
func (t *Tracker) setGroup(v *tracked, workload model.Ref) {
	v.GroupGuessed, v.modified = false, true
	if v.Workload == workload {
		return
	}
	objects := v.Objects.Slice()
	if i := slices.Index(objects, v.Workload); i >= 0 {
		objects[i].Kind = workload.Kind
	}
	v.Objects = t.objects.Of(objects...)

	s := t.namespaces[v.Namespace]
	s.byWorkload.Remove(v.Workload.Hash(), v)
	v.Workload.Kind = workload.Kind
	s.byWorkload.Add(v.Workload.Hash(), v)
}

// ofWorkload yields a workload's episodes that have not ended.
func (x *index) ofWorkload(workload model.Key) iter.Seq[*tracked] {
	return func(yield func(*tracked) bool) {
		if s := x.namespaces[workload.Namespace]; s != nil {
			s.byWorkload.Get(workload.Hash())(yield)
		}
	}
}

// InNamespace returns a namespace's open episodes, in no order.
func (t *Tracker) InNamespace(namespace string) []*model.Episode {
	s := t.namespaces[namespace]
	if s == nil {
		return nil
	}
	open := make([]*model.Episode, 0, s.active)
	for v := range s.byWorkload.Values() {
		if v.Open() {
			open = append(open, &v.Episode)
		}
	}
	return open
}

// Named returns the open and remembered episodes that may be of an identity.
func (t *Tracker) Named(id violation.Identity) []*model.Episode {
	var episodes []*model.Episode
	for v := range t.named(name{id.Namespace, id.Workload.Kind, id.Workload.Name, id.Engine, id.Policy, id.Rule}) {
		episodes = append(episodes, &v.Episode)
	}
	return episodes
}

func (x *index) all() iter.Seq[*tracked] { return x.byName.Values() }
