// Package deliver reconciles what is true with what each destination has
// acknowledged. The difference is the work, so an outage's backlog is bounded
// by the number of violations. It does no I/O, and is not safe for concurrent
// use: workers Take a batch, send it, and report that it is Done.
//
// An Entry is one episode. A destination is one channel or topic of a Receiver.
// A delivery is where one entry stands with one destination.
package deliver

import (
	"errors"
	"iter"
	"log/slog"
	"maps"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/violation-exporter/violation-exporter/config"
	"github.com/violation-exporter/violation-exporter/exporter/internal/cluster"
	"github.com/violation-exporter/violation-exporter/exporter/internal/intern"
	"github.com/violation-exporter/violation-exporter/exporter/internal/metrics"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
	"github.com/violation-exporter/violation-exporter/routes"
)

// Observer is told what the ledger does.
type Observer interface {
	// Touched says that what the state holds of an entry may have changed.
	Touched(*Entry)
	// Dropped says that an entry is no longer kept.
	Dropped(*Entry)
	// FellBack says that a namespace's own destination could not be used.
	FellBack(Fallback)
}

// Ledger has an Entry for each episode that is open, remembered or not yet told.
type Ledger struct {
	cache    *cluster.Cache
	metrics  *metrics.Metrics
	log      *slog.Logger
	observer Observer
	// tree returns the routes and mutes of a namespace.
	tree func(namespace string) *routes.Tree

	config    *config.Config
	receivers map[string]*Receiver
	entries   map[*model.Episode]*Entry
	// forgotten has the newest entry, for each violation, that has something to send although the tracker has forgotten it.
	forgotten map[[16]byte]*Entry
	// timers has the deliveries that will have work when a hold ends or a repeat is due.
	timers schedule.Queue[*delivery]
	// endings has the ended entries with something still to send, by namespace and end.
	endings       schedule.FairQueue[*Entry]
	limitWarnings *rate.Limiter

	writeAhead

	// These are caches, which last as long as the config.
	quietPeriods   map[intervalNames]quietPeriod
	detachedRoutes map[SavedRoute]*routes.Route
	lastLabels     map[labelsKey]map[string]string
	routeLists     intern.Lists[*routes.Route]

	// subject is the memory of briefSubject.
	subject routes.Subject

	// startedAt is zero until Start.
	startedAt schedule.Instant
	stopped   bool
}

// Entry is one episode and its destinations.
type Entry struct {
	Episode *model.Episode
	// finalRoutes are the routes that took it, as of its last routing.
	finalRoutes *intern.List[*routes.Route]
	deliveries  []*delivery
	// sightings is nil unless a route has counted them within a window.
	sightings *Sightings
	// earlier is the episode before, while it has something to send. later is the reverse.
	earlier, later *Entry
	schedule.Slot
	forgotten bool
	// routed says that finalRoutes are of a tree, and not detached copies.
	routed bool
}

// New returns an empty Ledger.
func New(cache *cluster.Cache, m *metrics.Metrics, log *slog.Logger, observer Observer, tree func(namespace string) *routes.Tree) *Ledger {
	return &Ledger{
		cache: cache, metrics: m, log: log, observer: observer, tree: tree,
		limitWarnings: rate.NewLimiter(rate.Every(10*time.Second), 5),
		receivers:     map[string]*Receiver{}, entries: map[*model.Episode]*Entry{}, forgotten: map[[16]byte]*Entry{},
	}
}

// Entries yields every entry.
func (l *Ledger) Entries() iter.Seq[*Entry] { return maps.Values(l.entries) }

// EntryOf returns an episode's entry, or nil.
func (l *Ledger) EntryOf(e *model.Episode) *Entry { return l.entries[e] }

// Len returns the number of entries.
func (l *Ledger) Len() int { return len(l.entries) }

// Current reports whether e is its violation's latest episode, and one that people were meant to see.
func (e *Entry) Current() bool { return !e.forgotten && e.Episode.Opened != 0 }

// FinalRoutes returns the routes that took the entry.
func (e *Entry) FinalRoutes() []*routes.Route { return e.finalRoutes.Slice() }

func (l *Ledger) entry(episode *model.Episode) *Entry {
	e := l.entries[episode]
	if e == nil {
		e = &Entry{Episode: episode}
		l.entries[episode] = e
		if earlier := l.forgotten[episode.Key]; earlier != nil {
			e.earlier, earlier.later = earlier, e
			delete(l.forgotten, episode.Key)
		}
	}
	return e
}

// has reports whether a delivery is still in the ledger.
func (l *Ledger) has(d *delivery) bool {
	return l.entries[d.entry.Episode] == d.entry && slices.Contains(d.entry.deliveries, d)
}

