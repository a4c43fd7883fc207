package deliver

import (
	"slices"
	"sort"
	"time"

	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
	"github.com/violation-exporter/violation-exporter/exporter/internal/status"
)

// rejectionHolds is how long a receiver that rejected its last notification counts as failing, with nothing left to try.
const rejectionHolds = time.Hour

// health adds up the deliveries of one receiver.
type health struct {
	backlog, rejected int
	// oldest is the head of the backlog, oldest first.
	oldest []*delivery
	// fault is an error of a destination that still has work. rejection is the latest that still holds.
	fault     error
	rejection Failure
}

// Receivers returns each receiver's health, in the config's order. It visits every delivery.
func (l *Ledger) Receivers(now schedule.Instant) []status.Receiver {
	of := make(map[*Receiver]*health, len(l.receivers))
	for _, r := range l.receivers {
		of[r] = &health{}
	}
	for _, e := range l.entries {
		for _, d := range e.deliveries {
			of[d.dest.receiver].add(d, now)
		}
	}
	all := make([]status.Receiver, len(l.config.Receivers))
	for i, spec := range l.config.Receivers {
		r := l.receivers[spec.Name]
		all[i] = r.status(of[r], now)
	}
	return all
}

func (h *health) add(d *delivery, now schedule.Instant) {
	if d.dest.err != nil && (d.dueSince != 0 || d.queued != notQueued || d.sending) {
		h.fault = d.dest.err
	}
	if failure := d.standingRejection(now); failure != nil && failure.At >= h.rejection.At {
		h.rejection = *failure
	}
	if d.dueSince == 0 {
		return
	}
	h.backlog++
	if d.rejected != nil {
		h.rejected++
	}
	place := sort.Search(len(h.oldest), func(i int) bool { return d.waitedLonger(h.oldest[i]) })
	if place < status.MaxWaiting {
		h.oldest = slices.Insert(h.oldest, place, d)
		h.oldest = h.oldest[:min(len(h.oldest), status.MaxWaiting)]
	}
}

// waitedLonger breaks ties, so that the list does not shuffle between two looks.
func (d *delivery) waitedLonger(other *delivery) bool {
	if d.dueSince != other.dueSince {
		return d.dueSince < other.dueSince
	}
	return d.entry.Episode.ID < other.entry.Episode.ID
}

// standingRejection returns a rejection that still says something about the
// receiver: it will be tried again, or nothing has succeeded or changed since.
func (d *delivery) standingRejection(now schedule.Instant) *Failure {
	if d.rejected != nil {
		return d.rejected
	}
	r, last := d.dest.receiver, d.givenUp
	if last == nil || last.Cause != causeRejected || last.At <= max(r.lastSuccess, r.settingsChanged) || now.Sub(last.At) >= rejectionHolds {
		return nil
	}
	return last
}

func (r *Receiver) status(h *health, now schedule.Instant) status.Receiver {
	s := status.Receiver{
		Name: r.name, Sink: r.sink, Backlog: h.backlog, Rejected: h.rejected,
		Delivered: r.delivered, GivenUp: r.givenUp, LastSuccess: r.lastSuccess.Time(),
	}
	switch {
	case h.fault != nil:
		s.Error = h.fault.Error()
	case h.rejection.Cause != "":
		s.Error = "rejected: " + h.rejection.Error
	default:
		s.Healthy = true
	}
	for _, d := range h.oldest {
		episode := d.entry.Episode
		s.Waiting = append(s.Waiting, status.Pending{
			Fingerprint: episode.Fingerprint(), Identity: episode.Identity(), Target: d.dest.target,
			Reason: d.due(now), Since: d.dueSince.Time(), Why: d.status(now).Why,
		})
	}
	if len(s.Waiting) > 0 {
		s.OldestSince = s.Waiting[0].Since
	}
	if r.replicated != nil {
		for _, replica := range r.replicated.Replicas() {
			s.Replicas = append(s.Replicas, status.Replica(replica))
		}
	}
	return s
}
