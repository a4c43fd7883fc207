package slack

import (
	"regexp"
	"slices"
	"strings"

	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

// shellWord is a name that is safe to paste into a shell, and is no flag. A name
// can come from a forged Event, so any other is left out rather than quoted.
var shellWord = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._:@-]{0,252}$`)

const (
	getRefusals = "get events --field-selector reason=FailedCreate"
	getWarnings = "get events --field-selector type=Warning"
)

// commands returns the kubectl commands that tell more of one violation.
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
	switch workload, policy := describe(n.Workload.Kind, n.Workload.Name), describe(n.PolicyKind, n.Policy); {
	case n.Stuck:
		return append(workload, kubectl+getRefusals)
	case n.Blocked && n.Engine == violation.PodSecurity && n.Namespace != "":
		return []string{"kubectl get namespace " + n.Namespace + " --show-labels"}
	case n.Blocked && policy != nil:
		// What was refused may never have existed.
		return policy
	case workload != nil:
		return workload
	default:
		return []string{kubectl + getWarnings}
	}
}

// listCommands returns the kubectl commands that list what a digest does not name.
func listCommands(items []item) []string {
	scope := " -A"
	if namespace := items[0].Namespace; len(tally(items, scopeOf)) == 1 && shellWord.MatchString(namespace) {
		scope = " -n " + namespace
	}
	var lines []string
	for _, it := range items {
		var command string
		switch {
		case it.Stuck:
			command = getRefusals + scope
		case it.Blocked:
			// The engine may keep the Event in a namespace of its own.
			command = getWarnings + " -A"
		case it.Engine == violation.Gatekeeper:
			command = "describe constraints"
		case it.Namespace == "" || it.Workload.Kind == "Namespace":
			command = "get clusterpolicyreports"
		default:
			command = "get policyreports" + scope
		}
		if command = "kubectl " + command; !slices.Contains(lines, command) {
			lines = append(lines, command)
		}
	}
	return lines
}
