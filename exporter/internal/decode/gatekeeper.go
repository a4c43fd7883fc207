package decode

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/violation-exporter/violation-exporter/exporter/internal/cluster"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

// readGatekeeper reads an admission or audit Event. Only the message changes
// when an Event repeats, and a combined Event has no annotations, so the
// annotations are asked only for what the message and the reference lack.
func readGatekeeper(found []Sighting, e *corev1.Event, message string, trust *Trust) ([]Sighting, error) {
	if e.Reason == "FailedAdmission" && e.Source.Component == "kubelet" {
		return found, nil
	}
	notes := e.Annotations
	head, rest, named := strings.Cut(message, "Constraint: ")
	constraint, text, explained := strings.Cut(rest, ", Message: ")
	if !named || !explained {
		if constraint, text, head = notes["constraint_name"], message, ""; constraint == "" {
			return found, errors.New(`its message has no "Constraint: NAME, Message: TEXT"`)
		}
	}

	ref := e.InvolvedObject
	ref.Kind, ref.Name = cmp.Or(notes["resource_kind"], ref.Kind), cmp.Or(notes["resource_name"], ref.Name)
	kind := notes["constraint_kind"]
	namespace, annotated := notes["resource_namespace"]
	// In Gatekeeper's own namespace the UID is Kind/namespace/name/ConstraintKind//constraint.
	_, afterKind, madeUp := strings.Cut(string(ref.UID), "/")
	if madeUp {
		ref.UID = ""
		if before, ok := strings.CutSuffix(afterKind, "//"+constraint); ok && kind == "" {
			kind = before[strings.LastIndexByte(before, '/')+1:]
		}
	}
	if _, after, ok := strings.Cut(head, "Resource Namespace: "); ok {
		namespace, _, _ = strings.Cut(after, ",")
	} else if !annotated && madeUp {
		namespace, _, _ = strings.Cut(afterKind, "/")
	} else if !annotated && !(clusterScoped(ref.Kind) && slices.Contains(trust.Gatekeeper, e.Namespace)) {
		namespace = cmp.Or(ref.Namespace, e.Namespace)
	}

	s := about(&ref, namespace)
	if group, ok := notes["resource_group"]; ok {
		s.Foreign = group != "" && cluster.Foreign(group, ref.Kind)
	}
	s.Engine, s.PolicyKind, s.Policy = violation.Gatekeeper, kind, constraint
	s.Message, s.User = withoutExpansion(text), notes["request_username"]
	switch e.Reason {
	case "FailedAdmission":
		s.Class, s.Action = Refusal, violation.Deny
	case "WarningAdmission":
		s.Class, s.Action = Admission, violation.Warn
	case "DryrunViolation":
		s.Class, s.Action = Admission, violation.DryRun
	default:
		s.Action = gatekeeperAction(notes["constraint_action"], strings.Split(notes["constraint_enforcement_actions"], ","))
	}
	return append(found, s), nil
}

// clusterScoped is needed only for an Event without annotations in the
// involved-namespace placement. That puts a cluster-scoped object's Event in
// Gatekeeper's namespace, and says that the object is there too.
func clusterScoped(kind string) bool {
	switch kind {
	case "Node", "PersistentVolume", "CustomResourceDefinition", "APIService", "CSIDriver",
		"MutatingWebhookConfiguration", "ValidatingWebhookConfiguration",
		"StorageClass", "PriorityClass", "IngressClass", "RuntimeClass", "GatewayClass":
		return true
	default:
		return strings.HasPrefix(kind, "Cluster") && kind != "Cluster"
	}
}

// gatekeeperAction returns the strongest action that is named, or none.
func gatekeeperAction(action string, scoped []string) violation.Action {
	var strongest violation.Action
	for _, name := range append(scoped, action) {
		if a := violation.Action(strings.ToLower(strings.TrimSpace(name))); a.Stronger(strongest) {
			strongest = a
		}
	}
	return strongest
}

// withoutExpansion makes a workload's expanded finding read as its Pods' do.
func withoutExpansion(text string) string {
	if rest, ok := strings.CutPrefix(text, "[Implied by "); ok {
		if _, after, ok := strings.Cut(rest, "] "); ok {
			return after
		}
	}
	return text
}

// readGatekeeperDenial reads the "[constraint] text" lines of a webhook's
// answer. A text can span lines.
func readGatekeeperDenial(found []Sighting, s Sighting, denial string) ([]Sighting, error) {
	s.Engine = violation.Gatekeeper
	first := len(found)
	// start and end bound the text of the last sighting.
	var start, end int
	for line := range strings.Lines(denial) {
		end += len(line)
		tag, text, ok := strings.Cut(line, "] ")
		name, bracketed := strings.CutPrefix(tag, "[")
		// Older versions write "[denied by constraint]".
		if name = strings.TrimPrefix(name, "denied by "); ok && bracketed && isObjectName(name) {
			if len(found)-first == maxPerDenial {
				break
			}
			s.Policy, start = name, end-len(withoutExpansion(text))
			found = append(found, s)
		}
		if len(found) > first {
			found[len(found)-1].Message = strings.TrimSuffix(denial[start:end], "\n")
		}
	}
	if len(found) == first {
		return found, errors.New(`Gatekeeper's answer has no "[constraint] text" line`)
	}
	return found, nil
}

func isObjectName(name string) bool {
	return name != "" && !strings.ContainsFunc(name, func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < '0' || r > '9') && r != '-' && r != '.'
	})
}
