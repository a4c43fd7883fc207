package deliver

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"time"

	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
	"github.com/violation-exporter/violation-exporter/sinks"
)

// backoff is a wait that doubles from first to last.
type backoff struct{ first, last time.Duration }

var (
	passingFault = backoff{250 * time.Millisecond, 30 * time.Second}
	lastingFault = backoff{2 * time.Second, 2 * time.Minute}
	rejection    = backoff{5 * time.Minute, time.Hour}
)

func (b backoff) after(earlierFailures int) time.Duration {
	return min(b.first<<min(earlierFailures, 16), b.last)
}

// The causes of a Failure.
const (
	causeRejected = "rejected"
	causeNoTarget = "no_target"
	causeLimit    = "limit"
)

// maxError is the most characters of an error that are kept with a delivery.
const maxError = 300

func newFailure(cause string, reason violation.Reason, err error, now schedule.Instant) *Failure {
	return &Failure{Cause: cause, Reason: reason, Error: fmt.Sprintf("%.*s", maxError, err), At: now}
}

// Done takes the results of a batch.
func (l *Ledger) Done(b *Batch, results []sinks.Result, now schedule.Instant) {
	dest := b.dest
	if len(results) != len(b.deliveries) {
		results = sinks.All(len(b.deliveries), errors.New("the sink did not answer for every message"))
	}
	// fault is an error of the destination as a whole. answered says that it took or rejected something.
	var fault error
	var answered bool
	for i, d := range b.deliveries {
		if !d.sending {
			continue
		}
		d.sending = false
		m, err := &b.Messages[i], results[i].Err
		if err == nil {
			l.acknowledged(d, m, results[i].Receipt, now)
			answered = true
			continue
		}
		class, wait := sinks.Classify(err)
		if class == sinks.Later {
			d.notBefore = now.Add(max(wait, time.Millisecond))
			d.refreshAt = max(d.refreshAt, d.notBefore)
			continue
		}
		l.metrics.Failed.WithLabelValues(dest.receiver.name, string(class)).Inc()
		switch {
		case class == sinks.BadMessage:
			l.reject(d, m, err, now)
			answered = true
		case class == sinks.NoTarget && dest.hasFallback():
			l.fallBack(d, err, now)
		case class == sinks.NoTarget && d.route == nil && dest.obsolete():
			l.giveUp(d, causeNoTarget, err, now)
		default:
			fault = err
			if class == sinks.Retry && !m.Refresh && d.unconfirmed != m.Reason {
				d.editExtra().unconfirmed = m.Reason
				l.observer.Touched(d.entry)
			}
		}
	}
	if fault != nil {
		l.backOff(dest, len(b.deliveries), answered, fault, now)
	} else if answered {
		l.recovered(dest)
	}
	if b.summary && dest.summarizes() {
		dest.summaryDone(results[0].Err, now)
	}
	// What failed goes to the back, so that one message cannot block those behind it.
	for _, d := range b.deliveries {
		if l.has(d) {
			l.update(d, now)
			l.unblock(d, now)
			l.prune(d.entry)
		}
	}
	dest.schedule(now)
}

func (l *Ledger) acknowledged(d *delivery, m *sinks.Message, receipt string, now schedule.Instant) {
	r := d.dest.receiver
	r.lastSuccess = now
	if receipt != "" || m.Reason == violation.New && !m.Refresh {
		d.setReceipt(receipt)
	}
	if m.Refresh {
		if d.rejected != nil && d.rejected.Reason == "" {
			d.rejected = nil
			l.observer.Touched(d.entry)
		}
		if d.assumed() || !maps.Equal(d.ackedLabels, m.Labels) {
			l.observer.Touched(d.entry)
		}
		d.setAck(acknowledgement{reason: d.ackedReason(), facts: d.ackedFacts()})
	} else {
		r.delivered++
		l.metrics.Delivered.WithLabelValues(r.name, string(m.Reason)).Inc()
		l.metrics.Delay.WithLabelValues(r.name).Observe(now.Sub(d.dueSince).Seconds())
		l.advance(d, acknowledgement{reason: m.Reason, facts: m.Facts}, now)
		d.enforcedUnknown = false
	}
	d.ackedLabels = m.Labels
	d.refreshAt = refreshTime(now, r.traits.Refresh)
}

