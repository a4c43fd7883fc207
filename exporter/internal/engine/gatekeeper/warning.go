package gatekeeper

import (
	"strings"

	"github.com/violation-exporter/violation-exporter/exporter/internal/cluster"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

// ReadWarning reads "[CONSTRAINT] TEXT". Other webhooks begin their warnings with
// a word in brackets too, so it must be the name of a cached Constraint.
func (Engine) ReadWarning(found []model.Sighting, s model.Sighting, text string, cache *cluster.Cache) ([]model.Sighting, bool) {
	rest, bracketed := strings.CutPrefix(text, "[")
	name, message, explained := strings.Cut(rest, "] ")
	if !bracketed || !explained {
		return found, false
	}
	for range cache.PoliciesNamed(violation.Gatekeeper, name, "") {
		s.Engine, s.Policy, s.Message = violation.Gatekeeper, name, withoutExpansion(message)
		return append(found, s), true
	}
	return found, false
}
