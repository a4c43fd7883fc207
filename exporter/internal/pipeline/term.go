package pipeline

import (
	"maps"
	"time"

	"github.com/violation-exporter/violation-exporter/config"
	"github.com/violation-exporter/violation-exporter/exporter/internal/attribute"
	"github.com/violation-exporter/violation-exporter/exporter/internal/catalog"
	"github.com/violation-exporter/violation-exporter/exporter/internal/deliver"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
	"github.com/violation-exporter/violation-exporter/exporter/internal/state"
	"github.com/violation-exporter/violation-exporter/exporter/internal/teams"
	"github.com/violation-exporter/violation-exporter/exporter/internal/track"
)

// term is one time as the leader, and the wait for it.
type term struct {
	// standby is nil once the term leads. Until then it takes the sightings, and the stages below stay empty.
	standby    *standby
	attributor *attribute.Attributor
	tracker    *track.Tracker
	ledger     *deliver.Ledger
	teams      *teams.Registry
	// keeper is nil if the state is in memory only.
	keeper *state.Keeper
	events *eventMemory
	audits audits
	// fallbacks has when each was last reported.
	fallbacks map[deliver.Fallback]schedule.Instant
	// scratch is reused for each Event's sightings.
	scratch          []model.Sighting
	history          history
	resumed, started bool
	// folding says that open_violations was past limits.metric_series at the last scrape.
	folding bool
}

func (p *Pipeline) newTerm() *term {
	t := &term{standby: newStandby(p.cache), audits: newAudits(), events: newEventMemory(), fallbacks: map[deliver.Fallback]schedule.Instant{}}
	t.teams = teams.New(teamViolations{p, t})
	t.ledger = deliver.New(p.cache, p.metrics, p.log, ledgerObserver{p, t}, t.teams.Tree)
	t.tracker = track.New(p.cache, p.metrics, trackObserver{t.ledger, t.teams, p})
	t.attributor = attribute.New(p.cache, p.metrics, func(s *model.Sighting, placement model.Placement, now schedule.Instant) {
		// This comes after any wait for an owner, so that it sees the policies that arrived meanwhile.
		p.catalog.Engines.Complete(s, p.cache)
		t.tracker.Add(s, placement, now)
	})
	t.attributor.Overflowed = func(namespace string) {
		p.warn("too many sightings wait for an owner, so one of this namespace's does not", "namespace", namespace)
	}
	return t
}

func (t *term) configure(cfg *config.Config, sources *catalog.Catalog, now schedule.Instant) {
	t.tracker.Engines = sources.Engines
	t.attributor.Wait = cfg.Lifecycle.OwnerWait
	t.tracker.Cluster, t.tracker.Lifecycle, t.tracker.Limits = cfg.Cluster, cfg.Lifecycle, cfg.Limits
	t.teams.Configure(cfg, now)
	t.ledger.Configure(cfg)
	t.tracker.AllChanged()
}

// Start says that every Feed has been listed. Nothing is judged or told before,
// since half of the evidence could say something false.
func (p *Pipeline) Start() {
	now := p.lock()
	defer p.unlock(now)
	t := p.term
	t.teams.Start(now)
	if t.keeper != nil {
		t.ledger.WriteAhead(p.saver)
	}
	t.ledger.Start(now)
	p.readConditions(now)
	t.tracker.Start(t.resumed, now)
	t.started = true
}

// Prune drops what is kept only for a while. Call it every few minutes.
func (p *Pipeline) Prune() {
	now := p.lock()
	defer p.unlock(now)
	p.leftOut.forget(func(o *omissions) bool { return now.Sub(o.last) > showLeftOutFor })
	p.term.attributor.Prune(now)
	p.term.tracker.PruneForgotten(now)
	maps.DeleteFunc(p.term.fallbacks, func(_ deliver.Fallback, at schedule.Instant) bool { return now.Sub(at) > time.Hour })
}

// StepDown ends the term, and keeps only the cache of objects. All other Feeds must have stopped.
func (p *Pipeline) StepDown() {
	now := p.lock()
	defer p.unlock(now)
	p.term = p.newTerm()
	p.term.configure(p.config, p.catalog, now)
	p.cache.ForgetEngines()
}

type trackObserver struct {
	*deliver.Ledger
	teams *teams.Registry
	p     *Pipeline
}

func (o trackObserver) Changed(e *model.Episode, now schedule.Instant) {
	o.Ledger.Changed(e, now)
	o.teams.ViolationChanged(e.Namespace, now)
}

func (o trackObserver) Refused(limit, namespace string) {
	o.p.metrics.LimitHits.WithLabelValues(limit).Inc()
	o.p.warn("too many open violations, so a new one is not tracked", "namespace", namespace, "setting", "limits."+limit)
}

func (o trackObserver) Evicted(limit, namespace string) {
	o.p.metrics.LimitHits.WithLabelValues(limit).Inc()
	o.p.warn("a limit is reached, so the namespace that uses most of it loses one", "namespace", namespace, "limit", limit)
}

type ledgerObserver struct {
	p *Pipeline
	t *term
}

func (o ledgerObserver) Touched(e *deliver.Entry) {
	if o.t.keeper != nil {
		o.t.keeper.Shards.Touched(e)
	}
}

func (o ledgerObserver) Dropped(e *deliver.Entry) {
	if o.t.keeper != nil {
		o.t.keeper.Shards.Dropped(e)
	}
}

func (o ledgerObserver) FellBack(f deliver.Fallback) {
	// One Event an hour says it for all of a namespace's violations.
	now := schedule.At(o.p.clock())
	if last, known := o.t.fallbacks[f]; known && now.Sub(last) < time.Hour || f.Namespace == "" {
		return
	}
	select {
	case o.p.Fallbacks <- f:
		o.t.fallbacks[f] = now
	default:
	}
}
