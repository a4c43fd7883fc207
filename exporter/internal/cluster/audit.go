package cluster

import (
	"iter"
	"maps"

	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
)

// Audit is the result of the last audit of one policy. The policy's status has
// one account of it, which may be cut off, and the engine's log has another.
type Audit struct {
	// ID is the audit's start by the engine's clock, and is the same in both
	// accounts. Began is that time, but never one in our future.
	ID, Began schedule.Instant
	// InForce says that audits apply the policy, so that one that finds nothing means something.
	InForce bool
	// Complete says that the audit found nothing but what is Listed.
	Complete bool
	Listed   map[model.Key]bool
	// GroupsGuessed says that the list gives no API groups.
	GroupsGuessed bool
	// Total is the number of findings, and Omitted how many of them the list leaves out.
	Total, Omitted int
	// Skipped reports whether the audit may have passed over an object. It is nil if nothing says so.
	Skipped func(model.Key) bool

	// Status and Log are the accounts that Join put together. Log may be nil.
	Status, Log *Audit
	// AwaitLogUntil is set while Status is of a later audit, whose log is expected.
	AwaitLogUntil schedule.Instant
}

// Lists reports whether the audit names an object.
func (a *Audit) Lists(object model.Key) bool {
	return a.Listed[object] || a.GroupsGuessed && a.Listed[object.Guessed()]
}

// Covers reports whether the audit would list an object if that broke the policy.
func (a *Audit) Covers(object model.Key) bool {
	return a.Complete && (a.Skipped == nil || !a.Skipped(object))
}

// Precedes reports whether other is a later audit.
func (a *Audit) Precedes(other *Audit) bool { return a.ID != other.ID && a.Began < other.Began }

// Join returns what a status and a log say together. log is nil, or is of the
// same audit as status, or of a later one.
func Join(status, log *Audit) *Audit {
	joined := *status
	switch {
	case log == nil:
	case log.ID != status.ID || log.Complete && log.Total == status.Total:
		joined = *log
		joined.InForce, joined.Complete = status.InForce, status.InForce && log.Complete
	default:
		joined.Listed = maps.Clone(log.Listed)
		maps.Copy(joined.Listed, status.Listed)
		logged := log.Total - log.Omitted
		joined.Skipped, joined.Omitted = log.Skipped, min(status.Omitted, max(status.Total-logged, 0))
	}
	if log != nil && log.ID == status.ID {
		// One audit must not pass for two.
		joined.Began = min(status.Began, log.Began)
	}
	joined.Status, joined.Log = status, log
	return &joined
}

// LoggedAudit is one audit of all of an engine's policies, as one Pod's log has it.
type LoggedAudit struct {
	Engine string
	// These are by the engine's clock. Previous is when the Pod's audit before this one began, or zero.
	Began, Ended, Previous schedule.Instant
	// Finished says that the log goes on to the audit's end.
	Finished bool
	// Results has the policies that the log names. It need not name a clean one.
	Results map[PolicyName]LoggedResult
	// Skipped is as in Audit, and SkipCause is the engine's first error.
	Skipped   func(model.Key) bool
	SkipCause string
}

// PolicyName names a cluster-wide policy of an engine.
type PolicyName struct{ Kind, Name string }

// LoggedResult is what a LoggedAudit found for one policy.
type LoggedResult struct {
	// Findings yields a sighting, without times, for each line. It is valid until the next.
	Findings iter.Seq[*model.Sighting]
	// Total is the engine's own count, or zero. Complete says that Findings has them all.
	Total    int
	Complete bool
}
