package deliver

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"maps"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
	"github.com/violation-exporter/violation-exporter/sinks"
)

// The waits after a failure double from the first to the last.
const (
	firstRetry, lastRetry   = 250 * time.Millisecond, 30 * time.Second
	firstPerson, lastPerson = 2 * time.Second, 2 * time.Minute
)

// Batch is what one Send gets.
type Batch struct {
	Target   string
	Timeout  time.Duration
	Messages []sinks.Message

	lane     *lane
	accounts []*account
}

// Take returns the receiver's next batch or, if none is ready, when to ask
// again. Each batch must be Done before the next is taken.
func (l *Ledger) Take(r *Receiver, now schedule.Instant) (*Batch, schedule.Instant) {
	for !r.removed {
		ln, ok := r.ready.Pop(now)
		if !ok {
			return nil, r.ready.Next()
		}
		if b := l.fill(ln, now); len(b.accounts) > 0 {
			return b, now
		}
		ln.schedule(now)
	}
	return nil, schedule.Never
}

func (l *Ledger) fill(ln *lane, now schedule.Instant) *Batch {
	b := &Batch{Target: ln.target, Timeout: ln.receiver.traits.Timeout, lane: ln}
	limit := ln.receiver.traits.MaxBatch
	if ln.limit > 0 {
		limit = min(limit, ln.limit)
	}
	b.Messages = make([]sinks.Message, 0, min(limit, len(ln.queues[newsQueue])+len(ln.queues[refreshQueue])))
	order := [...]queueKind{newsQueue, refreshQueue}
	if ln.failures%2 == 1 {
		// One message that keeps failing must not let every other alert lapse.
		order = [...]queueKind{refreshQueue, newsQueue}
	}
	for _, queue := range order {
		for len(ln.queues[queue]) > 0 && len(b.accounts) < limit {
			a := ln.queues[queue][0]
			ln.queues[queue][0], ln.queues[queue] = nil, ln.queues[queue][1:]
			if a.queued != queue {
				continue
			}
			// A hold may have begun while it waited.
			if l.settle(a, now); a.queued != queue {
				continue
			}
			a.queued, a.sending = notQueued, true
			l.timers.Set(a, schedule.Never)
			b.accounts, b.Messages = append(b.accounts, a), append(b.Messages, l.message(a, now))
		}
	}
	return b
}

func (l *Ledger) message(a *account, now schedule.Instant) sinks.Message {
	c := a.entry.Case
	m := sinks.Message{Notification: l.heard(a), Receipt: a.receipt}
	if a.firing() {
		m.Heard = &sinks.Heard{Facts: a.facts, Labels: a.heardLabels}
		if p := a.lane.peers[a.receipt]; p != nil {
			for _, peer := range p.accounts {
				if peer != a {
					m.Peers = append(m.Peers, l.heard(peer))
				}
			}
		}
	} else {
		// What comes back to a destination after being rerouted starts afresh.
		m.Receipt = ""
	}
	reason := a.news(now)
	if m.Refresh = reason == ""; !m.Refresh {
		m.Sequence++
		m.Reason, m.Status, m.Time, m.ResolvedAt = reason, violation.Firing, a.dueSince.Time(), time.Time{}
	}
	switch {
	case m.Refresh && a.hold != notHeld:
	case m.Refresh:
		m.Labels = orEmpty(a.labels)
	case ending(reason):
		if m.Status = violation.Resolved; c.Ended != 0 {
			m.Time = c.Ended.Time()
		}
		m.ResolvedAt = m.Time
	default:
		if m.Facts, m.Labels = c.Facts, orEmpty(a.labels); c.Ended != 0 {
			m.Time = c.Changed.Time()
		}
	}
	m.ID = id(&m.Notification, a.lane.target)
	return m
}

// heard returns the violation as the destination last heard of it.
func (l *Ledger) heard(a *account) violation.Notification {
	var n violation.Notification
	l.tracker.Describe(a.entry.Case, &n)
	n.Receiver, n.Sequence, n.Time = a.lane.receiver.name, int(a.sequence), a.at.Time()
	n.Status, n.Reason, n.Facts, n.Labels = violation.Firing, a.told, a.facts, orEmpty(a.heardLabels)
	if ending(a.told) {
		n.Status, n.ResolvedAt = violation.Resolved, n.Time
	}
	return n
}

var noLabels = map[string]string{}

// orEmpty makes the record say {} and never null.
func orEmpty(labels map[string]string) map[string]string {
	if labels == nil {
		return noLabels
	}
	return labels
}

// id is made of what the notification says, so that a retry has the same one
// even after a restart, and different news never does.
func id(n *violation.Notification, target string) string {
	text := make([]byte, 0, 192)
	for _, part := range [...]string{
		n.Fingerprint, n.Episode, n.Receiver, target, strconv.Itoa(n.Sequence), string(n.Reason),
		string(n.Action), strconv.FormatBool(n.Blocked), strconv.FormatBool(n.Stuck), string(n.Severity),
	} {
		text = append(append(text, part...), 0)
	}
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:16])
}

