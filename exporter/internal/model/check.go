package model

import "github.com/violation-exporter/violation-exporter/exporter/internal/schedule"

// Outcome is what an engine's last check of an object said about one rule. Where
// two results speak of the same rule, the greater holds.
type Outcome uint8

// The outcomes. Only Passed and AuditClean are a pass.
const (
	NotChecked Outcome = iota
	// NoResult says that the engine reports on objects, and has no result for this one and this rule.
	NoResult
	// AuditClean says that a complete audit does not list the object. An audit
	// also leaves out what is gone, excluded, or of a kind that it could not list.
	AuditClean
	Passed
	// Exempt says that the engine passed the object over on purpose.
	Exempt
	// Inconclusive says that the engine failed, or did not evaluate the rule.
	Inconclusive
	// Stale is a failure under an earlier version of the policy, which later scans have not renewed.
	Stale
	Failed
	// Outcomes is their number.
	Outcomes
)

// Clears reports whether the outcome speaks against a violation.
func (o Outcome) Clears() bool { return o == AuditClean || o == Passed || o == Exempt }

// Check is an engine's last check of one object against one rule.
type Check struct {
	Outcome Outcome
	At      schedule.Instant
	// UID is that of the object that was checked, if the engine gives it.
	UID Hash
	// Exception names what made the object Exempt, if the engine does.
	Exception string
}

// Coverage says whether an exception lets an object past a rule.
type Coverage uint8

// The coverages, least first.
const (
	NotCovered Coverage = iota
	// MaybeCovered is for an exception whose conditions only its engine can evaluate.
	MaybeCovered
	Covered
)
