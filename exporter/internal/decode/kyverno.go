package decode

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/violation-exporter/violation-exporter/exporter/internal/cluster"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

var kyvernoResults = []string{"fail", "warn", "pass", "skip", "error"}

// readKyverno tells the two placements apart by the message, since the kinds of
// policy keep growing.
func readKyverno(found []Sighting, e *corev1.Event, message string, _ *Trust) ([]Sighting, error) {
	read := readKyvernoOnPolicy
	if strings.HasPrefix(message, "policy ") {
		read = readKyvernoOnObject
	}
	s, result, err := read(e, message)
	if err != nil {
		return found, err
	}
	if !slices.Contains(kyvernoResults, result) {
		return found, fmt.Errorf("%.32q is no result of a rule", result)
	}
	if result != "fail" && result != "warn" {
		return found, nil
	}
	s.Engine, s.Rule, s.Action = violation.Kyverno, kyvernoRule(s.Rule), violation.Audit
	if s.Class == Refusal {
		s.Action = violation.Deny
	}
	return append(found, s), nil
}

// readKyvernoOnObject reads "policy NAME/RULE RESULT: TEXT". A rule's name can
// have spaces and colons, so it ends at the first result.
func readKyvernoOnObject(e *corev1.Event, message string) (s Sighting, result string, err error) {
	names := strings.TrimPrefix(message, "policy ")
	for offset := 0; ; {
		colon := strings.IndexByte(names[offset:], ':')
		if colon < 0 {
			return s, "", errors.New(`its message is not "policy NAME/RULE RESULT: TEXT"`)
		}
		word := names[offset : offset+colon]
		offset += colon + 1
		space := strings.LastIndexByte(word, ' ')
		if result = word[space+1:]; space >= 0 && slices.Contains(kyvernoResults, result) {
			s = about(&e.InvolvedObject, e.InvolvedObject.Namespace)
			s.Source, s.Message = ObjectEvent, strings.TrimPrefix(names[offset:], " ")
			s.Policy, s.Rule, _ = strings.Cut(names[:offset-len(result)-len(" :")], "/")
			return s, result, nil
		}
	}
}

// readKyvernoOnPolicy reads "KIND [NAMESPACE/]NAME: [[RULE] ]RESULT[ (blocked)][; TEXT]".
func readKyvernoOnPolicy(e *corev1.Event, message string) (s Sighting, result string, err error) {
	object, rest, ok := strings.Cut(message, ": ")
	kind, name, spaced := strings.Cut(object, " ")
	if !ok || !spaced && e.Related == nil {
		return s, "", errors.New(`its message is not "KIND NAMESPACE/NAME: [RULE] RESULT; TEXT"`)
	}
	if e.Related != nil && e.Related.Kind != "" {
		s = about(e.Related, e.Related.Namespace)
	} else if namespace, name, ok := strings.Cut(name, "/"); ok {
		s.Object = key(namespace, kind, name)
	} else {
		s.Object = key("", kind, namespace)
	}
	if bracketed, ok := strings.CutPrefix(rest, "["); ok {
		s.Rule, rest, _ = strings.Cut(bracketed, "] ")
	}
	result, s.Message, _ = strings.Cut(rest, "; ")
	result, blocked := strings.CutSuffix(result, " (blocked)")
	if blocked {
		s.Class = Refusal
	}
	s.PolicyKind, s.Policy = e.InvolvedObject.Kind, e.InvolvedObject.Name
	return s, result, nil
}

// kyvernoRule returns the rule that a generated one was made from.
func kyvernoRule(rule string) string {
	if original, ok := strings.CutPrefix(rule, "autogen-cronjob-"); ok {
		return original
	}
	return strings.TrimPrefix(rule, "autogen-")
}

// kyvernoPolicyName drops the namespace that precedes a namespaced policy's name.
func kyvernoPolicyName(name string) (string, bool) {
	slash := strings.LastIndexByte(name, '/')
	return name[slash+1:], slash >= 0
}

// kyvernoPolicy is a policy of either of Kyverno's API groups.
type kyvernoPolicy struct {
	document
	Spec struct {
		ValidationActions                []string
		ValidationFailureAction          string
		ValidationFailureActionOverrides []kyvernoOverride
		Rules                            []struct {
			Name     string
			Validate struct {
				FailureAction          string
				FailureActionOverrides []kyvernoOverride
			}
			Mutate       *struct{}
			VerifyImages []struct{ FailureAction string }
		}
	}
}

type kyvernoOverride struct{ Action string }

//nolint:unparam // The signature is policySource's, and only a Constraint lists findings.
func (k *kyvernoPolicy) policy(kind string, now schedule.Instant) (*cluster.Policy, []Sighting) {
	p := newPolicy(violation.Kyverno, kind, &k.ObjectMeta, now)
	if p.Namespace == "" {
		p.EngineSeverity = engineSeverity(k.Annotations["policies.kyverno.io/severity"])
	}
	// With no validationActions, the CEL kinds deny.
	p.Denies = len(k.Spec.ValidationActions) == 0 || slices.ContainsFunc(k.Spec.ValidationActions, enforces)
	for _, rule := range k.Spec.Rules {
		p.Rules = append(p.Rules, rule.Name)
		actions := []string{cmp.Or(rule.Validate.FailureAction, k.Spec.ValidationFailureAction)}
		for _, override := range slices.Concat(k.Spec.ValidationFailureActionOverrides, rule.Validate.FailureActionOverrides) {
			actions = append(actions, override.Action)
		}
		for _, verify := range rule.VerifyImages {
			actions = append(actions, verify.FailureAction)
		}
		if rule.Mutate == nil && !slices.ContainsFunc(actions, enforces) {
			p.AuditRules = append(p.AuditRules, rule.Name)
		}
	}
	return p, nil
}

func enforces(action string) bool {
	return strings.EqualFold(action, "Enforce") || strings.EqualFold(action, "Deny")
}
