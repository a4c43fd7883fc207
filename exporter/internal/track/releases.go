package track

import (
	"github.com/violation-exporter/violation-exporter/exporter/internal/lifecycle"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
)

// noteRelease makes a sighting's release the episode's.
func (t *Tracker) noteRelease(v *tracked, s *model.Sighting) {
	known := v.Release
	switch {
	case s.Release.Kind.IsZero():
		return
	case known == nil:
	case known.Key != s.Release.Key && s.At.Second() < v.LastSeen.Second():
		// Another release was refused later.
		return
	case known.Key == s.Release.Key && (s.Release.Revision == 0 || *known == s.Release):
		// It says nothing new, or less than a status has.
		return
	}
	release, intern := s.Release, t.cache.Intern
	release.Namespace, release.Name, release.Target = intern(release.Namespace), intern(release.Name), intern(release.Target)
	t.unlinkRelease(v)
	v.Release = &release
	t.linkRelease(v)
	t.reroute(v)
}

func (t *Tracker) linkRelease(v *tracked) {
	if v.Release != nil && v.Ended == 0 {
		t.byRelease.Add(v.Release.Key, v)
	}
}

func (t *Tracker) unlinkRelease(v *tracked) {
	if v.Release != nil {
		t.byRelease.Remove(v.Release.Key, v)
	}
}

// ReleaseChanged has the episodes of a release judged again.
func (t *Tracker) ReleaseChanged(release model.Key) {
	for _, v := range t.byRelease[release] {
		t.rejudge(v)
	}
}

// carried reports whether evidence is of a request by the episode's release.
func (j judge) carried(e *model.Evidence) bool {
	return j.v.Release != nil && (e.Indirect() || e.Class == model.Refusal && !e.Stuck())
}

// releaseUpSince is zero if only Events have told of the release. Its kind may be
// one that cannot be read, and the refusal must then be able to expire.
func (j judge) releaseUpSince(e *model.Evidence) schedule.Instant {
	if !j.carried(e) || j.v.Release.Revision == 0 {
		return 0
	}
	return j.cache.ReleaseWatch(j.v.Release.Kind).UpSince
}

// observeRelease adds what the release says to what was observed of the workload.
func (j judge) observeRelease(e *model.Evidence, o *observed) {
	refused := j.v.Release
	current := j.cache.Release(refused.Key)
	switch {
	case current == nil && refused.Revision != 0 && j.cache.ReleaseWatch(refused.Kind).Listed:
		o.Release = lifecycle.ReleaseGone
		return
	case current == nil:
		return
	case current.Refused != 0 && current.Refused.Second() <= e.At.Second():
		// Each refusal in the status is a sighting, so a later one would be of something else.
		o.Release = lifecycle.ReleaseRefused
		return
	case current.Synced != 0 && current.Synced.Second() >= e.At.Second():
		o.Release = lifecycle.ReleaseSynced
	}

	synced := o.Release == lifecycle.ReleaseSynced
	switch compare(refused.Revision, current.Revision) {
	case lifecycle.Unchanged:
		// The workload may differ from what ran before, but not from what was refused.
		o.Spec, o.Admitted = lifecycle.Unchanged, o.Admitted || synced
	case lifecycle.Changed:
		// Where the object is known, only the object shows that it was mended, and not taken out.
		if synced && e.Indirect() && j.targetUnchanged(e) {
			o.Spec, o.Admitted = lifecycle.Changed, true
		}
	}
}

// targetUnchanged reports whether the namespace that the release applies to is known,
// and has not been relabelled since the refusal. That could have exempted it.
func (j judge) targetUnchanged(e *model.Evidence) bool {
	target := j.cache.Namespace(j.v.Release.Target)
	return target != nil && target.Spec().Latest.Second() <= e.At.Second()
}

// exceptionKey returns what an exception would have to cover.
func (j judge) exceptionKey(e *model.Evidence) model.Key {
	key := j.key(j.v.Workload)
	if e.Indirect() && j.v.Release != nil && j.v.Release.Target != "" {
		key.Namespace = j.v.Release.Target
	}
	return key
}
