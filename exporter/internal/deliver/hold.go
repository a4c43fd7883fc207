package deliver

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"k8s.io/utils/ptr"

	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
	"github.com/violation-exporter/violation-exporter/routes"
)

// The causes of a Hold.
const (
	heldForTime    = "for"
	heldForCount   = "min_count"
	heldByInterval = "time_interval"
	heldByMute     = "mute"
)

// updateHold sets the delivery's hold, and returns when to look at it again.
func (l *Ledger) updateHold(d *delivery, now schedule.Instant) schedule.Instant {
	hold, recheck := l.findHold(d, now)
	was := ptr.Deref(d.hold, Hold{})
	episode := d.entry.Episode
	switch {
	case hold == was:
		return recheck
	case hold.Cause != "":
		kept := hold
		d.hold = &kept
	case !d.firing() && episode.Reason() != "":
		// What was held back is sent only if it is still true, and this is about to end.
		return recheck
	default:
		d.hold = nil
	}
	l.observer.Touched(d.entry)
	if d.hold != nil && hold.Cause != was.Cause && (!d.firing() || d.ackedFacts() != episode.Facts()) {
		l.metrics.Muted.WithLabelValues(d.dest.receiver.name, hold.Cause).Inc()
	}
	return recheck
}

// findHold returns the zero Hold if nothing holds the delivery.
func (l *Ledger) findHold(d *delivery, now schedule.Instant) (hold Hold, recheck schedule.Instant) {
	if d.route == nil {
		return Hold{}, schedule.Never
	}
	if mute := l.mute(d, now); mute != nil {
		expires := schedule.At(mute.Expires)
		return Hold{Cause: heldByMute, Name: fmt.Sprintf("%.200s", mute.Comment), Source: mute.Source, Until: expires}, expires
	}
	hold, recheck = l.routeHold(d, d.route, now)
	// A destination that is reached twice is sent to as soon as either route allows.
	for final := range d.entry.finalRoutes.All() {
		if hold.Cause == "" {
			break
		}
		if final == d.route || !d.entry.routed || !l.leadsTo(final, d, now) {
			continue
		}
		other, otherRecheck := l.routeHold(d, final, now)
		if other.Cause == "" || otherRecheck < recheck {
			hold, recheck = other, otherRecheck
		}
	}
	return hold, recheck
}

// leadsTo reports whether another of an entry's routes has the delivery's destination too.
func (l *Ledger) leadsTo(route *routes.Route, d *delivery, now schedule.Instant) bool {
	if route.Receiver != d.route.Receiver {
		return false
	}
	if route.Target == d.route.Target {
		return true
	}
	target, _ := d.dest.receiver.targetFor(d.entry, route, l.briefSubject(d.entry.Episode), now)
	return target == d.dest.target
}

func (l *Ledger) routeHold(d *delivery, route *routes.Route, now schedule.Instant) (hold Hold, recheck schedule.Instant) {
	episode := d.entry.Episode
	oldEnough := episode.Opened.Add(route.For)
	switch {
	case !d.firing() && now < oldEnough:
		return Hold{Cause: heldForTime, Until: oldEnough}, oldEnough
	case !d.firing() && !d.entry.seenEnough(route):
		return Hold{Cause: heldForCount}, schedule.Never
	case route.Quiet(now.Time()):
		period := l.quietPeriod(route, now)
		return period.hold, period.recheck
	default:
		return Hold{}, schedule.Never
	}
}

func (l *Ledger) mute(d *delivery, now schedule.Instant) *routes.Mute {
	tree := l.tree(d.entry.Episode.Namespace)
	if len(tree.Mutes()) == 0 {
		return nil
	}
	return tree.Muted(l.briefSubject(d.entry.Episode), d.dest.receiver.name, now.Time())
}

// quietPeriod is a stretch of time in which a route's time intervals hold notifications.
type quietPeriod struct {
	hold    Hold
	recheck schedule.Instant
}

// intervalNames are the time intervals of a route. Routes with the same ones are quiet together.
type intervalNames struct{ active, muted string }

// quietHorizon is how far ahead the end of a quiet period is looked for.
const quietHorizon = 35 * 24 * time.Hour

// quietPeriod returns the period that a quiet route is in. Intervals can only be
// asked about one time, so its end is searched for, and the answer is kept.
func (l *Ledger) quietPeriod(route *routes.Route, now schedule.Instant) quietPeriod {
	key := intervalNames{joinNames(route.ActiveTimeIntervals), joinNames(route.MuteTimeIntervals)}
	if known := l.quietPeriods[key]; now < known.recheck {
		return known
	}
	var current []routes.TimeInterval
	for i, interval := range route.MuteTimeIntervals {
		alone := routes.Route{MuteTimeIntervals: route.MuteTimeIntervals[i : i+1]}
		if alone.Quiet(now.Time()) {
			current = append(current, interval)
		}
	}
	period := quietPeriod{
		hold:    Hold{Cause: heldByInterval, Name: cmp.Or(joinNames(current), key.active), Outside: len(current) == 0},
		recheck: now.Add(24 * time.Hour),
	}
	// Intervals begin and end on the minute.
	for at := now.Add(time.Minute).Truncate(time.Minute); at < now.Add(quietHorizon); at = at.Add(time.Minute) {
		if !route.Quiet(at.Time()) {
			period.hold.Until, period.recheck = at, at
			break
		}
	}
	l.quietPeriods[key] = period
	return period
}

func joinNames(intervals []routes.TimeInterval) string {
	names := make([]string, len(intervals))
	for i, interval := range intervals {
		names[i] = interval.Name
	}
	return strings.Join(names, ", ")
}
