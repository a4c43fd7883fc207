// Package scc reads OpenShift's security context constraints. They write no Events
// and check nothing afterwards, so they show only in the refusals that others quote.
package scc

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/violation-exporter/violation-exporter/exporter/internal/engine"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

// Engine is SCC admission.
type Engine struct{ engine.Base }

// Name implements engine.Engine.
func (Engine) Name() string { return violation.OpenShiftSCC }

// unusable matches what is said of each SCC that the Pod's account may not use.
// A cluster has a dozen of those, and they bury what is wrong with the Pod.
var unusable = regexp.MustCompile(`provider "?[^":]*"?: Forbidden: not usable by user or serviceaccount(, )?`)

// ReadDenial reads "unable to validate against any security context constraint: [TEXT, …]".
// Any one SCC would have admitted the Pod, so together they are one policy.
func (Engine) ReadDenial(found []model.Sighting, s model.Sighting, d engine.Denial) ([]model.Sighting, error) {
	causes, mine := d.Forbidden("unable to validate against any security context constraint")
	if !mine {
		return found, engine.ErrNotMine
	}
	causes = strings.TrimSpace(strings.TrimPrefix(causes, ":"))
	if list, bracketed := strings.CutPrefix(causes, "["); bracketed {
		causes = strings.TrimSuffix(list, "]")
	}
	causes = strings.TrimSuffix(unusable.ReplaceAllString(causes, ""), ", ")
	s.Engine, s.PolicyKind, s.Policy = violation.OpenShiftSCC, "SecurityContextConstraints", "security-context-constraints"
	s.Message = cmp.Or(causes, "the Pod's service account may use no security context constraint")
	return append(found, s), nil
}
