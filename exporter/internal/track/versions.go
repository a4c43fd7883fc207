package track

import (
	"github.com/violation-exporter/violation-exporter/exporter/internal/cluster"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
)

// Evidence remembers which versions of the workload, the policy and the
// namespace's labels were at fault. Whether those have changed is what tells
// `fixed` from `exempted`. Watches race and times are coarse, so a version is
// taken only if the sighting is known to be about it.

// noteVersions moves the versions on to those that a sighting is about. object is
// what the evidence is about, and controller is set if a controller asked for that.
func (j judge) noteVersions(e *model.Evidence, s *model.Sighting, object, controller model.Ref) {
	// An audit's time is that of its start, so an edit in the same second may have come after.
	seen := s.At.Second()
	if s.Source.Audited() {
		seen--
	}
	follow := func(noted *model.Hash, version model.Version) {
		if version.Hash != 0 && version.Latest.Second() <= seen {
			*noted = version.Hash
		}
	}
	follow(&e.Policy, j.policy.Version)
	follow(&e.NamespaceLabels, j.namespaceLabels())

	// A request for a workload that is gone is an attempt to create it again.
	// Of a kind that is watched on demand, a source may have the group or the namespace wrong.
	e.WorkloadSeen = j.workloadExists() || s.Class == model.Finding && (e.WorkloadSeen || j.v.Workload.Kind.BuiltIn())
	if !e.WorkloadSeen && !e.Stuck() && object == j.v.Workload {
		e.Spec = 0
	}

	cached := j.cache.Get(j.v.Namespace, object)
	// While a rollout goes on, old Pods are sighted too. The current revision is the one that counts.
	revision := func(of *cluster.Object, hash model.Hash) {
		if hash != 0 && (e.Spec == 0 || j.cache.Current(of)) {
			e.Spec = hash
		}
	}
	switch {
	case e.Stuck() && cached != nil && cached.OneOfMany():
		revision(cached, j.cache.Template(cached).Hash)
	case e.Class == model.Refusal || object == j.v.Workload || cached != nil && !immutable(cached):
		follow(&e.Spec, j.editable(e, cached))
	case cached != nil && cached.Created.Second() > s.At.Second():
		// It may be about an earlier object of this name, as a StatefulSet's Pods have.
	case cached != nil:
		revision(cached, j.cache.MadeFrom(cached))
	case object.Kind == model.Pod:
		if maker := j.cache.Get(j.v.Namespace, controller); maker != nil {
			revision(maker, j.cache.Makes(maker))
		}
	}
}

// immutable reports whether an owned object is replaced, and not edited, when its workload is.
func immutable(o *cluster.Object) bool { return o.Kind == model.Pod || o.OneOfMany() }

// editable returns the version that matters to evidence about something that is
// edited in place. cached is the evidence's object, or nil.
func (j judge) editable(e *model.Evidence, cached *cluster.Object) model.Version {
	switch {
	case e.Stuck():
		return j.cache.Template(cached)
	case e.Class == model.Refusal:
		// Others write labels and annotations too, and their being admitted shows nothing.
		return j.requested(e).Spec()
	default:
		return cached.Whole()
	}
}

func (j judge) namespaceLabels() model.Version {
	// A Namespace's own labels are its spec.
	if j.v.Workload.Kind == model.Namespace {
		return model.Version{}
	}
	version := j.cache.Namespace(j.v.Namespace).Spec()
	version.Hash = j.cache.NamespaceLabels(j.v.Namespace)
	return version
}

// catchUpVersions takes the versions whose watches were behind the sighting's, or
// that the state did not have.
func (j judge) catchUpVersions(e *model.Evidence) {
	e.WorkloadSeen = e.WorkloadSeen || j.workloadExists()
	seen := e.At.Second()
	catchUp(&e.Policy, j.policy.Version, seen)
	catchUp(&e.NamespaceLabels, j.namespaceLabels(), seen)
	if e.Policy == 0 && j.policy.Version.Hash != 0 {
		// It may have been edited since, and doubt must not make a fix of an exemption.
		e.Policy = model.Earlier
		if j.policy.Version.Latest.Second() == seen {
			e.Policy = j.policy.Version.Hash
		}
	}
	if e.NamespaceLabels == 0 {
		e.NamespaceLabels = j.namespaceLabels().Hash
	}

	cached := j.cache.Get(j.v.Namespace, e.Object())
	if cached != nil && e.Object() != j.v.Workload && immutable(cached) && (e.Stuck() || e.Class != model.Refusal) {
		if e.Spec == 0 && cached.Created.Second() <= seen {
			e.Spec = j.cache.MadeFrom(cached)
		}
		return
	}
	j.catchUpEditable(e, j.editable(e, cached))
}

func (j judge) catchUpEditable(e *model.Evidence, version model.Version) {
	seen := e.At.Second()
	personRefused := e.Class == model.Refusal && !e.Stuck()
	// An edit and the warning or refusal that it brings come in the same second.
	sameSecond := e.Class != model.Finding && !personRefused && version.Latest.Second() == seen
	catchUp(&e.Spec, version, seen)
	switch {
	case version.Hash == 0:
	case sameSecond:
		e.Spec = version.Hash
	case e.Spec != 0:
	case personRefused && j.requested(e).Created.Second() >= seen:
		// It was created since, and nothing shows whether it differs from what was refused.
	case version.Earliest.Second() > seen:
		e.Spec = model.Earlier
	case personRefused || e.Listed():
		// It may have been edited since. Only an edit that is seen counts as one.
		e.Spec = version.Hash
	}
}

// catchUp notes a version that was there before a sighting.
func catchUp(noted *model.Hash, version model.Version, seen schedule.Instant) {
	if version.Hash != 0 && version.Latest.Second() < seen {
		*noted = version.Hash
	}
}
