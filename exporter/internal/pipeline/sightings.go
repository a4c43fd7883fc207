package pipeline

import (
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
)

// takeSightings takes all that was read from one Event, report, release or policy. origin is its UID.
func (p *Pipeline) takeSightings(origin model.Hash, found []model.Sighting, live bool, now schedule.Instant) {
	if p.term.standby != nil {
		p.deferSightings(origin, found, now)
		return
	}
	p.attribute(found, live, now)
}

// attribute hands a leader's sightings to attribution.
func (p *Pipeline) attribute(found []model.Sighting, live bool, now schedule.Instant) {
	for i := range found {
		s := &found[i]
		s.Live = live
		p.metrics.Sightings.WithLabelValues(s.Engine, s.Source.String()).Inc()
		p.term.attributor.Add(s, now)
	}
}
