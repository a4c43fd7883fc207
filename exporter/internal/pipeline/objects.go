package pipeline

import (
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/violation-exporter/violation-exporter/exporter/internal/cluster"
	"github.com/violation-exporter/violation-exporter/exporter/internal/decode"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
)

// objectStore takes Namespaces, Pods, controllers, and the other kinds that can offend.
type objectStore struct {
	*Pipeline
	kind model.Kind
}

func (s objectStore) put(object runtime.Object, live bool, now schedule.Instant) {
	o := decode.Object(s.kind, object, now)
	if cached := s.cache.Get(o.Namespace, o.Ref); cached != nil && o.Details != nil {
		o.DateEdit(cached, now)
		if live {
			o.MarkLive()
		}
	}
	old, changed := s.cache.Put(o)
	if s.kind == model.Namespace {
		relabelled := s.cache.SetNamespaceMetadata(o.Name, decode.Metadata(decode.Meta(object)))
		changed = changed || relabelled
	}
	s.noteCondition(o.Key, object, live, now)
	if !changed {
		return
	}
	if old != nil && old.Owner() != o.Owner() {
		s.changed(old, false)
	}
	s.changed(o, old == nil || !o.SameLabels(old))
	if old == nil {
		// Its children may have stood alone until now.
		for child := range s.cache.Children(o.Namespace, o.Ref, o.UID) {
			s.term.tracker.WorkloadChanged(child.Key, false)
		}
	}
	s.term.attributor.Arrived(o.Key, now)
}

func (s objectStore) delete(object runtime.Object, _ schedule.Instant) {
	meta := decode.Meta(object)
	key := model.KeyOf(meta.Namespace, s.kind, meta.Name)
	if o := s.cache.Get(key.Namespace, key.Ref); o.Is(model.HashOf(string(meta.UID))) {
		s.drop(o)
	}
}

func (s objectStore) keepOnly(listed func(model.Hash) bool, _ schedule.Instant) {
	for o := range s.cache.OfKind(s.kind) {
		if o.UID != 0 && !listed(o.UID) {
			s.drop(o)
		}
	}
}

func (s objectStore) drop(o *cluster.Object) {
	s.cache.Delete(o)
	delete(s.conditions, o.Key)
	s.changed(o, false)
	if o.Namespace == "" && s.cache.ListedOnDemand(o.Kind) {
		s.term.tracker.OwnerDeleted(o.Ref)
	}
}

// changed tells the tracker what a change to an object bears on.
func (s objectStore) changed(o *cluster.Object, relabelled bool) {
	tracker := s.term.tracker
	if o.Kind == model.Namespace {
		tracker.NamespaceChanged(o.Name)
		return
	}
	tracker.WorkloadChanged(o.Key, relabelled)
	if !o.Owned() {
		return
	}
	workload := model.Key{Namespace: o.Namespace, Ref: s.cache.Top(o).Ref}
	if o.Kind != model.Pod && (o.OneOfMany() || s.cache.ChildCount(o) > 0) {
		// It decides which of the workload's Pods are current.
		tracker.WorkloadChanged(workload, false)
		return
	}
	tracker.ObjectChanged(workload, o.Ref)
	// A ReplicaSet becomes history with its last Pod.
	tracker.ObjectChanged(workload, o.Owner().Ref)
}
