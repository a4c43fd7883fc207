package deliver

import (
	"cmp"
	"fmt"
	"time"

	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
	"github.com/violation-exporter/violation-exporter/exporter/internal/status"
)

// Receivers returns each receiver's health, in the config's order. It visits every account.
func (l *Ledger) Receivers() []status.Receiver {
	all := make([]status.Receiver, len(l.config.Receivers))
	of := make(map[*Receiver]*status.Receiver, len(all))
	for i, spec := range l.config.Receivers {
		r := l.receivers[spec.Name]
		all[i] = status.Receiver{Name: r.name, Sink: r.sink, Healthy: true, Delivered: r.delivered, LastSuccess: r.lastSuccess.Time()}
		for _, ln := range r.lanes {
			if ln.err != nil {
				all[i].Healthy, all[i].Error = false, ln.err.Error()
			}
		}
		of[r] = &all[i]
	}
	for _, e := range l.entries {
		for _, a := range e.accounts {
			if a.dueSince == 0 {
				continue
			}
			health, since := of[a.lane.receiver], a.dueSince.Time()
			if health.Backlog++; health.Backlog == 1 || since.Before(health.OldestSince) {
				health.OldestSince = since
			}
		}
	}
	return all
}

// Deliveries says where an entry stands with each destination, and why.
func (l *Ledger) Deliveries(e *Entry, now schedule.Instant) []status.Delivery {
	all := make([]status.Delivery, len(e.accounts))
	for i, a := range e.accounts {
		all[i] = status.Delivery{Receiver: a.lane.receiver.name, Target: a.lane.target, Told: a.told, At: a.at.Time()}
		all[i].State, all[i].Why = l.explain(a, now)
		if a.insteadOf != "" {
			all[i].Why += fmt.Sprintf(" This is the fallback, since %s could not be written to.", a.insteadOf)
		}
	}
	return all
}

func (l *Ledger) explain(a *account, now schedule.Instant) (state, why string) {
	c, ln := a.entry.Case, a.lane
	switch due := a.dueSince != 0; {
	case due && ln.err != nil:
		return status.Failed, fmt.Sprintf("It will be tried again. The last attempt failed: %v", ln.err)
	case due && a.blocked():
		return status.Waiting, "The end of its previous episode must be told first."
	case due && now < ln.gathering:
		return status.Waiting, "It waits for others to share its message (group_wait)."
	case due && now < a.notBefore:
		return status.Waiting, "The receiver is pacing its messages."
	case due:
		return status.Waiting, "It is next in line."
	case a.problem != "":
		return status.Failed, a.problem
	case a.sequence == 0 && c.Ended != 0:
		return status.Muted, "It ended while it was held back."
	case a.hold != notHeld && c.Ended == 0 && (!a.firing() || a.facts != c.Facts):
		return l.explainHold(a, now)
	case !a.firing() && a.silentEnd:
		return status.Delivered, "The beginning was acknowledged. The route sends no endings."
	default:
		return status.Delivered, fmt.Sprintf("The receiver acknowledged %q.", a.told)
	}
}

func (l *Ledger) explainHold(a *account, now schedule.Instant) (state, why string) {
	switch c := a.entry.Case; a.hold {
	case heldForTime:
		return status.Waiting, fmt.Sprintf("It is told once it has been open for %s (for).", a.route.For)
	case heldForCount:
		return status.Waiting, fmt.Sprintf("It has been seen %d times, and is told at %d (min_count).", c.Count(), a.route.MinCount)
	case heldByInterval:
		return status.Muted, "The route's time intervals hold it back for now."
	default:
		var until string
		if mute := l.mute(a, now); mute != nil {
			until = fmt.Sprintf("A mute holds it back until %s: %s", mute.Expires.UTC().Format(time.RFC3339), mute.Comment)
		}
		return status.Muted, cmp.Or(until, "A mute held it back.")
	}
}
