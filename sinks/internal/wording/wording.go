// Package wording says how a violation stands, in words for the team that owns
// the workload. Every sink that people read uses it, so that they all agree.
// What it returns may hold a tenant's text, and is not escaped.
package wording

import (
	"cmp"
	"slices"
	"strings"

	"github.com/violation-exporter/violation-exporter/exporter/violation"
	"github.com/violation-exporter/violation-exporter/sinks"
)

// Urgency orders what people are told, most urgent first.
type Urgency int

// The urgencies.
const (
	Stuck Urgency = iota
	Blocked
	Finding
	Ended
)

// UrgencyOf returns the urgency of n.
func UrgencyOf(n *violation.Notification) Urgency {
	switch {
	case n.Status == violation.Resolved:
		return Ended
	case n.Stuck:
		return Stuck
	case n.Blocked:
		return Blocked
	default:
		return Finding
	}
}

// Compare orders notifications by urgency, and then by name.
func Compare(a, b *violation.Notification) int {
	return cmp.Or(
		cmp.Compare(UrgencyOf(a), UrgencyOf(b)),
		cmp.Compare(a.Namespace, b.Namespace),
		cmp.Compare(a.Workload.Name, b.Workload.Name),
		cmp.Compare(a.Workload.Kind, b.Workload.Kind),
		cmp.Compare(a.Policy, b.Policy),
		cmp.Compare(a.Rule, b.Rule),
		cmp.Compare(a.Fingerprint, b.Fingerprint),
	)
}

// State is how a violation stands.
type State struct {
	// Label is a word or two, such as "Rollout stuck".
	Label string
	// Verb joins the workload and the policy.
	Verb string
	// Meaning says what follows from it, or why it ended. It may be empty.
	Meaning string
}

var endings = map[violation.Reason]State{
	violation.Fixed:    {"Fixed", "no longer breaks policy", ""},
	violation.Exempted: {"Exempted", "is no longer held to policy", "The policy changed or made an exception."},
	violation.Deleted:  {"Deleted", "no longer breaks policy", "The workload, its namespace or the policy is gone."},
	violation.Expired:  {"Expired", "is no longer seen breaking policy", "Nothing shows that it was fixed."},
	violation.Rerouted: {"Rerouted", "still breaks policy", "It is no longer reported here."},
}

// StateOf returns the state of n.
func StateOf(n *violation.Notification) State {
	switch level := UrgencyOf(n); {
	case level == Ended:
		state := cmp.Or(endings[n.Reason], State{"Ended", "no longer breaks policy", ""})
		state.Meaning = cmp.Or(Basis(n), state.Meaning)
		return state
	case level == Stuck && (n.Workload.Kind == "Job" || n.Workload.Kind == "CronJob"):
		return State{"Job stuck", "is blocked by policy", "Its Pods are refused, so it cannot run."}
	case level == Stuck:
		return State{"Rollout stuck", "is blocked by policy", "Its new Pods are refused. Pods that already run are not affected."}
	case level == Blocked:
		return State{"Blocked", "was refused by policy", "A request to create or change it did not go through."}
	case n.Enforced:
		return State{"Not blocked yet", "breaks policy", Warning(n)}
	case n.Action == violation.Deny:
		return State{"Not blocked", "breaks policy", "The policy is enforced, so its next change or new Pod may be refused."}
	case n.Action == violation.DryRun:
		return State{"Not blocked", "breaks policy", "The policy is on trial, and refuses nothing."}
	case n.Action == violation.Warn:
		return State{"Not blocked", "breaks policy", "The policy only warns of this."}
	default:
		return State{"Not blocked", "breaks policy", "An audit found this. Nothing was refused."}
	}
}

// Warning tells the owner of a finding what an enforced policy will refuse. It
// is empty for any other notification.
func Warning(n *violation.Notification) string {
	switch {
	case UrgencyOf(n) != Finding || !n.Enforced:
		return ""
	case runsPods(n):
		return "The policy is enforced, so its next rollout or Pod replacement will be refused."
	default:
		return "The policy is enforced, so its next change will be refused."
	}
}

var podOwners = []string{"Pod", "Deployment", "ReplicaSet", "ReplicationController", "StatefulSet", "DaemonSet", "Job", "CronJob"}

func runsPods(n *violation.Notification) bool {
	ownsPods := func(ref violation.Ref) bool { return slices.Contains(podOwners, ref.Kind) }
	return ownsPods(n.Workload) || slices.ContainsFunc(n.Objects, ownsPods)
}

// Basis says why a violation ended, and names its exception. It is empty while
// the violation is open, which a rerouted one still is.
func Basis(n *violation.Notification) string {
	if n.Status != violation.Resolved || n.Reason == violation.Rerouted {
		return ""
	}
	basis := sentence(n.BasisText)
	if n.Exception != "" && !strings.Contains(basis, n.Exception) {
		basis += " Exception: " + n.Exception + "."
	}
	return strings.TrimSpace(basis)
}

func sentence(s string) string {
	s = strings.TrimSpace(s)
	if s == "" || strings.HasSuffix(s, ".") {
		return s
	}
	return s + "."
}

// News says why a violation is told again, or is empty.
func News(m *sinks.Message) string {
	if m.Heard == nil {
		return ""
	}
	if m.Reason == violation.Repeat {
		return "Still open."
	}
	if m.Reason != violation.Changed {
		return ""
	}
	n, was := m.Facts, m.Heard.Facts
	var changes []string
	note := func(changed bool, words string) {
		if changed {
			changes = append(changes, words)
		}
	}
	note(n.Stuck && !was.Stuck, "now stuck")
	note(!n.Stuck && was.Stuck, "no longer stuck")
	note(n.Blocked && !was.Blocked && !n.Stuck, "now blocked")
	note(!n.Blocked && was.Blocked && !was.Stuck, "no longer blocked")
	note(n.Enforced && !was.Enforced && !n.Blocked, "the policy is now enforced")
	note(!n.Enforced && was.Enforced && !n.Blocked, "the policy is no longer enforced")
	note(n.Action != was.Action, "action "+string(was.Action)+" to "+string(n.Action))
	note(n.Severity != was.Severity, "severity "+string(was.Severity)+" to "+string(n.Severity))
	if len(changes) == 0 {
		return ""
	}
	return "Changed: " + strings.Join(changes, ", ") + "."
}

// Tally returns such as "2 blocked, 40 not blocked", in the order of all.
func Tally(all []*violation.Notification) string {
	var labels []string
	counts := map[string]int{}
	for _, n := range all {
		label := strings.ToLower(StateOf(n).Label)
		if UrgencyOf(n) == Stuck {
			label = "stuck"
		}
		if counts[label] == 0 {
			labels = append(labels, label)
		}
		counts[label]++
	}
	for i, label := range labels {
		labels[i] = Number(counts[label]) + " " + label
	}
	return strings.Join(labels, ", ")
}
