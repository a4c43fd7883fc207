package track

import (
	"iter"
	"maps"
	"slices"

	"github.com/violation-exporter/violation-exporter/exporter/internal/cluster"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
)

// The calls in this file say what has changed in the cluster. They mark the
// evidence that it bears on, and Flush judges that alone.

// queue has Flush look at an episode.
func (t *Tracker) queue(v *tracked) {
	if v.Ended == 0 && !v.queued {
		v.queued = true
		t.pending = append(t.pending, v)
	}
}

// rejudge has all of an episode's evidence judged again.
func (t *Tracker) rejudge(v *tracked) {
	for i := range v.Evidence {
		v.Evidence[i].Dirty = true
	}
	t.queue(v)
}

// reroute is rejudge for a change that routes can see.
func (t *Tracker) reroute(v *tracked) {
	v.modified = true
	t.rejudge(v)
}

// WorkloadChanged says that a workload has changed, or which of its revisions
// and runs are current. relabelled says that its labels have.
func (t *Tracker) WorkloadChanged(workload model.Key, relabelled bool) {
	for v := range t.ofWorkload(workload) {
		v.modified = v.modified || relabelled
		t.rejudge(v)
	}
}

// ObjectChanged says that one of a workload's objects has come or gone. Its
// cost does not depend on how many there are.
func (t *Tracker) ObjectChanged(workload model.Key, object model.Ref) {
	for v := range t.ofWorkload(workload) {
		t.rejudgeFor(object, v)
	}
}

// ObjectReported says that a report's results for an object have come or gone.
// The workload's violations of other rules are left alone.
func (t *Tracker) ObjectReported(subject *cluster.Subject) {
	t.objectChecked(*subject.Key, func(workload model.Key) iter.Seq[*tracked] {
		if subject.HasAlias {
			return t.ofWorkload(workload)
		}
		return t.ofRules(workload, subject.Rules())
	})
}

// ObjectAudited says that a policy's audit may have begun or ceased to list an object.
func (t *Tracker) ObjectAudited(object model.Key, policy string) {
	t.objectChecked(object, func(workload model.Key) iter.Seq[*tracked] {
		return func(yield func(*tracked) bool) {
			for v := range t.ofWorkload(workload) {
				if v.Policy() == policy && !yield(v) {
					return
				}
			}
		}
	})
}

// objectChecked has the concerned episodes judged again, of the object itself and of the workload that owns it.
func (t *Tracker) objectChecked(object model.Key, concerned func(workload model.Key) iter.Seq[*tracked]) {
	for v := range concerned(object) {
		t.rejudge(v)
	}
	o := t.cache.Get(object.Namespace, object.Ref)
	if o == nil || !o.Owned() {
		return
	}
	for v := range concerned(model.Key{Namespace: o.Namespace, Ref: t.cache.Top(o).Ref}) {
		t.rejudgeFor(o.Ref, v)
	}
}

// rejudgeFor is rejudge for the evidence that one of the workload's objects bears on.
func (t *Tracker) rejudgeFor(object model.Ref, v *tracked) {
	for i := range v.Evidence {
		if e := &v.Evidence[i]; !e.Dirty && t.bearsOn(object, v, e) {
			e.Dirty = true
			t.queue(v)
		}
	}
}

func (t *Tracker) bearsOn(object model.Ref, v *tracked, e *model.Evidence) bool {
	switch {
	case e.Class == model.Refusal:
		return true
	case object.Kind != e.Object().Kind:
		return false
	case e.Holder == 0 || e.Holder == object.Hash():
		return true
	case e.Listed() || e.SomePass:
		// Whatever the others do, the holder keeps it as it is.
		return false
	default:
		// No object has passed yet, and this may be the first.
		cached := t.cache.Get(v.Namespace, object)
		return cached != nil && t.Engines.Named(v.Engine()).Check(t.cache, v.rule(), cached.Key, cached).Outcome.Clears()
	}
}

// NamespaceChanged has a namespace's episodes judged and routed again.
func (t *Tracker) NamespaceChanged(namespace string) {
	if s := t.namespaces[namespace]; s != nil {
		s.awaitedUntil = 0
		for v := range s.byWorkload.Values() {
			t.reroute(v)
		}
	}
}

// PolicyChanged has a policy's episodes judged again.
func (t *Tracker) PolicyChanged(p *cluster.Policy) {
	for v := range t.byPolicy[p.Name] {
		if v.LearntKind() == "" && v.Engine() == p.Engine && (p.Namespace == "" || p.Namespace == v.Namespace) {
			v.Edit(func(c *model.Common) { c.LearntKind = p.Kind })
			v.modified = true
		}
		t.rejudge(v)
	}
}

// AttachmentChanged has the episodes of the policies judged again that an attachment may be to, by name or by kind.
func (t *Tracker) AttachmentChanged(a *cluster.Attachment) {
	if !t.started {
		return
	}
	for v := range t.all() {
		if v.Policy() == a.Target || v.LearntKind() == a.Target {
			t.rejudge(v)
		}
	}
}

// ExceptionChanged has the episodes judged again that an exception may cover.
func (t *Tracker) ExceptionChanged(e *cluster.Exception) {
	rejudge := func(episodes iter.Seq[*tracked]) {
		for v := range episodes {
			if v.Engine() == e.Engine && v.mayBeCovered(e) {
				t.rejudge(v)
			}
		}
	}
	switch {
	case len(e.Namespaces) > 0:
		for _, namespace := range e.Namespaces {
			if s := t.namespaces[namespace]; s != nil {
				rejudge(s.byWorkload.Values())
			}
		}
	case len(e.Policies) > 0:
		for _, policy := range e.Policies {
			rejudge(maps.Keys(t.byPolicy[policy]))
		}
	default:
		rejudge(t.all())
	}
}

func (v *tracked) mayBeCovered(exception *cluster.Exception) bool {
	workload := model.Key{Namespace: v.Namespace, Ref: v.Workload}
	return slices.ContainsFunc(v.Evidence, func(e model.Evidence) bool { return exception.Covers(workload, e.Class) != model.NotCovered })
}

// WatchBack says that a watch that was down is up again.
func (t *Tracker) WatchBack() {
	for v := range t.suspended {
		t.rejudge(v)
	}
	t.suspended = map[*tracked]struct{}{}
}

// AllChanged has every episode judged and routed again.
func (t *Tracker) AllChanged() {
	// Those of one namespace are judged by the same objects, which then stay in the processor's cache.
	for _, s := range t.namespaces {
		for v := range s.byWorkload.Values() {
			t.reroute(v)
		}
	}
}

// Unnamed returns about how many of the findings that an audit's list leaves out
// are not known from Events either.
func (t *Tracker) Unnamed(p *cluster.Policy) int {
	if p.Audit.Omitted == 0 {
		return 0
	}
	unnamed := p.Audit.Omitted + len(p.Audit.Listed)
	for v := range t.byPolicy[p.Name] {
		if v.LearntKind() == p.Kind && !v.Facts().Blocked && v.Reason() == "" {
			unnamed -= int(v.ObjectCount)
		}
	}
	return min(max(unnamed, 0), p.Audit.Omitted)
}
