package preflight

import (
	"slices"

	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

// Verdict is what the cluster said, or that it could not be asked.
type Verdict string

// The verdicts.
const (
	Denied  Verdict = "denied"
	Warned  Verdict = "warned"
	Unknown Verdict = "unknown"
)

// Cause says what a finding comes from.
type Cause string

// The causes of a denial or a warning.
const (
	// Policy is a policy of an engine that the daemon knows.
	Policy Cause = "policy"
	// Admission is any other step of admission, such as a quota.
	Admission Cause = "admission"
	// Invalid is the API server's validation of the object.
	Invalid Cause = "invalid"
)

// The causes of an unknown verdict.
const (
	BadInput     Cause = "input"
	NoPermission Cause = "permission"
	// WebhookFailed is a webhook that is down, that fails or that takes no dry runs.
	WebhookFailed Cause = "webhook"
	// BrokenPolicy is an admission policy that the API server cannot set up, as when its parameters are missing.
	BrokenPolicy Cause = "broken-policy"
	// NamespaceNotReady is a namespace that does not exist, or whose labels the change alters.
	NamespaceNotReady Cause = "namespace"
	UnknownKind       Cause = "kind"
	// MissingDependency is an object that another needs, such as a Pod's ServiceAccount.
	MissingDependency Cause = "dependency"
	// PartialTemplate is a custom kind's Pod template that is no valid Pod until its operator completes it.
	PartialTemplate Cause = "template"
	// ServerFailed is an API server that did not answer, or that answered with an error of its own.
	ServerFailed Cause = "server"
)

// Finding is a denial, a warning, or a reason why there is no verdict.
type Finding struct {
	Verdict Verdict `json:"verdict"`
	Cause   Cause   `json:"cause"`
	// File and Line are where the object begins. A live workload has neither.
	File string `json:"file"`
	Line int    `json:"line"`
	// Template is the chart's file that made the object, where helm template names it.
	Template string `json:"template"`
	// Identity names an engine and a policy only where the cause is Policy.
	violation.Identity
	// Fingerprint is the one that the daemon would give, or empty where that is not known or the cause is no policy.
	Fingerprint string `json:"fingerprint"`
	// Request is the kind of the object that got this answer: the workload's own, or one that its controller creates.
	Request string `json:"request"`
	Message string `json:"message"`

	// kindUnknown says that the policy's kind could not be looked up, and so neither can the fingerprint.
	kindUnknown bool
}

// Report is the result of a run.
type Report struct {
	// Objects counts the objects of the files, or the live workloads, that were taken up.
	Objects  int       `json:"objects"`
	Findings []Finding `json:"findings"`
	// Notes say where the check departed from what will really happen.
	Notes []string `json:"notes"`
}

// Count returns the number of findings with a verdict.
func (r *Report) Count(verdict Verdict) int {
	n := 0
	for _, f := range r.Findings {
		if f.Verdict == verdict {
			n++
		}
	}
	return n
}

// The exit codes.
const (
	ExitClean   = 0
	ExitDenied  = 1
	ExitUnknown = 2
)

// ExitCode puts a denial before an unknown verdict, so that a pipeline that
// tolerates the second never lets the first through.
func (r *Report) ExitCode(failOnWarning bool) int {
	switch {
	case r.Count(Denied) > 0, failOnWarning && r.Count(Warned) > 0:
		return ExitDenied
	case r.Count(Unknown) > 0:
		return ExitUnknown
	default:
		return ExitClean
	}
}

func (r *Report) addNotes(notes ...string) {
	for _, note := range notes {
		if !slices.Contains(r.Notes, note) {
			r.Notes = append(r.Notes, note)
		}
	}
}
