package kyverno

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/violation-exporter/violation-exporter/exporter/internal/decode"
	"github.com/violation-exporter/violation-exporter/exporter/internal/engine"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

// results has the blank one that an ImageValidatingPolicy can write.
var results = []string{"fail", "warn", "pass", "skip", "error", ""}

// Takes implements engine.EventReader.
func (Engine) Takes(e *corev1.Event) bool { return e.Reason == "PolicyViolation" }

// ReadEvent tells the two placements apart by the message, since the kinds of
// policy keep growing.
func (Engine) ReadEvent(found []model.Sighting, e *corev1.Event, message string) ([]model.Sighting, error) {
	read := readOnPolicy
	if strings.HasPrefix(message, "policy ") {
		read = readOnObject
	}
	s, result, err := read(e, message)
	if err != nil {
		return found, err
	}
	if !slices.Contains(results, result) {
		return found, fmt.Errorf("%.32q is no result of a rule", result)
	}
	switch {
	case result == "pass" || result == "skip" || result == "":
		return found, nil
	case isMutation(s.PolicyKind, s.Message):
		return found, mutationNotApplied
	case result == "error" && s.Class != model.Refusal:
		return found, engine.BrokenPolicy(s.Policy, "could not be evaluated")
	}
	if s.Rule == "" && isClassic(s.PolicyKind) {
		s.Rule = ruleIn(s.Message)
		s.RuleOmitted = s.Rule == ""
	}
	s.Engine, s.Rule, s.Action = violation.Kyverno, baseRule(s.Rule), violation.Audit
	if s.Class == model.Refusal {
		s.Action = violation.Deny
	}
	return append(found, s), nil
}

// readOnObject reads "policy NAME/RULE RESULT: TEXT". A rule's name can
// have spaces and colons, so it ends at the first result.
func readOnObject(e *corev1.Event, message string) (s model.Sighting, result string, err error) {
	names := strings.TrimPrefix(message, "policy ")
	for offset := 0; ; {
		colon := strings.IndexByte(names[offset:], ':')
		if colon < 0 {
			return s, "", errors.New(`its message is not "policy NAME/RULE RESULT: TEXT"`)
		}
		word := names[offset : offset+colon]
		offset += colon + 1
		space := strings.LastIndexByte(word, ' ')
		result = word[space+1:]
		if space >= 0 && slices.Contains(results, result) {
			s = decode.About(&e.InvolvedObject, e.InvolvedObject.Namespace)
			s.Source, s.Message = model.ObjectEvent, strings.TrimPrefix(names[offset:], " ")
			s.Policy, s.Rule, _ = strings.Cut(names[:offset-len(result)-len(" :")], "/")
			return s, result, nil
		}
	}
}

// readOnPolicy reads "KIND [NAMESPACE/]NAME: [[RULE] ]RESULT[ (blocked)][; TEXT]".
func readOnPolicy(e *corev1.Event, message string) (s model.Sighting, result string, err error) {
	// Where the result is blank, the space before it may have been trimmed.
	object, rest, ok := strings.Cut(message+" ", ": ")
	kind, name, spaced := strings.Cut(object, " ")
	if !ok || !spaced && e.Related == nil {
		return s, "", errors.New(`its message is not "KIND NAMESPACE/NAME: [RULE] RESULT; TEXT"`)
	}
	if e.Related != nil && e.Related.Kind != "" {
		s = decode.About(e.Related, e.Related.Namespace)
	} else if namespace, name, ok := strings.Cut(name, "/"); ok {
		s = decode.About(&corev1.ObjectReference{Kind: kind, Name: name}, namespace)
	} else {
		s = decode.About(&corev1.ObjectReference{Kind: kind, Name: namespace}, "")
	}
	if bracketed, ok := strings.CutPrefix(rest, "["); ok {
		s.Rule, rest, _ = strings.Cut(bracketed, "] ")
	}
	result, s.Message, _ = strings.Cut(rest, "; ")
	s.Message = strings.TrimSuffix(s.Message, " ")
	result, blocked := strings.CutSuffix(strings.TrimSpace(result), "(blocked)")
	if blocked {
		s.Class = model.Refusal
	}
	s.PolicyKind, s.Policy = e.InvolvedObject.Kind, e.InvolvedObject.Name
	return s, strings.TrimSpace(result), nil
}

var rulePattern = regexp.MustCompile(`\brule '?([^\s'\[]+)'?(?:\[\d+\])? failed`)

// ruleIn returns the rule that a classic policy's message names, if it names one.
// Older versions leave the rule out of the Event on the policy.
func ruleIn(message string) string {
	matches := rulePattern.FindAllStringSubmatch(message, -1)
	if matches == nil {
		return ""
	}
	// Kyverno's own words follow the policy author's.
	return matches[len(matches)-1][1]
}
