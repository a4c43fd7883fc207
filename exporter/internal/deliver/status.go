package deliver

import (
	"cmp"
	"fmt"
	"time"

	"github.com/prometheus/common/model"

	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
	"github.com/violation-exporter/violation-exporter/exporter/internal/status"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

// Deliveries says where an entry stands with each destination, and which routes dropped it.
func (l *Ledger) Deliveries(e *Entry, now schedule.Instant) []status.Delivery {
	all := make([]status.Delivery, 0, len(e.deliveries))
	for _, d := range e.deliveries {
		all = append(all, d.status(now))
	}
	for final := range e.finalRoutes.All() {
		if final.Drop {
			name := cmp.Or(final.Name, final.ID)
			all = append(all, status.Delivery{State: status.Dropped, Route: name, Why: fmt.Sprintf("The route %s dropped it.", name)})
		}
	}
	return all
}

// endingSkipped reports whether the delivery was finished without sending its ending.
func (d *delivery) endingSkipped() bool { return d.skipEnding && isEnding(d.ackedReason()) }

func (d *delivery) status(now schedule.Instant) status.Delivery {
	episode := d.entry.Episode
	s := status.Delivery{Receiver: d.dest.receiver.name, Target: d.dest.target, Fallback: status.Fallback(d.fallback)}
	if !d.assumed() && !d.endingSkipped() {
		s.Told, s.At = d.ackedReason(), d.ackedAt.Time()
	}
	switch {
	case d.dueSince != 0 && d.dest.err != nil:
		s.State, s.Error, s.RetryAt = status.Failed, d.dest.err.Error(), max(d.dest.retryAt, d.notBefore, now).Time()
		s.Why = "It will be tried again. The last attempt failed: " + s.Error
	case d.rejected != nil:
		next := d.notBefore
		if d.dueSince == 0 {
			next = d.refreshAt
		}
		s.State, s.Error, s.RetryAt = status.Failed, d.rejected.Error, max(next, now).Time()
		s.Why = "It will be tried again. The receiver rejected it: " + s.Error
	case d.dueSince != 0:
		s.State, s.Why = status.Waiting, d.explainWait(now)
	case d.waitsForSummary():
		s.State = status.Waiting
		s.Hold, s.Why = d.explainSummary(now)
	case d.givenUp != nil:
		s.State, s.GivenUp, s.Error = status.Failed, true, d.givenUp.Error
		s.Why = fmt.Sprintf("%q was given up at %s: %s", cmp.Or(d.givenUp.Reason, "refresh"), clockTime(d.givenUp.At), s.Error)
	case d.hold != nil && (!d.firing() && !isEnding(d.ackedReason()) || episode.Ended == 0 && (!d.firing() || d.ackedFacts() != episode.Facts())):
		s.State, s.Why = d.explainHold()
		s.Hold = status.Hold{Cause: d.hold.Cause, Name: d.hold.Name, Source: d.hold.Source, Until: d.hold.Until.Time()}
	case d.ackedReason() == "":
		s.State, s.Why = status.Muted, "It ended before it was sent."
	case d.assumed():
		s.State, s.Why = status.Unknown, "It was sent, but there is no record of whether the receiver took it."
	case d.endingSkipped():
		s.State, s.Why = status.Delivered, "The beginning was acknowledged. The route sends no endings."
	default:
		s.State, s.Why = status.Delivered, fmt.Sprintf("The receiver acknowledged %q.", d.ackedReason())
	}
	if d.fallback.Cause != "" {
		s.Why = fmt.Sprintf("This is the fallback, because %s. %s", d.fallback, s.Why)
	}
	return s
}

func (d *delivery) explainWait(now schedule.Instant) string {
	switch {
	case d.blocked():
		return "The end of its previous episode must be sent first."
	case d.savesAwaited > 0:
		return "It is being saved, so that a crash cannot lose it."
	case now < d.dest.groupUntil:
		return "It waits for others to share its message (group_wait)."
	case now < d.notBefore:
		return "The receiver is pacing its messages."
	default:
		return "It is next in line."
	}
}

func (d *delivery) explainHold() (state, why string) {
	episode, hold := d.entry.Episode, d.hold
	var by string
	state = status.Muted
	switch {
	case hold.Cause == heldForTime:
		state, by = status.Waiting, "by the route's minimum age (for)"
	case hold.Cause == heldForCount && d.route != nil && d.route.MinCountWindow > 0:
		window := model.Duration(d.route.MinCountWindow)
		state, by = status.Waiting, fmt.Sprintf("until it is seen %d times within %s (min_count)", d.route.MinCount, window)
	case hold.Cause == heldForCount && d.route != nil:
		state, by = status.Waiting, fmt.Sprintf("at %d of %d sightings (min_count)", episode.Count, d.route.MinCount)
	case hold.Cause == heldForCount:
		by = "for too few sightings (min_count)"
	case hold.Source != "":
		by = fmt.Sprintf("by the snooze %q of ViolationRoute %s", hold.Name, hold.Source)
	case hold.Cause == heldByMute:
		by = fmt.Sprintf("by the mute %q", hold.Name)
	case hold.Outside:
		by = "outside the active time interval " + hold.Name
	default:
		by = "by the time interval " + hold.Name
	}
	if hold.Until != 0 {
		by += " until " + clockTime(hold.Until)
	}
	switch {
	case episode.Ended != 0:
		return status.Muted, "It ended while it was held back " + by + "."
	case d.unconfirmed == violation.New:
		return state, "It is held back " + by + ". An earlier attempt may have arrived, so its ending will be sent."
	case d.firing():
		return state, "Its latest change is held back " + by + "."
	default:
		return state, "It is held back " + by + "."
	}
}

func clockTime(at schedule.Instant) string { return at.Time().Format(time.DateOnly + " 15:04 MST") }
