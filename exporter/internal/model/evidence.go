package model

import (
	"slices"

	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

// Basis is a rule of the lifecycle, as far as the people who are told need it.
type Basis struct {
	// Name is public, as the record's basis.
	Name string
	// Text says it in a sentence.
	Text string
	// Ending is empty for a rule that keeps a violation open.
	Ending violation.Reason
	// Listed marks the rule that an audit or a report lists the violation now.
	Listed bool
}

// Evidence is what one class of sighting says about one kind of a workload's
// objects: that its Pods have a finding, or that its ReplicaSet is refused. It
// does not grow with the number of Pods, so the state holds all of it, and a
// restart changes no verdict.
type Evidence struct {
	// object is shared with other evidence, since most is about the same few objects.
	object *Ref
	UID    Hash
	// At is the source's time of the latest sighting.
	At schedule.Instant
	// Renewed is our own time at which a source last confirmed it. Expiry counts from then.
	Renewed schedule.Instant

	// Spec, Policy and NamespaceLabels are the versions that were found at fault.
	Spec, Policy, NamespaceLabels Hash

	// FirstClean is when the first audit began that no longer lists it.
	FirstClean schedule.Instant
	// Basis is the rule that last decided it, and Closed is since when that has been an ending.
	Basis  *Basis
	Closed schedule.Instant

	// Holder is the Ref.Hash of the object of Object's kind that keeps it open: one that
	// fails, or else one that has yet to be checked. Changes to the others can be passed over.
	Holder Hash

	Class  Class
	Action Action
	Role   Role
	// WorkloadSeen says that the workload existed, so that its absence means that it was deleted.
	WorkloadSeen bool
	// WasListed says that an audit or a report has listed it.
	WasListed bool
	// SomePass says that an object other than the Holder has passed.
	SomePass bool
	// GivenUp says that nothing asks for the refused Pods any more: the workload was scaled to zero, or rolled back.
	GivenUp bool
	// Dirty says that it must be judged again.
	Dirty bool
}

// Role says what evidence's Object has to do with what was refused. Zero says that it is the offender.
type Role uint8

const (
	stuckRole Role = 1 << iota
	indirectRole
)

// RoleOf returns the Role of evidence that is Stuck, Indirect or neither.
func RoleOf(stuck, indirect bool) (role Role) {
	if stuck {
		role |= stuckRole
	}
	if indirect {
		role |= indirectRole
	}
	return role
}

// Stuck marks the refusal of a controller's request.
func (e *Evidence) Stuck() bool { return e.Role&stuckRole != 0 }

// Indirect marks the refusal of something other than Object: see Sighting.Indirect.
func (e *Evidence) Indirect() bool { return e.Role&indirectRole != 0 }

// Object returns the latest to be sighted. If Stuck, that is the controller that was refused.
func (e *Evidence) Object() Ref { return *e.object }

// SetObject keeps the pointer.
func (e *Evidence) SetObject(object *Ref) { e.object = object }

// Listed reports whether an audit or a report lists it now.
func (e *Evidence) Listed() bool { return e.Basis != nil && e.Basis.Listed }

// Ending returns the ending that the evidence shows, or none while it is open.
func (e *Evidence) Ending() violation.Reason {
	if e.Basis == nil {
		return ""
	}
	return e.Basis.Ending
}

// Action is a violation.Action in one byte. A stronger action is greater.
type Action uint8

var actions = []violation.Action{"", violation.DryRun, violation.Audit, violation.Warn, violation.Deny}

// ActionOf is zero for what is no action.
func ActionOf(a violation.Action) Action { return Action(max(slices.Index(actions, a), 0)) }

// Public returns the action as the record has it.
func (a Action) Public() violation.Action { return actions[a] }
