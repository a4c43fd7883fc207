package attribute

import (
	"slices"

	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
)

// firstList is awaited in place of a name by the sightings that wait for a kind. No object has it.
const firstList = "/"

// decideOnDemand is decide, but it asks for the kinds that are watched on demand,
// and waits for their first list: that may show an owner, and has the labels that routes match.
func (a *Attributor) decideOnDemand(s *model.Sighting, now schedule.Instant) decision {
	d := a.decide(s)
	if d.history {
		return d
	}
	a.cache.Need(s.Object.Kind, now)
	a.cache.Need(d.Workload.Kind, now)
	if a.cache.Pending(s.Object.Kind) || a.cache.Pending(d.Workload.Kind) {
		d.awaits = append(d.awaits, firstList)
	}
	return d
}

// KindSettled tries again the sightings that wait for a kind.
func (a *Attributor) KindSettled(now schedule.Instant) {
	var namespaces []string
	for key := range a.awaiting {
		if key.name == firstList {
			namespaces = append(namespaces, key.namespace)
		}
	}
	slices.Sort(namespaces)
	for _, namespace := range namespaces {
		a.Arrived(model.Key{Namespace: namespace, Ref: model.Ref{Name: firstList}}, now)
	}
}
