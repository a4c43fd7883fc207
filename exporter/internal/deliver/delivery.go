package deliver

import (
	"maps"
	"slices"
	"time"
	"unique"

	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
	"github.com/violation-exporter/violation-exporter/routes"
)

// delivery is where one episode stands with one destination.
type delivery struct {
	entry *Entry
	dest  *destination
	// route is nil if routing does not lead here, or no longer does.
	route  *routes.Route
	labels map[string]string
	// hold is nil unless something keeps firing notifications back. It stays as it was when the episode ends.
	hold *Hold

	// These three describe the last acknowledged notification.
	ack         unique.Handle[acknowledgement]
	ackedAt     schedule.Instant
	ackedLabels map[string]string

	// dueSince is when a notification became due, and zero while none is.
	dueSince schedule.Instant
	// notBefore is the earliest time of its next attempt, after pacing, a rejection or a save.
	notBefore schedule.Instant
	refreshAt schedule.Instant
	*extra
	schedule.Slot
	sequence uint32
	// savesAwaited counts the delivery's places in the lists of writeAhead.
	savesAwaited uint16
	queued       queueKind
	// endingDue says that what is due is an ending.
	endingDue bool
	// newPending says that the beginning has yet to be acknowledged. It stays set if the episode ends first.
	newPending bool
	// skipEnding is the route's send_resolved: false, which outlives the route.
	skipEnding bool
	sending    bool
	// enforcedUnknown says that it was restored from a version that did not store Facts.Enforced.
	enforcedUnknown bool
}

// acknowledgement is much the same for all deliveries, so they share a few copies.
type acknowledgement struct {
	reason violation.Reason
	facts  violation.Facts
	// assumed says that the notification counts as acknowledged, without proof that it arrived.
	assumed bool
}

var unacknowledged = unique.Make(acknowledgement{})

func (d *delivery) ackedReason() violation.Reason { return d.ack.Value().reason }
func (d *delivery) ackedFacts() violation.Facts   { return d.ack.Value().facts }
func (d *delivery) assumed() bool                 { return d.ack.Value().assumed }

func (d *delivery) setAck(a acknowledgement) {
	if a != d.ack.Value() {
		d.ack = unique.Make(a)
	}
}

// noteEnforced has the destination count as knowing whether the policy is enforced.
func (d *delivery) noteEnforced() {
	ack := d.ack.Value()
	ack.facts.Enforced, d.enforcedUnknown = d.entry.Episode.Facts().Enforced, false
	d.setAck(ack)
}

// extra is what few deliveries need. Those that need none share noExtra.
type extra struct {
	// receipt is what the sink last returned.
	receipt string
	// unconfirmed is the reason of a notification that was not acknowledged and
	// may have arrived. It is sent again even if it stops being news.
	unconfirmed violation.Reason
	// rejected is the receiver's refusal of a notification that will be tried again.
	rejected *Failure
	// givenUp is the failure after which nothing more was sent.
	givenUp  *Failure
	fallback FallbackReason
}

var noExtra = &extra{}

// editExtra returns the delivery's extra fields for writing.
func (d *delivery) editExtra() *extra {
	if d.extra == noExtra {
		d.extra = &extra{}
	}
	return d.extra
}

func isFiring(reason violation.Reason) bool {
	return reason == violation.New || reason == violation.Changed || reason == violation.Repeat
}

func isEnding(reason violation.Reason) bool { return reason != "" && !isFiring(reason) }

// firing reports whether the destination knows the violation as open, and is still to get its ending.
func (d *delivery) firing() bool { return isFiring(d.ackedReason()) && d.givenUp == nil }

func (d *delivery) unfinished() bool { return d.newPending || d.sending || d.firing() }

// difference returns the notification that would bring the destination up to date, if it needs one.
func (d *delivery) difference() violation.Reason {
	episode := d.entry.Episode
	switch {
	case !d.firing() && !d.newPending:
		return ""
	case !d.firing() && d.hold != nil && episode.Ended == 0:
		return ""
	case !d.firing():
		return violation.New
	case episode.Ended != 0:
		return episode.Reason()
	case d.route == nil || d.unconfirmed == violation.Rerouted:
		return violation.Rerouted
	case d.hold != nil:
		return ""
	case d.ackedFacts() != episode.Facts() || d.unconfirmed == violation.Changed:
		return violation.Changed
	default:
		return ""
	}
}

// due returns the reason of the notification that is due, if one is.
func (d *delivery) due(now schedule.Instant) violation.Reason {
	reason := d.difference()
	if reason == "" && now >= d.repeatAt() {
		return violation.Repeat
	}
	return reason
}

func (d *delivery) repeatAt() schedule.Instant {
	// What is about to end is not worth a reminder.
	if !d.firing() || d.hold != nil || d.route == nil || d.route.RepeatInterval == 0 || d.entry.Episode.Reason() != "" {
		return schedule.Never
	}
	return d.ackedAt.Add(d.route.RepeatInterval)
}

