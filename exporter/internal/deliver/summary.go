package deliver

import (
	"time"

	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
	"github.com/violation-exporter/violation-exporter/exporter/internal/status"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
	"github.com/violation-exporter/violation-exporter/sinks"
)

// A receiver with a Summary trait does not use the queues. Each of its
// destinations becomes ready at the schedule's first time after its last
// summary, and then takes one batch with all that is open or has ended.
//
// The time of the last summary is saved with each of the destination's
// deliveries, so a restart computes the same next time: one that has passed is
// made up for once, and one that was sent is not sent again.

const heldForSummary = "summary"

// summaryPeriod is the time that a destination's next summary covers.
type summaryPeriod struct {
	// since is the time of the last summary, or of the destination's first delivery.
	since schedule.Instant
	// until is the schedule's next time, or zero if that has yet to be worked out.
	until schedule.Instant
}

func (dest *destination) summarizes() bool { return dest.receiver.traits.Summary != nil }

// nextSummary returns when the destination's next summary is due.
func (dest *destination) nextSummary(now schedule.Instant) schedule.Instant {
	period := &dest.period
	if period.since == 0 {
		period.since = now
	}
	if period.until == 0 {
		period.until = schedule.Never
		if next := dest.receiver.traits.Summary.Next(period.since.Time()); !next.IsZero() {
			period.until = schedule.At(next)
		}
	}
	return period.until
}

// resetSummaries follows a new config, which may have another schedule or none.
func (r *Receiver) resetSummaries() {
	for _, dest := range r.destinations {
		dest.period.until = 0
		if !dest.summarizes() {
			dest.period.since, dest.summarized = 0, nil
			continue
		}
		for _, queue := range [...]queueKind{newsQueue, refreshQueue} {
			for _, d := range dest.queues[queue] {
				if d.queued != notQueued {
					dest.addToSummary(d)
				}
			}
			dest.queues[queue] = nil
		}
	}
}

// summaryReason returns what the next summary says of the delivery, if anything.
func (d *delivery) summaryReason() violation.Reason {
	reason := d.difference()
	switch {
	case reason == violation.New && d.entry.Episode.Ended != 0:
		// It came and went between two summaries.
		return d.entry.Episode.Reason()
	case reason == "" && d.firing() && d.hold == nil:
		return violation.Repeat
	default:
		return reason
	}
}

// awaitSummary stands in for queueing. A delivery is due only from its
// summary's first attempt, so that waiting for the schedule is no backlog.
func (l *Ledger) awaitSummary(d *delivery, now schedule.Instant) {
	if d.newPending && d.skipEnding && d.entry.Episode.Ended != 0 {
		d.newPending = false
		l.observer.Touched(d.entry)
	}
	if d.summaryReason() == "" {
		l.setDue(d, "", now)
	}
	d.dest.addToSummary(d)
	d.dest.schedule(now)
}

func (dest *destination) addToSummary(d *delivery) {
	if dest.summarized == nil {
		dest.summarized = map[*delivery]struct{}{}
	}
	dest.summarized[d] = struct{}{}
	d.queued = notQueued
}

// fillSummary returns a destination's summary. With nothing to tell it is
// empty, and the next period begins.
func (l *Ledger) fillSummary(dest *destination, now schedule.Instant) *Batch {
	b := &Batch{Target: dest.target, Timeout: dest.receiver.traits.Timeout, dest: dest, summary: true}
	if now < dest.nextSummary(now) {
		return b
	}
	for d := range dest.summarized {
		// Its record holds the period, which is about to move.
		l.observer.Touched(d.entry)
		l.update(d, now)
		reason := d.summaryReason()
		if reason == "" {
			continue
		}
		l.setDue(d, reason, now)
		d.sending = true
		l.timers.Set(d, schedule.Never)
		b.deliveries = append(b.deliveries, d)
		b.Messages = append(b.Messages, l.summaryMessage(d, reason))
	}
	if len(b.deliveries) == 0 {
		dest.period = summaryPeriod{since: now}
	}
	return b
}

func (l *Ledger) summaryMessage(d *delivery, reason violation.Reason) sinks.Message {
	m := sinks.Message{Notification: l.lastAcked(d), Since: d.dest.period.since.Time()}
	if d.firing() {
		m.Heard = &sinks.Heard{Facts: d.ackedFacts(), Labels: d.ackedLabels}
	} else {
		m.Facts, m.Labels = d.entry.Episode.Facts(), orEmpty(d.labels)
	}
	d.describeNews(&m.Notification, reason)
	m.ID = notificationID(&m.Notification, d.dest.target, false)
	return m
}

// summaryDone begins the next period, unless the summary is to be tried again.
// A summary is one message, so its results are all the same.
func (dest *destination) summaryDone(err error, now schedule.Instant) {
	class, wait := sinks.Classify(err)
	switch {
	case err == nil, class == sinks.BadMessage:
		dest.period = summaryPeriod{since: now}
	case class == sinks.Later:
		dest.retryAt = now.Add(max(wait, time.Millisecond))
	}
}

// restorePeriod keeps the latest of the times that the destination's deliveries were saved with.
func (dest *destination) restorePeriod(since schedule.Instant) {
	if dest.summarizes() && since > dest.period.since {
		dest.period = summaryPeriod{since: since}
	}
}

// inheritPeriod lets a fallback that had no deliveries post at once the summary
// that failed elsewhere. One that has a period keeps to it.
func (dest *destination) inheritPeriod(from *destination) {
	if dest.period.since == 0 {
		dest.period.since = from.period.since
	}
}

// waitsForSummary reports whether the destination has yet to hear some news of the delivery.
func (d *delivery) waitsForSummary() bool {
	return d.dest.summarizes() && d.difference() != ""
}

func (d *delivery) explainSummary(now schedule.Instant) (hold status.Hold, why string) {
	at := d.dest.nextSummary(now)
	return status.Hold{Cause: heldForSummary, Until: at.Time()}, "It will be in the summary at " + clockTime(at) + "."
}
