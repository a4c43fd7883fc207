package kyverno

import "strings"

// Kyverno copies a rule about Pods for each controller, as autogen-RULE and
// autogen-cronjob-RULE. The copies are one rule.

// baseRule returns the rule that a generated one was made from.
func baseRule(rule string) string {
	if original, ok := strings.CutPrefix(rule, "autogen-cronjob-"); ok {
		return original
	}
	return strings.TrimPrefix(rule, "autogen-")
}

// asForPod turns a generated rule's message into that of the rule that it was made from.
func asForPod(message string) string {
	// A strings.Replacer is slower, and every result of a report comes here.
	for _, change := range [...]struct{ generated, original string }{
		{"autogen-cronjob-", ""}, {"autogen-", ""},
		{"/spec/jobTemplate/spec/template/", "/"}, {"/spec/template/", "/"},
		{"spec.jobTemplate.spec.template.", ""}, {"spec.template.", ""},
	} {
		message = strings.ReplaceAll(message, change.generated, change.original)
	}
	return message
}

// SameMessage implements engine.Engine.
func (Engine) SameMessage(a, b string) bool { return asForPod(a) == asForPod(b) }
