package state

import (
	"slices"

	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
)

// upgrade completes an episode from a record of the first release. That stored
// no API groups, hashed specs in another way, and called
// things fixed without proof. So its verdicts are judged again.
func (r *Record) upgrade(e *model.Episode) {
	workload := firstReleaseKind(r.Workload.Kind, r.Foreign)
	e.Workload.Kind = workload
	e.GroupGuessed = r.Foreign || workload.Group() == "" && workload != model.Pod && workload != model.Namespace

	anyLive := slices.ContainsFunc(r.Evidence, func(old EvidenceRecord) bool { return old.Verdict == live })
	anyController := slices.ContainsFunc(r.Evidence, func(old EvidenceRecord) bool { return old.Reporter && old.Verdict == live })
	for i := range r.Evidence {
		old := &r.Evidence[i]
		// What is closed beside live evidence has no bearing on the facts, and must not open again.
		// A refused Pod is now filed under its controller.
		if anyLive && old.Verdict != live || anyController && old.Stuck && !old.Reporter {
			continue
		}
		evidence := old.toEvidence()
		evidence.SetObject(&model.Ref{Kind: firstReleaseKind(old.Kind, old.Foreign), Name: old.Name})
		evidence.WorkloadSeen = old.Spec != 0
		e.Evidence = append(e.Evidence, evidence)
	}
}

func firstReleaseKind(name string, foreign bool) model.Kind {
	if foreign {
		// Its group is not known, only that it is not the usual one.
		return model.KindOf("", name)
	}
	return model.GuessKind(name)
}