// Start begins the reconciling of restored entries. Until then, nothing is due.
func (l *Ledger) Start(now schedule.Instant) {
	l.startedAt = now
	for _, r := range l.receivers {
		r.Wakeup.Wake()
	}
	for _, e := range l.entries {
		if e.Episode.Ended != 0 {
			l.reconcile(e, now)
		}
	}
}

// Changed routes an episode, and brings its deliveries up to date.
func (l *Ledger) Changed(episode *model.Episode, now schedule.Instant) {
	e := l.entry(episode)
	l.observer.Touched(e)
	if episode.Open() {
		l.route(e, now)
		e.noteSightings()
	} else {
		l.detachRoutes(e)
	}
	l.reconcile(e, now)
}

// Counted lets go of what waits for min_count.
func (l *Ledger) Counted(episode *model.Episode, now schedule.Instant) {
	e := l.entries[episode]
	if e == nil || l.startedAt == 0 {
		return
	}
	if e.noteSightings() {
		l.observer.Touched(e)
	}
	for _, d := range e.deliveries {
		// A second route to the same receiver may wait for min_count behind another hold.
		if d.hold != nil && !d.firing() && (d.hold.Cause == heldForCount || e.finalRoutes.Len() > 1) {
			l.update(d, now)
		}
	}
}

// Forgotten drops an episode's entry, once it has nothing left to tell.
func (l *Ledger) Forgotten(episode *model.Episode) {
	if e := l.entries[episode]; e != nil {
		e.forgotten = true
		l.forgotten[episode.Key] = e
		l.prune(e)
	}
}

func (l *Ledger) reconcile(e *Entry, now schedule.Instant) {
	for _, d := range e.deliveries {
		l.update(d, now)
	}
	l.prune(e)
	for l.endings.Len() > l.config.Limits.UndeliveredEndings {
		l.evictEnding(now)
	}
}

var errTooManyEndings = errors.New("more endings were waiting than limits.undelivered_endings allows")

// evictEnding gives up the oldest ending of the namespace that has most waiting.
func (l *Ledger) evictEnding(now schedule.Instant) {
	e := l.endings.Evict()
	l.metrics.LimitHits.WithLabelValues("undelivered_endings").Inc()
	if l.limitWarnings.AllowN(now.Time(), 1) {
		l.log.Warn("too many endings are waiting, so the namespace with most loses its oldest",
			"namespace", e.Episode.Namespace, "fingerprint", e.Episode.Fingerprint(), "setting", "limits.undelivered_endings")
	}
	for _, d := range e.deliveries {
		if d.unfinished() {
			l.giveUp(d, causeLimit, errTooManyEndings, now)
		}
	}
	l.prune(e)
}

// unused reports whether a delivery has no route, and no past worth showing.
func (d *delivery) unused() bool {
	if d.dest.receiver.removed {
		return true
	}
	episode := d.entry.Episode
	ending := episode.Ended != 0 || episode.Reason() != "" && d.hold != nil
	return d.route == nil && !ending && d.sequence == 0 && !d.unfinished() && d.dest.receiver.ledger.startedAt != 0
}

// prune drops the deliveries, and the entry, that no longer stand for anything.
func (l *Ledger) prune(e *Entry) {
	for _, d := range e.deliveries {
		if d.unused() {
			l.release(d)
		}
	}
	e.deliveries = slices.DeleteFunc(e.deliveries, (*delivery).unused)
	if e.Episode.Ended == 0 {
		return
	}
	if slices.ContainsFunc(e.deliveries, (*delivery).unfinished) {
		l.endings.Set(e.Episode.Namespace, e, e.Episode.Ended)
		return
	}
	l.endings.Set(e.Episode.Namespace, e, schedule.Never)
	if e.forgotten && l.entries[e.Episode] == e {
		l.drop(e)
	}
}

func (l *Ledger) drop(e *Entry) {
	for _, d := range e.deliveries {
		l.release(d)
	}
	if e.earlier != nil {
		e.earlier.later = e.later
	}
	key := e.Episode.Key
	switch {
	case e.later != nil:
		e.later.earlier = e.earlier
	case e.earlier != nil:
		l.forgotten[key] = e.earlier
	default:
		delete(l.forgotten, key)
	}
	delete(l.entries, e.Episode)
	e.deliveries = nil
	l.observer.Dropped(e)
}

// Next returns when Tick has work.
func (l *Ledger) Next() schedule.Instant { return l.timers.Next() }

// Tick acts on the holds that have ended and the repeats that are due.
func (l *Ledger) Tick(now schedule.Instant) {
	for l.timers.Next() <= now {
		d, _ := l.timers.Pop(now)
		l.update(d, now)
	}
}
