package admissionpolicy

import (
	"strings"

	"github.com/violation-exporter/violation-exporter/exporter/internal/cluster"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

// ReadWarning reads "Validation failed for ValidatingAdmissionPolicy 'NAME' with binding 'BINDING': TEXT".
func (Engine) ReadWarning(found []model.Sighting, s model.Sighting, text string, _ *cluster.Cache) ([]model.Sighting, bool) {
	rest, mine := strings.CutPrefix(text, "Validation failed for "+Kind+" '")
	names, message, explained := strings.Cut(rest, "': ")
	if !mine || !explained {
		return found, false
	}
	s.Engine, s.PolicyKind, s.Message = violation.AdmissionPolicy, Kind, message
	s.Policy, s.Binding, _ = strings.Cut(names, "' with binding '")
	return append(found, s), true
}
