package wording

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

// Commands returns the kubectl commands that tell more of one violation.
func Commands(n *violation.Notification) []string {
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
	switch workload, policy := describe(Kind(n.Workload), n.Workload.Name), describe(n.PolicyKind, n.Policy); {
	case n.Stuck:
		return append(workload, kubectl+getRefusals)
	case n.Blocked && n.Engine == violation.PodSecurity && n.Namespace != "":
		return []string{"kubectl get namespace " + n.Namespace + " --show-labels"}
	case n.Blocked && (n.Engine == violation.Webhook || n.Engine == violation.OpenShiftSCC):
		// These name no policy that is an object.
		return []string{kubectl + getWarnings}
	case n.Blocked && policy != nil:
		// What was refused may never have existed.
		return policy
	case workload != nil:
		return workload
	default:
		return []string{kubectl + getWarnings}
	}
}

// ListCommands returns the kubectl commands that list all, which is not empty.
func ListCommands(all []*violation.Notification) []string {
	scope, namespace := " -A", all[0].Namespace
	elsewhere := func(n *violation.Notification) bool { return n.Namespace != namespace }
	if !slices.ContainsFunc(all, elsewhere) && shellWord.MatchString(namespace) {
		scope = " -n " + namespace
	}
	var lines []string
	for _, n := range all {
		var command string
		switch {
		case n.Stuck:
			command = getRefusals + scope
		case n.Blocked:
			// The engine may keep the Event in a namespace of its own.
			command = getWarnings + " -A"
		case n.Engine == violation.Gatekeeper:
			command = "describe constraints"
		case n.Namespace == "" || n.Workload.Kind == "Namespace":
			command = "get clusterpolicyreports"
		default:
			command = "get policyreports" + scope
		}
		command = "kubectl " + command
		if !slices.Contains(lines, command) {
			lines = append(lines, command)
		}
	}
	return lines
}
