// Package admissionpolicy reads Kubernetes' own ValidatingAdmissionPolicies. They
// write no Events and check nothing afterwards, so they show only in the
// refusals that others quote.
package admissionpolicy

import (
	"errors"
	"strings"

	"github.com/violation-exporter/violation-exporter/exporter/internal/cluster"
	"github.com/violation-exporter/violation-exporter/exporter/internal/decode"
	"github.com/violation-exporter/violation-exporter/exporter/internal/engine"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

// Kind is that of the policies. Other engines generate them, and report on them.
const Kind = "ValidatingAdmissionPolicy"

// Engine is the API server's admission policies.
type Engine struct{ engine.Base }

// Name implements engine.Engine.
func (Engine) Name() string { return violation.AdmissionPolicy }

// Watches implements engine.Engine.
func (Engine) Watches() []decode.Watch {
	const group = "admissionregistration.k8s.io"
	return []decode.Watch{
		{Group: group, Kinds: Kind, Resources: []string{"validatingadmissionpolicies"}, Role: decode.Policies, New: decode.New[document]},
		{Group: group, Kinds: bindingKind, Resources: []string{"validatingadmissionpolicybindings"}, Role: decode.Attachments, New: decode.New[binding]},
	}
}

// ReadDenial reads "ValidatingAdmissionPolicy 'NAME'[ with binding 'BINDING'] denied request: TEXT".
func (Engine) ReadDenial(found []model.Sighting, s model.Sighting, d engine.Denial) ([]model.Sighting, error) {
	rest, mine := d.Forbidden(Kind + " '")
	if !mine {
		return found, engine.ErrNotMine
	}
	names, text, ok := strings.Cut(rest, "' denied request: ")
	if !ok {
		return found, errors.New(`the admission policy's answer has no "denied request"`)
	}
	s.Engine, s.PolicyKind, s.Message = violation.AdmissionPolicy, Kind, text
	s.Policy, s.Binding, _ = strings.Cut(names, "' with binding '")
	if strings.HasPrefix(text, "failed to configure policy") || strings.HasPrefix(text, "failed to configure binding") {
		return found, engine.BrokenPolicy(s.Policy, "or its binding cannot be configured")
	}
	return append(found, s), nil
}

// Policy takes a policy's bindings to be a part of it, since they say where it applies and what it does.
func (Engine) Policy(cache *cluster.Cache, rule model.Rule) engine.PolicyState {
	state := engine.CachedPolicy(cache, violation.AdmissionPolicy, rule)
	state.UpSince = max(state.UpSince, cache.PoliciesUpSince(bindingKind))
	if state.Policy != nil {
		addBindings(&state, cache, rule)
	}
	state.Lifted = !state.Enforced && cache.AttachmentsListed(bindingKind)
	return state
}

// Owner returns the kind of object that generated a cached admission policy, if
// any did. known is false if the policy is not cached.
func Owner(cache *cluster.Cache, name string) (kind string, known bool) {
	p := cache.Policy(violation.AdmissionPolicy, Kind, name, "")
	if p == nil {
		return "", false
	}
	return p.Spec.(spec).ownerKind, true
}

// document is a ValidatingAdmissionPolicy.
type document struct{ decode.Document }

// Policy implements decode.PolicyDocument.
func (d *document) Policy(kind string, now schedule.Instant) (*cluster.Policy, []model.Sighting) {
	var kept spec
	if len(d.OwnerReferences) > 0 {
		kept.ownerKind = d.OwnerReferences[0].Kind
	}
	p := decode.NewPolicy(violation.AdmissionPolicy, kind, &d.ObjectMeta, now)
	p.Spec = kept
	decode.Describe(p.Info, "", d.Annotations["kubernetes.io/description"])
	return p, nil
}

type spec struct{ ownerKind string }

// Enforces is false, since only a policy's bindings say so.
func (spec) Enforces(string, string, map[string]string) bool { return false }
