package pipeline

import (
	"errors"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/violation-exporter/violation-exporter/exporter/internal/cluster"
	"github.com/violation-exporter/violation-exporter/exporter/internal/decode"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
)

// occurrences is all that is kept of an Event.
type occurrences struct{ count, second uint32 }

// maxEvents bounds the Events that are remembered. Past it, a relist counts some again.
const maxEvents = 1_000_000

func (p *Pipeline) putEvent(e *corev1.Event, live bool, now schedule.Instant) {
	t := p.term
	uid := decode.UID(e)
	count, last := decode.Occurrences(e)
	seen := occurrences{uint32(count), uint32(last / schedule.Instant(time.Second))}
	before, known := t.events[uid]
	if seen == before {
		return
	}
	found, err := decode.Event(t.scratch[:0], e, &p.trust, now)
	if err != nil {
		p.refuse("Event", e, err)
	}
	// An untrusted Event is read again if the config comes to trust it.
	if _, untrusted := errors.AsType[*decode.UntrustedError](err); !untrusted && (known || len(t.events) < maxEvents) {
		t.events[uid] = seen
	}
	for i := range found {
		found[i].Count = max(count-int(before.count), 1)
	}
	p.sight(found, live, now)
	clear(found)
	t.scratch = found
}

func (p *Pipeline) putObject(kind decode.Kind, object runtime.Object, live bool, now schedule.Instant) {
	o := decode.Object(kind, object, now)
	if old := p.cache.Get(o.Namespace, o.Ref); live && old != nil {
		// A watch shows each edit, so if there is one, it is the last write.
		o.Spec.Earliest = max(o.Spec.Earliest, o.Spec.Latest)
	}
	old, changed := p.cache.Put(o)
	if kind.Name == cluster.Namespace {
		changed = p.cache.SetNamespaceMetadata(o.Name, decode.Metadata(decode.Meta(object))) || changed
	}
	if !changed || p.term == nil {
		return
	}
	if old != nil && old.Owner != o.Owner {
		p.objectChanged(old, false)
	}
	p.objectChanged(o, old == nil || !slices.Equal(old.Labels, o.Labels))
	if old == nil {
		// Its children may have stood alone until now.
		for child := range p.cache.Children(o.Namespace, o.Ref, o.UID) {
			p.term.tracker.WorkloadChanged(child.Key, false)
		}
	}
	p.term.attributor.Arrived(o.Key, now)
}

func (p *Pipeline) deleteObject(o *cluster.Object) {
	if p.cache.Delete(o); p.term != nil {
		p.objectChanged(o, false)
	}
}

func (p *Pipeline) objectChanged(o *cluster.Object, relabelled bool) {
	tracker := p.term.tracker
	if o.Kind == cluster.Namespace {
		tracker.NamespaceChanged(o.Name)
		return
	}
	tracker.WorkloadChanged(o.Key, relabelled)
	if o.Owner.Kind != "" {
		tracker.WorkloadChanged(cluster.Key{Namespace: o.Namespace, Ref: p.cache.Top(o).Ref}, false)
	}
}

func (p *Pipeline) putPolicy(kind decode.Kind, object runtime.Object, live bool, now schedule.Instant) {
	policy, found := decode.Policy(kind, object, now)
	old := p.cache.PutPolicy(policy)
	if old != nil && old.Audit.Began == policy.Audit.Began {
		// The same audit again, as when only the Constraint's other status changes.
		found = slices.DeleteFunc(found, func(s decode.Sighting) bool { return old.Audit.Listed[s.Object] })
	}
	p.sight(found, live, now)
	relabelled := old == nil || !maps.Equal(old.Labels, policy.Labels) || !maps.Equal(old.Annotations, policy.Annotations)
	if relabelled || old.Spec != policy.Spec || old.Audit.Complete || policy.Audit.Complete {
		p.term.tracker.PolicyChanged(policy, relabelled)
		return
	}
	// A cut-off list says nothing of the thousands that it never named.
	for _, listed := range [...]map[cluster.Key]bool{old.Audit.Listed, policy.Audit.Listed} {
		for key := range listed {
			p.subjectChanged(key)
		}
	}
}

func (p *Pipeline) deletePolicy(policy *cluster.Policy) {
	if p.cache.DeletePolicy(policy) != nil {
		p.term.tracker.PolicyChanged(policy, false)
	}
}

func (p *Pipeline) putReport(kind decode.Kind, object runtime.Object, live bool, now schedule.Instant) {
	old := p.cache.Report(decode.UID(object))
	if old != nil && old.Version != 0 && old.Version == cluster.HashOf(decode.Meta(object).ResourceVersion) {
		return
	}
	report, found, err := decode.Report(kind, object, &p.trust, now)
	if err != nil {
		p.refuse(kind.Name, object, err)
	}
	rescan := old != nil && slices.EqualFunc(old.Subjects, report.Subjects, func(a, b cluster.Subject) bool {
		return a.Key == b.Key && a.UID == b.UID && a.Results == b.Results
	})
	if rescan {
		p.cache.DeleteReport(old)
	} else if old != nil {
		p.deleteReport(old)
	}
	p.cache.AddReport(report)
	for i := range report.Subjects {
		if key := report.Subjects[i].Key; rescan {
			p.term.tracker.Rescanned(p.workloadOf(key))
		} else {
			p.subjectChanged(key)
		}
	}
	p.sight(found, live, now)
}

func (p *Pipeline) deleteReport(report *cluster.Report) {
	p.cache.DeleteReport(report)
	for i := range report.Subjects {
		p.subjectChanged(report.Subjects[i].Key)
	}
}

// subjectChanged has the cases judged again that a listing of this object bears on.
func (p *Pipeline) subjectChanged(key cluster.Key) {
	p.term.tracker.WorkloadChanged(key, false)
	p.term.tracker.WorkloadChanged(p.workloadOf(key), false)
}

func (p *Pipeline) workloadOf(key cluster.Key) cluster.Key {
	if o := p.cache.Get(key.Namespace, key.Ref); o != nil {
		key.Ref = p.cache.Top(o).Ref
	}
	return key
}
