// Package pipeline joins the stages behind one lock. It starts no goroutine and
// takes its clock as an argument, so that the daemon and replay drive the same
// code: objects go in through a Feed, and batches come out through Take.
package pipeline

import (
	"log/slog"
	"reflect"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/violation-exporter/violation-exporter/config"
	"github.com/violation-exporter/violation-exporter/exporter/internal/catalog"
	"github.com/violation-exporter/violation-exporter/exporter/internal/cluster"
	"github.com/violation-exporter/violation-exporter/exporter/internal/deliver"
	"github.com/violation-exporter/violation-exporter/exporter/internal/metrics"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
	"github.com/violation-exporter/violation-exporter/exporter/internal/source/report"
	"github.com/violation-exporter/violation-exporter/sinks"
)

// Pipeline is safe for concurrent use.
type Pipeline struct {
	// Alarm is woken when Tick has work sooner than it last said.
	Alarm schedule.Wakeup
	// Fallbacks has the self-service destinations that could not be used. What
	// does not fit is dropped.
	Fallbacks chan deliver.Fallback

	clock   func() time.Time
	metrics *metrics.Metrics
	// log is for use under the lock, and directLog for use outside it.
	log, directLog *slog.Logger
	logs           logQueue

	mu      sync.Mutex
	config  *config.Config
	catalog *catalog.Catalog
	cache   *cluster.Cache
	// term is the current one or, on a standby, the next.
	term *term
	// failing has the Feeds of objects whose watches are down, and will be back.
	failing map[*Feed]struct{}
	// alarmAt is what Tick last said.
	alarmAt schedule.Instant
	// saver is nil without WriteAhead.
	saver schedule.Wakeup
	// warnings paces each kind of warning, since tenants can cause them at will.
	warnings map[string]*rate.Limiter
	leftOut  leftOut
	// conditions has those of the controllers that are being refused.
	conditions   map[model.Key]*condition
	reportReader report.Reader
}

// New returns a Pipeline that is standing by.
func New(cfg *config.Config, clock func() time.Time, m *metrics.Metrics, log *slog.Logger) *Pipeline {
	p := &Pipeline{
		Alarm: schedule.NewWakeup(), Fallbacks: make(chan deliver.Fallback, 4096),
		clock: clock, metrics: m, directLog: log, cache: cluster.New(), warnings: map[string]*rate.Limiter{}, failing: map[*Feed]struct{}{},
		leftOut: leftOut{}, conditions: map[model.Key]*condition{},
	}
	p.log = p.logs.logger(log)
	p.term = p.newTerm()
	p.Configure(cfg)
	return p
}

// lock returns the time of whatever the caller is about to do.
func (p *Pipeline) lock() schedule.Instant {
	p.mu.Lock()
	return schedule.At(p.clock())
}

// unlock first judges the episodes that the caller has touched, and wakes Alarm if a deadline is now sooner.
func (p *Pipeline) unlock(now schedule.Instant) {
	defer p.logs.flush()
	defer p.mu.Unlock()
	if !p.running() {
		return
	}
	p.term.tracker.Flush(now)
	p.term.history.note(p.term.tracker.Tally(), now)
	if next := p.next(); next < p.alarmAt {
		p.alarmAt = next
		p.Alarm.Wake()
	}
}

func (p *Pipeline) running() bool { return p.term.started }

func (p *Pipeline) next() schedule.Instant {
	t := p.term
	next := min(t.tracker.Next(), t.ledger.Next(), t.teams.Next(), t.audits.deadline)
	if len(p.failing) == 0 {
		next = min(next, t.attributor.Next())
	}
	return next
}

// Tick acts on the deadlines that have passed, and returns the next.
func (p *Pipeline) Tick() schedule.Instant {
	now := p.lock()
	defer p.unlock(now)
	p.alarmAt = schedule.Never
	if !p.running() {
		return p.alarmAt
	}
	// An owner cannot arrive while the watches are down, so nothing stops waiting for one.
	if len(p.failing) == 0 {
		p.term.attributor.Tick(now)
	}
	p.tickAudits(now)
	p.term.teams.Tick(now)
	p.term.tracker.Tick(now)
	p.term.ledger.Tick(now)
	p.alarmAt = p.next()
	return p.alarmAt
}

// Configure takes a new config, and routes every open violation by it.
func (p *Pipeline) Configure(cfg *config.Config) {
	now := p.lock()
	defer p.unlock(now)
	p.configure(cfg, now)
}

// Reconfigure is Configure for a leader. It calls assign with the receivers'
// queues before any batch can be taken by the new config.
func (p *Pipeline) Reconfigure(cfg *config.Config, assign func(receiver func(name string) *deliver.Receiver)) {
	now := p.lock()
	defer p.unlock(now)
	p.configure(cfg, now)
	assign(p.term.ledger.Receiver)
	p.term.ledger.FinishRetries(now)
}

func (p *Pipeline) configure(cfg *config.Config, now schedule.Instant) {
	if p.config != nil && !reflect.DeepEqual(cfg.Sources, p.config.Sources) {
		p.leftOut.forget(func(o *omissions) bool { return o.bySetting })
		// The reports must be read again, even if they have not changed.
		for report := range p.cache.Reports() {
			report.Version = 0
		}
	}
	if p.config != nil && p.term.standby != nil && !reflect.DeepEqual(cfg.Sources, p.config.Sources) {
		// So must a standby's Events, of which some may no longer be trusted.
		eventStore{p}.keepOnly(func(model.Hash) bool { return false }, now)
	}
	p.config, p.catalog = cfg, catalog.New(cfg.Sources)
	p.term.configure(cfg, p.catalog, now)
}

// SetDiscovered says that a Feed has been made for every kind of policy that is installed.
func (p *Pipeline) SetDiscovered() {
	now := p.lock()
	defer p.unlock(now)
	p.cache.SetDiscovered()
	p.term.tracker.AllChanged()
}

// Take returns a receiver's next batch or, if none is ready, when to ask again.
func (p *Pipeline) Take(r *deliver.Receiver) (*deliver.Batch, schedule.Instant) {
	now := p.lock()
	defer p.unlock(now)
	if !p.running() {
		return nil, schedule.Never
	}
	return p.term.ledger.Take(r, now)
}

// Done takes the results of a batch. It must come before the term ends.
func (p *Pipeline) Done(b *deliver.Batch, results []sinks.Result) {
	now := p.lock()
	defer p.unlock(now)
	p.term.ledger.Done(b, results, now)
}

// Hurry ends the group waits, for a last round before a stop.
func (p *Pipeline) Hurry() {
	now := p.lock()
	defer p.unlock(now)
	p.term.ledger.Hurry(now)
}

// Drained says that the workers have stopped for good, ahead of the last save.
func (p *Pipeline) Drained() {
	now := p.lock()
	defer p.unlock(now)
	p.term.ledger.Stop()
}

// warn logs five warnings of a kind at once, and then one every ten seconds.
func (p *Pipeline) warn(message string, args ...any) {
	limiter := p.warnings[message]
	if limiter == nil {
		limiter = rate.NewLimiter(rate.Every(10*time.Second), 5)
		p.warnings[message] = limiter
	}
	if limiter.AllowN(p.clock(), 1) {
		p.log.Warn(message, args...)
	}
}
