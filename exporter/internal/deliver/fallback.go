package deliver

import (
	"cmp"
	"fmt"
	"maps"
	"time"

	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
	"github.com/violation-exporter/violation-exporter/routes"
)

// Fallback says that a namespace's own destination was not used, and which was.
type Fallback struct {
	Namespace, Receiver, Used string
	FallbackReason
}

// The causes of a Fallback, besides a target that does not exist.
const (
	Missing = "missing"
	Refused = "refused"
)

// retryTarget is how long new violations pass over a target that was not there.
const retryTarget = time.Minute

// String explains the fallback in a clause, to follow "because".
func (f FallbackReason) String() string {
	switch f.Cause {
	case Missing:
		return "this Namespace has no annotation or label " + f.Key
	case Refused:
		return fmt.Sprintf("%s is %.100q, which the receiver's allow pattern refuses", f.Key, f.Value)
	default:
		return fmt.Sprintf("%s is %.100q, which does not exist or cannot be written to", f.Key, f.Value)
	}
}

// insteadOf returns the unusable target that this delivery stands in for, if it does.
func (d *delivery) insteadOf() string {
	if d.fallback.Cause != causeNoTarget {
		return ""
	}
	return d.fallback.Value
}

// deliveryFor returns the entry's delivery to the target that a route has for subject, and adds it if need be.
func (l *Ledger) deliveryFor(e *Entry, route *routes.Route, subject *routes.Subject, now schedule.Instant) *delivery {
	r := l.receivers[route.Receiver]
	target, why := r.targetFor(e, route, subject, now)
	d := e.delivery(r, target)
	added := d == nil
	if added {
		d = e.addDelivery(r, target)
	}
	if why != d.fallback {
		d.editExtra().fallback = why
	}
	if added && why.Cause != "" {
		l.reportFallback(d)
	}
	return d
}

func (r *Receiver) targetFor(e *Entry, route *routes.Route, subject *routes.Subject, now schedule.Instant) (string, FallbackReason) {
	if r.traits.TargetIsNamespace {
		return subject.Namespace, FallbackReason{}
	}
	from := r.traits.TargetFrom
	if from == nil {
		return r.traits.Target, FallbackReason{}
	}
	own := cmp.Or(route.Target, subject.NamespaceValue(from.Key))
	substitute := e.delivery(r, from.Fallback)
	switch {
	case own == "":
		return from.Fallback, FallbackReason{Cause: Missing, Key: from.Key}
	case substitute != nil && substitute.insteadOf() == own:
		// A fallback holds for the episode, or the team would get it in two places.
		return from.Fallback, substitute.fallback
	case !r.allow.MatchString(own):
		// A tenant chooses the value, and it is stored with each of its violations.
		return from.Fallback, FallbackReason{Cause: Refused, Key: from.Key, Value: fmt.Sprintf("%.100s", own)}
	case now < r.unusable[own] && e.delivery(r, own) == nil:
		return from.Fallback, FallbackReason{Cause: causeNoTarget, Key: r.chosenBy(route), Value: own}
	default:
		return own, FallbackReason{}
	}
}

// chosenBy names where a namespace's own target comes from. The route may be nil.
func (r *Receiver) chosenBy(route *routes.Route) string {
	if route != nil && route.Target != "" {
		return "the target in ViolationRoute " + route.Source
	}
	return r.traits.TargetFrom.Key
}

func (l *Ledger) reportFallback(d *delivery) {
	name := d.dest.receiver.name
	l.metrics.Fallbacks.WithLabelValues(name, d.fallback.Cause).Inc()
	l.observer.FellBack(Fallback{Namespace: d.entry.Episode.Namespace, Receiver: name, Used: d.dest.target, FallbackReason: d.fallback})
}

// fallBack moves a delivery from a namespace's own target, which cannot be written to, to the receiver's fallback.
func (l *Ledger) fallBack(d *delivery, err error, now schedule.Instant) {
	r, e := d.dest.receiver, d.entry
	from := r.traits.TargetFrom
	maps.DeleteFunc(r.unusable, func(_ string, until schedule.Instant) bool { return until <= now })
	r.unusable[d.dest.target] = now.Add(retryTarget)
	wanted := d.newPending || d.route != nil && e.Episode.Ended == 0
	if !wanted {
		// Only an ending was left, which would mean nothing where the beginning was not sent.
		l.giveUp(d, causeNoTarget, err, now)
		return
	}
	substitute := e.delivery(r, from.Fallback)
	if substitute == nil {
		substitute = e.addDelivery(r, from.Fallback)
	}
	// Another route may lead to the fallback itself, and a team's must not replace its settings.
	if substitute.route == nil {
		substitute.route, substitute.labels, substitute.skipEnding = d.route, d.labels, d.skipEnding
	}
	substitute.newPending = !substitute.firing()
	substitute.editExtra().fallback = FallbackReason{Cause: causeNoTarget, Key: r.chosenBy(d.route), Value: d.dest.target}
	substitute.dest.inheritPeriod(d.dest)
	l.reportFallback(substitute)
	l.update(substitute, now)
	failure := newFailure(causeNoTarget, d.due(now), err, now)
	d.route = nil
	l.stopSending(d, failure, now)
}
