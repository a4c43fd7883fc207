package track

import (
	"cmp"
	"slices"

	"github.com/violation-exporter/violation-exporter/exporter/internal/lifecycle"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

// Add folds in a sighting, which it does not keep. Flush then judges the episode.
func (t *Tracker) Add(s *model.Sighting, p model.Placement, now schedule.Instant) {
	if s.Indirect && s.Source == model.Quoted && t.joinExact(s, now) {
		return
	}
	if s.RuleOmitted {
		s.Rule = t.likelyRule(s, p)
	}
	v := t.find(s, p)
	switch {
	case v == nil || v.Ended != 0 && t.reopens(v, s, now):
		v = t.create(s, p, v, now)
	case v.Ended != 0:
		t.metrics.Ignored.WithLabelValues("ended").Inc()
		return
	default:
		t.metrics.Folded.Inc()
	}
	if v == nil {
		return
	}
	t.learnIdentity(v, s, p)

	// The episode may know the workload's group better than this sighting does.
	object := s.Object.Ref
	if object == p.Workload {
		object = v.Workload
	}
	t.noteRelease(v, s)
	t.sample(v, s, object)
	t.record(v, s, object, p.Controller, now)
	if v.modified {
		t.queue(v)
	} else if v.Open() {
		t.observer.Counted(&v.Episode, now)
	}
}

// learnIdentity takes what earlier sightings did not give.
func (t *Tracker) learnIdentity(v *tracked, s *model.Sighting, p model.Placement) {
	if v.LearntKind() == "" && s.PolicyKind != "" {
		v.Edit(func(c *model.Common) {
			c.LearntKind = s.PolicyKind
			if v.Opened == 0 {
				c.PolicyKind = s.PolicyKind
			}
		})
		t.reroute(v)
	}
	if v.GroupGuessed && !p.GroupGuessed {
		t.setGroup(v, p.Workload)
		t.rejudge(v)
	}
}

// create returns a new episode, or nil if a limit forbids it. previous is the
// violation's last episode, if that is remembered.
func (t *Tracker) create(s *model.Sighting, p model.Placement, previous *tracked, now schedule.Instant) *tracked {
	namespace := s.Object.Namespace
	if !t.makeRoom(namespace, now) {
		return nil
	}
	v := &tracked{Episode: model.Episode{
		Namespace: t.cache.Intern(namespace), Workload: t.cache.InternRef(model.Key{Namespace: namespace, Ref: p.Workload}),
		FirstSeen: s.First, GroupGuessed: p.GroupGuessed,
	}}
	kind := cmp.Or(s.PolicyKind, s.LikelyKind)
	if previous != nil {
		kind = cmp.Or(s.PolicyKind, previous.LearntKind(), kind)
		v.succeed(previous, s)
		t.forget(previous)
	}
	v.SetCommon(model.Common{Cluster: t.Cluster, Engine: s.Engine, PolicyKind: kind, LearntKind: kind, Policy: s.Policy, Rule: s.Rule})
	t.insert(v)
	return v
}

// succeed carries over what the violation's last episode knew.
func (v *tracked) succeed(previous *tracked, s *model.Sighting) {
	// The episode's ID is made from that of the one before.
	v.ID, v.Generation, v.GroupInFingerprint = previous.ID, previous.Generation+1, previous.GroupInFingerprint
	if v.GroupGuessed {
		v.Workload, v.GroupGuessed = previous.Workload, previous.GroupGuessed
	}
	// Only a Namespace itself can be asked for once its namespace is gone.
	v.NamespaceSeen = previous.NamespaceSeen && v.Workload.Kind != model.Namespace
	// An Event that outlived the last episode still has that one's first time.
	if v.FirstSeen <= previous.LastSeen {
		v.FirstSeen, s.First = s.At, s.At
	}
}

// reopens reports whether a sighting is newer than the end of an episode.
func (t *Tracker) reopens(v *tracked, s *model.Sighting, now schedule.Instant) bool {
	policySeen := slices.ContainsFunc(v.Evidence, func(e model.Evidence) bool { return e.Policy != 0 })
	switch {
	case v.Reason() == violation.Deleted && policySeen && t.judge(v, now).policy.Absent:
		// Reports and Events can outlive their policy.
		return false
	case t.predatesDeletion(v, s):
		return false
	case s.Source.Listing():
		// A stale result is listed again and again, with the same time.
		return v.Basis != lifecycle.OutOfScope || s.At > v.LastSeen || !t.judge(v, now).stale(s.Object)
	case s.Live:
		return s.At.Second() >= v.LastSeen.Second()
	default:
		return s.At > v.LastSeen && (v.Reason() == violation.Expired || s.At.Second() >= v.Improved.Second())
	}
}

// record folds a sighting into the episode's evidence. A plain repeat only moves
// times, and leaves nothing to judge, which is what makes it cheap.
func (t *Tracker) record(v *tracked, s *model.Sighting, object, controller model.Ref, now schedule.Instant) {
	stuck := s.Class == model.Refusal && !controller.Kind.IsZero()
	if stuck {
		object = controller
	}
	e := t.evidenceFor(v, s, stuck, object)
	before := *e
	// What a list brings is from before a deletion that nobody has seen yet, and no attempt to create the workload again.
	workloadSeen := !s.Live && slices.ContainsFunc(v.Evidence, func(e model.Evidence) bool { return e.WorkloadSeen && e.Closed == 0 })
	// A list replays what was seen before, and a watch can be late.
	newer := e.At == 0 || s.At > e.At || s.Live && s.At.Second() >= e.At.Second()
	if newer {
		t.renew(v, e, s, object, now)
	}
	// An Event that was combined with others does not say its action.
	if s.Action != "" && (newer || e.Action == 0) {
		e.Action = model.ActionOf(s.Action)
	}
	if newer || s.Source.Listing() {
		t.judge(v, now).noteVersions(e, s, object, controller)
		e.WorkloadSeen = e.WorkloadSeen || workloadSeen
	}

	listedAnew := s.Source.Listing() && !e.Listed()
	if listedAnew && object != v.Workload {
		e.Holder = object.Hash()
	}
	changed := before.At == 0 || steady(before) != steady(*e)
	v.modified = v.modified || changed
	if changed || listedAnew || newer && s.Release.Revision != 0 || stuck && e.Object() != before.Object() {
		e.Dirty = true
		t.queue(v)
	}
}

// renew makes a sighting the evidence's latest, and opens the evidence again if it was closed.
func (t *Tracker) renew(v *tracked, e *model.Evidence, s *model.Sighting, object model.Ref, now schedule.Instant) {
	if e.Object() != object {
		e.SetObject(t.shareRef(v, object))
	}
	e.UID, e.At, e.FirstClean = s.UID, max(e.At, s.At), 0
	if s.Live || s.Source.Listing() {
		e.Renewed = now
	} else {
		e.Renewed = max(e.Renewed, s.At)
	}
	if e.Ending() != "" {
		e.Basis, e.Closed, e.WasListed = nil, 0, false
	}
}

// evidenceFor returns the evidence that a sighting of an object adds to, which may be new.
func (t *Tracker) evidenceFor(v *tracked, s *model.Sighting, stuck bool, object model.Ref) *model.Evidence {
	role := model.RoleOf(stuck, s.Indirect)
	for i := range v.Evidence {
		e := &v.Evidence[i]
		sameKind := e.Object().Kind == object.Kind && (e.Object() == v.Workload) == (object == v.Workload)
		if e.Class == s.Class && e.Role == role && sameKind {
			return e
		}
	}
	// Evidence is much of the heap, so the list does not double as append would have it.
	grown := make([]model.Evidence, len(v.Evidence)+1)
	copy(grown, v.Evidence)
	v.Evidence = grown
	e := &grown[len(grown)-1]
	e.Class, e.Role = s.Class, role
	e.SetObject(t.shareRef(v, object))
	return e
}

// steady returns the part of evidence that the state or the facts depend on, and that a repeat leaves as it is.
func steady(e model.Evidence) model.Evidence {
	return model.Evidence{
		Spec: e.Spec, Policy: e.Policy, NamespaceLabels: e.NamespaceLabels, FirstClean: e.FirstClean, Closed: e.Closed,
		Action: e.Action, WorkloadSeen: e.WorkloadSeen, WasListed: e.WasListed,
	}
}
