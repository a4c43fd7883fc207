package deliver

import (
	"regexp"
	"slices"

	"github.com/violation-exporter/violation-exporter/config"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
	"github.com/violation-exporter/violation-exporter/sinks"
)

// Receiver is the queues of one configured receiver. It keeps its identity
// through reloads and renames.
type Receiver struct {
	// Wake has a value when the receiver may have work sooner than Take last said.
	Wake chan struct{}

	ledger     *Ledger
	name, sink string
	previous   []string
	traits     sinks.Traits
	allow      *regexp.Regexp
	removed    bool

	lanes map[string]*lane
	// ready has the lanes with work, by when they may be served.
	ready schedule.Queue[*lane]
	// unusable has the teams' own destinations that were not there, and until when that is believed.
	unusable map[string]schedule.Instant

	delivered   int
	lastSuccess schedule.Instant
}

// lane is the work for one channel or topic, which backs off by itself.
type lane struct {
	schedule.Slot
	receiver *Receiver
	target   string
	accounts int
	// queues are in order of arrival. An account whose queued field names
	// another queue has moved on, and is passed over.
	queues [refreshQueue + 1][]*account
	// gathering is when the group wait ends. backoff is when the last failure's wait does.
	gathering, backoff schedule.Instant
	failures           int
	// limit is the size of the next batch, which halves with each failure; zero is the sink's most.
	limit int
	err   error
	// peers has the accounts that share each receipt.
	peers map[string]*peers
}

type queueKind uint8

const (
	notQueued queueKind = iota
	newsQueue
	refreshQueue
)

func (r *Receiver) lane(target string) *lane {
	ln := r.lanes[target]
	if ln == nil {
		ln = &lane{receiver: r, target: target}
		r.lanes[target] = ln
	}
	return ln
}

func (r *Receiver) dropLane(ln *lane) {
	r.ready.Set(ln, schedule.Never)
	delete(r.lanes, ln.target)
}

func (ln *lane) push(a *account, queue queueKind, now schedule.Instant) {
	if a.queued == queue {
		return
	}
	if queue == newsQueue && len(ln.queues[newsQueue]) == 0 {
		ln.gathering = a.dueSince.Add(ln.receiver.traits.GroupWait)
	}
	a.queued = queue
	// Accounts that come and go during an outage would fill the queue with their traces.
	if waiting := ln.queues[queue]; len(waiting) > 2*ln.accounts+16 {
		seen := make(map[*account]bool, ln.accounts)
		ln.queues[queue] = slices.DeleteFunc(waiting, func(b *account) bool {
			stale := b.queued != queue || seen[b]
			seen[b] = true
			return stale
		})
	}
	if ln.queues[queue] = append(ln.queues[queue], a); len(ln.queues[queue]) == 1 {
		ln.schedule(now)
	}
}

// schedule puts the lane in line behind those that were ready before it.
func (ln *lane) schedule(now schedule.Instant) {
	at := schedule.Never
	switch {
	case ln.accounts == 0:
	case len(ln.queues[newsQueue]) > 0:
		at = max(now, ln.backoff, ln.gathering)
	case len(ln.queues[refreshQueue]) > 0:
		at = max(now, ln.backoff)
	}
	before := ln.receiver.ready.Next()
	if ln.receiver.ready.Set(ln, at); at < before {
		ln.receiver.wake()
	}
}

func (r *Receiver) wake() {
	select {
	case r.Wake <- struct{}{}:
	default:
	}
}

// Receiver returns the receiver of this name in the current config.
func (l *Ledger) Receiver(name string) *Receiver { return l.receivers[name] }

// Configure takes a new config. The caller then has every open case routed
// again. A receiver keeps its history if its kind of sink stays, under its name
// or one of its previous names.
func (l *Ledger) Configure(cfg *config.Config) {
	old := l.receivers
	l.config, l.receivers = cfg, make(map[string]*Receiver, len(cfg.Receivers))
	for _, spec := range cfg.Receivers {
		var r *Receiver
		for _, name := range append([]string{spec.Name}, spec.PreviousNames...) {
			if known := old[name]; known != nil && known.sink == spec.Sink && r == nil {
				r = known
				delete(old, name)
			}
		}
		if r == nil {
			r = &Receiver{Wake: make(chan struct{}, 1), ledger: l, sink: spec.Sink, lanes: map[string]*lane{}}
		}
		r.configure(spec)
		l.receivers[spec.Name] = r
	}
	for _, r := range old {
		r.removed = true
	}
	for _, e := range l.entries {
		l.observer.Touched(e)
		l.tidy(e)
	}
}

func (r *Receiver) configure(spec config.Receiver) {
	r.name, r.previous, r.traits = spec.Name, spec.PreviousNames, spec.Settings.Traits()
	r.unusable = map[string]schedule.Instant{}
	if from := r.traits.TargetFrom; from != nil {
		// The config has checked the expression.
		r.allow = regexp.MustCompile("^(?:" + from.Allow + ")$")
	}
}

// Retry ends the receiver's waits. New settings may have mended a fault, or may
// name a server that has yet to hear of what is firing.
func (r *Receiver) Retry(now schedule.Instant) {
	for _, e := range r.ledger.entries {
		if a := e.account(r, r.traits.Target); a != nil && r.traits.Refresh > 0 {
			a.notBefore = 0
		}
	}
	for _, ln := range r.lanes {
		ln.backoff, ln.failures, ln.limit = 0, 0, 0
		ln.schedule(now)
	}
}

// Hurry ends the group waits, for a last round before a stop.
func (l *Ledger) Hurry(now schedule.Instant) {
	for _, r := range l.receivers {
		r.traits.GroupWait = 0
		for _, ln := range r.lanes {
			ln.gathering = 0
			ln.schedule(now)
		}
	}
}

// peers are the accounts that share a receipt, as violations share a Slack message.
type peers struct {
	count int
	// accounts is nil once there have been too many.
	accounts []*account
}

func (a *account) setReceipt(receipt string) {
	if receipt == a.receipt {
		return
	}
	ln := a.lane
	if p := ln.peers[a.receipt]; p != nil {
		p.accounts = slices.DeleteFunc(p.accounts, func(b *account) bool { return b == a })
		if p.count--; p.count == 0 {
			delete(ln.peers, a.receipt)
		}
	}
	if a.own().receipt = receipt; receipt == "" {
		return
	}
	if ln.peers == nil {
		ln.peers = map[string]*peers{}
	}
	p := ln.peers[receipt]
	if p == nil {
		p = &peers{}
		ln.peers[receipt] = p
	}
	if p.count++; p.count <= sinks.MaxPeers && len(p.accounts) == p.count-1 {
		p.accounts = append(p.accounts, a)
	} else {
		p.accounts = nil
	}
}
