// Package track folds sightings into violations, and moves each along its life.
// It observes the caches, has package lifecycle decide, and applies the verdict.
// It is not safe for concurrent use.
package track

import (
	"github.com/violation-exporter/violation-exporter/config"
	"github.com/violation-exporter/violation-exporter/exporter/internal/cluster"
	"github.com/violation-exporter/violation-exporter/exporter/internal/engine"
	"github.com/violation-exporter/violation-exporter/exporter/internal/metrics"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/internal/multimap"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

// Observer is told what becomes of the episodes. It may keep them, and must not change them.
type Observer interface {
	// Changed says that e began or ended, or that what routes or the state see of it may differ.
	Changed(e *model.Episode, now schedule.Instant)
	// Counted says that only the count of an open episode went up.
	Counted(e *model.Episode, now schedule.Instant)
	// Forgotten says that an ended episode is no longer remembered.
	Forgotten(e *model.Episode)
	// Refused says that a limit kept a violation from opening.
	Refused(limit, namespace string)
	// Evicted says that a limit ended one of a namespace's violations, or had an ending forgotten early.
	Evicted(limit, namespace string)
}

// Tally counts the open violations.
type Tally struct{ Open, Blocked, Stuck int }

func (t *Tally) add(f violation.Facts, n int) {
	t.Open += n
	if f.Blocked {
		t.Blocked += n
	}
	if f.Stuck {
		t.Stuck += n
	}
}

// tracked is an episode, with what only the Tracker needs of it. After its end
// it is remembered for a while, so that old Events do not open it again.
type tracked struct {
	model.Episode
	// seen has the objects that no longer fit the sample.
	seen map[uint32]struct{}
	schedule.Slot
	// counts are by source, since sources repeat each other. storedCount and
	// storedObjects are from before a restart.
	counts                     [model.Sources]int32
	storedCount, storedObjects int32
	// queued says that it is in Tracker.pending, and modified that the Observer must be told.
	queued, modified, forgotten bool
}

// Tracker owns the episodes.
type Tracker struct {
	Cluster   string
	Lifecycle config.Lifecycle
	Limits    config.Limits
	Engines   engine.Set

	cache    *cluster.Cache
	metrics  *metrics.Metrics
	observer Observer
	index
	tally Tally
	pools

	// pending has the episodes that Flush must look at.
	pending []*tracked
	// suspended has those that wait for a watch to come back.
	suspended map[*tracked]struct{}
	// demanding has those that may need a kind which is watched on demand.
	demanding map[*tracked]struct{}
	// byRelease has those that a GitOps release carried.
	byRelease multimap.Map[model.Key, *tracked]
	// deadlines has the episodes that have not ended. remembered has the rest, by their end.
	deadlines  schedule.Queue[*tracked]
	remembered schedule.FairQueue[*tracked]
	// forgottenUntil has the latest ending of each namespace that a limit pushed out of remembered.
	forgottenUntil map[string]schedule.Instant
	// startedAt is zero until Start is over. Our own downtime is no evidence, so expiry counts from it.
	startedAt schedule.Instant
	// resuming is set during a Start that follows an earlier leader.
	resuming, started bool
}

// New returns a Tracker with no episodes.
func New(cache *cluster.Cache, m *metrics.Metrics, observer Observer) *Tracker {
	return &Tracker{
		cache: cache, metrics: m, observer: observer, index: newIndex(),
		suspended: map[*tracked]struct{}{}, demanding: map[*tracked]struct{}{}, forgottenUntil: map[string]schedule.Instant{},
		byRelease: multimap.Map[model.Key, *tracked]{},
	}
}

// Tally returns the numbers of open violations.
func (t *Tracker) Tally() Tally { return t.tally }

// StartedAt returns the time of Start.
func (t *Tracker) StartedAt() schedule.Instant { return t.startedAt }

// Start says that the caches are in sync. resumed says that an earlier leader
// left the state, so that any sighting it does not know is news.
func (t *Tracker) Start(resumed bool, now schedule.Instant) {
	t.startedAt, t.resuming = now, resumed
	t.inferForgotten()
	for v := range t.all() {
		v.mergeStoredCounts()
		if v.Ended != 0 {
			t.refreshPolicyInfo(v, t.judge(v, now).policy)
		}
	}
	t.AllChanged()
	t.Flush(now)
	t.resuming, t.started = false, true
}

// Flush judges the evidence that has changed, or whose surroundings have.
func (t *Tracker) Flush(now schedule.Instant) {
	// Judging one episode can add another to the list.
	for i := 0; i < len(t.pending); i++ {
		v := t.pending[i]
		v.queued = false
		if v.Ended == 0 {
			t.advance(v, now)
		}
	}
	clear(t.pending)
	t.pending = t.pending[:0]
	if cap(t.pending) > 1024 {
		t.pending = nil
	}
}

// Next returns when Tick has work.
func (t *Tracker) Next() schedule.Instant {
	return min(t.deadlines.Next(), t.remembered.Next().Add(t.Lifecycle.RememberEndedFor))
}

// Tick acts on the deadlines that have passed.
func (t *Tracker) Tick(now schedule.Instant) {
	for v, ok := t.deadlines.Pop(now); ok; v, ok = t.deadlines.Pop(now) {
		t.rejudge(v)
	}
	t.Flush(now)
	horizon := now.Add(-t.Lifecycle.RememberEndedFor)
	for v, ok := t.remembered.Pop(horizon); ok; v, ok = t.remembered.Pop(horizon) {
		t.forget(v)
	}
}
