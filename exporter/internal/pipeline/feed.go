package pipeline

import (
	"errors"
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/violation-exporter/violation-exporter/exporter/internal/cluster"
	"github.com/violation-exporter/violation-exporter/exporter/internal/decode"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
)

// Feed takes the objects of one kind, from one goroutine. It keeps none of
// them. Only a Feed with the role Objects may be used outside a term.
type Feed struct {
	p    *Pipeline
	kind decode.Kind
	// listing has the UIDs put since BeginList, and is nil outside a list.
	listing map[cluster.Hash]struct{}
}

// Feed says that a kind is installed.
func (p *Pipeline) Feed(kind decode.Kind) *Feed {
	p.mu.Lock()
	defer p.mu.Unlock()
	if kind.Role == decode.Policies {
		p.cache.SetPolicyKind(kind.Name, false)
	}
	return &Feed{p: p, kind: kind}
}

// BeginList says that what is put from now on is all there is, and is not new.
func (f *Feed) BeginList() { f.listing = map[cluster.Hash]struct{}{} }

// Put takes a new or changed object.
func (f *Feed) Put(object runtime.Object) {
	live := f.listing == nil
	if event, ok := object.(*corev1.Event); ok && !decode.Relevant(event) {
		return
	}
	if !live {
		f.listing[decode.UID(object)] = struct{}{}
	}
	p := f.p
	now := p.lock()
	defer p.unlock(now)
	switch f.kind.Role {
	case decode.Objects:
		p.putObject(f.kind, object, live, now)
	case decode.Policies:
		p.putPolicy(f.kind, object, live, now)
	case decode.Reports:
		p.putReport(f.kind, object, live, now)
	case decode.Events:
		p.putEvent(object.(*corev1.Event), live, now)
	}
}

// Delete takes an object's last state.
func (f *Feed) Delete(object runtime.Object) {
	p := f.p
	now := p.lock()
	defer p.unlock(now)
	switch f.kind.Role {
	case decode.Objects:
		gone := decode.Object(f.kind, object, now)
		if o := p.cache.Get(gone.Namespace, gone.Ref); o.Is(gone.UID) {
			p.deleteObject(o)
		}
	case decode.Policies:
		policy, _ := decode.Policy(f.kind, object, now)
		p.deletePolicy(policy)
	case decode.Reports:
		if report := p.cache.Report(decode.UID(object)); report != nil {
			p.deleteReport(report)
		}
	case decode.Events:
		// An Event that expires says nothing of its violation.
		delete(p.term.events, decode.UID(object))
	}
}

// Unreadable takes an object that could not be decoded in full. What was known of it stays.
func (f *Feed) Unreadable(object runtime.Object, err error) {
	if f.listing != nil {
		f.listing[decode.UID(object)] = struct{}{}
	}
	f.p.mu.Lock()
	defer f.p.mu.Unlock()
	f.p.refuse(f.kind.Name, object, err)
}

// EndList deletes what the list did not have.
func (f *Feed) EndList() {
	p := f.p
	now := p.lock()
	defer p.unlock(now)
	gone := func(uid cluster.Hash) bool {
		_, listed := f.listing[uid]
		return !listed
	}
	switch f.kind.Role {
	case decode.Objects:
		for o := range p.cache.OfKind(f.kind.Name) {
			if o.UID != 0 && gone(o.UID) {
				p.deleteObject(o)
			}
		}
	case decode.Policies:
		for _, policy := range p.cache.Policies() {
			if policy.Resource == f.kind.Resource && gone(policy.UID) {
				p.deletePolicy(policy)
			}
		}
	case decode.Reports:
		for report := range p.cache.Reports() {
			if report.Resource == f.kind.Resource && gone(report.UID) {
				p.deleteReport(report)
			}
		}
	case decode.Events:
		maps.DeleteFunc(p.term.events, func(uid cluster.Hash, _ occurrences) bool { return gone(uid) })
	}
	f.listing = nil
	f.setListed(true)
}

// Forbidden says that the kind can no longer be read, so that absence proves nothing.
func (f *Feed) Forbidden() {
	now := f.p.lock()
	defer f.p.unlock(now)
	f.setListed(false)
}

// Uninstall says that the kind is gone, with all its objects.
func (f *Feed) Uninstall() {
	f.BeginList()
	f.EndList()
	if f.kind.Role == decode.Policies {
		f.p.mu.Lock()
		defer f.p.mu.Unlock()
		f.p.cache.RemovePolicyKind(f.kind.Name)
	}
}

func (f *Feed) setListed(listed bool) {
	p, name := f.p, f.kind.Name
	switch {
	case f.kind.Role == decode.Objects && p.cache.Listed(name) != listed:
		p.cache.SetListed(name, listed)
	case f.kind.Role == decode.Policies && p.cache.PoliciesListed(name) != listed:
		p.cache.SetPolicyKind(name, listed)
	default:
		return
	}
	if p.running() {
		p.term.tracker.AllChanged()
	}
}

// refuse counts and logs an object that is forged, or that cannot be read.
func (p *Pipeline) refuse(kind string, object runtime.Object, err error) {
	meta := decode.Meta(object)
	if untrusted, ok := errors.AsType[*decode.UntrustedError](err); ok {
		p.metrics.Untrusted.WithLabelValues(untrusted.Engine).Inc()
		p.warn("untrusted object ignored", "kind", kind, "namespace", meta.Namespace, "name", meta.Name, "error", err)
		return
	}
	p.metrics.Unreadable.WithLabelValues(kind).Inc()
	p.warn("unreadable object ignored", "kind", kind, "namespace", meta.Namespace, "name", meta.Name, "error", err)
}

func (p *Pipeline) sight(found []decode.Sighting, live bool, now schedule.Instant) {
	for i := range found {
		s := &found[i]
		s.Live = live
		p.metrics.Sightings.WithLabelValues(s.Engine, s.Source.String()).Inc()
		p.term.attributor.Add(s, now)
	}
}
