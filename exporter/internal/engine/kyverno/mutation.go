package kyverno

import (
	"strings"

	"github.com/violation-exporter/violation-exporter/exporter/internal/engine"
)

var mutationNotApplied = &engine.SkipError{
	Reason: "mutation",
	Text:   "Kyverno could not apply a mutation, or has not yet. That breaks no rule.",
}

// isMutation reports whether a failure is that of a mutation. Not every source
// gives the policy's kind, but a scan always has the same message.
func isMutation(policyKind, message string) bool {
	return strings.HasSuffix(policyKind, "MutatingPolicy") || strings.HasPrefix(message, "mutation is not applied")
}
