package track

import (
	"cmp"

	"github.com/violation-exporter/violation-exporter/exporter/internal/lifecycle"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

// standing picks the evidence that keeps its episode open.
var standing = lifecycle.Stands

// everything picks all evidence, for the facts of an episode that is over before it is told.
func everything(*model.Evidence, []model.Evidence) bool { return true }

// facts sums up the evidence that counts.
func (j judge) facts(counts func(*model.Evidence, []model.Evidence) bool) violation.Facts {
	var f violation.Facts
	var strongest model.Action
	for i := range j.v.Evidence {
		switch e := &j.v.Evidence[i]; {
		case !counts(e, j.v.Evidence):
		case e.Class == model.Refusal:
			f.Blocked, f.Stuck = true, f.Stuck || e.Stuck() && !e.GivenUp
		case j.policy.Action != "" && compare(e.Policy, j.policy.Version.Hash) == lifecycle.Changed:
			// What was said under an earlier version of the policy gives way to the policy itself.
			strongest = max(strongest, model.ActionOf(j.policy.Action))
		default:
			strongest = max(strongest, e.Action)
		}
	}
	f.Action = cmp.Or(strongest.Public(), j.v.Facts().Action, violation.Audit)
	if f.Blocked {
		f.Action = violation.Deny
	}
	f.Severity, f.Enforced = j.severity(f), j.enforced(f)
	return f
}

// enforced goes by the action where the policy cannot be seen.
func (j judge) enforced(f violation.Facts) bool {
	return f.Blocked || j.policy.Enforced || j.policy.Version.Hash == 0 && f.Action == violation.Deny
}

// severity follows docs/record.md.
func (j judge) severity(f violation.Facts) violation.Severity {
	var annotated, engines violation.Severity
	switch {
	case j.policy.TenantOwned:
	case j.policy.Policy != nil:
		annotated, engines = j.policy.Severity, cmp.Or(j.policy.EngineSeverity, j.v.Common().ReportedSeverity)
	default:
		engines = j.v.Common().ReportedSeverity
	}
	switch {
	case annotated != "":
		return annotated
	case f.Stuck:
		return violation.Critical
	case engines != "":
		return engines
	case f.Action == violation.DryRun:
		return violation.Info
	default:
		return violation.Warning
	}
}

// milder reports whether facts take back some of what was true, and add nothing.
func milder(facts, was violation.Facts) bool { return worse(was, facts) && !worse(facts, was) }

// worse reports whether a says anything that is worse than what b does.
func worse(a, b violation.Facts) bool {
	return a.Action.Stronger(b.Action) || a.Blocked && !b.Blocked || a.Stuck && !b.Stuck || a.Enforced && !b.Enforced
}
