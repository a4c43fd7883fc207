package attribute

import (
	"strings"

	"github.com/violation-exporter/violation-exporter/exporter/internal/cluster"
	"github.com/violation-exporter/violation-exporter/exporter/internal/decode"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

// completePolicy fills in, and corrects, what the cached policies know better.
func (a *Attributor) completePolicy(s *decode.Sighting) {
	if s.Engine == violation.AdmissionPolicy {
		a.traceToConstraint(s)
		a.traceToKyverno(s)
	}
	if s.PolicyKind == "" {
		s.PolicyKind = a.kindOf(s)
	}
	policy := a.cache.Policy(s.Engine, s.PolicyKind, s.Policy, s.Object.Namespace)
	switch {
	case policy == nil:
	case s.Action == "":
		s.Action = policy.Action
	case s.Engine == violation.Kyverno && s.Source == decode.EngineEvent && s.Class == decode.Refusal &&
		!policy.CanDeny(s.Rule) && s.At.Second() >= policy.Spec.Earliest.Second():
		// Kyverno marks some failures of audit-only policies as blocked.
		s.Class, s.Action = decode.Admission, violation.Audit
	}
}

// kindOf returns the kind of the one cached policy that has the sighting's
// name. If there are several, the tracker chooses by the workload's evidence.
func (a *Attributor) kindOf(s *decode.Sighting) string {
	var kind string
	for p := range a.cache.PoliciesNamed(s.Engine, s.Policy, s.Object.Namespace) {
		if kind != "" {
			return ""
		}
		kind = p.Kind
	}
	return kind
}

// traceToConstraint renames a refusal by an admission policy that Gatekeeper
// generated: gatekeeper-KIND, bound as gatekeeper-KIND-CONSTRAINT or, by older
// versions, as gatekeeper-CONSTRAINT. The kind is in lower case.
func (a *Attributor) traceToConstraint(s *decode.Sighting) {
	const prefix = "gatekeeper-"
	template, ok := strings.CutPrefix(s.Policy, prefix)
	older, bound := strings.CutPrefix(s.Binding, prefix)
	if !ok || !bound || older == "" {
		return
	}
	newer := strings.TrimPrefix(older, template+"-")
	for _, name := range [...]string{newer, older} {
		for p := range a.cache.PoliciesNamed(violation.Gatekeeper, name, "") {
			if strings.EqualFold(p.Kind, template) {
				s.Engine, s.PolicyKind, s.Policy = p.Engine, p.Kind, p.Name
				return
			}
		}
	}
	if p := a.cache.Policy(s.Engine, cluster.AdmissionPolicyKind, s.Policy, ""); p == nil || p.Generated {
		s.Engine, s.PolicyKind, s.Policy = violation.Gatekeeper, "", newer
	}
}

// traceToKyverno renames a refusal by an admission policy that Kyverno generated:
// vpol-NAME from a ValidatingPolicy, or cpol-NAME from a ClusterPolicy of one rule.
func (a *Attributor) traceToKyverno(s *decode.Sighting) {
	var p *cluster.Policy
	switch family, name, _ := strings.Cut(s.Policy, "-"); {
	case s.Binding != s.Policy+"-binding":
	case family == "vpol":
		p = a.cache.Policy(violation.Kyverno, "ValidatingPolicy", name, "")
	case family == "cpol":
		p = a.cache.Policy(violation.Kyverno, "ClusterPolicy", name, "")
	}
	if p == nil || len(p.Rules) > 1 {
		return
	}
	s.Engine, s.PolicyKind, s.Policy = p.Engine, p.Kind, p.Name
	if len(p.Rules) == 1 {
		s.Rule = p.Rules[0]
	}
}
