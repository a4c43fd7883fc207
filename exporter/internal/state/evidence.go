package state

import (
	"slices"

	"github.com/violation-exporter/violation-exporter/exporter/internal/lifecycle"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

// live is the verdict of evidence that shows no ending.
const live = "live"

// EvidenceRecord is a model.Evidence as a shard stores it.
type EvidenceRecord struct {
	Class           string           `json:"class"`
	Kind            string           `json:"kind"`
	Group           string           `json:"group,omitempty"`
	Action          violation.Action `json:"action,omitempty"`
	Verdict         string           `json:"verdict"`
	Basis           string           `json:"basis,omitempty"`
	Closed          schedule.Instant `json:"closed,omitempty"`
	FirstClean      schedule.Instant `json:"first_clean,omitempty"`
	Revision        model.Hash       `json:"revision,string,omitempty"`
	Policy          model.Hash       `json:"policy,string,omitempty"`
	NamespaceLabels model.Hash       `json:"namespace_labels,string,omitempty"`
	Stuck           bool             `json:"stuck,omitempty"`
	Indirect        bool             `json:"indirect,omitempty"`
	Reporter        bool             `json:"reporter,omitempty"`
	Foreign         bool             `json:"foreign,omitempty"`
	WorkloadSeen    bool             `json:"workload_seen,omitempty"`
	WasListed       bool             `json:"was_listed,omitempty"`
	// Only the first release wrote these two. It would take a Revision for an edit, hence the new name.
	Spec    model.Hash `json:"spec,string,omitempty"`
	Existed bool       `json:"existed,omitempty"`

	Name string           `json:"name"`
	UID  model.Hash       `json:"uid,string,omitempty"`
	At   schedule.Instant `json:"at"`
}

func evidenceRecord(e *model.Evidence) EvidenceRecord {
	object := e.Object()
	r := EvidenceRecord{
		Class: e.Class.String(), Kind: object.Kind.Name(), Group: object.Kind.Group(), Foreign: foreign(object.Kind),
		Name: object.Name, UID: e.UID, At: e.At, Action: e.Action.Public(), Verdict: live, FirstClean: e.FirstClean,
		Revision: e.Spec, Policy: e.Policy, NamespaceLabels: e.NamespaceLabels,
		Stuck: e.Stuck(), Indirect: e.Indirect(), Reporter: e.Stuck() && object.Kind != model.Pod, WorkloadSeen: e.WorkloadSeen, WasListed: e.WasListed,
	}
	// Which rule keeps it open shows again in the caches, and is not worth a write.
	if ending := e.Ending(); ending != "" {
		r.Verdict, r.Basis, r.Closed = string(ending), e.Basis.Name, e.Closed
	}
	return r
}

func (r *EvidenceRecord) toEvidence() model.Evidence {
	classes := []string{model.Finding.String(), model.Admission.String(), model.Refusal.String()}
	e := model.Evidence{
		Class: model.Class(max(slices.Index(classes, r.Class), 0)),
		UID:   r.UID, At: r.At, Renewed: r.At, Action: model.ActionOf(r.Action), FirstClean: r.FirstClean,
		Spec: r.Revision, Policy: r.Policy, NamespaceLabels: r.NamespaceLabels,
		Role: model.RoleOf(r.Stuck, r.Indirect), WorkloadSeen: r.WorkloadSeen, WasListed: r.WasListed, Basis: lifecycle.Named(r.Basis),
	}
	e.SetObject(&model.Ref{Kind: model.KindOf(r.Group, r.Kind), Name: r.Name})
	if e.Basis != nil {
		e.Closed = r.Closed
	}
	return e
}
