package deliver

import (
	"maps"
	"slices"
	"time"

	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
	"github.com/violation-exporter/violation-exporter/routes"
)

// account is where one episode stands with one destination.
type account struct {
	schedule.Slot
	entry *Entry
	lane  *lane
	// route is nil if routing does not lead here, or no longer does.
	route  *routes.Route
	labels map[string]string

	// told is the reason of the last acknowledged notification, at its time, and
	// facts and heardLabels are what it said.
	told        violation.Reason
	at          schedule.Instant
	facts       violation.Facts
	heardLabels map[string]string
	// dueSince is when the account began to have news; zero while it has none.
	dueSince schedule.Instant
	// notBefore is the time that a pacing sink asked for or, with no news, that of the next refresh.
	notBefore schedule.Instant
	*extra
	sequence uint32
	hold     hold
	queued   queueKind
	// owed says that the beginning is due, and stays due if the episode ends first.
	owed bool
	// silentEnd is the route's send_resolved: false, which outlives the route.
	silentEnd bool
	sending   bool
}

// extra is what few accounts need. Those that need none share noExtra.
type extra struct {
	// receipt is the sink's. insteadOf is the target that this fallback stands in for.
	receipt, insteadOf string
	// problem says why the last notification was given up.
	problem string
	// unsure is the reason of a notification that was not acknowledged, and may
	// have arrived. It is seen through even if it stops being news.
	unsure violation.Reason
}

var noExtra = &extra{}

func (a *account) own() *extra {
	if a.extra == noExtra {
		a.extra = &extra{}
	}
	return a.extra
}

// firing reports whether the destination believes that the violation is open.
func (a *account) firing() bool {
	return a.told == violation.New || a.told == violation.Changed || a.told == violation.Repeat
}

func (a *account) unfinished() bool { return a.owed || a.sending || a.firing() }

// news returns what the destination has yet to hear, if anything. It is a pure
// function of the case, the account and the time.
func (a *account) news(now schedule.Instant) violation.Reason {
	c := a.entry.Case
	switch {
	case !a.firing() && a.owed:
		return violation.New
	case !a.firing():
		return ""
	case c.Ended != 0:
		return c.Reason
	case a.route == nil || a.unsure == violation.Rerouted:
		return violation.Rerouted
	case a.hold != notHeld:
		return ""
	case a.facts != c.Facts || a.unsure == violation.Changed:
		return violation.Changed
	case now >= a.repeatAt():
		return violation.Repeat
	default:
		return ""
	}
}

func (a *account) repeatAt() schedule.Instant {
	// What is about to end is not worth a reminder.
	if a.route == nil || a.route.RepeatInterval == 0 || a.entry.Case.Reason != "" {
		return schedule.Never
	}
	return a.at.Add(a.route.RepeatInterval)
}

// settle queues the account if it has work, and otherwise sets the time at which it may.
func (l *Ledger) settle(a *account, now schedule.Instant) {
	if a.sending || a.lane.receiver.removed {
		return
	}
	wake := schedule.Never
	if c, owed := a.entry.Case, a.owed; c.Ended == 0 {
		wake = l.applyHold(a, now)
		a.owed = !a.firing() && a.route != nil && a.hold == notHeld || a.owed && a.route == nil && a.unsure == violation.New
		if a.owed != owed {
			l.observer.Touched(a.entry)
		}
	}
	reason := a.news(now)
	if reason != "" && ending(reason) && a.silentEnd {
		l.acknowledge(a, reason, now)
		l.unblock(a, now)
		reason = ""
	}

	switch refreshes := a.lane.receiver.traits.Refresh > 0 && a.firing(); {
	case reason != "":
		if a.dueSince == 0 {
			a.dueSince, a.notBefore = now, 0
		}
		if now < a.notBefore {
			wake = min(wake, a.notBefore)
		} else if !a.blocked() {
			a.lane.push(a, newsQueue, now)
		}
	case refreshes && (now >= a.notBefore || a.hold == notHeld && !maps.Equal(a.labels, a.heardLabels)):
		a.dueSince = 0
		a.lane.push(a, refreshQueue, now)
	default:
		if a.dueSince, a.queued = 0, notQueued; refreshes {
			wake = min(wake, a.notBefore)
		}
		if a.firing() && a.hold == notHeld {
			wake = min(wake, a.repeatAt())
		}
	}
	l.timers.Set(a, wake)
}

func ending(reason violation.Reason) bool {
	return reason != violation.New && reason != violation.Changed && reason != violation.Repeat
}

// blocked reports whether an earlier episode has yet to be told to this receiver.
func (a *account) blocked() bool {
	for e := a.entry.earlier; e != nil; e = e.earlier {
		if slices.ContainsFunc(e.accounts, func(b *account) bool { return b.lane == a.lane && b.unfinished() }) {
			return true
		}
	}
	return false
}

// unblock lets the next episode follow one that has been told to its end.
func (l *Ledger) unblock(a *account, now schedule.Instant) {
	for e := a.entry.later; e != nil && !a.unfinished(); e = e.later {
		if i := slices.IndexFunc(e.accounts, func(b *account) bool { return b.lane == a.lane && b.unfinished() }); i >= 0 {
			l.settle(e.accounts[i], now)
			return
		}
	}
}

// acknowledge records that the destination has heard reason, or never will.
func (l *Ledger) acknowledge(a *account, reason violation.Reason, now schedule.Instant) {
	a.told, a.at, a.dueSince, a.owed = reason, now, 0, false
	if a.unsure != "" {
		a.unsure = ""
	}
	a.sequence++
	l.observer.Touched(a.entry)
}

// abandon gives up all that an account has yet to tell.
func (l *Ledger) abandon(a *account, why string, now schedule.Instant) {
	if !a.unfinished() {
		return
	}
	a.own().problem = why
	if a.firing() {
		l.acknowledge(a, violation.Rerouted, now)
	}
	a.owed, a.sending, a.dueSince, a.queued = false, false, 0, notQueued
	l.timers.Set(a, schedule.Never)
	l.unblock(a, now)
}

// refreshTime is on a grid, so that refreshes travel together.
func refreshTime(now schedule.Instant, interval time.Duration) schedule.Instant {
	return now.Add(interval).Truncate(max(interval/4, 1))
}

func (l *Ledger) open(e *Entry, r *Receiver, target string) *account {
	a := &account{entry: e, lane: r.lane(target), extra: noExtra}
	a.lane.accounts++
	e.accounts = append(e.accounts, a)
	return a
}

// close takes an account out of everything but its entry.
func (l *Ledger) close(a *account) {
	l.timers.Set(a, schedule.Never)
	a.queued, a.sending = notQueued, false
	a.setReceipt("")
	if a.lane.accounts--; a.lane.accounts == 0 {
		a.lane.receiver.dropLane(a.lane)
	}
}
