package deliver

import (
	"crypto/sha256"
	"encoding/hex"
	"strconv"
	"time"

	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
	"github.com/violation-exporter/violation-exporter/sinks"
)

// Batch is what one Send gets.
type Batch struct {
	Target   string
	Timeout  time.Duration
	Messages []sinks.Message

	dest       *destination
	deliveries []*delivery
	summary    bool
}

// Take returns the receiver's next batch or, if none is ready, when to ask
// again. Each batch must be Done before the next is taken.
func (l *Ledger) Take(r *Receiver, now schedule.Instant) (*Batch, schedule.Instant) {
	for !r.removed {
		dest, ok := r.ready.Pop(now)
		if !ok {
			return nil, r.ready.Next()
		}
		b := l.fill(dest, now)
		if len(b.deliveries) > 0 {
			return b, now
		}
		// What failed no longer needs sending, so its error no longer holds.
		dest.resetBackoff()
		dest.schedule(now)
	}
	return nil, schedule.Never
}

func (l *Ledger) fill(dest *destination, now schedule.Instant) *Batch {
	if dest.summarizes() {
		return l.fillSummary(dest, now)
	}
	b := &Batch{Target: dest.target, Timeout: dest.receiver.traits.Timeout, dest: dest}
	limit := dest.receiver.traits.MaxBatch
	if dest.limit > 0 {
		limit = min(limit, dest.limit)
	}
	b.Messages = make([]sinks.Message, 0, min(limit, len(dest.queues[newsQueue])+len(dest.queues[refreshQueue])))
	order := [...]queueKind{newsQueue, refreshQueue}
	if dest.failures%2 == 1 {
		// One message that keeps failing must not let every other alert lapse.
		order = [...]queueKind{refreshQueue, newsQueue}
	}
	for _, queue := range order {
		for len(dest.queues[queue]) > 0 && len(b.deliveries) < limit {
			d := dest.pop(queue)
			if d.queued != queue {
				continue
			}
			// A hold may have begun while it waited.
			l.update(d, now)
			if d.queued != queue {
				continue
			}
			d.queued, d.sending = notQueued, true
			l.timers.Set(d, schedule.Never)
			b.deliveries = append(b.deliveries, d)
			b.Messages = append(b.Messages, l.message(d, queue, now))
		}
	}
	return b
}

func (l *Ledger) message(d *delivery, queue queueKind, now schedule.Instant) sinks.Message {
	m := sinks.Message{Notification: l.lastAcked(d), Refresh: queue == refreshQueue}
	// What comes back to a destination after being rerouted starts afresh, with no receipt.
	if d.firing() {
		m.Receipt, m.Heard = d.receipt, &sinks.Heard{Facts: d.ackedFacts(), Labels: d.ackedLabels}
		for _, peer := range d.peers() {
			if peer != d {
				m.Peers = append(m.Peers, l.lastAcked(peer))
			}
		}
	}
	if !m.Refresh {
		d.describeNews(&m.Notification, d.due(now))
	} else if d.hold == nil {
		m.Labels = orEmpty(d.labels)
	}
	m.ID = notificationID(&m.Notification, d.dest.target, m.Enforced != d.ackedFacts().Enforced)
	return m
}

// describeNews turns the last acknowledged notification into the next one.
func (d *delivery) describeNews(n *violation.Notification, reason violation.Reason) {
	episode := d.entry.Episode
	n.Sequence++
	n.Reason, n.Time = reason, d.dueSince.Time()
	if isEnding(reason) {
		if episode.Ended != 0 {
			n.Time = episode.Ended.Time()
		}
		n.Status, n.ResolvedAt = violation.Resolved, n.Time
		episode.DescribeEnding(n)
		return
	}
	if episode.Ended != 0 {
		n.Time = episode.Changed.Time()
	}
	n.Status, n.ResolvedAt = violation.Firing, time.Time{}
	n.Facts, n.Labels = episode.Facts(), orEmpty(d.labels)
}

// lastAcked returns the violation as the destination last acknowledged it.
func (l *Ledger) lastAcked(d *delivery) violation.Notification {
	var n violation.Notification
	d.entry.Episode.Describe(&n)
	n.Receiver, n.Sequence, n.Time = d.dest.receiver.name, int(d.sequence), d.ackedAt.Time()
	n.Status, n.Reason, n.Facts, n.Labels = violation.Firing, d.ackedReason(), d.ackedFacts(), orEmpty(d.ackedLabels)
	if isEnding(d.ackedReason()) {
		n.Status, n.ResolvedAt = violation.Resolved, n.Time
		d.entry.Episode.DescribeEnding(&n)
	}
	if l.config.ExternalURL != "" {
		n.URL = l.config.ExternalURL + "/#/violations/" + n.Fingerprint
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

// notificationID is made of what the notification says, so that a retry has the
// same one even after a restart, and different news never does.
//
// Earlier versions had no Enforced, and their IDs must not change. So it counts
// only where it has flipped: since the last acknowledgement or, for a
// beginning, since that became due.
func notificationID(n *violation.Notification, target string, enforcedFlipped bool) string {
	text := make([]byte, 0, 192)
	for _, part := range [...]string{
		n.Fingerprint, n.Episode, n.Receiver, target, strconv.Itoa(n.Sequence), string(n.Reason),
		string(n.Action), strconv.FormatBool(n.Blocked), strconv.FormatBool(n.Stuck), string(n.Severity),
	} {
		text = append(append(text, part...), 0)
	}
	if enforcedFlipped {
		text = strconv.AppendBool(text, n.Enforced)
	}
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:16])
}
