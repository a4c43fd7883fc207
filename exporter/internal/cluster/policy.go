package cluster

import (
	"iter"
	"slices"

	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

// AdmissionPolicyKind is the kind of Kubernetes' own policies. Kyverno reports
// on them too, so they answer to either engine.
const AdmissionPolicyKind = "ValidatingAdmissionPolicy"

// Policy is what is kept of a Constraint, a Kyverno policy or an admission policy.
type Policy struct {
	Engine, Kind, Namespace, Name string
	// Resource tells apart kinds of the same name.
	Resource string
	UID      Hash
	Spec     Spec
	Metadata
	// Severity is from the exporter's annotation, and EngineSeverity the engine's own.
	Severity, EngineSeverity violation.Severity
	Runbook                  string
	// Denies says that the policy can refuse, by any rule but those in AuditRules.
	Denies     bool
	AuditRules []string
	// Rules are the names of a classic Kyverno policy's rules.
	Rules []string
	// Action is what a Constraint does about a finding.
	Action violation.Action
	// Generated says that Gatekeeper made this admission policy.
	Generated bool
	Audit     Audit
}

// CanDeny reports whether a rule can refuse a request.
func (p *Policy) CanDeny(rule string) bool { return p.Denies && !slices.Contains(p.AuditRules, rule) }

// Audit is the result of a Constraint's last audit.
type Audit struct {
	Began schedule.Instant
	// Complete says that whatever is not Listed was found clean.
	Complete bool
	Listed   map[Key]bool
	// Omitted is how many findings the list leaves out.
	Omitted int
}

type policies struct {
	byName map[string][]*Policy
	// kinds has those that are installed, and whether each has been listed.
	kinds      map[string]bool
	discovered bool
}

// SetPolicyKind records that a kind is installed, and whether it has been listed.
func (c *Cache) SetPolicyKind(kind string, listed bool) { c.kinds[kind] = listed }

// RemovePolicyKind records that a kind is no longer installed.
func (c *Cache) RemovePolicyKind(kind string) { delete(c.kinds, kind) }

// SetDiscovered records that every installed kind of policy has been set.
func (c *Cache) SetDiscovered() { c.discovered = true }

// PoliciesListed reports whether a policy of this kind that is not cached is not there.
func (c *Cache) PoliciesListed(kind string) bool {
	listed, installed := c.kinds[kind]
	return listed || !installed && c.discovered
}

// PoliciesNamed yields the policies of an engine that have this name and can
// apply to namespace.
func (c *Cache) PoliciesNamed(engine, name, namespace string) iter.Seq[*Policy] {
	return func(yield func(*Policy) bool) {
		for _, p := range c.byName[name] {
			if p.Engine == engine && (p.Namespace == "" || p.Namespace == namespace) && !yield(p) {
				return
			}
		}
	}
}

// Policy returns a policy that can apply to namespace, or nil.
func (c *Cache) Policy(engine, kind, name, namespace string) *Policy {
	if kind == AdmissionPolicyKind {
		engine = violation.AdmissionPolicy
	}
	for p := range c.PoliciesNamed(engine, name, namespace) {
		if p.Kind == kind {
			return p
		}
	}
	return nil
}

// PutPolicy takes ownership of p, and returns the policy that it replaces.
func (c *Cache) PutPolicy(p *Policy) *Policy {
	old := c.DeletePolicy(p)
	if old != nil && old.Spec.Hash == p.Spec.Hash {
		p.Spec = old.Spec
	}
	c.byName[p.Name] = append(c.byName[p.Name], p)
	return old
}

// DeletePolicy removes and returns the policy that is named as p is, if any.
func (c *Cache) DeletePolicy(p *Policy) *Policy {
	for _, old := range c.byName[p.Name] {
		if old.Engine == p.Engine && old.Kind == p.Kind && old.Namespace == p.Namespace {
			removeFrom(c.byName, p.Name, old)
			return old
		}
	}
	return nil
}

// Policies returns every policy.
func (c *Cache) Policies() []*Policy {
	var all []*Policy
	for _, named := range c.byName {
		all = append(all, named...)
	}
	return all
}
