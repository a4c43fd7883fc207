package decode

import (
	"cmp"
	"errors"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

// A controller's Event has no limit on its length, and a tenant can write one.
const (
	maxPerDenial  = 256
	maxDenialText = 64 << 10
)

// PodSecurityKind is the policy kind of a Pod Security level, which is no object.
const PodSecurityKind = "PodSecurity"

// readFailedCreate reads a controller's report that what it tried to create was
// refused. Each controller words the start in its own way, so only the API
// server's part is read. Its first verdict decides, since what follows is a
// policy author's text. Quotas and other webhooks are no violations.
func readFailedCreate(found []Sighting, e *corev1.Event, message string, _ *Trust) ([]Sighting, error) {
	s := about(&e.InvolvedObject, cmp.Or(e.InvolvedObject.Namespace, e.Namespace))
	s.Class, s.Source, s.Action = Refusal, FailedCreate, violation.Deny
	message = message[:min(len(message), maxDenialText)]

	head, denial, denied := strings.Cut(message, `" denied the request: `)
	// An admission policy's refusal reads "forbidden" whatever its reason, the default Invalid too.
	if before, cause, forbidden := strings.Cut(message, " is forbidden: "); forbidden && len(before) < len(head) {
		if rest, ok := strings.CutPrefix(cause, `violates PodSecurity "`); ok {
			return readPodSecurity(found, s, rest)
		}
		if rest, ok := strings.CutPrefix(cause, "ValidatingAdmissionPolicy '"); ok {
			return readAdmissionPolicy(found, s, rest)
		}
		return found, nil
	}
	switch _, webhook, _ := strings.Cut(head, `admission webhook "`); {
	case denied && webhook == "validation.gatekeeper.sh":
		return readGatekeeperDenial(found, s, denial)
	case denied && strings.Contains(webhook, ".kyverno.svc"):
		return readKyvernoDenial(found, s, webhook, denial)
	default:
		return found, nil
	}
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
