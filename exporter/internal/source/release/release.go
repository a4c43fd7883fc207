// Package release has what the sources for GitOps controllers share. Such a source
// finds a release's errors, and whatever they say of an object. This package has
// the engines read each error, and decides whose violation it is.
package release

import (
	"cmp"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/violation-exporter/violation-exporter/exporter/internal/cluster"
	"github.com/violation-exporter/violation-exporter/exporter/internal/decode"
	"github.com/violation-exporter/violation-exporter/exporter/internal/engine"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

// Source reads one GitOps controller's releases, and its Events. A status lasts,
// and shows when a sync succeeds. The Events are for when it cannot be watched.
type Source interface {
	engine.EventReader
	// Watches declares its kinds, with the role Releases.
	Watches() []decode.Watch
	// ReadStatus reads an object of one of those kinds.
	ReadStatus(object runtime.Object) Status
}

// Status is what a release says of its last sync.
type Status struct {
	// These are as in cluster.Release.
	Revision     model.Hash
	Synced       schedule.Instant
	NamesObjects bool
	// Remote is why it is taken to apply to another cluster, or nil.
	Remote *engine.SkipError
	// Target is the namespace of the objects that name none, if that is known.
	Target string
	// Failures need not be refusals. Failed is their time.
	Failures []Failure
	Failed   schedule.Instant
}

// Failure is the error of one request.
type Failure struct {
	// Object is what the controller says of the request's object.
	Object engine.Refused
	Text   string
}

// Reader turns failures into sightings.
type Reader struct {
	Engines engine.Set
	Trust   engine.Trust
}

// Read returns what is kept of a release, and its refusals. The error joins the reasons for which some were left out.
func Read(source Source, engines engine.Set, kind decode.Kind, object runtime.Object, now schedule.Instant) (*cluster.Release, []model.Sighting, error) {
	meta, status := decode.Meta(object), source.ReadStatus(object)
	kept := &cluster.Release{
		Key: model.KeyOf(meta.Namespace, kind.Model(), meta.Name), UID: decode.UID(object),
		Revision: status.Revision, Synced: min(status.Synced, now), Remote: status.Remote != nil, NamesObjects: status.NamesObjects,
	}
	for _, failure := range status.Failures {
		kept.Errors = kept.Errors.With(model.HashOf(failure.Object.Name + failure.Text))
	}
	release := model.Release{Key: kept.Key, Revision: status.Revision, Target: status.Target}
	found, err := Reader{engines, source.Trust()}.Read(nil, release, status.Failures)
	switch {
	case len(found) == 0:
		return kept, nil, err
	case kept.Remote:
		return kept, nil, status.Remote
	}
	kept.Refused = min(cmp.Or(status.Failed, now), now)
	for i := range found {
		s := &found[i]
		s.First, s.At, s.Count = kept.Refused, kept.Refused, 1
	}
	return kept, found, err
}

// Read appends the sightings in a release's failures, without their times.
func (r Reader) Read(found []model.Sighting, release model.Release, failures []Failure) ([]model.Sighting, error) {
	var errs []error
	limit := len(found) + engine.MaxPerDenial
	for _, failure := range failures[:min(len(failures), engine.MaxPerDenial)] {
		denial, denied := engine.FindDenial(failure.Text)
		if !denied {
			continue
		}
		s := r.about(release, failure.Object, r.Engines.RefusedObject(denial))
		refusals, err := r.Engines.ReadDenial(nil, s, failure.Text)
		for i := range refusals {
			err = cmp.Or(err, refusals[i].Validate())
		}
		if err == nil {
			found = append(found, refusals[:min(len(refusals), limit-len(found))]...)
		} else if !slices.ContainsFunc(errs, func(known error) bool { return known.Error() == err.Error() }) {
			errs = append(errs, err)
		}
	}
	return found, errors.Join(errs...)
}

// about starts the sighting of a refused object, from what the controller and the
// denial say of it. The release stands in for an object that neither names, or
// that is in a namespace which the release may not speak for.
func (r Reader) about(release model.Release, controllers, denials engine.Refused) model.Sighting {
	object := controllers
	if object.Kind.IsZero() || object.NamespaceUnknown && !denials.Kind.IsZero() && !denials.NamespaceUnknown {
		object = denials
	}
	known := !object.Kind.IsZero()
	if known && object.NamespaceUnknown && !model.ClusterScoped(object.Kind.Name()) {
		object.Key = model.KeyOf(release.Target, object.Kind, object.Name)
		known = object.Namespace != ""
	}
	if !r.Trust.Allows(release.Namespace, release.Target) {
		release.Target = ""
	}

	s := model.Sighting{Class: model.Refusal, Source: model.Quoted, Action: violation.Deny, Release: release}
	if known && r.Trust.Allows(release.Namespace, object.Namespace) {
		s.Object, s.GroupGuessed = object.Key, object.GroupGuessed
		return s
	}
	s.Object, s.Indirect = release.Key, true
	if known {
		// The object is not in the target, so nothing there bears on it.
		s.Release.Target = ""
	}
	return s
}
