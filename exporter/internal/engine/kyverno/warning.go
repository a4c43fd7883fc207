package kyverno

import (
	"regexp"
	"strings"

	"github.com/violation-exporter/violation-exporter/exporter/internal/cluster"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

var (
	classicWarning = regexp.MustCompile(`(?s)^policy ([a-z0-9][a-z0-9.-]*\..+?): (.*)`)
	celWarning     = regexp.MustCompile(`(?s)^Policy ([a-z0-9.-]+) (?:failed|error): (.*)`)
	// With emitWarning, Kyverno also tells of each rule that passed or that mutated the object.
	passMessage = regexp.MustCompile(`(?i)^(validation rule '.*' (anyPattern\[\d+\] )?passed\.$|rule passed$|mutated \w+/)`)
)

// ReadWarning reads the classic kinds' "policy NAME.RULE: TEXT", and the CEL kinds' "Policy NAME failed: TEXT".
func (Engine) ReadWarning(found []model.Sighting, s model.Sighting, text string, cache *cluster.Cache) ([]model.Sighting, bool) {
	s.Engine = violation.Kyverno
	if match := celWarning.FindStringSubmatch(text); match != nil {
		s.Policy, s.Message, s.LikelyKind = match[1], match[2], "ValidatingPolicy"
		for p := range cache.PoliciesNamed(violation.Kyverno, s.Policy, s.Object.Namespace) {
			s.Rule = celRule(p.Kind, p.Name)
		}
		return append(found, s), true
	}
	match := classicWarning.FindStringSubmatch(text)
	if match == nil {
		return found, false
	}
	if passMessage.MatchString(match[2]) {
		return found, true
	}
	policy, rule := splitNames(match[1], s.Object.Namespace, cache)
	s.Policy, s.Rule, s.Message, s.LikelyKind = policy, baseRule(rule), match[2], "ClusterPolicy"
	return append(found, s), true
}

// splitNames parts "POLICY.RULE", where both can have dots. It takes the longest
// name that a cached policy has, or else the shortest.
func splitNames(names, namespace string, cache *cluster.Cache) (policy, rule string) {
	for dot := strings.LastIndexByte(names, '.'); dot > 0; dot = strings.LastIndexByte(names[:dot], '.') {
		policy, rule = names[:dot], names[dot+1:]
		for range cache.PoliciesNamed(violation.Kyverno, policy, namespace) {
			return policy, rule
		}
	}
	return policy, rule
}
