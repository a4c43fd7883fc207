// Package track folds sightings into violations, and decides from their
// evidence, the caches and the time when each begins, changes and ends. It is
// not safe for concurrent use.
package track

import (
	"cmp"
	"math"

	"github.com/violation-exporter/violation-exporter/config"
	"github.com/violation-exporter/violation-exporter/exporter/internal/attribute"
	"github.com/violation-exporter/violation-exporter/exporter/internal/cluster"
	"github.com/violation-exporter/violation-exporter/exporter/internal/decode"
	"github.com/violation-exporter/violation-exporter/exporter/internal/metrics"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

// Observer hears what becomes of the cases.
type Observer interface {
	// Changed says that c began or ended, or that what routes or the state see of it may differ.
	Changed(c *Case, now schedule.Instant)
	// Counted says that only the count of an open case went up.
	Counted(c *Case, now schedule.Instant)
	// Forgotten says that an ended case's tombstone is no longer needed.
	Forgotten(c *Case)
	// Refused says that a limit kept a violation from opening.
	Refused(limit, namespace string)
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

// Tracker owns the evidence.
type Tracker struct {
	Cluster   string
	Lifecycle config.Lifecycle
	Limits    config.Limits

	cache    *cluster.Cache
	metrics  *metrics.Metrics
	observer Observer
	index
	tally Tally

	pending []*Case
	// deadlines has the cases that have not ended. tombstones has the rest, by their end.
	deadlines, tombstones schedule.Queue[*Case]
	// Nothing expires or ends while blind, and expiry counts from watchingSince at the earliest.
	blind             bool
	watchingSince     schedule.Instant
	resuming, started bool
}

// New returns a Tracker with no cases.
func New(cache *cluster.Cache, m *metrics.Metrics, observer Observer) *Tracker {
	return &Tracker{cache: cache, metrics: m, observer: observer, index: newIndex()}
}

// Tally returns the numbers of open violations.
func (t *Tracker) Tally() Tally { return t.tally }

// Add folds in a sighting, which it does not keep. Flush draws the conclusions.
func (t *Tracker) Add(s *decode.Sighting, p attribute.Placement, now schedule.Instant) {
	c := t.find(s, p.Workload)
	switch {
	case c == nil || c.Ended != 0 && t.reopens(c, s):
		if c = t.create(s, p, c); c == nil {
			return
		}
	case c.Ended != 0:
		t.metrics.Ignored.WithLabelValues("ended").Inc()
		return
	default:
		t.metrics.Folded.Inc()
	}
	if c.kind == "" && s.PolicyKind != "" {
		if c.kind = t.cache.Intern(s.PolicyKind); c.Opened == 0 {
			c.PolicyKind = c.kind
			c.name()
		}
	}

	count := &c.counts[s.Source]
	*count = uint32(min(int64(*count)+int64(s.Count), math.MaxInt32))
	if c.Opened == 0 {
		c.FirstSeen = min(c.FirstSeen, s.First)
	}
	changed := t.noteUser(c, s.User, s.At >= c.LastSeen)
	c.LastSeen = max(c.LastSeen, s.At)
	t.noteMessage(c, s.Message)
	if severity := code(severities, s.Severity); severity != 0 && severity != c.reportedSeverity {
		c.reportedSeverity, changed = severity, true
	}
	if t.record(c, s, p, now) || changed {
		t.touch(c, touched)
	} else if c.Open() {
		t.observer.Counted(c, now)
	}
}

func (t *Tracker) create(s *decode.Sighting, p attribute.Placement, previous *Case) *Case {
	namespace := s.Object.Namespace
	if space := t.spaces[namespace]; space != nil && space.active >= t.Limits.ViolationsPerNamespace {
		t.observer.Refused("violations_per_namespace", namespace)
		return nil
	}
	if t.active >= t.Limits.Violations {
		t.observer.Refused("violations", namespace)
		return nil
	}
	c := &Case{Cluster: t.Cluster, FirstSeen: s.First, Identity: violation.Identity{
		Namespace: t.cache.Intern(namespace), Workload: t.internRef(cluster.Key{Namespace: namespace, Ref: p.Workload}),
		Engine: t.cache.Intern(s.Engine), Policy: t.cache.Intern(s.Policy), Rule: t.cache.Intern(s.Rule),
	}}
	kind := cmp.Or(s.PolicyKind, s.LikelyKind)
	if previous != nil {
		kind = cmp.Or(s.PolicyKind, previous.kind, kind)
		// The episode's name is made from that of the one before.
		c.Episode, c.Generation = previous.Episode, previous.Generation+1
		// Only a Namespace itself can be asked for once its namespace is gone.
		if c.Workload.Kind != cluster.Namespace {
			c.flags |= previous.flags & namespaceSeen
		}
		// An Event that outlived the last episode still has that one's first time.
		if c.FirstSeen <= previous.LastSeen {
			c.FirstSeen, s.First = s.At, s.At
		}
		t.forget(previous)
	}
	c.PolicyKind = t.cache.Intern(kind)
	c.kind = c.PolicyKind
	if p.Foreign {
		c.flags |= foreignWorkload
	}
	c.name()
	t.insert(c)
	return c
}

// internRef shares the name with the cached object, if there is one.
func (t *Tracker) internRef(key cluster.Key) violation.Ref {
	if o := t.cache.Get(key.Namespace, key.Ref); o != nil {
		return o.Ref
	}
	return violation.Ref{Kind: t.cache.Intern(key.Kind), Name: t.cache.Intern(key.Name)}
}

func (t *Tracker) touch(c *Case, flags caseFlags) {
	if c.Ended != 0 {
		return
	}
	if !c.has(dirty) {
		t.pending = append(t.pending, c)
	}
	c.flags |= dirty | flags
}

// Start says that the caches are in sync. resumed says that an earlier leader
// left the state, so that any sighting it does not know is news.
func (t *Tracker) Start(resumed bool, now schedule.Instant) {
	t.watchingSince, t.resuming = now, resumed
	for c := range t.all() {
		// The list has counted again whatever Events are still there.
		if c.has(restored) {
			c.carried -= min(c.carried, uint32(c.Count())-c.carried)
		}
		t.touch(c, touched)
	}
	t.Flush(now)
	t.resuming, t.started = false, true
}

// SetBlind says whether the watches that bring sightings are down. Our own
// silence is no evidence, so expiry starts afresh when they are back.
func (t *Tracker) SetBlind(blind bool, now schedule.Instant) {
	if t.blind && !blind {
		t.watchingSince = now
		for c := range t.all() {
			if c.Ended == 0 && c.weakSince != 0 {
				c.weakSince = now
			}
			t.touch(c, 0)
		}
	}
	t.blind = blind
}

// Flush judges the cases whose evidence or surroundings changed.
func (t *Tracker) Flush(now schedule.Instant) {
	// Judging one case can add another to the list.
	for i := 0; i < len(t.pending); i++ {
		c := t.pending[i]
		c.flags &^= dirty
		t.advance(c, now)
	}
	if clear(t.pending); cap(t.pending) > 1024 {
		t.pending = nil
	}
	t.pending = t.pending[:0]
}

// Next returns when Tick has work.
func (t *Tracker) Next() schedule.Instant {
	return min(t.deadlines.Next(), t.tombstones.Next().Add(t.Lifecycle.RememberEndedFor))
}

// Tick acts on the deadlines that have passed.
func (t *Tracker) Tick(now schedule.Instant) {
	for c, ok := t.deadlines.Pop(now); ok; c, ok = t.deadlines.Pop(now) {
		t.touch(c, 0)
	}
	t.Flush(now)
	horizon := now.Add(-t.Lifecycle.RememberEndedFor)
	for c, ok := t.tombstones.Pop(horizon); ok; c, ok = t.tombstones.Pop(horizon) {
		t.forget(c)
	}
}
