// Package podsecurity reads Pod Security admission. It writes no Events and
// checks nothing afterwards, so it shows only in the refusals that others quote.
package podsecurity

import (
	"errors"
	"strings"

	"github.com/violation-exporter/violation-exporter/exporter/internal/cluster"
	"github.com/violation-exporter/violation-exporter/exporter/internal/engine"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

// policyKind is that of a level, which is no object.
const policyKind = "PodSecurity"

// Engine is Pod Security admission.
type Engine struct{ engine.Base }

// Name implements engine.Engine.
func (Engine) Name() string { return violation.PodSecurity }

// ReadDenial reads `violates PodSecurity "LEVEL:VERSION": TEXT`.
func (Engine) ReadDenial(found []model.Sighting, s model.Sighting, d engine.Denial) ([]model.Sighting, error) {
	rest, mine := d.Forbidden(`violates PodSecurity "`)
	if !mine {
		return found, engine.ErrNotMine
	}
	standard, text, ok := strings.Cut(rest, `": `)
	if !ok {
		return found, errors.New("Pod Security's answer names no level")
	}
	s.Engine, s.PolicyKind, s.Message = violation.PodSecurity, policyKind, text
	s.Policy, _, _ = strings.Cut(standard, ":")
	return append(found, s), nil
}

// Policy takes the namespace's choice of a level for the policy's version.
func (Engine) Policy(cache *cluster.Cache, rule model.Rule) engine.PolicyState {
	state := engine.PolicyState{UpSince: cache.UpSince(model.Namespace)}
	namespace := cache.Namespace(rule.Namespace)
	if namespace == nil {
		return state
	}
	const enforce = "pod-security.kubernetes.io/enforce"
	labels := cache.NamespaceMetadata(rule.Namespace).Labels
	state.Version = namespace.Spec()
	state.Version.Hash = model.HashOf(labels[enforce] + ":" + labels[enforce+"-version"])
	state.Enforced = labels[enforce] == rule.Policy || labels[enforce] == "restricted"
	return state
}
