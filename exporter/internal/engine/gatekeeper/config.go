package gatekeeper

import (
	"slices"

	"github.com/violation-exporter/violation-exporter/exporter/internal/cluster"
	"github.com/violation-exporter/violation-exporter/exporter/internal/decode"
	"github.com/violation-exporter/violation-exporter/exporter/internal/engine"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

// config is Gatekeeper's Config, which excludes namespaces from its audits, its webhook, or both.
type config struct {
	decode.Document
	Spec struct {
		Match []struct{ ExcludedNamespaces, Processes []string }
	}
}

// Exception implements decode.ExceptionDocument.
func (c *config) Exception() *cluster.Exception {
	matches := c.Spec.Match
	return &cluster.Exception{Engine: violation.Gatekeeper, Covers: func(object model.Key, class model.Class) model.Coverage {
		// A warning's object is audited too, and that says more about it.
		process := "audit"
		if class == model.Refusal {
			process = "webhook"
		}
		for _, match := range matches {
			applies := slices.Contains(match.Processes, "*") || slices.Contains(match.Processes, process)
			if applies && engine.MatchesAny(match.ExcludedNamespaces, object.Namespace) {
				return model.Covered
			}
		}
		return model.NotCovered
	}}
}
