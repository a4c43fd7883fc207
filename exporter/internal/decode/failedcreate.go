package decode

import (
	"cmp"
	"errors"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

// A controller's Event has no limit on its length.
const (
	maxPerDenial  = 256
	maxDenialText = 64 << 10
)

// PodSecurityKind is the policy kind of a Pod Security level, which is no object.
const PodSecurityKind = "PodSecurity"

// readFailedCreate reads a controller's report that what it tried to create was
// refused. The first marker in the message decides, since what follows it is
// the policy author's text. Quotas and other webhooks are no violations.
func readFailedCreate(found []Sighting, e *corev1.Event, message string) ([]Sighting, error) {
	s := about(&e.InvolvedObject, cmp.Or(e.InvolvedObject.Namespace, e.Namespace))
	s.Class, s.Source, s.Action = Refusal, FailedCreate, violation.Deny

	head, denial, denied := strings.Cut(message, `" denied the request: `)
	if !strings.Contains(head, " is forbidden: ") {
		_, webhook, _ := strings.Cut(head, `admission webhook "`)
		switch {
		case denied && webhook == "validation.gatekeeper.sh":
			return readGatekeeperDenial(found, s, denial)
		case denied && strings.Contains(webhook, "kyverno"):
			return readKyvernoDenial(found, s, denial)
		}
	}
	for _, verdict := range [...]string{" is forbidden: ", " is invalid: "} {
		_, cause, _ := strings.Cut(message, verdict)
		if rest, ok := strings.CutPrefix(cause, `violates PodSecurity "`); ok {
			return readPodSecurity(found, s, rest)
		}
		// A policy's default reason is Invalid, which puts an empty field first.
		if rest, ok := strings.CutPrefix(strings.TrimPrefix(cause, ": "), "ValidatingAdmissionPolicy '"); ok {
			return readAdmissionPolicy(found, s, rest)
		}
	}
	return found, nil
}

// readPodSecurity reads `LEVEL:VERSION": TEXT`.
func readPodSecurity(found []Sighting, s Sighting, rest string) ([]Sighting, error) {
	standard, text, ok := strings.Cut(rest, `": `)
	if !ok {
		return found, errors.New("Pod Security's answer names no level")
	}
	s.Engine, s.PolicyKind, s.Message = violation.PodSecurity, PodSecurityKind, text
	s.Policy, _, _ = strings.Cut(standard, ":")
	return append(found, s), nil
}
