package model

import (
	"unique"

	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

// Common is the part of an episode that is the same for thousands: the rule, and
// what is true of its violations. They share one copy, which halves an episode.
type Common struct {
	// Cluster is the name at the episode's beginning, so that its fingerprint never changes.
	Cluster                          string
	Engine, PolicyKind, Policy, Rule string
	// LearntKind is the policy's kind, which may be learnt after PolicyKind is fixed without it.
	LearntKind string
	// PolicyInfo is as the policy last had it, and nil if that was never seen.
	// TemplateInfo is the same of the policy's template.
	PolicyInfo, TemplateInfo *PolicyInfo

	Facts violation.Facts
	// ReportedSeverity is what a report gave.
	ReportedSeverity violation.Severity
	// Reason is why it ended, or is about to: an ending must hold for a while first.
	Reason violation.Reason
	// Exception is what exempted the workload, where the engine names it.
	Exception string
}

// SetCommon must be called before anything reads the episode.
func (e *Episode) SetCommon(c Common) { e.common = unique.Make(c) }

// Common returns a copy.
func (e *Episode) Common() Common { return e.common.Value() }

// Edit changes the Common of this episode alone.
func (e *Episode) Edit(change func(*Common)) {
	edited := e.Common()
	change(&edited)
	e.SetCommon(edited)
}

// SetReason is Edit for the Reason.
func (e *Episode) SetReason(reason violation.Reason) {
	if edited := e.Common(); edited.Reason != reason {
		edited.Reason = reason
		e.SetCommon(edited)
	}
}

// SetFacts is Edit for the Facts.
func (e *Episode) SetFacts(facts violation.Facts) {
	edited := e.Common()
	edited.Facts = facts
	e.SetCommon(edited)
}

// The fields of Common that are read most.

func (e *Episode) Engine() string           { return e.common.Value().Engine }
func (e *Episode) PolicyKind() string       { return e.common.Value().PolicyKind }
func (e *Episode) LearntKind() string       { return e.common.Value().LearntKind }
func (e *Episode) Policy() string           { return e.common.Value().Policy }
func (e *Episode) Rule() string             { return e.common.Value().Rule }
func (e *Episode) Facts() violation.Facts   { return e.common.Value().Facts }
func (e *Episode) Reason() violation.Reason { return e.common.Value().Reason }