// Done takes the results of a batch.
func (l *Ledger) Done(b *Batch, results []sinks.Result, now schedule.Instant) {
	ln, r := b.lane, b.lane.receiver
	if len(results) != len(b.accounts) {
		results = sinks.All(len(b.accounts), errors.New("the sink did not answer for every message"))
	}
	var failure error
	var progress bool
	for i, a := range b.accounts {
		if !a.sending {
			continue
		}
		a.sending = false
		m, err := &b.Messages[i], results[i].Err
		if err == nil {
			l.delivered(a, m, results[i].Receipt, now)
			progress = true
			continue
		}
		class, wait := sinks.Classify(err)
		if class == sinks.Later {
			a.notBefore = now.Add(max(wait, time.Millisecond))
			continue
		}
		l.metrics.Failed.WithLabelValues(r.name, string(class)).Inc()
		switch {
		case class == sinks.BadMessage:
			l.log.Error("notification given up", "receiver", r.name, "target", ln.target, "fingerprint", m.Fingerprint, "error", err)
			l.passed(a, m, now)
			a.own().problem = "Given up: " + err.Error()
		case class == sinks.NoTarget && l.fallBack(a, now):
		case class == sinks.NoTarget && a.route == nil && ln.target != r.traits.Target && r.traits.TargetFrom == nil:
			// The config has moved on from this target, so nobody is going to mend it.
			l.abandon(a, "Given up: "+err.Error(), now)
		default:
			if failure = err; class == sinks.Retry && !m.Refresh && a.unsure != m.Reason {
				a.own().unsure = m.Reason
				l.observer.Touched(a.entry)
			}
		}
	}
	l.pace(ln, len(b.accounts), progress, failure, now)
	// What failed goes to the back, so that one message cannot block those behind it.
	for _, a := range b.accounts {
		if l.entries[a.entry.Case] == a.entry && a.entry.account(r, ln.target) == a {
			l.settle(a, now)
			l.unblock(a, now)
			l.tidy(a.entry)
		}
	}
	ln.schedule(now)
}

func (l *Ledger) delivered(a *account, m *sinks.Message, receipt string, now schedule.Instant) {
	r := a.lane.receiver
	if r.lastSuccess = now; !m.Refresh {
		r.delivered++
		l.metrics.Delivered.WithLabelValues(r.name, string(m.Reason)).Inc()
		l.metrics.Delay.WithLabelValues(r.name).Observe(now.Sub(a.dueSince).Seconds())
	}
	if receipt != "" || m.Reason == violation.New {
		a.setReceipt(receipt)
	}
	if a.problem != "" {
		a.problem = ""
	}
	l.passed(a, m, now)
}

// passed moves an account past a message.
func (l *Ledger) passed(a *account, m *sinks.Message, now schedule.Instant) {
	if !m.Refresh {
		l.acknowledge(a, m.Reason, now)
	} else if !maps.Equal(a.heardLabels, m.Labels) {
		l.observer.Touched(a.entry)
	}
	a.facts, a.heardLabels = m.Facts, m.Labels
	a.notBefore = refreshTime(now, a.lane.receiver.traits.Refresh)
}

// pace backs a lane off after a failure, and halves its batches, in case it is
// their size or one of their messages that fails.
func (l *Ledger) pace(ln *lane, size int, progress bool, failure error, now schedule.Instant) {
	r := ln.receiver
	if failure == nil {
		if !progress {
			return
		}
		if ln.err != nil {
			l.log.Info("receiver is back", "receiver", r.name, "target", ln.target)
		}
		// Many failures in a row were an outage, and nothing to do with size.
		if ln.limit *= 2; ln.limit >= r.traits.MaxBatch || ln.failures > 3 || ln.limit <= 2 {
			ln.limit = 0
		}
		ln.failures, ln.err = 0, nil
		return
	}
	class, least := sinks.Classify(failure)
	first, last := firstRetry, lastRetry
	if class != sinks.Retry {
		first, last = firstPerson, lastPerson
	} else if least == 0 {
		ln.limit = max(size/2, 1)
	}
	if progress {
		ln.failures = 0
	}
	wait := min(first<<min(ln.failures, 16), last)
	wait = max(wait/2+rand.N(wait/2), least)
	// A lasting fault is logged at ever longer intervals.
	if ln.failures++; ln.failures&(ln.failures-1) == 0 && (!progress || ln.err == nil) {
		l.log.Warn("delivery failed", "receiver", r.name, "target", ln.target, "class", class, "retry_in", wait.Round(time.Millisecond), "error", failure)
	}
	ln.err, ln.backoff = failure, now.Add(wait)
}
