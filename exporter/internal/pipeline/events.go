package pipeline

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/violation-exporter/violation-exporter/exporter/internal/decode"
	"github.com/violation-exporter/violation-exporter/exporter/internal/dryrun"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
)

// eventStore takes Events.
type eventStore struct{ *Pipeline }

func (s eventStore) put(object runtime.Object, live bool, now schedule.Instant) {
	t, e := s.term, object.(*corev1.Event)
	uid := decode.UID(e)
	count, last := decode.Occurrences(e)
	seen := occurrences{uint32(count), uint32(last / schedule.Instant(time.Second))}
	before := t.events.get(e.Namespace, uid)
	if seen == before {
		return
	}
	found, err := s.catalog.ReadEvent(t.scratch[:0], e, now)
	if err != nil {
		s.leaveOut("Event", e, err)
	}
	found = s.withoutSuperseded(s.catalog.Engines.Rejoin(found, s.cache))
	s.supersedeCondition(e)
	// An Event that a setting left out is read again if the config changes.
	if !bySetting(err) {
		s.remember(e.Namespace, uid, seen)
	}
	found = s.withoutDryRuns(found)
	if t.standby != nil {
		// These sightings replace the Event's earlier ones.
		before.count = 0
	}
	for i := range found {
		found[i].Count = max(count-int(before.count), 1)
	}
	s.takeSightings(uid, found, live, now)
	clear(found)
	t.scratch = found
}

func (s eventStore) remember(namespace string, uid model.Hash, seen occurrences) {
	if crowded := s.term.events.set(namespace, uid, seen); crowded != "" {
		s.warn("too many Events are remembered, so the namespace with most may have some counted twice", "namespace", crowded)
	}
}

// withoutDryRuns takes out, and counts, the sightings that are of a preflight.
func (s eventStore) withoutDryRuns(found []model.Sighting) []model.Sighting {
	kept := found[:0]
	for i := range found {
		if dryrun.Recognise(&found[i], s.config.Sources.Preflight) {
			s.metrics.Ignored.WithLabelValues("preflight").Inc()
		} else {
			kept = append(kept, found[i])
		}
	}
	return kept
}

// delete only forgets: an Event that expires says nothing of its violation.
func (s eventStore) delete(object runtime.Object, _ schedule.Instant) {
	s.drop(decode.Meta(object).Namespace, decode.UID(object))
}

func (s eventStore) keepOnly(listed func(model.Hash) bool, _ schedule.Instant) {
	for namespace, uid := range s.term.events.all() {
		if !listed(uid) {
			s.drop(namespace, uid)
		}
	}
}

func (s eventStore) drop(namespace string, uid model.Hash) {
	s.term.events.delete(namespace, uid)
	s.originGone(uid)
}