// reject takes the receiver's refusal of a message. While the violation is open
// the message is tried again slowly, since the receiver may be mended.
func (l *Ledger) reject(d *delivery, m *sinks.Message, err error, now schedule.Instant) {
	r := d.dest.receiver
	switch {
	case m.Refresh:
		d.refreshAt = refreshTime(now, r.traits.Refresh)
		if d.rejected == nil && d.dueSince == 0 {
			l.noteRejection(d, "", err, now)
		}
	case d.entry.Episode.Ended == 0:
		if d.rejected == nil {
			l.noteRejection(d, m.Reason, err, now)
		}
		d.rejected.Error = fmt.Sprintf("%.*s", maxError, err)
		d.notBefore = now.Add(rejection.after(d.rejected.retries))
		d.rejected.retries++
	case m.Reason == violation.New && d.unconfirmed == violation.New:
		// An earlier attempt may have arrived, so the ending must still follow.
		l.advance(d, acknowledgement{reason: violation.New, facts: m.Facts, assumed: true}, now)
		d.ackedLabels = m.Labels
	case m.Reason != violation.New && isFiring(m.Reason):
		// The violation ended during the send, and its ending takes this one's place.
	default:
		l.giveUp(d, causeRejected, err, now)
	}
}

func (l *Ledger) noteRejection(d *delivery, reason violation.Reason, err error, now schedule.Instant) {
	d.editExtra().rejected = newFailure(causeRejected, reason, err, now)
	l.observer.Touched(d.entry)
	l.log.Error("notification rejected, and will be tried again", "receiver", d.dest.receiver.name, "target", d.dest.target,
		"fingerprint", d.entry.Episode.Fingerprint(), "error", err)
}

// giveUp drops all that a delivery has yet to send, and keeps the cause.
func (l *Ledger) giveUp(d *delivery, cause string, err error, now schedule.Instant) {
	r := d.dest.receiver
	r.givenUp++
	l.metrics.GivenUp.WithLabelValues(r.name, cause).Inc()
	if cause != causeLimit {
		// The limit has a log line of its own, which a flood cannot multiply.
		l.log.Error("notification given up", "receiver", r.name, "target", d.dest.target, "fingerprint", d.entry.Episode.Fingerprint(), "error", err)
	}
	l.stopSending(d, newFailure(cause, d.due(now), err, now), now)
}

func (l *Ledger) stopSending(d *delivery, failure *Failure, now schedule.Instant) {
	if d.firing() {
		// The receiver sees the gap, if the violation ever comes back to it.
		d.sequence++
	}
	x := d.editExtra()
	x.givenUp, x.rejected, x.unconfirmed = failure, nil, ""
	d.newPending, d.sending, d.dueSince, d.queued = false, false, 0, notQueued
	l.timers.Set(d, schedule.Never)
	l.observer.Touched(d.entry)
	l.unblock(d, now)
}

// backOff delays a destination after a fault, and halves its batches, in case it
// is their size or one of their messages that fails.
func (l *Ledger) backOff(dest *destination, size int, answered bool, fault error, now schedule.Instant) {
	class, least := sinks.Classify(fault)
	pace := passingFault
	if class != sinks.Retry {
		pace = lastingFault
	} else if least == 0 {
		dest.limit = max(size/2, 1)
	}
	if answered {
		dest.failures = 0
	}
	wait := pace.after(dest.failures)
	wait = max(wait/2+rand.N(wait/2), least)
	dest.failures++
	// A lasting fault is logged at ever longer intervals.
	powerOfTwo := dest.failures&(dest.failures-1) == 0
	if powerOfTwo && (!answered || dest.err == nil) {
		l.log.Warn("delivery failed", "receiver", dest.receiver.name, "target", dest.target, "class", class, "retry_in", wait.Round(time.Millisecond), "error", fault)
	}
	dest.err, dest.retryAt = fault, now.Add(wait)
}

// recovered ends a destination's backoff, and lets its batches grow again.
func (l *Ledger) recovered(dest *destination) {
	if dest.err != nil {
		l.log.Info("receiver is back", "receiver", dest.receiver.name, "target", dest.target)
	}
	dest.limit *= 2
	// Many failures in a row were an outage, and nothing to do with size.
	if dest.limit >= dest.receiver.traits.MaxBatch || dest.failures > 3 || dest.limit <= 2 {
		dest.limit = 0
	}
	dest.failures, dest.err = 0, nil
}
