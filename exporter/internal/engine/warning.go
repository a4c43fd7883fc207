package engine

import (
	"github.com/violation-exporter/violation-exporter/exporter/internal/cluster"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
)

// WarningReader is an engine whose policies can warn the requester. Only
// preflight sees such warnings: controllers do not quote them.
type WarningReader interface {
	// ReadWarning appends a copy of s if one of the API server's warnings tells of a
	// broken rule. A warning does not name its sender, so the cached policies may
	// have to. It reports false for another's.
	ReadWarning(found []model.Sighting, s model.Sighting, text string, cache *cluster.Cache) ([]model.Sighting, bool)
}

// ReadWarning has the engine that gave a warning read it. It reports false if none did.
func (set Set) ReadWarning(found []model.Sighting, s model.Sighting, text string, cache *cluster.Cache) ([]model.Sighting, bool) {
	for _, e := range set {
		reader, warns := e.(WarningReader)
		if !warns {
			continue
		}
		if all, mine := reader.ReadWarning(found, s, text, cache); mine {
			return all, true
		}
	}
	return found, false
}
