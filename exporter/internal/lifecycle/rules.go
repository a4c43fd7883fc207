package lifecycle

import (
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

// Rule gives its Basis to the observations that it applies to.
type Rule struct {
	model.Basis
	applies func(Observation) bool
}

// stillOpen is the ending of a rule that ends nothing.
const stillOpen violation.Reason = ""

func rule(name string, ending violation.Reason, text string, applies func(Observation) bool) *Rule {
	return &Rule{model.Basis{Name: name, Text: text, Ending: ending}, applies}
}

// Rules are in the order in which they are tried. Their names are public, and
// docs/guarantees.md has a table that is generated from them.
var Rules = []*Rule{
	rule("moved-to-owner", violation.Expired, "The object turned out to have an owner, and the violation goes on as the owner's.",
		func(o Observation) bool { return o.HasOwner }),
	{model.Basis{Name: "listed", Listed: true, Text: "An audit or a report still lists it."},
		func(o Observation) bool {
			// Reports can outlive what they are about.
			return o.Check == model.Failed && !o.NamespaceGone && !o.WorkloadGone && !o.PolicyGone
		}},
	rule("source-down", stillOpen, "A watch that it depends on is failing or forbidden, so nothing can be concluded.",
		func(o Observation) bool { return o.SourceDown }),

	rule("namespace-deleted", violation.Deleted, "The namespace was deleted.",
		func(o Observation) bool { return o.NamespaceGone }),
	rule("workload-deleted", violation.Deleted, "The workload was deleted.",
		func(o Observation) bool { return o.WorkloadGone }),
	rule("policy-deleted", violation.Deleted, "The policy was deleted.",
		func(o Observation) bool { return o.PolicyGone }),
	rule("release-deleted", violation.Deleted, "The release that was refused was deleted.",
		func(o Observation) bool { return o.Release == ReleaseGone }),
	rule("release-refused", stillOpen, "The last sync of its release was refused.",
		func(o Observation) bool { return o.Release == ReleaseRefused }),

	rule("exception", violation.Exempted, "An exception applies to the workload, or the policy skips it.",
		func(o Observation) bool {
			return o.Check == model.Exempt || o.Exception == model.Covered && (!o.Refusal || o.Admitted)
		}),
	rule("stuck", stillOpen, "Its controller still lacks Pods, and none of the current revision has been admitted.",
		func(o Observation) bool { return o.Stuck && !o.Admitted }),

	rule("possible-exception", violation.Exempted, "It was admitted, but an exception to the policy may be the reason.",
		func(o Observation) bool { return o.onlyAdmitted() && o.Exception == model.MaybeCovered }),
	rule("policy-changed", violation.Exempted, "The policy changed, and now lets the workload through.",
		func(o Observation) bool {
			return o.passes() && o.PolicyChanged && (o.Spec != Changed || o.onlyAdmitted())
		}),
	rule("namespace-relabelled", violation.Exempted, "The namespace's labels changed, and the policy now lets the workload through.",
		func(o Observation) bool { return o.passes() && o.Relabelled && o.Spec != Changed }),
	rule("workload-unchanged", violation.Exempted, "The policy now lets the workload through, although the workload did not change.",
		func(o Observation) bool { return o.passes() && o.Spec == Unchanged }),
	rule("out-of-scope", violation.Exempted, "The policy or the namespace's labels changed, and the engine no longer checks the workload.",
		func(o Observation) bool {
			dropped := o.Check == model.Stale || o.Check == model.NoResult && o.WasListed
			return dropped && (o.PolicyChanged || o.Relabelled) && o.Spec != Changed
		}),

	rule("successor-passed", violation.Fixed, "The workload was changed, and what now runs for it passes the policy.",
		func(o Observation) bool { return o.checkedClean() && o.Successor }),
	rule("passed", violation.Fixed, "The engine checked it again, and it passes.",
		func(o Observation) bool { return o.checkedClean() && o.Check == model.Passed }),
	rule("audit-clean", violation.Fixed, "A complete audit no longer lists it.",
		func(o Observation) bool { return o.checkedClean() }),
	rule("admitted", violation.Fixed, "A later version of the workload was admitted.",
		func(o Observation) bool { return o.passes() }),

	rule("release-synced", violation.Expired, "A later sync succeeded, but the refused change may have been withdrawn and not mended.",
		func(o Observation) bool { return o.Release == ReleaseSynced }),
	rule("unlisted", violation.Expired, "Audits no longer list it. The object cannot be seen, so it may have been fixed or deleted.",
		func(o Observation) bool {
			return o.Check == model.AuditClean && o.SecondAudit && o.Object == PresenceUnknown
		}),
	rule("silent", violation.Expired, "Nothing has been heard of it for a long time, so it is not known whether it is fixed.",
		func(o Observation) bool { return o.Silent }),
	rule("awaiting-successor", stillOpen, "The offending objects are gone, and nothing has replaced them yet.",
		func(o Observation) bool { return o.Object == Gone }),
	rule("open", stillOpen, "Nothing shows that it is over.",
		func(Observation) bool { return true }),
}

// The bases that tracking tells apart from the others of their ending.
var (
	Listed            = Named("listed")
	WorkloadDeleted   = Named("workload-deleted")
	PossibleException = Named("possible-exception")
	Exception         = Named("exception")
	OutOfScope        = Named("out-of-scope")
	Stuck             = Named("stuck")
	StillRefused      = Named("release-refused")
	Synced            = Named("release-synced")
	AwaitingSuccessor = Named("awaiting-successor")
)

// OverLimit is the one basis that is no rule's: tracking gives it without looking at the evidence.
var OverLimit = &model.Basis{
	Name: "over-limit", Ending: violation.Expired,
	Text: "Too many violations are open and its namespace has most, so it is no longer tracked.",
}

// Decide returns the basis of the first rule that applies.
func Decide(o Observation) *model.Basis {
	last := len(Rules) - 1
	for _, r := range Rules[:last] {
		if r.applies(o) {
			return &r.Basis
		}
	}
	return &Rules[last].Basis
}

// Named returns the basis of a rule, or nil if no rule has the name.
func Named(name string) *model.Basis {
	if name == OverLimit.Name {
		return OverLimit
	}
	for _, r := range Rules {
		if r.Name == name {
			return &r.Basis
		}
	}
	return nil
}
