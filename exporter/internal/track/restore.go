package track

import (
	"slices"

	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

// Stored is an episode as the state has it. Its Messages and Users are given apart, since the Tracker makes the samples.
type Stored struct {
	model.Episode
	Message string
	// Users is newest first.
	Users []string
}

// Restore takes a stored episode, and returns the one that it now tracks. The
// episodes of one violation must come oldest first.
func (t *Tracker) Restore(stored Stored, now schedule.Instant) *model.Episode {
	v := &tracked{Episode: stored.Episode}
	v.Namespace = t.cache.Intern(v.Namespace)
	v.Workload = t.cache.InternRef(model.Key{Namespace: v.Namespace, Ref: v.Workload})
	v.SetKey()
	t.restoreSamples(v, stored.Message, stored.Users)
	t.forgetPrevious(v, now)

	t.insert(v)
	t.linkRelease(v)
	if v.Ended == 0 && v.hasOtherKinds() {
		t.needKinds(v, now)
	}
	if v.Ended != 0 {
		t.remembered.Set(v.Namespace, v, v.Ended)
	} else if v.Opened != 0 {
		t.tally.add(v.Facts(), 1)
	}
	return &v.Episode
}

// forgetPrevious drops the episodes that a restored one succeeds.
func (t *Tracker) forgetPrevious(v *tracked, now schedule.Instant) {
	for _, previous := range slices.Collect(t.named(v.name())) {
		sameWorkload := previous.Workload == v.Workload || previous.GroupGuessed || v.GroupGuessed
		if !sameWorkload || previous.LearntKind() != v.LearntKind() {
			continue
		}
		// A crash between two shards' writes can leave an episode open beside its successor.
		if previous.Ended == 0 {
			previous.SetReason(violation.Expired)
			previous.Basis = nil
			t.end(previous, now)
		}
		t.forget(previous)
	}
}

// restoreSamples shares a stored episode's strings with the cache, and sets its
// counts aside: the lists that follow bring again whatever is still there.
func (t *Tracker) restoreSamples(v *tracked, message string, users []string) {
	t.noteMessage(v, message)
	for _, user := range users {
		t.noteUser(v, user, false)
	}
	v.storedCount, v.storedObjects = max(v.Count, 0), max(v.ObjectCount, 0)
	v.ObjectCount = 0
	for i := range v.Evidence {
		e := &v.Evidence[i]
		e.SetObject(t.shareRef(v, e.Object()))
		if !e.Stuck() || e.Object().Kind == model.Pod {
			t.noteObject(v, e.Object())
		}
	}
}

// mergeStoredCounts is for when the lists are in. They have counted again what the stored counts had.
func (v *tracked) mergeStoredCounts() {
	recounted := slices.Max(v.counts[:])
	v.storedCount -= min(v.storedCount, recounted)
	v.Count = v.storedCount + recounted
	v.ObjectCount = max(v.ObjectCount, v.storedObjects)
}
