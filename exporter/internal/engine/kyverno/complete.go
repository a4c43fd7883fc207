package kyverno

import (
	"strings"

	"github.com/violation-exporter/violation-exporter/exporter/internal/cluster"
	"github.com/violation-exporter/violation-exporter/exporter/internal/engine/admissionpolicy"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

// Kyverno can enforce a policy through an admission policy that it generates:
// vpol-NAME from a ValidatingPolicy, or cpol-NAME from a ClusterPolicy of one rule.
var generatedPrefix = map[string]string{"ValidatingPolicy": "vpol-", "ClusterPolicy": "cpol-"}

// generator returns the cached policy that an admission policy was generated from, or nil.
func generator(cache *cluster.Cache, generated string) *cluster.Policy {
	for kind, prefix := range generatedPrefix {
		name, prefixed := strings.CutPrefix(generated, prefix)
		if !prefixed {
			continue
		}
		if p := cache.Policy(violation.Kyverno, kind, name, ""); p != nil && len(specOf(p).rules) <= 1 {
			return p
		}
	}
	return nil
}

// mayBeGenerated reports whether a policy is named as a generated one is.
func mayBeGenerated(policy string) bool {
	for _, prefix := range generatedPrefix {
		if strings.HasPrefix(policy, prefix) {
			return true
		}
	}
	return false
}

// generatedRules returns the names that reports have for a rule that is enforced
// through an admission policy. Some versions repeat its name as the rule.
func generatedRules(cache *cluster.Cache, rule model.Rule) []model.Rule {
	prefix, generates := generatedPrefix[rule.PolicyKind]
	if !generates {
		return nil
	}
	name := prefix + rule.Policy
	if generator(cache, name) == nil || isPolicy(cache, name, rule.Namespace) {
		return nil
	}
	return []model.Rule{{Engine: rule.Engine, Policy: name}, {Engine: rule.Engine, Policy: name, Name: name}}
}

// Claim renames a refusal by a generated admission policy, and Kyverno's own findings for one.
func (Engine) Claim(s *model.Sighting, cache *cluster.Cache) {
	refusal := s.Engine == violation.AdmissionPolicy && s.Binding == s.Policy+"-binding"
	finding := s.Engine == violation.Kyverno &&
		(s.PolicyKind == admissionpolicy.Kind || s.Source == model.ObjectEvent && !isPolicy(cache, s.Policy, s.Object.Namespace))
	if !refusal && !finding {
		return
	}
	if p := generator(cache, s.Policy); p != nil {
		s.Engine, s.PolicyKind, s.Policy = p.Engine, p.Kind, p.Name
		s.Rule = specOf(p).onlyRule()
	}
}

func isPolicy(cache *cluster.Cache, name, namespace string) bool {
	for range cache.PoliciesNamed(violation.Kyverno, name, namespace) {
		return true
	}
	return false
}

// Complete names the rule of a policy that has only one. And it corrects the
// failures of audit-only rules, which Kyverno lists with those that refused a request.
func (Engine) Complete(s *model.Sighting, policy *cluster.Policy) {
	spec := specOf(policy)
	if s.RuleOmitted && spec.onlyRule() != "" {
		s.Rule, s.RuleOmitted = spec.onlyRule(), false
	}
	if s.Class != model.Refusal || s.At.Second() < policy.Version.Earliest.Second() {
		return
	}
	// A webhook's answer names no policy that only audits. Such a policy has been edited since.
	edited := s.Source != model.EngineEvent && !spec.mayDeny("", s.Object.Namespace)
	if !edited && !spec.mayDeny(s.Rule, s.Object.Namespace) {
		s.Class, s.Action = model.Admission, violation.Audit
	}
}
