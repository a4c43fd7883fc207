// Package gatekeeper reads OPA Gatekeeper: its Events, its webhook's refusals,
// its Constraints with their audits, and the namespaces that its Config excludes.
package gatekeeper

import (
	"slices"
	"strings"

	"github.com/violation-exporter/violation-exporter/exporter/internal/cluster"
	"github.com/violation-exporter/violation-exporter/exporter/internal/decode"
	"github.com/violation-exporter/violation-exporter/exporter/internal/engine"
	"github.com/violation-exporter/violation-exporter/exporter/internal/engine/admissionpolicy"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

// Engine is Gatekeeper.
type Engine struct {
	engine.Base
	// Namespaces are those that Gatekeeper may run in.
	Namespaces []string
	// ReadAuditLog says that the audit Pod's log is followed.
	ReadAuditLog bool
}

// Name implements engine.Engine.
func (Engine) Name() string { return violation.Gatekeeper }

// Watches implements engine.Engine.
func (Engine) Watches() []decode.Watch {
	return []decode.Watch{
		// Gatekeeper makes a kind for each template.
		{Group: "constraints.gatekeeper.sh", Kinds: "*", Resources: []string{"*"}, Role: decode.Policies, New: decode.New[constraint]},
		{Group: "templates.gatekeeper.sh", Kinds: templateKind, Resources: []string{"constrainttemplates"}, Role: decode.Attachments, New: decode.New[template]},
		{Group: "config.gatekeeper.sh", Kinds: "Config", Resources: []string{"configs"}, Role: decode.Exceptions, New: decode.New[config]},
	}
}

// Trust implements engine.Engine.
func (g Engine) Trust() engine.Trust {
	return engine.Trust{Namespaces: g.Namespaces, Setting: "sources.gatekeeper.namespaces"}
}

// Claim renames a refusal by an admission policy that Gatekeeper generated:
// gatekeeper-KIND, bound as gatekeeper-KIND-CONSTRAINT or, by older versions, as
// gatekeeper-CONSTRAINT. The kind is in lower case.
func (Engine) Claim(s *model.Sighting, cache *cluster.Cache) {
	const prefix = "gatekeeper-"
	template, named := strings.CutPrefix(s.Policy, prefix)
	older, bound := strings.CutPrefix(s.Binding, prefix)
	if s.Engine != violation.AdmissionPolicy || !named || !bound || older == "" {
		return
	}
	newer := strings.TrimPrefix(older, template+"-")
	for _, name := range [...]string{newer, older} {
		for p := range cache.PoliciesNamed(violation.Gatekeeper, name, "") {
			if strings.EqualFold(p.Kind, template) {
				s.Engine, s.PolicyKind, s.Policy = p.Engine, p.Kind, p.Name
				return
			}
		}
	}
	if owner, known := admissionpolicy.Owner(cache, s.Policy); !known || owner == templateKind {
		s.Engine, s.PolicyKind, s.Policy = violation.Gatekeeper, "", newer
	}
}

// Complete gives an Event that has lost its annotations the Constraint's action.
func (Engine) Complete(s *model.Sighting, policy *cluster.Policy) {
	if s.Action == "" {
		s.Action = policy.Spec.(*constraintSpec).auditAction
	}
}

// Policy implements engine.Engine.
func (Engine) Policy(cache *cluster.Cache, rule model.Rule) engine.PolicyState {
	state := engine.CachedPolicy(cache, violation.Gatekeeper, rule)
	if state.Policy != nil {
		state.Action = state.Spec.(*constraintSpec).auditAction
	}
	for t := range cache.AttachedTo(templateKind, rule.PolicyKind) {
		state.Template = t.Info
	}
	return state
}

// Check asks the Constraint's last audit.
func (Engine) Check(cache *cluster.Cache, rule model.Rule, key model.Key, cached *cluster.Object) model.Check {
	policy := cache.Policy(violation.Gatekeeper, rule.PolicyKind, rule.Policy, "")
	if policy == nil {
		return model.Check{}
	}
	switch audit := policy.Audit; {
	case audit.Lists(key):
		return model.Check{Outcome: model.Failed, At: audit.Began}
	case !audit.Covers(key) || cached != nil && cached.Created.Second() >= audit.Began.Second():
		return model.Check{}
	default:
		return model.Check{Outcome: model.AuditClean, At: audit.Began}
	}
}

// ignoreLabel on a Namespace keeps its requests from Gatekeeper's webhook.
const ignoreLabel = "admission.gatekeeper.sh/ignore"

// Exception knows the three ways of excluding a namespace: the Constraint's own
// list, the Config's, and a label.
func (g Engine) Exception(cache *cluster.Cache, rule model.Rule, key model.Key, class model.Class) (model.Coverage, string) {
	if key.Namespace == "" {
		return model.NotCovered, ""
	}
	policy := cache.Policy(violation.Gatekeeper, rule.PolicyKind, rule.Policy, "")
	if policy != nil && engine.MatchesAny(policy.Spec.(*constraintSpec).excluded, key.Namespace) {
		return model.Covered, "the Constraint's excludedNamespaces"
	}
	if _, ignored := cache.NamespaceMetadata(key.Namespace).Labels[ignoreLabel]; ignored && class == model.Refusal {
		return model.Covered, "the Namespace's label " + ignoreLabel
	}
	coverage, name := engine.CachedException(cache, rule, key, class, func(e *cluster.Exception) bool {
		// Gatekeeper reads no other Config, and a tenant could make one.
		return e.Name == "config" && slices.Contains(g.Namespaces, e.Namespace)
	})
	if coverage == model.NotCovered {
		return coverage, ""
	}
	return coverage, "Config " + name
}