// update works out what the delivery has to send. It queues that, or sets a timer for when there may be something.
func (l *Ledger) update(d *delivery, now schedule.Instant) {
	if d.sending || d.dest.receiver.removed {
		return
	}
	wake := schedule.Never
	if d.entry.Episode.Ended == 0 {
		wake = min(l.updateHold(d, now), l.learnEnforced(d, now))
		// A beginning that may have arrived outlasts a hold or a new route, since its ending must follow it.
		wanted := d.route != nil && d.hold == nil
		pending := !d.firing() && (wanted || d.unconfirmed == violation.New)
		if pending != d.newPending {
			d.newPending = pending
			l.observer.Touched(d.entry)
		}
	}
	reason := d.due(now)
	if isEnding(reason) && d.skipEnding {
		l.advance(d, acknowledgement{reason, d.ackedFacts(), d.assumed()}, now)
		l.unblock(d, now)
		reason = ""
	}
	if d.dest.summarizes() {
		l.awaitSummary(d, now)
		l.timers.Set(d, wake)
		return
	}
	l.setDue(d, reason, now)

	refreshes := d.dest.receiver.traits.Refresh > 0 && d.firing()
	relabelled := reason == "" && d.hold == nil && d.rejected == nil && !maps.Equal(d.labels, d.ackedLabels)
	switch {
	case reason != "" && now >= d.notBefore && !d.blocked():
		d.dest.push(d, newsQueue, now)
	case refreshes && (now >= d.refreshAt || relabelled):
		d.dest.push(d, refreshQueue, now)
	default:
		d.queued = notQueued
		if refreshes {
			wake = min(wake, d.refreshAt)
		}
	}
	if reason == "" {
		wake = min(wake, d.repeatAt())
	} else if now < d.notBefore {
		wake = min(wake, d.notBefore)
	}
	l.timers.Set(d, wake)
}

// setDue notes since when reason has been due, and forgets a rejection that was of something else.
func (l *Ledger) setDue(d *delivery, reason violation.Reason, now schedule.Instant) {
	if d.rejected != nil && d.rejected.Reason != reason {
		d.rejected, d.notBefore = nil, 0
		l.observer.Touched(d.entry)
	}
	if d.rejected != nil && d.entry.Episode.Ended != 0 {
		// Its last attempt is made at once, so that the next episode does not wait behind it.
		d.notBefore = min(d.notBefore, now)
	}
	endingWasDue := d.endingDue
	d.endingDue = isEnding(reason)
	switch {
	case reason == "" && d.dueSince != 0:
		d.dueSince = 0
		l.observer.Touched(d.entry)
	case reason != "" && d.dueSince == 0:
		d.dueSince, d.notBefore = now, 0
		if reason == violation.New && d.unconfirmed == "" {
			// See notificationID.
			d.noteEnforced()
		}
		l.observer.Touched(d.entry)
		l.awaitSave(d, reason, now)
	case d.endingDue && !endingWasDue:
		// It takes the place of a change that was still to be sent.
		l.awaitSave(d, reason, now)
	}
}

// enforcedGrace is how long a new leader gives the tracker to learn which policies are enforced.
const enforcedGrace = 5 * time.Minute

// learnEnforced keeps an upgrade from being a change: what is first learnt of
// Enforced counts as known to the destination. It returns when to be called again.
func (l *Ledger) learnEnforced(d *delivery, now schedule.Instant) schedule.Instant {
	if !d.enforcedUnknown || l.startedAt == 0 {
		return schedule.Never
	}
	deadline := l.startedAt.Add(enforcedGrace)
	if !d.entry.Episode.Facts().Enforced && now < deadline {
		return deadline
	}
	d.noteEnforced()
	l.observer.Touched(d.entry)
	return schedule.Never
}

// unfinishedAt returns the entry's delivery to dest, if that has something left to send.
func (e *Entry) unfinishedAt(dest *destination) *delivery {
	i := slices.IndexFunc(e.deliveries, func(d *delivery) bool { return d.dest == dest && d.unfinished() })
	if i < 0 {
		return nil
	}
	return e.deliveries[i]
}

// blocked reports whether an earlier episode has yet to be sent to this destination.
func (d *delivery) blocked() bool {
	for e := d.entry.earlier; e != nil; e = e.earlier {
		if e.unfinishedAt(d.dest) != nil {
			return true
		}
	}
	return false
}

// unblock lets the next episode follow one that has been sent to its end.
func (l *Ledger) unblock(d *delivery, now schedule.Instant) {
	if d.unfinished() {
		return
	}
	for e := d.entry.later; e != nil; e = e.later {
		if next := e.unfinishedAt(d.dest); next != nil {
			l.update(next, now)
			return
		}
	}
}

// advance moves a delivery past a notification.
func (l *Ledger) advance(d *delivery, ack acknowledgement, now schedule.Instant) {
	d.setAck(ack)
	d.ackedAt, d.dueSince, d.newPending = now, 0, false
	d.sequence++
	if d.extra != noExtra {
		d.unconfirmed, d.rejected, d.givenUp = "", nil, nil
	}
	l.observer.Touched(d.entry)
}

// refreshTime is on a grid, so that refreshes travel together.
func refreshTime(now schedule.Instant, interval time.Duration) schedule.Instant {
	return now.Add(interval).Truncate(max(interval/4, 1))
}

func (e *Entry) addDelivery(r *Receiver, target string) *delivery {
	d := &delivery{entry: e, dest: r.destination(target), ack: unacknowledged, extra: noExtra}
	d.dest.deliveries++
	e.deliveries = append(e.deliveries, d)
	return d
}

func (e *Entry) delivery(r *Receiver, target string) *delivery {
	for _, d := range e.deliveries {
		if d.dest.receiver == r && d.dest.target == target {
			return d
		}
	}
	return nil
}

// release takes a delivery out of everything but its entry.
func (l *Ledger) release(d *delivery) {
	l.timers.Set(d, schedule.Never)
	d.queued, d.sending = notQueued, false
	d.setReceipt("")
	delete(d.dest.summarized, d)
	d.dest.deliveries--
	if d.dest.deliveries == 0 {
		d.dest.receiver.dropDestination(d.dest)
	}
}
