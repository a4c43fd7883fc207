package kyverno

import (
	"bytes"
	"strings"
)

// Kyverno copies a rule about Pods for each controller, as autogen-RULE and
// autogen-cronjob-RULE. The copies are one rule.

// baseRule returns the rule that a generated one was made from.
func baseRule(rule string) string {
	if original, ok := strings.CutPrefix(rule, "autogen-cronjob-"); ok {
		return original
	}
	return strings.TrimPrefix(rule, "autogen-")
}

// generated has the words that a generated rule's message has for those of its original.
var generated = [...]struct{ words, original string }{
	{"autogen-cronjob-", ""}, {"autogen-", ""},
	{"/spec/jobTemplate/spec/template/", "/"}, {"/spec/template/", "/"},
	{"spec.jobTemplate.spec.template.", ""}, {"spec.template.", ""},
}

// asForPod turns a generated rule's message into that of the rule that it was made from.
// It works in place, since every finding of a controller comes here.
func asForPod(message []byte) []byte {
	for _, change := range generated {
		words := []byte(change.words)
		kept := message[:0]
		for {
			before, after, found := bytes.Cut(message, words)
			kept = append(kept, before...)
			if !found {
				break
			}
			kept, message = append(kept, change.original...), after
		}
		message = kept
	}
	return message
}

// SameMessage implements engine.Engine.
func (Engine) SameMessage(a, b string) bool {
	var roomA, roomB [512]byte
	return bytes.Equal(asForPod(append(roomA[:0], a...)), asForPod(append(roomB[:0], b...)))
}
