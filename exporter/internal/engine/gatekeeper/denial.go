package gatekeeper

import (
	"errors"
	"strings"

	"github.com/violation-exporter/violation-exporter/exporter/internal/cluster"
	"github.com/violation-exporter/violation-exporter/exporter/internal/engine"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

// ReadDenial reads the "[constraint] text" lines of a webhook's
// answer. A text can span lines.
func (Engine) ReadDenial(found []model.Sighting, s model.Sighting, d engine.Denial) ([]model.Sighting, error) {
	if d.Webhook != "validation.gatekeeper.sh" {
		return found, engine.ErrNotMine
	}
	denial := d.Text
	s.Engine = violation.Gatekeeper
	first := len(found)
	// start and end bound the text of the last sighting.
	var start, end int
	for line := range strings.Lines(denial) {
		end += len(line)
		tag, text, ok := strings.Cut(line, "] ")
		name, bracketed := strings.CutPrefix(tag, "[")
		// Older versions write "[denied by constraint]".
		name = strings.TrimPrefix(name, "denied by ")
		if ok && bracketed && isObjectName(name) {
			if len(found)-first == engine.MaxPerDenial {
				break
			}
			s.Policy, start = name, end-len(withoutExpansion(text))
			found = append(found, s)
		}
		if len(found) > first {
			found[len(found)-1].Message = strings.TrimSuffix(denial[start:end], "\n")
		}
	}
	if len(found) == first {
		return found, errors.New(`Gatekeeper's answer has no "[constraint] text" line`)
	}
	return found, nil
}

// Rejoin gives a line that only begins like "[constraint] " back to the message
// before it. It takes a name to be no Constraint's only after one that is cached.
func (Engine) Rejoin(found []model.Sighting, cache *cluster.Cache) []model.Sighting {
	kept := found[:1]
	for _, s := range found[1:] {
		last := &kept[len(kept)-1]
		oneAnswer := s.Engine == violation.Gatekeeper && last.Engine == s.Engine && last.Object == s.Object
		if oneAnswer && isConstraint(cache, last.Policy) && !isConstraint(cache, s.Policy) {
			last.Message += "\n[" + s.Policy + "] " + s.Message
		} else {
			kept = append(kept, s)
		}
	}
	return kept
}

func isConstraint(cache *cluster.Cache, name string) bool {
	for range cache.PoliciesNamed(violation.Gatekeeper, name, "") {
		return true
	}
	return false
}

func isObjectName(name string) bool {
	return name != "" && !strings.ContainsFunc(name, func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < '0' || r > '9') && r != '-' && r != '.'
	})
}
