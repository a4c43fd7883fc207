package cluster

import (
	"iter"
	"maps"
	"slices"

	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/internal/multimap"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

// Policy is what is kept of any engine's policy.
type Policy struct {
	Engine, Kind, Namespace, Name string
	// Resource tells apart kinds of the same name.
	Resource string
	UID      model.Hash
	Version  model.Version
	Info     *model.PolicyInfo
	// Severity is from the exporter's annotation, and EngineSeverity the engine's own.
	Severity, EngineSeverity violation.Severity
	// Audit is nil for an engine that does not list a policy's findings.
	Audit *Audit
	// Spec is what else the engine keeps of it. Only that engine knows its type.
	Spec PolicySpec
}

// PolicySpec is an engine's own part of a Policy.
type PolicySpec interface {
	// Enforces reports whether a rule refuses what breaks it, in a namespace with these labels.
	Enforces(rule, namespace string, labels map[string]string) bool
}

type policies struct {
	byName multimap.Map[string, *Policy]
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
	c.byName.Add(p.Name, p)
	if old != nil && old.Version.Hash == p.Version.Hash {
		p.Version = old.Version
	}
	// Episodes point to the Info, and are routed again when the pointer changes.
	if old != nil && sameInfo(old.Info, p.Info) {
		p.Info = old.Info
	}
	return old
}

// sameInfo compares the metadata, from which the rest is taken, and the texts, which may be too long for it.
func sameInfo(a, b *model.PolicyInfo) bool {
	return a != nil && b != nil && maps.Equal(a.Labels, b.Labels) && maps.Equal(a.Annotations, b.Annotations) &&
		a.Title == b.Title && a.Description == b.Description && a.Runbook == b.Runbook
}

// DeletePolicy removes and returns the policy that is named as p is, if any.
func (c *Cache) DeletePolicy(p *Policy) *Policy {
	for _, old := range c.byName[p.Name] {
		if old.Engine == p.Engine && old.Kind == p.Kind && old.Namespace == p.Namespace {
			c.byName.Remove(p.Name, old)
			return old
		}
	}
	return nil
}

// Policies returns every policy.
func (c *Cache) Policies() []*Policy { return slices.Collect(c.byName.Values()) }
