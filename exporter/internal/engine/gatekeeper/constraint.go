package gatekeeper

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/violation-exporter/violation-exporter/exporter/internal/cluster"
	"github.com/violation-exporter/violation-exporter/exporter/internal/decode"
	"github.com/violation-exporter/violation-exporter/exporter/internal/engine"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

// constraint is a Constraint of any kind.
type constraint struct {
	decode.Document
	Spec struct {
		EnforcementAction        string
		ScopedEnforcementActions []struct {
			Action            string
			EnforcementPoints []struct{ Name string }
		}
		Match struct{ ExcludedNamespaces []string }
	}
	Status struct {
		AuditTimestamp  string
		TotalViolations *int
		Violations      []struct {
			// Older versions give no group.
			Group                      *string
			Kind, Namespace, Name      string
			Message, EnforcementAction string
			EnforcementActions         []string
		}
		ByPod []struct {
			Enforced   bool
			Operations []string
		}
	}
}

// constraintSpec is Gatekeeper's own part of a cached policy.
type constraintSpec struct {
	// auditAction is what the Constraint does about a finding.
	auditAction violation.Action
	// denies says that it refuses requests.
	denies   bool
	excluded []string
}

// Enforces implements cluster.PolicySpec.
func (c *constraintSpec) Enforces(_, namespace string, labels map[string]string) bool {
	_, ignored := labels[ignoreLabel]
	return c.denies && !ignored && (namespace == "" || !engine.MatchesAny(c.excluded, namespace))
}

// Policy implements decode.PolicyDocument.
func (c *constraint) Policy(kind string, now schedule.Instant) (*cluster.Policy, []model.Sighting) {
	auditAction, audited := c.actionAt("audit.gatekeeper.sh")
	admissionAction, _ := c.actionAt("validation.gatekeeper.sh", "vap.k8s.io")
	audit := &cluster.Audit{
		ID: c.Latest(), Began: min(c.Latest(), now), InForce: audited && c.inForce(),
		Listed: make(map[model.Key]bool, len(c.Status.Violations)),
	}
	p := decode.NewPolicy(violation.Gatekeeper, kind, &c.ObjectMeta, now)
	describe(p.Info, c.Annotations)
	p.Audit = audit
	p.Spec = &constraintSpec{auditAction: auditAction, denies: admissionAction == violation.Deny && c.loadedAnywhere(), excluded: c.Spec.Match.ExcludedNamespaces}

	at := cmp.Or(audit.Began, now)
	var found []model.Sighting
	for _, v := range c.Status.Violations {
		s := model.Sighting{
			Source: model.Audit, GroupGuessed: v.Group == nil,
			Object: model.KeyOf(v.Namespace, kindOf(*cmp.Or(v.Group, new("")), v.Kind), v.Name),
			Engine: violation.Gatekeeper, PolicyKind: kind, Policy: c.Name,
			Action:  cmp.Or(strongestAction(v.EnforcementAction, v.EnforcementActions), auditAction),
			Message: withoutExpansion(v.Message), First: at, At: at, Count: 1,
		}
		if s.Validate() == nil {
			audit.Listed[s.Object] = true
			audit.GroupsGuessed = audit.GroupsGuessed || s.GroupGuessed
			found = append(found, s)
		}
	}
	if total := c.Status.TotalViolations; total != nil {
		audit.Total, audit.Omitted = *total, max(*total-len(found), 0)
		audit.Complete = audit.InForce && audit.Began != 0 && *total == len(found)
	}
	return p, found
}

// Latest returns when the last audit began, or zero if that cannot be read.
func (c *constraint) Latest() schedule.Instant {
	began, _ := time.Parse(time.RFC3339, c.Status.AuditTimestamp)
	return schedule.At(began)
}

// inForce is false if a Pod that audits has not loaded the Constraint. Its audits then find nothing.
func (c *constraint) inForce() bool {
	for _, pod := range c.Status.ByPod {
		audits := len(pod.Operations) == 0 || slices.Contains(pod.Operations, "audit")
		if audits && !pod.Enforced {
			return false
		}
	}
	return true
}

// loadedAnywhere is false if every Pod that has reported has failed to load the Constraint.
func (c *constraint) loadedAnywhere() bool {
	for _, pod := range c.Status.ByPod {
		if pod.Enforced {
			return true
		}
	}
	return len(c.Status.ByPod) == 0
}

// actionAt returns what the Constraint does at some enforcement points, and
// whether it applies there at all: one that audits pass over is not thereby clean.
func (c *constraint) actionAt(points ...string) (violation.Action, bool) {
	if !strings.EqualFold(c.Spec.EnforcementAction, "scoped") {
		return cmp.Or(strongestAction(cmp.Or(c.Spec.EnforcementAction, "deny"), nil), violation.Audit), true
	}
	var actions []string
	for _, scoped := range c.Spec.ScopedEnforcementActions {
		if slices.ContainsFunc(scoped.EnforcementPoints, func(point struct{ Name string }) bool {
			return point.Name == "*" || slices.Contains(points, point.Name)
		}) {
			actions = append(actions, scoped.Action)
		}
	}
	return cmp.Or(strongestAction("", actions), violation.Audit), len(actions) > 0
}
