package decode

import (
	"errors"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/violation-exporter/violation-exporter/exporter/internal/cluster"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

// readAdmissionPolicy reads "NAME'[ with binding 'BINDING'] denied request: TEXT".
func readAdmissionPolicy(found []Sighting, s Sighting, rest string) ([]Sighting, error) {
	names, text, ok := strings.Cut(rest, "' denied request: ")
	if !ok {
		return found, errors.New(`the admission policy's answer has no "denied request"`)
	}
	s.Engine, s.PolicyKind, s.Message = violation.AdmissionPolicy, cluster.AdmissionPolicyKind, text
	s.Policy, s.Binding, _ = strings.Cut(names, "' with binding '")
	return append(found, s), nil
}

// admissionPolicy is a ValidatingAdmissionPolicy.
type admissionPolicy struct{ document }

//nolint:unparam // The signature is policySource's, and only a Constraint lists findings.
func (a *admissionPolicy) policy(kind string, now schedule.Instant) (*cluster.Policy, []Sighting) {
	p := newPolicy(violation.AdmissionPolicy, kind, &a.ObjectMeta, now)
	p.Denies = true
	p.Generated = slices.ContainsFunc(a.OwnerReferences, func(owner metav1.OwnerReference) bool {
		return owner.Kind == "ConstraintTemplate"
	})
	return p, nil
}
