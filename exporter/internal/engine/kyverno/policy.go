package kyverno

import (
	"cmp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/violation-exporter/violation-exporter/exporter/internal/cluster"
	"github.com/violation-exporter/violation-exporter/exporter/internal/decode"
	"github.com/violation-exporter/violation-exporter/exporter/internal/engine"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

// policyDocument is a policy of either of Kyverno's API groups.
type policyDocument struct {
	decode.Document
	Spec struct {
		// The CEL kinds have these.
		ValidationActions []string
		Evaluation        struct{ Admission, Background struct{ Enabled *bool } }

		// The classic kinds have these.
		Admission, Background            *bool
		ValidationFailureAction          string
		ValidationFailureActionOverrides []override
		Rules                            []struct {
			Name     string
			Validate struct {
				FailureAction          string
				FailureActionOverrides []override
			}
			Mutate       *struct{}
			VerifyImages []struct{ FailureAction string }
		}
	}
}

// override sets a rule's action in some namespaces.
type override struct {
	Action            string
	Namespaces        []string
	NamespaceSelector *metav1.LabelSelector
}

// policySpec is Kyverno's own part of a cached policy.
type policySpec struct {
	// denies is false for a policy that sees no requests, and for a CEL kind that only audits or warns.
	denies bool
	// scanned says that background scans renew its results.
	scanned bool
	// rules is empty for the CEL kinds.
	rules []ruleSpec
}

type ruleSpec struct {
	name string
	// denies is what holds where no override applies.
	denies    bool
	overrides []override
}

func specOf(p *cluster.Policy) *policySpec { return p.Spec.(*policySpec) }

// Policy implements decode.PolicyDocument.
func (d *policyDocument) Policy(kind string, now schedule.Instant) (*cluster.Policy, []model.Sighting) {
	on := func(classic, cel *bool) bool { return *cmp.Or(classic, cel, new(true)) }
	// With no validationActions, the CEL kinds deny.
	denies := len(d.Spec.ValidationActions) == 0 || slices.ContainsFunc(d.Spec.ValidationActions, enforces)
	spec := &policySpec{
		denies:  denies && on(d.Spec.Admission, d.Spec.Evaluation.Admission.Enabled),
		scanned: on(d.Spec.Background, d.Spec.Evaluation.Background.Enabled),
	}
	for _, rule := range d.Spec.Rules {
		kept := ruleSpec{
			name:      rule.Name,
			denies:    rule.Mutate != nil || enforces(cmp.Or(rule.Validate.FailureAction, d.Spec.ValidationFailureAction)),
			overrides: slices.Concat(rule.Validate.FailureActionOverrides, d.Spec.ValidationFailureActionOverrides),
		}
		for _, verify := range rule.VerifyImages {
			kept.denies = kept.denies || enforces(verify.FailureAction)
		}
		spec.rules = append(spec.rules, kept)
	}

	p := decode.NewPolicy(violation.Kyverno, kind, &d.ObjectMeta, now)
	p.Spec = spec
	decode.Describe(p.Info, d.Annotations["policies.kyverno.io/title"], d.Annotations["policies.kyverno.io/description"])
	if p.Namespace == "" {
		p.EngineSeverity = decode.Severity(d.Annotations["policies.kyverno.io/severity"])
	}
	return p, nil
}

func enforces(action string) bool {
	return strings.EqualFold(action, "Enforce") || strings.EqualFold(action, "Deny")
}

// rule returns a rule of a classic policy. Any other name stands for the whole policy.
func (p *policySpec) rule(name string) ruleSpec {
	if i := slices.IndexFunc(p.rules, func(r ruleSpec) bool { return r.name == name }); i >= 0 {
		return p.rules[i]
	}
	return ruleSpec{denies: len(p.rules) == 0 || slices.ContainsFunc(p.rules, func(r ruleSpec) bool { return r.denies })}
}

// onlyRule is empty unless the policy has exactly one.
func (p *policySpec) onlyRule() string {
	if len(p.rules) != 1 {
		return ""
	}
	return p.rules[0].name
}

// mayDeny reports whether a rule refuses requests in a namespace, with some labels
// or other. A name that is no rule's stands for any of them.
func (p *policySpec) mayDeny(name, namespace string) bool {
	mayDeny := func(r ruleSpec) bool { return r.mayDeny(namespace) }
	if slices.ContainsFunc(p.rules, func(r ruleSpec) bool { return r.name == name }) {
		return p.denies && mayDeny(p.rule(name))
	}
	return p.denies && (len(p.rules) == 0 || slices.ContainsFunc(p.rules, mayDeny))
}

func (r ruleSpec) mayDeny(namespace string) bool {
	for _, o := range r.overrides {
		named := engine.MatchesAny(o.Namespaces, namespace)
		if o.NamespaceSelector == nil && named {
			return enforces(o.Action)
		}
		if o.NamespaceSelector != nil && (named || len(o.Namespaces) == 0) && enforces(o.Action) {
			return true
		}
	}
	return r.denies
}

// Enforces implements cluster.PolicySpec.
func (p *policySpec) Enforces(name, namespace string, namespaceLabels map[string]string) bool {
	rule := p.rule(name)
	for _, o := range rule.overrides {
		if o.applies(namespace, namespaceLabels) {
			return p.denies && enforces(o.Action)
		}
	}
	return p.denies && rule.denies
}

// applies needs both the names and the selector to match, where both are given.
func (o override) applies(namespace string, namespaceLabels map[string]string) bool {
	if len(o.Namespaces) > 0 && !engine.MatchesAny(o.Namespaces, namespace) {
		return false
	}
	if o.NamespaceSelector == nil {
		return len(o.Namespaces) > 0
	}
	selector, err := metav1.LabelSelectorAsSelector(o.NamespaceSelector)
	return err == nil && selector.Matches(labels.Set(namespaceLabels))
}
