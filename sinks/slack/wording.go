package slack

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

// state is how a violation stands, in words for the team that owns the workload.
type state struct {
	emoji, label string
	// verb joins the workload and the policy.
	verb    string
	meaning string
}

var endings = map[violation.Reason]state{
	violation.Fixed:    {":white_check_mark:", "Fixed", "no longer breaks policy", ""},
	violation.Exempted: {":ballot_box_with_check:", "Exempted", "is no longer held to policy", "The policy changed or made an exception."},
	violation.Deleted:  {":wastebasket:", "Deleted", "no longer breaks policy", "The workload, its namespace or the policy is gone."},
	violation.Expired:  {":hourglass:", "Expired", "is no longer seen breaking policy", "Nothing shows that it was fixed."},
	violation.Rerouted: {":arrow_right:", "Rerouted", "still breaks policy", "It is no longer reported here."},
}

func stateOf(n *violation.Notification) state {
	switch level := urgencyOf(n); {
	case level == ended:
		return cmp.Or(endings[n.Reason], state{":white_check_mark:", "Ended", "no longer breaks policy", ""})
	case level == stuck && (n.Workload.Kind == "Job" || n.Workload.Kind == "CronJob"):
		return state{":rotating_light:", "Job stuck", "is blocked by policy", "Its Pods are refused, so it cannot run."}
	case level == stuck:
		return state{":rotating_light:", "Rollout stuck", "is blocked by policy", "Its new Pods are refused. Pods that already run are not affected."}
	case level == blocked:
		return state{":no_entry:", "Blocked", "was refused by policy", "A request to create or change it did not go through."}
	case n.Action == violation.Deny:
		return state{":warning:", "Not blocked", "breaks policy", "The policy is enforced, so its next change or new Pod may be refused."}
	case n.Action == violation.DryRun:
		return state{":information_source:", "Not blocked", "breaks policy", "The policy is on trial, and refuses nothing."}
	case n.Action == violation.Warn:
		return state{":warning:", "Not blocked", "breaks policy", "The policy only warns of this."}
	default:
		// Kyverno's findings look the same whether or not the policy is enforced.
		return state{":warning:", "Not blocked", "breaks policy", "An audit found this. Nothing was refused."}
	}
}

// policyOf names the policy, with the rule where that says more.
func policyOf(n *violation.Notification) string {
	if n.Rule == "" || n.Rule == n.Policy {
		return n.Policy
	}
	return n.Policy + "/" + n.Rule
}

// scopeOf names the namespace. No real one has a space in its name.
func scopeOf(n *violation.Notification) string { return cmp.Or(n.Namespace, "cluster scope") }

// previewName leaves room in a preview for the rest of its line.
const previewName = 260

// previewLine follows a clusterTag in all that a phone may show.
func previewLine(n *violation.Notification) string {
	s := stateOf(n)
	name := func(s string) string { return cut(inText(s), previewName) }
	return fmt.Sprintf("%s: %s in %s %s %s", s.label, name(n.Workload.String()), name(scopeOf(n)), s.verb, name(policyOf(n)))
}

func clusterTag(n *violation.Notification) string {
	if n.Cluster == "" {
		return ""
	}
	return "[" + cut(inText(n.Cluster), previewName) + "] "
}

// preview has a line for each item of a card, so that it can stand in for the
// blocks.
func preview(items []item) string {
	lines := make([]string, min(len(items), maxPerCard))
	for i := range lines {
		lines[i] = previewLine(&items[i].Notification)
	}
	if len(items) > 1 {
		lines[0] += " (and " + number(len(items)-1) + " more)"
	}
	return cut(clusterTag(&items[0].Notification)+strings.Join(lines, "\n"), maxPreview)
}

// heading says what a card is about. It began with total items.
func heading(items []item, total int) string {
	first := &items[0].Notification
	what := "Policy violation"
	if total > 1 {
		what = count(total, "policy violation")
	}
	// Items are sorted, so the first is the last to end.
	if urgencyOf(first) == ended {
		what += " closed"
	}
	return withCluster(what+" in "+scopeOf(first), first)
}

func withCluster(heading string, n *violation.Notification) string {
	if n.Cluster == "" {
		return heading
	}
	return heading + " · " + n.Cluster
}

// news says why a violation that the channel knows of is told again.
func news(it item) string {
	if it.Reason == violation.Repeat {
		return "Still open."
	}
	if it.Reason != violation.Changed || it.Heard == nil {
		return ""
	}
	var changes []string
	note := func(changed bool, words string) {
		if changed {
			changes = append(changes, words)
		}
	}
	was := it.Heard.Facts
	note(it.Stuck && !was.Stuck, "now stuck")
	note(!it.Stuck && was.Stuck, "no longer stuck")
	note(it.Blocked && !was.Blocked && !it.Stuck, "now blocked")
	note(!it.Blocked && was.Blocked && !was.Stuck, "no longer blocked")
	note(it.Action != was.Action, "action "+word(was.Action)+" to "+word(it.Action))
	note(it.Severity != was.Severity, "severity "+word(was.Severity)+" to "+word(it.Severity))
	if len(changes) == 0 {
		return ""
	}
	return "Changed: " + strings.Join(changes, ", ") + "."
}

// word escapes a value from a short vocabulary.
func word[T ~string](value T) string { return cut(inText(string(value)), 24) }

// count returns such as "1 violation" and "3,000 violations".
func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return number(n) + " " + noun + "s"
}

func number(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", number(n/1000), n%1000)
}
