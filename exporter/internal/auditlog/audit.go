// Package auditlog puts Gatekeeper's audits together from the lines that its
// audit Pod logs. A Constraint's status lists 20 findings, but the log has a
// line for every finding, and then a count for each Constraint.
package auditlog

import "time"

// Audit is what one Pod's log says about one audit.
type Audit struct {
	// Began equals the auditTimestamp that Gatekeeper later writes to the Constraints.
	Began time.Time
	// Ended is the time of the last line that was read.
	Ended time.Time
	// Finished says that that line was the audit's last.
	Finished bool
	// Previous is when the audit before it in the log began, or zero.
	Previous time.Time
	// Results has an entry for each Constraint that the lines name. Gatekeeper
	// logs nothing about a clean Constraint, so a missing entry proves nothing.
	Results map[Constraint]*Result
	// Skipped is what Gatekeeper said that it could not check.
	Skipped Skipped
}

// Constraint names a Constraint.
type Constraint struct{ Kind, Name string }

// Result is what an audit found for one Constraint.
type Result struct {
	Findings []Finding
	// Total is Gatekeeper's own count of the findings, or zero if that line was not read.
	Total int
	// Disordered says that time ran backwards between lines, so some may have been read twice.
	Disordered bool
}

// Complete reports whether Findings holds every finding: the lines add up to the count.
func (r *Result) Complete() bool {
	return r.Total > 0 && r.Total == len(r.Findings) && !r.Disordered
}

// Object names an audited object. The log gives no UID.
type Object struct{ Group, Kind, Namespace, Name string }

// Finding is one line. An object can have several for one Constraint, such as
// one for each container.
type Finding struct {
	Object
	Message string
	// Actions is the enforcement action and then any scoped ones, joined by commas.
	Actions string
}
