package deliver

import (
	"cmp"
	"slices"
	"time"

	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
	"github.com/violation-exporter/violation-exporter/exporter/internal/track"
	"github.com/violation-exporter/violation-exporter/routes"
)

// Subject returns what matchers see of a case.
func (l *Ledger) Subject(c *track.Case) *routes.Subject {
	namespace := l.cache.NamespaceMetadata(c.Namespace)
	s := &routes.Subject{
		Cluster: l.config.Cluster, Identity: c.Identity, Facts: c.Facts, User: c.User(),
		NamespaceLabels: namespace.Labels, NamespaceAnnotations: namespace.Annotations,
		WorkloadLabels: l.tracker.Workload(c).LabelMap(),
	}
	if policy := l.tracker.Policy(c); policy != nil {
		s.PolicyLabels, s.PolicyAnnotations = policy.Labels, policy.Annotations
	}
	return s
}

// route points an open entry's accounts at the routes that take it now.
func (l *Ledger) route(e *Entry, now schedule.Instant) {
	// What is ending may have lost its workload or namespace, and with them the
	// labels that it was routed by. Its ending goes to whoever heard the beginning.
	if e.Case.Reason != "" {
		l.keepRoutes(e)
		return
	}
	subject := l.Subject(e.Case)
	stops := l.config.Tree.Match(subject)
	if !slices.Equal(stops, e.stops) {
		for _, stop := range stops {
			if stop.Drop && !slices.ContainsFunc(e.stops, func(old *routes.Route) bool { return old.ID == stop.ID }) {
				l.metrics.Dropped.WithLabelValues(cmp.Or(stop.Name, stop.ID)).Inc()
			}
		}
		e.stops = slices.Clone(stops)
	}
	for _, a := range e.accounts {
		a.route = nil
	}
	for _, stop := range e.stops {
		if stop.Drop {
			continue
		}
		if a := l.accountFor(e, l.receivers[stop.Receiver], subject, now); a.route == nil {
			a.route, a.labels, a.silentEnd = stop, stop.Labels(subject), !stop.SendResolved
		}
	}
}

// keepRoutes gives a restored entry's accounts a route that holds nothing back.
func (l *Ledger) keepRoutes(e *Entry) {
	if e.stops != nil {
		return
	}
	for _, a := range e.accounts {
		if a.unfinished() {
			a.route = &routes.Route{Receiver: a.lane.receiver.name}
		}
	}
}

// Fallback says why a namespace's own destination was not used.
type Fallback struct {
	Namespace, Receiver string
	Cause               string
	// Key is the Namespace's label or annotation, and Value is what it holds.
	Key, Value, Used string
}

func (l *Ledger) accountFor(e *Entry, r *Receiver, subject *routes.Subject, now schedule.Instant) *account {
	target, fallback := r.traits.Target, Fallback{}
	if from := r.traits.TargetFrom; from != nil {
		target = subject.NamespaceValue(from.Key)
		fallback = Fallback{Namespace: e.Case.Namespace, Receiver: r.name, Key: from.Key, Value: target, Used: from.Fallback}
		// A fallback holds for the episode, or the team would hear of it in two places.
		if a := e.account(r, from.Fallback); a != nil && a.insteadOf != "" && a.insteadOf == target {
			return a
		}
		switch {
		case target == "":
			fallback.Cause = Missing
		case !r.allow.MatchString(target):
			fallback.Cause = Refused
		case now < r.unusable[target] && e.account(r, target) == nil:
			fallback.Cause = noTarget
		}
		if fallback.Cause != "" {
			target = from.Fallback
		}
	}
	a := e.account(r, target)
	if a == nil {
		if a = l.open(e, r, target); fallback.Cause != "" {
			l.fellBack(fallback)
		}
	}
	if fallback.Cause == noTarget {
		a.own().insteadOf = fallback.Value
	}
	return a
}

// The causes of a Fallback.
const (
	Missing  = "missing"
	Refused  = "refused"
	noTarget = "no_target"
)

// retryTarget is how long new violations pass over a destination that was not there.
const retryTarget = time.Minute

func (l *Ledger) fellBack(f Fallback) {
	l.metrics.Fallbacks.WithLabelValues(f.Receiver, f.Cause).Inc()
	l.observer.FellBack(f)
}

// fallBack moves an account from a team's own destination, which does not
// exist, to the receiver's fallback. It reports false if there is none to use.
func (l *Ledger) fallBack(a *account, now schedule.Instant) bool {
	r, wanted, e := a.lane.receiver, a.lane.target, a.entry
	from := r.traits.TargetFrom
	if from == nil || wanted == from.Fallback {
		return false
	}
	for target, until := range r.unusable {
		if until <= now {
			delete(r.unusable, target)
		}
	}
	r.unusable[wanted] = now.Add(retryTarget)
	if a.route != nil && e.Case.Ended == 0 || a.owed {
		b := e.account(r, from.Fallback)
		if b == nil {
			b = l.open(e, r, from.Fallback)
		}
		b.route, b.labels, b.silentEnd, b.owed = a.route, a.labels, a.silentEnd, !b.firing()
		b.own().insteadOf = wanted
		l.fellBack(Fallback{Namespace: e.Case.Namespace, Receiver: r.name, Cause: noTarget, Key: from.Key, Value: wanted, Used: from.Fallback})
		l.settle(b, now)
	}
	a.route = nil
	l.abandon(a, "The destination does not exist, or cannot be written to.", now)
	l.observer.Touched(e)
	return true
}

func (e *Entry) account(r *Receiver, target string) *account {
	for _, a := range e.accounts {
		if a.lane.receiver == r && a.lane.target == target {
			return a
		}
	}
	return nil
}
