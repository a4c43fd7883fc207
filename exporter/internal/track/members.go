package track

import (
	"github.com/violation-exporter/violation-exporter/exporter/internal/cluster"
	"github.com/violation-exporter/violation-exporter/exporter/internal/lifecycle"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
)

// observeMembers is for a finding or a warning about a workload's Pods, or its
// objects of any other one kind. It sums up the checks of all that there are now:
// they pass only if one of the current revision does, and none is in doubt.
func (j judge) observeMembers(e *model.Evidence, o *observed) {
	if holder := j.cache.ByHash(j.v.Namespace, e.Holder); j.isMember(holder) {
		if check := j.check(holder.Ref, holder); check.Outcome == model.Failed {
			o.setFailing(holder, check)
			return
		}
	}

	s := survey{evidence: e}
	for member := range j.cache.Members(j.key(j.v.Workload), e.Object().Kind) {
		check := j.check(member.Ref, member)
		if check.Outcome == model.Failed {
			o.setFailing(member, check)
			return
		}
		if !member.Deleting {
			j.include(&s, member, check)
		}
	}
	s.conclude(o)
}

func (j judge) isMember(o *cluster.Object) bool {
	return o != nil && !j.cache.Historic(o) && j.cache.Top(o).Ref == j.v.Workload
}

func (o *observed) setFailing(member *cluster.Object, check model.Check) {
	o.setCheck(check)
	o.Object, o.holder = lifecycle.Present, member.Hash()
}

// survey sums up members of which none fails.
type survey struct {
	evidence *model.Evidence
	// any is one of the members, and nil if there is none.
	any *cluster.Object
	// proof is the best check that clears the evidence, and lastProof the newest.
	proof, lastProof model.Check
	// doubtful are the members that nothing clears.
	doubtful []doubt
	// spec says whether the faulty revision is still current.
	spec lifecycle.Change
}

type doubt struct {
	*cluster.Object
	outcome model.Outcome
}

func (j judge) include(s *survey, member *cluster.Object, check model.Check) {
	e := s.evidence
	s.any = member
	// The sighted object may have been replaced by one of the same name, as a StatefulSet's Pod is.
	sighted := member.Ref == e.Object() && member.Created.Second() <= e.At.Second()
	current := j.cache.Current(member)
	change := compare(e.Spec, j.cache.MadeFrom(member))
	if sighted && immutable(member) && current {
		change = lifecycle.Unchanged
	}
	if current && s.spec != lifecycle.Unchanged && change != lifecycle.ChangeUnknown {
		s.spec = change
	}

	// Another revision's result can be from before the last sighting of the old one.
	timely := follows(check, e) || !sighted && change == lifecycle.Changed && check.Outcome != model.AuditClean
	switch {
	case !check.Outcome.Clears():
		s.doubtful = append(s.doubtful, doubt{member, check.Outcome})
	case !timely && (sighted || check.Outcome == model.AuditClean):
		s.doubtful = append(s.doubtful, doubt{member, model.NotChecked})
	case timely && (current || check.Outcome == model.Exempt):
		s.addProof(check)
	}
}

// addProof prefers an exemption to a pass, since one exempt Pod means that the workload is not fixed.
func (s *survey) addProof(check model.Check) {
	if check.At > s.lastProof.At {
		s.lastProof = check
	}
	if check.Outcome > s.proof.Outcome || check.Outcome == s.proof.Outcome && check.Exception > s.proof.Exception {
		s.proof = check
	}
}

func (s *survey) conclude(o *observed) {
	if s.any == nil {
		o.Object = lifecycle.Gone
		return
	}
	o.Object, o.Spec, o.holder = lifecycle.Present, s.spec, s.any.Hash()
	if !s.proof.Outcome.Clears() {
		s.concludeWithoutProof(o)
		return
	}
	o.somePass = true
	for _, d := range s.doubtful {
		// A Pod that is younger than the proof has had no time to be checked. To
		// wait for each of those, a workload that keeps scaling would never pass.
		if d.outcome == model.Inconclusive || d.Created.Second() <= s.lastProof.At.Second() {
			o.holder = d.Hash()
			return
		}
	}
	o.setCheck(s.proof)
	o.Successor = s.spec == lifecycle.Changed && immutable(s.any)
}

// concludeWithoutProof says that the engine has dropped the members only if it has dropped them all.
func (s *survey) concludeWithoutProof(o *observed) {
	for _, d := range s.doubtful {
		o.holder = d.Hash()
		if d.outcome != model.NoResult && d.outcome != model.Stale {
			o.Check = d.outcome
			return
		}
		o.Check = max(o.Check, d.outcome)
	}
}
