package lifecycle

import (
	"slices"
	"time"

	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

// Keep returns the basis that evidence has after a new decision. An ending is not
// taken back because its proof has gone, as a finished Job's Pod does, unless that
// proof was an audit's silence. A listing or a new sighting opens the evidence
// again, and so does the return of what was deleted.
func Keep(e *model.Evidence, next *model.Basis, o Observation) *model.Basis {
	previous, audited := e.Basis, e.FirstClean != 0
	switch {
	case previous == nil || previous.Ending == stillOpen || next == Listed:
		return next
	case previous.Ending == violation.Deleted && !o.SourceDown:
		return next
	case audited && next.Ending == stillOpen && !o.SourceDown:
		// An audit also leaves out what is gone, and the watch may have been late to say that it was.
		return next
	case previous == admitted && o.PolicyChanged && !o.SourceDown:
		// The policy's watch may have been late to bring the real reason for the admission.
		return next
	case next.Ending == stillOpen || next.Ending == violation.Expired:
		return previous
	case previous == Exception && next.Ending == violation.Fixed && o.Check != model.Passed:
		return previous
	default:
		return next
	}
}

var admitted = Named("admitted")

// sameMoment is how far apart two pieces of evidence can close for one cause.
const sameMoment = time.Minute

// Combine returns the basis of a violation from that of its evidence. It is open
// while any of that is. Otherwise what closed last decides, and of what closed at
// the same moment, `fixed` only if nothing says otherwise.
func Combine(evidence []model.Evidence) *model.Basis {
	var open, ending *model.Basis
	var lastClosed schedule.Instant
	for i := range evidence {
		e := &evidence[i]
		lastClosed = max(lastClosed, e.Closed)
		if Stands(e, evidence) && (open == nil || order(e.Basis) < order(open)) {
			open = e.Basis
		}
	}
	if open != nil {
		return open
	}
	for i := range evidence {
		e := &evidence[i]
		if e.Ending() != stillOpen && lastClosed.Sub(e.Closed) <= sameMoment && (ending == nil || outranks(e.Basis, ending)) {
			ending = e.Basis
		}
	}
	return ending
}

// Stands reports whether one piece of a violation's evidence keeps it open. One
// whose objects are gone gives way to a later proof about the workload's others:
// a CronJob that passes need not wait for its next run.
func Stands(e *model.Evidence, all []model.Evidence) bool {
	if e.Basis != AwaitingSuccessor {
		return e.Ending() == stillOpen
	}
	for i := range all {
		other := &all[i]
		proof := other.Ending() == violation.Fixed || other.Ending() == violation.Exempted
		if proof && other.Closed.Second() >= e.At.Second() {
			return false
		}
	}
	return true
}

func outranks(a, b *model.Basis) bool {
	if (a.Ending == violation.Fixed) != (b.Ending == violation.Fixed) {
		return b.Ending == violation.Fixed
	}
	return order(a) < order(b)
}

// order is a rule's place in the table.
func order(basis *model.Basis) int {
	return slices.IndexFunc(Rules, func(r *Rule) bool { return &r.Basis == basis })
}
