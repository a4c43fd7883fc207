package deliver

import (
	"cmp"
	"regexp"
	"time"

	"github.com/violation-exporter/violation-exporter/config"
	"github.com/violation-exporter/violation-exporter/exporter/internal/intern"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
	"github.com/violation-exporter/violation-exporter/routes"
	"github.com/violation-exporter/violation-exporter/sinks"
)

// Receiver is the queues of one configured receiver. It keeps its identity
// through reloads and renames.
type Receiver struct {
	// Wakeup is woken when the receiver may have work sooner than Take last said.
	Wakeup schedule.Wakeup

	ledger        *Ledger
	name, sink    string
	previousNames []string
	traits        sinks.Traits
	allow         *regexp.Regexp
	removed       bool
	// retrying is set between Retry and FinishRetries.
	retrying bool
	// replicated is nil unless the sink sends to several servers.
	replicated sinks.Replicated

	destinations map[string]*destination
	// ready has the destinations with work, by when they may be served.
	ready schedule.Queue[*destination]
	// unusable has the namespaces' own targets that were not there, and until when that is believed.
	unusable map[string]schedule.Instant

	delivered, givenUp           int
	lastSuccess, settingsChanged schedule.Instant
}

func (r *Receiver) destination(target string) *destination {
	dest := r.destinations[target]
	if dest == nil {
		dest = &destination{receiver: r, target: target}
		r.destinations[target] = dest
	}
	return dest
}

func (r *Receiver) dropDestination(dest *destination) {
	r.ready.Set(dest, schedule.Never)
	delete(r.destinations, dest.target)
}

// Receiver returns the receiver of this name in the current config.
func (l *Ledger) Receiver(name string) *Receiver { return l.receivers[name] }

// Configure takes a new config. The caller then has every open episode routed
// again. A receiver keeps its history if its kind of sink stays, under its name
// or one of its previous names.
func (l *Ledger) Configure(cfg *config.Config) {
	old := l.receivers
	l.config, l.receivers = cfg, make(map[string]*Receiver, len(cfg.Receivers))
	l.quietPeriods, l.detachedRoutes = map[intervalNames]quietPeriod{}, map[SavedRoute]*routes.Route{}
	l.lastLabels, l.routeLists = map[labelsKey]map[string]string{}, intern.Lists[*routes.Route]{}
	for _, spec := range cfg.Receivers {
		var r *Receiver
		for _, name := range append([]string{spec.Name}, spec.PreviousNames...) {
			if known := old[name]; known != nil && known.sink == spec.Sink && r == nil {
				r = known
				delete(old, name)
			}
		}
		if r == nil {
			r = &Receiver{Wakeup: schedule.NewWakeup(), ledger: l, sink: spec.Sink, destinations: map[string]*destination{}}
		}
		r.configure(spec)
		l.receivers[spec.Name] = r
	}
	for _, r := range old {
		r.removed = true
	}
	for _, e := range l.entries {
		l.observer.Touched(e)
		l.prune(e)
	}
}

// These are for a sink whose Traits leave them out. With zero, nothing could ever be sent.
const (
	defaultMaxBatch = 1
	defaultTimeout  = 30 * time.Second
)

func (r *Receiver) configure(spec config.Receiver) {
	r.name, r.previousNames, r.traits = spec.Name, spec.PreviousNames, spec.Settings.Traits()
	r.traits.MaxBatch = cmp.Or(r.traits.MaxBatch, defaultMaxBatch)
	r.traits.Timeout = cmp.Or(r.traits.Timeout, defaultTimeout)
	r.unusable = map[string]schedule.Instant{}
	r.resetSummaries()
	if from := r.traits.TargetFrom; from != nil {
		// The config has checked the expression.
		r.allow = regexp.MustCompile("^(?:" + from.Allow + ")$")
	}
}

// SetSink names the receiver's sink, which is only ever asked for the health of its replicas.
func (r *Receiver) SetSink(sink sinks.Sink) { r.replicated, _ = sink.(sinks.Replicated) }

// Retry ends the receiver's waits. New settings may have mended a fault or a
// rejection, or may name a server that has yet to get what is firing.
// Ledger.FinishRetries must follow.
func (r *Receiver) Retry(now schedule.Instant) {
	r.settingsChanged, r.retrying = now, true
	for _, dest := range r.destinations {
		dest.resetBackoff()
		dest.schedule(now)
	}
}

// FinishRetries ends the waits of the deliveries of each receiver that was told
// to Retry. It passes over the entries once, however many receivers have changed.
func (l *Ledger) FinishRetries(now schedule.Instant) {
	for _, e := range l.entries {
		for _, d := range e.deliveries {
			if !d.dest.receiver.retrying {
				continue
			}
			d.refreshAt = 0
			if d.savesAwaited == 0 {
				d.notBefore = 0
			}
			if d.rejected != nil {
				d.rejected.retries = 0
			}
			if d.unfinished() && l.startedAt != 0 {
				l.timers.Set(d, now)
			}
		}
	}
	for _, r := range l.receivers {
		r.retrying = false
	}
}

// Hurry ends the waits for a group or a save, for a last round before a stop.
func (l *Ledger) Hurry(now schedule.Instant) {
	l.endWriteAhead(now)
	for _, r := range l.receivers {
		r.traits.GroupWait = 0
		for _, dest := range r.destinations {
			dest.groupUntil = 0
			dest.schedule(now)
		}
	}
}

// Stop says that no more batches will be taken. The last save can then tell
// what was never sent from what may have arrived.
func (l *Ledger) Stop() {
	l.stopped = true
	for _, e := range l.entries {
		for _, d := range e.deliveries {
			if d.dueSince != 0 {
				l.observer.Touched(e)
			}
		}
	}
}
