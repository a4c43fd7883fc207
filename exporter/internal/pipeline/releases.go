package pipeline

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/violation-exporter/violation-exporter/exporter/internal/cluster"
	"github.com/violation-exporter/violation-exporter/exporter/internal/decode"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
	"github.com/violation-exporter/violation-exporter/exporter/internal/source/release"
)

// releaseStore takes one kind of GitOps release.
type releaseStore struct {
	*Pipeline
	kind decode.Kind
}

func (s releaseStore) put(object runtime.Object, live bool, now schedule.Instant) {
	kept, found, err := release.Read(s.catalog.ReleaseSource(s.kind), s.catalog.Engines, s.kind, object, now)
	if old := s.cache.Release(kept.Key); old != nil && old.UID != kept.UID {
		s.drop(old)
	}
	changed := s.cache.PutRelease(kept)
	// Most writes to a status are about something else. A list may follow a change of config.
	if !changed && live {
		return
	}
	if err != nil {
		s.leaveOut(s.kind.Name, object, err)
	}
	s.takeSightings(kept.UID, s.catalog.Engines.Rejoin(found, s.cache), live, now)
	s.term.tracker.ReleaseChanged(kept.Key)
}

func (s releaseStore) delete(object runtime.Object, _ schedule.Instant) {
	meta := decode.Meta(object)
	if kept := s.cache.Release(model.KeyOf(meta.Namespace, s.kind.Model(), meta.Name)); kept != nil {
		s.drop(kept)
	}
}

func (s releaseStore) keepOnly(listed func(model.Hash) bool, _ schedule.Instant) {
	for kept := range s.cache.Releases() {
		if kept.Kind == s.kind.Model() && !listed(kept.UID) {
			s.drop(kept)
		}
	}
}

func (s releaseStore) drop(kept *cluster.Release) {
	s.cache.DeleteRelease(kept)
	s.originGone(kept.UID)
	s.term.tracker.ReleaseChanged(kept.Key)
}

// withoutSuperseded takes out the sightings in a release's Event, if the release itself says better.
func (p *Pipeline) withoutSuperseded(found []model.Sighting) []model.Sighting {
	return slices.DeleteFunc(found, func(s model.Sighting) bool {
		kept := p.cache.Release(s.Release.Key)
		return kept != nil && (kept.Remote || kept.NamesObjects)
	})
}
