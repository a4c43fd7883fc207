package podsecurity

import (
	"strings"

	"github.com/violation-exporter/violation-exporter/exporter/internal/cluster"
	"github.com/violation-exporter/violation-exporter/exporter/internal/engine"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
)

// ReadWarning reads `would violate PodSecurity "LEVEL:VERSION": TEXT`.
func (e Engine) ReadWarning(found []model.Sighting, s model.Sighting, text string, _ *cluster.Cache) ([]model.Sighting, bool) {
	rest, conditional := strings.CutPrefix(text, "would violate ")
	if !conditional {
		return found, false
	}
	all, err := e.ReadDenial(found, s, engine.Denial{Text: "violates " + rest})
	return all, err == nil
}
