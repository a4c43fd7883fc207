// Package deliver reconciles what is true with what each destination has
// acknowledged. The difference is the work, so an outage's backlog is bounded
// by the number of violations. It does no I/O, and is not safe for concurrent
// use: workers Take a batch, send it, and report that it is Done.
package deliver

import (
	"iter"
	"log/slog"
	"maps"
	"slices"

	"github.com/violation-exporter/violation-exporter/config"
	"github.com/violation-exporter/violation-exporter/exporter/internal/cluster"
	"github.com/violation-exporter/violation-exporter/exporter/internal/metrics"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
	"github.com/violation-exporter/violation-exporter/exporter/internal/track"
	"github.com/violation-exporter/violation-exporter/routes"
)

// Observer hears what the ledger does.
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
	tracker  *track.Tracker
	cache    *cluster.Cache
	metrics  *metrics.Metrics
	log      *slog.Logger
	observer Observer

	config    *config.Config
	receivers map[string]*Receiver
	entries   map[*track.Case]*Entry
	// forgotten has the newest entry, for each violation, that outlives its tombstone.
	forgotten map[[16]byte]*Entry
	// timers has the accounts that will have work when a hold ends or a repeat is due.
	timers schedule.Queue[*account]
	// endings has the ended entries with something still to tell, by their end.
	endings schedule.Queue[*Entry]
	started bool
}

// Entry is one episode and its destinations.
type Entry struct {
	schedule.Slot
	Case *track.Case
	// stops are the routes that took it, as of its last routing.
	stops    []*routes.Route
	accounts []*account
	// earlier is the episode before, while it has something to tell. later is the reverse.
	earlier, later *Entry
	forgotten      bool
}

// New returns an empty Ledger. Its Tracker must be set before it is used.
func New(cache *cluster.Cache, m *metrics.Metrics, log *slog.Logger, observer Observer) *Ledger {
	return &Ledger{
		cache: cache, metrics: m, log: log, observer: observer,
		receivers: map[string]*Receiver{}, entries: map[*track.Case]*Entry{}, forgotten: map[[16]byte]*Entry{},
	}
}

// SetTracker completes a Ledger. The two need each other.
func (l *Ledger) SetTracker(t *track.Tracker) { l.tracker = t }

// Entries yields every entry.
func (l *Ledger) Entries() iter.Seq[*Entry] { return maps.Values(l.entries) }

// Len returns the number of entries.
func (l *Ledger) Len() int { return len(l.entries) }

// Current reports whether e is its violation's latest episode, and one that people were meant to see.
func (e *Entry) Current() bool { return !e.forgotten && e.Case.Opened != 0 }

// Stops returns the routes that took the entry. The caller must not change them.
func (e *Entry) Stops() []*routes.Route { return e.stops }

func (l *Ledger) entry(c *track.Case) *Entry {
	e := l.entries[c]
	if e == nil {
		e = &Entry{Case: c}
		l.entries[c] = e
		if earlier := l.forgotten[c.Key()]; earlier != nil {
			e.earlier, earlier.later = earlier, e
			delete(l.forgotten, c.Key())
		}
	}
	return e
}

// Start begins the reconciling of restored entries. Until then, nothing is due.
func (l *Ledger) Start(now schedule.Instant) {
	l.started = true
	for _, r := range l.receivers {
		r.wake()
	}
	for _, e := range l.entries {
		if e.Case.Ended != 0 {
			l.reconcile(e, now)
		}
	}
}

// Changed routes a case, and brings its accounts up to date.
func (l *Ledger) Changed(c *track.Case, now schedule.Instant) {
	e := l.entry(c)
	l.observer.Touched(e)
	if c.Open() {
		l.route(e, now)
	} else {
		// A tombstone must not keep the routes of an old config in memory.
		e.stops = nil
		for _, a := range e.accounts {
			a.route = nil
		}
	}
	l.reconcile(e, now)
}

// Counted lets go of what waits for min_count.
func (l *Ledger) Counted(c *track.Case, now schedule.Instant) {
	if e := l.entries[c]; e != nil && l.started {
		for _, a := range e.accounts {
			if a.hold == heldForCount {
				l.settle(a, now)
			}
		}
	}
}

// Forgotten drops a case's entry, once it has nothing left to tell.
func (l *Ledger) Forgotten(c *track.Case) {
	if e := l.entries[c]; e != nil {
		e.forgotten = true
		l.forgotten[c.Key()] = e
		l.tidy(e)
	}
}

func (l *Ledger) reconcile(e *Entry, now schedule.Instant) {
	for _, a := range e.accounts {
		l.settle(a, now)
	}
	l.tidy(e)
	for l.endings.Len() > l.config.Limits.UndeliveredEndings {
		oldest, _ := l.endings.Pop(schedule.Never)
		l.metrics.LimitHits.WithLabelValues("undelivered_endings").Inc()
		for _, a := range oldest.accounts {
			l.abandon(a, "Given up: more endings were waiting than limits.undelivered_endings allows.", now)
		}
		l.observer.Touched(oldest)
		l.tidy(oldest)
	}
}

// tidy drops the accounts, and the entry, that no longer stand for anything.
func (l *Ledger) tidy(e *Entry) {
	e.accounts = slices.DeleteFunc(e.accounts, func(a *account) bool {
		unused := a.lane.receiver.removed || a.route == nil && e.Case.Ended == 0 && a.sequence == 0 && !a.owed && !a.sending && l.started
		if unused {
			l.close(a)
		}
		return unused
	})
	if e.Case.Ended == 0 {
		return
	}
	if slices.ContainsFunc(e.accounts, (*account).unfinished) {
		l.endings.Set(e, e.Case.Ended)
		return
	}
	l.endings.Set(e, schedule.Never)
	if !e.forgotten || l.entries[e.Case] != e {
		return
	}
	for _, a := range e.accounts {
		l.close(a)
	}
	if e.earlier != nil {
		e.earlier.later = e.later
	}
	switch key := e.Case.Key(); {
	case e.later != nil:
		e.later.earlier = e.earlier
	case e.earlier != nil:
		l.forgotten[key] = e.earlier
	default:
		delete(l.forgotten, key)
	}
	delete(l.entries, e.Case)
	e.accounts = nil
	l.observer.Dropped(e)
}

// Next returns when Tick has work.
func (l *Ledger) Next() schedule.Instant { return l.timers.Next() }

// Tick acts on the holds that have ended and the repeats that are due.
func (l *Ledger) Tick(now schedule.Instant) {
	for a, ok := l.timers.Pop(now); ok; a, ok = l.timers.Pop(now) {
		l.settle(a, now)
	}
}
