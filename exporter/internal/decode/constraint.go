package decode

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/violation-exporter/violation-exporter/exporter/internal/cluster"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

// constraint is a Gatekeeper Constraint of any kind.
type constraint struct {
	document
	Spec struct {
		EnforcementAction        string
		ScopedEnforcementActions []struct {
			Action            string
			EnforcementPoints []struct{ Name string }
		}
	}
	Status struct {
		AuditTimestamp  string
		TotalViolations *int
		Violations      []struct {
			Group, Kind, Namespace, Name string
			Message, EnforcementAction   string
			EnforcementActions           []string
		}
	}
}

func (c *constraint) policy(kind string, now schedule.Instant) (*cluster.Policy, []Sighting) {
	p := newPolicy(violation.Gatekeeper, kind, &c.ObjectMeta, now)
	action, audited := c.auditAction()
	p.Action = action
	p.Audit.Began = min(c.began(), now)
	at := cmp.Or(p.Audit.Began, now)
	p.Audit.Listed = make(map[cluster.Key]bool, len(c.Status.Violations))
	var found []Sighting
	for _, v := range c.Status.Violations {
		s := Sighting{
			Source: ConstraintStatus, Object: key(v.Namespace, v.Kind, v.Name),
			Foreign: v.Group != "" && cluster.Foreign(v.Group, v.Kind),
			Engine:  violation.Gatekeeper, PolicyKind: kind, Policy: c.Name,
			Action:  cmp.Or(gatekeeperAction(v.EnforcementAction, v.EnforcementActions), action),
			Message: withoutExpansion(v.Message), First: at, At: at, Count: 1,
		}
		if s.check() == nil {
			p.Audit.Listed[s.Object] = true
			found = append(found, s)
		}
	}
	if total := c.Status.TotalViolations; total != nil {
		p.Audit.Omitted = max(*total-len(found), 0)
		p.Audit.Complete = audited && p.Audit.Began != 0 && *total == len(found)
	}
	return p, found
}

// began returns when the last audit did, or zero if that cannot be read.
func (c *constraint) began() schedule.Instant {
	began, _ := time.Parse(time.RFC3339, c.Status.AuditTimestamp)
	return schedule.At(began)
}

// auditAction returns what the Constraint does about a finding, and whether
// audits check it at all: one that they pass over is not thereby clean.
func (c *constraint) auditAction() (violation.Action, bool) {
	if !strings.EqualFold(c.Spec.EnforcementAction, "scoped") {
		return cmp.Or(gatekeeperAction(cmp.Or(c.Spec.EnforcementAction, "deny"), nil), violation.Audit), true
	}
	var actions []string
	for _, scoped := range c.Spec.ScopedEnforcementActions {
		if slices.ContainsFunc(scoped.EnforcementPoints, func(point struct{ Name string }) bool {
			return point.Name == "*" || point.Name == "audit.gatekeeper.sh"
		}) {
			actions = append(actions, scoped.Action)
		}
	}
	return cmp.Or(gatekeeperAction("", actions), violation.Audit), len(actions) > 0
}
