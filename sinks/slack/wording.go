package slack

import (
	"cmp"
	"fmt"
	"regexp"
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
	violation.Fixed:    {":white_check_mark:", "Fixed", "no longer breaks", ""},
	violation.Exempted: {":ballot_box_with_check:", "Exempted", "is no longer held to", "The policy changed or made an exception."},
	violation.Deleted:  {":wastebasket:", "Deleted", "no longer breaks", "The workload, its namespace or the policy is gone."},
	violation.Expired:  {":hourglass:", "Expired", "was not seen again breaking", "Nothing shows that it was fixed."},
	violation.Rerouted: {":arrow_right:", "Rerouted", "still breaks", "It is no longer reported in this channel."},
}

func stateOf(n *violation.Notification) state {
	switch level := urgencyOf(n); {
	case level == ended:
		return cmp.Or(endings[n.Reason], state{":white_check_mark:", "Ended", "no longer breaks", ""})
	case level == stuck && (n.Workload.Kind == "Job" || n.Workload.Kind == "CronJob"):
		return state{":rotating_light:", "Job stuck", "is blocked by", "Its Pods are refused, so it cannot run."}
	case level == stuck:
		return state{":rotating_light:", "Rollout stuck", "is blocked by", "Its new Pods are refused, so it cannot roll out, scale up or replace a Pod."}
	case level == blocked:
		return state{":no_entry:", "Blocked", "was refused by", "A request to create or change it was refused."}
	case n.Action == violation.Deny:
		return state{":warning:", "Not blocked", "breaks", "The policy is enforced, so its next change or new Pod may be refused."}
	case n.Action == violation.DryRun:
		return state{":information_source:", "Not blocked", "breaks", "The policy is on trial, and refuses nothing."}
	default:
		return state{":warning:", "Not blocked", "breaks", "The policy only reports this."}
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

// previewLine is all that a phone may show: cluster, state, workload, namespace
// and policy.
func previewLine(n *violation.Notification) string {
	s := stateOf(n)
	name := func(s string) string { return cut(inText(s), previewName) }
	return fmt.Sprintf("%s%s: %s in %s %s %s", clusterTag(n), s.label, name(n.Workload.String()), name(scopeOf(n)), s.verb, name(policyOf(n)))
}

func clusterTag(n *violation.Notification) string {
	if n.Cluster == "" {
		return ""
	}
	return "[" + cut(inText(n.Cluster), previewName) + "] "
}

// preview has a line for each item, so that it can stand in for the blocks.
func preview(items []item) string {
	lines := make([]string, len(items))
	for i, it := range items {
		lines[i] = previewLine(&it.Notification)
	}
	if len(items) > 1 {
		lines[0] += fmt.Sprintf(" (and %d more)", len(items)-1)
	}
	return cut(strings.Join(lines, "\n"), maxPreview)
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
	note(it.Blocked && !was.Blocked, "now blocked")
	note(!it.Blocked && was.Blocked, "no longer blocked")
	note(it.Action != was.Action, "action was "+word(was.Action))
	note(it.Severity != was.Severity, "severity was "+word(was.Severity))
	if len(changes) == 0 {
		return ""
	}
	return "Changed: " + strings.Join(changes, ", ") + "."
}

// word escapes a value from a short vocabulary.
func word[T ~string](value T) string { return cut(inText(string(value)), 24) }

// shellWord is a name that is safe to paste into a shell, and is no flag.
var shellWord = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._:@-]{0,252}$`)

// commands returns the kubectl commands that tell more. A name can come from a
// forged Event, so one that is no plain word is left out rather than quoted.
func commands(n *violation.Notification) []string {
	kubectl := "kubectl "
	if n.Namespace != "" {
		if !shellWord.MatchString(n.Namespace) {
			return nil
		}
		kubectl += "-n " + n.Namespace + " "
	}
	describe := func(kind, name string) []string {
		if !shellWord.MatchString(kind) || !shellWord.MatchString(name) {
			return nil
		}
		return []string{kubectl + "describe " + strings.ToLower(kind) + "/" + name}
	}
	lines := describe(n.Workload.Kind, n.Workload.Name)
	switch policy := describe(n.PolicyKind, n.Policy); {
	case n.Stuck:
		lines = append(lines, kubectl+"get events --field-selector reason=FailedCreate")
	case n.Blocked && n.Engine == violation.PodSecurity && n.Namespace != "":
		lines = []string{"kubectl get namespace " + n.Namespace + " --show-labels"}
	case n.Blocked && policy != nil:
		// What was refused may never have existed.
		lines = policy
	case lines == nil:
		lines = []string{kubectl + "get events --field-selector type=Warning"}
	}
	return lines
}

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
