package gatekeeper

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/violation-exporter/violation-exporter/exporter/internal/decode"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

// Takes implements engine.EventReader.
func (Engine) Takes(e *corev1.Event) bool {
	switch e.Reason {
	case "AuditViolation", "WarningAdmission", "DryrunViolation":
		return true
	default:
		// The kubelet uses this reason too.
		return e.Reason == "FailedAdmission" && e.Source.Component != "kubelet"
	}
}

// ReadEvent reads an admission or audit Event. Only the message changes
// when an Event repeats, and a combined Event has no annotations, so the
// annotations are asked only for what the message and the reference lack.
func (g Engine) ReadEvent(found []model.Sighting, e *corev1.Event, message string) ([]model.Sighting, error) {
	notes := e.Annotations
	head, rest, named := strings.Cut(message, "Constraint: ")
	constraint, text, explained := strings.Cut(rest, ", Message: ")
	if !named || !explained {
		constraint, text, head = notes["constraint_name"], message, ""
		if constraint == "" {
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
	} else if !annotated && !(model.ClusterScoped(ref.Kind) && slices.Contains(g.Namespaces, e.Namespace)) {
		// The involved-namespace placement puts a cluster-scoped object's Event in
		// Gatekeeper's namespace, and says that the object is there too.
		namespace = cmp.Or(ref.Namespace, e.Namespace)
	}

	s := decode.About(&ref, namespace)
	if group, ok := notes["resource_group"]; ok {
		s.Object, s.GroupGuessed = model.KeyOf(namespace, kindOf(group, ref.Kind), ref.Name), false
	}
	s.Engine, s.PolicyKind, s.Policy = violation.Gatekeeper, kind, constraint
	s.Message, s.User = withoutExpansion(text), notes["request_username"]
	s.Existed = ref.ResourceVersion != ""
	switch e.Reason {
	case "FailedAdmission":
		s.Class, s.Action = model.Refusal, violation.Deny
	case "WarningAdmission":
		s.Class, s.Action = model.Admission, violation.Warn
	case "DryrunViolation":
		s.Class, s.Action = model.Admission, violation.DryRun
	default:
		s.Action = strongestAction(notes["constraint_action"], strings.Split(notes["constraint_enforcement_actions"], ","))
	}
	return append(found, s), nil
}

// kindOf takes a workload's kind with an empty group for Kubernetes' own, since the core group has none of that name.
func kindOf(group, name string) model.Kind {
	if group == "" {
		return model.GuessKind(name)
	}
	return model.KindOf(group, name)
}

// strongestAction returns the strongest action that is named, or none.
func strongestAction(action string, scoped []string) violation.Action {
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
