package kyverno

import (
	"slices"
	"strings"

	"github.com/violation-exporter/violation-exporter/exporter/internal/decode"
	"github.com/violation-exporter/violation-exporter/exporter/internal/engine"
	"github.com/violation-exporter/violation-exporter/exporter/internal/engine/admissionpolicy"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

// notEvaluated are in the messages of the skips that say nothing of the object:
// it failed before an update, and was let through for being no worse.
var notEvaluated = []string{"pre-existing violations", "preexisting violations", "validation results have not changed", "validate old object"}

// ReadResult implements engine.Engine.
func (Engine) ReadResult(s *model.Sighting, r *engine.Result) (engine.Reading, bool) {
	policy, namespaced := policyName(r.Policy)
	kind, own := strings.CutPrefix(r.Source, "Kyverno")
	cel := own && strings.HasSuffix(kind, "Policy")
	if strings.EqualFold(r.Source, violation.Kyverno) && r.Rule == "" {
		// Some versions give a CEL policy's results the plain source. Only the classic kinds' have a rule.
		kind, cel = "ValidatingPolicy", true
	}
	switch {
	case cel:
		s.LikelyKind = kind
		if namespaced {
			s.PolicyKind = "Namespaced" + strings.TrimPrefix(kind, "Namespaced")
		}
	case strings.EqualFold(r.Source, violation.Kyverno):
		s.LikelyKind = "ClusterPolicy"
		if namespaced {
			s.PolicyKind = "Policy"
		}
	case r.Source == admissionpolicy.Kind:
		s.PolicyKind = r.Source
	default:
		return engine.Reading{}, false
	}
	s.Engine, s.Policy, s.Rule = violation.Kyverno, policy, baseRule(r.Rule)
	// A result's severity is copied from the policy, and a namespaced one is the tenant's own.
	if !namespaced {
		s.Severity = decode.Severity(r.Severity)
	}

	reading := engine.Reading{Outcome: r.Outcome(), Scan: r.Properties.Process != "admission review", Alias: mayBeGenerated(policy)}
	if reading.Outcome == model.Failed && isMutation(kind, r.Text()) {
		return engine.Reading{Outcome: model.Inconclusive, Skipped: mutationNotApplied}, true
	}
	if strings.EqualFold(r.Result, "error") {
		reading.Skipped = engine.BrokenPolicy(policy, "could not be evaluated")
	}
	if reading.Outcome == model.Failed {
		return reading, true
	}
	// Where a CEL policy errors or has an exception, a result under one of these names takes the place of its own.
	standIn := cel && slices.Contains([]string{"exception", "evaluation", "match"}, r.Rule)
	if standIn {
		s.Rule = celRule(kind, policy)
	}
	switch {
	case reading.Outcome == model.Inconclusive:
	case r.Properties.Exceptions != "" || standIn && r.Rule == "exception":
		// An exception can ask to be reported as a pass.
		reading.Outcome, reading.Exception = model.Exempt, r.Properties.Exceptions
	case standIn:
		reading.Outcome = model.Inconclusive
	case reading.Outcome == model.Exempt && mentionsAny(r.Text(), notEvaluated):
		reading.Outcome = model.Inconclusive
	}
	return reading, true
}

// celRule is the rule of a CEL policy's own results: none, but for an image policy, whose rule is its name.
func celRule(kind, policy string) string {
	if strings.Contains(kind, "Image") {
		return baseRule(policy)
	}
	return ""
}

func mentionsAny(text string, phrases []string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(text, phrase) })
}
