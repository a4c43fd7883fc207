package pipeline

import (
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/violation-exporter/violation-exporter/exporter/internal/cluster"
	"github.com/violation-exporter/violation-exporter/exporter/internal/decode"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
)

// reportStore takes one kind of PolicyReport.
type reportStore struct {
	*Pipeline
	kind decode.Kind
}

func (s reportStore) put(object runtime.Object, live bool, now schedule.Instant) {
	old := s.cache.Report(decode.UID(object))
	if old != nil && old.Version != 0 && old.Version == model.HashOf(decode.Meta(object).ResourceVersion) {
		return
	}
	read, err := s.reportReader.Read(s.kind, object, s.catalog.Engines, now)
	if err != nil {
		s.leaveOut(s.kind.Name, object, err)
	}
	if old != nil {
		s.drop(old)
	}
	s.cache.AddReport(read.Kept)
	s.cache.NoteScan(read.Scanned)
	s.subjectsChecked(read.Kept)
	s.takeSightings(read.Kept.UID, read.Findings, live, now)
}

func (s reportStore) delete(object runtime.Object, _ schedule.Instant) {
	if kept := s.cache.Report(decode.UID(object)); kept != nil {
		s.drop(kept)
	}
}

func (s reportStore) keepOnly(listed func(model.Hash) bool, _ schedule.Instant) {
	kind := s.kind.Model()
	for kept := range s.cache.Reports() {
		if kept.Kind == kind && !listed(kept.UID) {
			s.drop(kept)
		}
	}
}

func (s reportStore) drop(kept *cluster.Report) {
	s.cache.DeleteReport(kept)
	s.originGone(kept.UID)
	s.subjectsChecked(kept)
}

func (s reportStore) subjectsChecked(kept *cluster.Report) {
	for i := range kept.Subjects {
		s.term.tracker.ObjectReported(&kept.Subjects[i])
	}
}
