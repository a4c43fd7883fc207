package deliver

import (
	"slices"

	"k8s.io/utils/ptr"

	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
	"github.com/violation-exporter/violation-exporter/sinks"
)

// destination is the work for one channel or topic of a receiver. It backs off by itself.
type destination struct {
	schedule.Slot
	receiver   *Receiver
	target     string
	deliveries int
	// queues are in order of arrival. A delivery whose queued field names
	// another queue has moved on, and is passed over.
	queues [refreshQueue + 1][]*delivery
	// groupUntil is when the group wait ends, and retryAt is when the wait after a fault does.
	groupUntil, retryAt schedule.Instant
	failures            int
	// limit is the size of the next batch, which halves with each failure; zero is the sink's most.
	limit int
	err   error
	// byReceipt has the deliveries that share each receipt.
	byReceipt map[string]*peers
	// period and summarized take the place of queues, if the receiver sends summaries.
	period     summaryPeriod
	summarized map[*delivery]struct{}
}

type queueKind uint8

const (
	notQueued queueKind = iota
	newsQueue
	refreshQueue
)

func (dest *destination) push(d *delivery, queue queueKind, now schedule.Instant) {
	if d.queued == queue {
		return
	}
	if queue == newsQueue && len(dest.queues[newsQueue]) == 0 {
		dest.groupUntil = d.dueSince.Add(dest.receiver.traits.GroupWait)
	}
	d.queued = queue
	// Deliveries that come and go during an outage would fill the queue with their traces.
	if waiting := dest.queues[queue]; len(waiting) > 2*dest.deliveries+16 {
		seen := make(map[*delivery]bool, dest.deliveries)
		dest.queues[queue] = slices.DeleteFunc(waiting, func(other *delivery) bool {
			stale := other.queued != queue || seen[other]
			seen[other] = true
			return stale
		})
	}
	dest.queues[queue] = append(dest.queues[queue], d)
	if len(dest.queues[queue]) == 1 {
		dest.schedule(now)
	}
}

func (dest *destination) pop(queue queueKind) *delivery {
	waiting := dest.queues[queue]
	first := waiting[0]
	waiting[0] = nil
	dest.queues[queue] = waiting[1:]
	return first
}

// schedule puts the destination in line behind those that were ready before it.
func (dest *destination) schedule(now schedule.Instant) {
	at := schedule.Never
	switch {
	case dest.deliveries == 0:
	case dest.summarizes():
		at = max(now, dest.retryAt, dest.nextSummary(now))
	case len(dest.queues[newsQueue]) > 0:
		at = max(now, dest.retryAt, dest.groupUntil)
	case len(dest.queues[refreshQueue]) > 0:
		at = max(now, dest.retryAt)
	}
	r := dest.receiver
	before := r.ready.Next()
	r.ready.Set(dest, at)
	if at < before {
		r.Wakeup.Wake()
	}
}

func (dest *destination) resetBackoff() {
	dest.retryAt, dest.failures, dest.limit, dest.err = 0, 0, 0, nil
}

// hasFallback reports whether this is a namespace's own destination.
func (dest *destination) hasFallback() bool {
	from := dest.receiver.traits.TargetFrom
	return from != nil && dest.target != from.Fallback
}

// obsolete reports whether the config has moved on from this target, so that nobody is going to mend it.
func (dest *destination) obsolete() bool {
	traits := &dest.receiver.traits
	return traits.TargetFrom == nil && !traits.TargetIsNamespace && dest.target != traits.Target
}

// peers are the deliveries that share a receipt, as violations share a Slack message.
type peers struct {
	count int
	// deliveries is nil once there have been too many.
	deliveries []*delivery
}

// peers returns the deliveries with d's receipt, d among them.
func (d *delivery) peers() []*delivery {
	return ptr.Deref(d.dest.byReceipt[d.receipt], peers{}).deliveries
}

func (d *delivery) setReceipt(receipt string) {
	if receipt == d.receipt {
		return
	}
	dest := d.dest
	if p := dest.byReceipt[d.receipt]; p != nil {
		p.deliveries = slices.DeleteFunc(p.deliveries, func(other *delivery) bool { return other == d })
		p.count--
		if p.count == 0 {
			delete(dest.byReceipt, d.receipt)
		}
	}
	d.editExtra().receipt = receipt
	if receipt == "" {
		return
	}
	if dest.byReceipt == nil {
		dest.byReceipt = map[string]*peers{}
	}
	p := dest.byReceipt[receipt]
	if p == nil {
		p = &peers{}
		dest.byReceipt[receipt] = p
	}
	if p.count < sinks.MaxPeers && len(p.deliveries) == p.count {
		p.deliveries = append(p.deliveries, d)
	} else {
		p.deliveries = nil
	}
	p.count++
}
