package dryrun

import (
	"slices"
	"strings"

	"github.com/violation-exporter/violation-exporter/config"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
)

// reservedKinds are those whose names deploy/preflight/policies.yaml guards.
var reservedKinds = []model.Kind{model.Pod, model.ReplicaSet, model.Job, model.KindOf("", "PersistentVolumeClaim")}

// Recognise reports whether a sighting in an Event is surely of a dry run. It
// rests only on what an administrator controls: who may make nothing but dry
// runs, and which names nothing but a dry run may have. If the sighting names a
// requester who may not have made this request, it takes that name out.
func Recognise(s *model.Sighting, settings config.Preflight) bool {
	// A finding is about an object that exists. Only an engine writes Events about
	// preflight's requests; a refusal that anything else reports was its own.
	fromEngine := s.Source == model.EngineEvent || s.Source == model.ObjectEvent
	if s.Class == model.Finding || !fromEngine {
		return false
	}
	if settings.ReservedNames && strings.HasSuffix(s.Object.Name, suffix) && slices.Contains(reservedKinds, s.Object.Kind) {
		return true
	}
	if s.User == "" || !slices.Contains(settings.Users, s.User) {
		return false
	}
	// A repeated Event keeps its first requester. The repeat can be the real
	// request that follows a dry run, with the same object and the same message.
	if s.Count > 1 {
		s.User = ""
		return false
	}
	return true
}
