// Package lifecycle decides whether a piece of evidence still stands, and if not,
// why. It is pure: it reads no clock and no cache, and changes nothing.
package lifecycle

import "github.com/violation-exporter/violation-exporter/exporter/internal/model"

// Presence says whether something exists.
type Presence uint8

// The presences.
const (
	// PresenceUnknown is for a kind that cannot be watched, and for what was never seen to exist.
	PresenceUnknown Presence = iota
	Present
	// Gone is for what was seen to exist, and does not now.
	Gone
)

// Change says whether something differs from what was found at fault.
type Change uint8

// The changes.
const (
	ChangeUnknown Change = iota
	Unchanged
	Changed
)

// ReleaseState is what has become of the GitOps release that was refused.
type ReleaseState uint8

// The states of a release.
const (
	// ReleaseUnknown is also for evidence that no release carried.
	ReleaseUnknown ReleaseState = iota
	// ReleaseRefused says that its status still has this refusal.
	ReleaseRefused
	// ReleaseSynced says that a later sync has succeeded.
	ReleaseSynced
	ReleaseGone
)

// Observation is all that the verdict on one piece of evidence depends on. The
// zero value knows nothing, and ends nothing.
type Observation struct {
	// Refusal says that the evidence is of a refused request, and no finding or warning.
	Refusal bool
	// SourceDown says that a watch that the evidence depends on is failing or forbidden.
	SourceDown bool
	// HasOwner says that the workload has turned out to belong to another.
	HasOwner bool

	NamespaceGone, WorkloadGone, PolicyGone bool
	// Object is about the offending object or, for a workload's Pods, any of them.
	Object Presence

	// Check is the engine's word since the last sighting. For a workload's Pods it
	// sums up all of them, and for a refusal it is about what was admitted since.
	Check model.Outcome
	// Successor says that Check is about what has replaced the offending object.
	Successor bool
	// SecondAudit says that the audit before was clean too.
	SecondAudit bool
	// WasListed says that an audit or a report has listed the violation.
	WasListed bool
	// Exception is what the exceptions in the cluster say.
	Exception model.Coverage

	// Stuck says that a refused controller still lacks Pods.
	Stuck bool
	// Admitted says that what was refused has been let in since: a Pod of the
	// current revision if a controller was refused, and otherwise a newer spec.
	Admitted bool
	Release  ReleaseState

	Spec                      Change
	PolicyChanged, Relabelled bool
	// Silent says that no source has vouched for the evidence for its expiry time.
	Silent bool
}

// checkedClean reports whether the engine has looked at the object and found
// nothing. One audit can skip a kind, so it is believed alone only if a change
// explains it. It also leaves out what is gone, so the object must be known to exist.
func (o Observation) checkedClean() bool {
	if o.Check == model.AuditClean {
		explained := o.Spec == Changed || o.PolicyChanged || o.Relabelled || o.Refusal && o.Admitted
		return o.Object == Present && (explained || o.SecondAudit)
	}
	return o.Check == model.Passed
}

// passes reports whether the policy is known to let the workload through now.
// Silence, an error, and a refusal by another policy show nothing of the sort.
func (o Observation) passes() bool { return o.checkedClean() || o.Refusal && o.Admitted }

// onlyAdmitted reports whether an admission is all that speaks for the workload.
// Whatever weakens a policy explains an admission as well as a fix does.
func (o Observation) onlyAdmitted() bool { return o.passes() && !o.checkedClean() }
