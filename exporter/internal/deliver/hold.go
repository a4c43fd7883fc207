package deliver

import (
	"time"

	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
	"github.com/violation-exporter/violation-exporter/routes"
)

// hold is what keeps a firing notification back. Endings are never held.
type hold uint8

const (
	notHeld hold = iota
	heldForTime
	heldForCount
	heldByInterval
	heldByMute
)

func (h hold) String() string {
	return [...]string{"", "for", "min_count", "time_interval", "mute"}[h]
}

// applyHold sets the account's hold, and returns when to look at it again.
func (l *Ledger) applyHold(a *account, now schedule.Instant) schedule.Instant {
	was, until := a.hold, schedule.Never
	if a.hold = notHeld; a.route == nil {
		return until
	}
	// A receiver that is reached twice is told as soon as either route allows.
	a.hold, until = l.routeHold(a, a.route, now)
	for _, stop := range a.entry.stops {
		if a.hold != notHeld && stop != a.route && stop.Receiver == a.route.Receiver {
			other, otherUntil := l.routeHold(a, stop, now)
			if until = min(until, otherUntil); other == notHeld {
				a.hold, until = notHeld, schedule.Never
			}
		}
	}
	if mute := l.mute(a, now); mute != nil {
		a.hold, until = heldByMute, schedule.At(mute.Expires)
	}
	if a.hold == notHeld && !a.firing() && a.entry.Case.Reason != "" {
		// What was held back is told only if it is still true.
		a.hold = was
	}
	if a.hold != notHeld && a.hold != was && (!a.firing() || a.facts != a.entry.Case.Facts) {
		l.metrics.Muted.WithLabelValues(a.lane.receiver.name, a.hold.String()).Inc()
	}
	return until
}

func (l *Ledger) routeHold(a *account, route *routes.Route, now schedule.Instant) (hold, schedule.Instant) {
	c := a.entry.Case
	switch ripe := c.Opened.Add(route.For); {
	case !a.firing() && now < ripe:
		return heldForTime, ripe
	case !a.firing() && c.Count() < route.MinCount:
		return heldForCount, schedule.Never
	case route.Quiet(now.Time()):
		// Intervals begin and end on the minute.
		return heldByInterval, now.Add(time.Minute).Truncate(time.Minute)
	default:
		return notHeld, schedule.Never
	}
}

func (l *Ledger) mute(a *account, now schedule.Instant) *routes.Mute {
	if len(l.config.Tree.Mutes()) == 0 {
		return nil
	}
	return l.config.Tree.Muted(l.Subject(a.entry.Case), a.lane.receiver.name, now.Time())
}
