package gatekeeper

import (
	"iter"
	"strings"

	"github.com/violation-exporter/violation-exporter/exporter/internal/auditlog"
	"github.com/violation-exporter/violation-exporter/exporter/internal/cluster"
	"github.com/violation-exporter/violation-exporter/exporter/internal/engine"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

// AuditLog implements engine.AuditLogger.
func (g Engine) AuditLog() engine.AuditLog {
	return engine.AuditLog{
		Engine: violation.Gatekeeper, Enabled: g.ReadAuditLog, Setting: "sources.gatekeeper.audit_log",
		Selector: "control-plane=audit-controller", Container: "manager", Trust: g.Trust(),
		Recognize: auditlog.Recognize,
		NewReader: func(done func(*cluster.LoggedAudit)) engine.AuditLogReader {
			return auditlog.NewAssembler(func(audit *auditlog.Audit) { done(loggedAudit(audit)) })
		},
		Needs:       "Gatekeeper's --log-level must be INFO or DEBUG.",
		Alternative: "Or raise Gatekeeper's --constraint-violations-limit.",
	}
}

func loggedAudit(audit *auditlog.Audit) *cluster.LoggedAudit {
	logged := &cluster.LoggedAudit{
		Engine: violation.Gatekeeper, Finished: audit.Finished, SkipCause: audit.Skipped.Cause,
		Began: schedule.At(audit.Began), Ended: schedule.At(audit.Ended), Previous: schedule.At(audit.Previous),
		Results: make(map[cluster.PolicyName]cluster.LoggedResult, len(audit.Results)),
	}
	for constraint, result := range audit.Results {
		logged.Results[cluster.PolicyName(constraint)] = cluster.LoggedResult{
			Findings: sightings(constraint, result.Findings), Total: result.Total, Complete: result.Complete(),
		}
	}
	// The function outlives the audit, and must not hold on to its findings.
	skipped := audit.Skipped
	if skipped.Cause != "" {
		logged.Skipped = func(key model.Key) bool {
			return skipped.Covers(auditlog.Object{Group: key.Kind.Group(), Kind: key.Kind.Name(), Namespace: key.Namespace, Name: key.Name})
		}
	}
	return logged
}

func sightings(constraint auditlog.Constraint, findings []auditlog.Finding) iter.Seq[*model.Sighting] {
	return func(yield func(*model.Sighting) bool) {
		var s model.Sighting
		for _, f := range findings {
			s = model.Sighting{
				Source: model.AuditLog, Object: model.KeyOf(f.Namespace, kindOf(f.Group, f.Kind), f.Name),
				Engine: violation.Gatekeeper, PolicyKind: constraint.Kind, Policy: constraint.Name,
				Action: strongestAction("", strings.Split(f.Actions, ",")), Message: withoutExpansion(f.Message), Count: 1,
			}
			if !yield(&s) {
				return
			}
		}
	}
}
