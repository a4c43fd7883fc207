package deliver

import (
	"cmp"
	"slices"
	"unique"

	"k8s.io/utils/ptr"

	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
	"github.com/violation-exporter/violation-exporter/routes"
	"github.com/violation-exporter/violation-exporter/sinks"
)

// Saved is the ledger's part of a stored record. docs/state.md describes the fields.
type Saved struct {
	Routes       []SavedRoute       `json:"routes,omitempty"`
	Destinations []SavedDestination `json:"destinations,omitempty"`
	Sightings    *Sightings         `json:"sightings,omitempty"`
}

// SavedRoute is a route that took the episode. One with no Receiver dropped it.
type SavedRoute struct {
	ID       string `json:"id"`
	Name     string `json:"name,omitempty"`
	Receiver string `json:"receiver,omitempty"`
}

// SavedDestination is what one destination has acknowledged, and what it has not.
type SavedDestination struct {
	Receiver string `json:"receiver"`
	Sink     string `json:"sink"`
	Target   string `json:"target,omitempty"`
	// InsteadOf repeats Fallback for earlier versions.
	InsteadOf   string           `json:"instead_of,omitempty"`
	Fallback    FallbackReason   `json:"fallback,omitzero"`
	NewPending  bool             `json:"owed,omitempty"`
	SkipEnding  bool             `json:"silent_end,omitempty"`
	Sequence    uint32           `json:"sequence,omitempty"`
	AckedReason violation.Reason `json:"told,omitempty"`
	// Acknowledged is missing from earlier versions, which stored what they gave up as told.
	Acknowledged bool              `json:"acknowledged,omitempty"`
	Unconfirmed  violation.Reason  `json:"unsure,omitempty"`
	AckedAt      schedule.Instant  `json:"at,omitempty"`
	Facts        SavedFacts        `json:"facts,omitzero"`
	Labels       map[string]string `json:"labels,omitempty"`
	Receipt      string            `json:"receipt,omitempty"`
	DueSince     schedule.Instant  `json:"due_since,omitempty"`
	SummarySince schedule.Instant  `json:"summary_since,omitempty"`
	Held         Hold              `json:"held,omitzero"`
	Rejected     Failure           `json:"rejected,omitzero"`
	GivenUp      Failure           `json:"given_up,omitzero"`
}

// SavedFacts is Facts, with a nil Enforced where an earlier version did not store it.
type SavedFacts struct {
	Action   violation.Action   `json:"action,omitempty"`
	Blocked  bool               `json:"blocked,omitempty"`
	Stuck    bool               `json:"stuck,omitempty"`
	Severity violation.Severity `json:"severity,omitempty"`
	Enforced *bool              `json:"enforced,omitempty"`
}

// Hold is what keeps firing notifications back. Endings are never held.
type Hold struct {
	Cause string `json:"cause"`
	// Name is the mute's comment, or the time intervals' names.
	Name string `json:"name,omitempty"`
	// Source is the namespace and name of the ViolationRoute, if the mute is a snooze.
	Source string `json:"source,omitempty"`
	// Outside says that the intervals are the route's active ones, and not its muted ones.
	Outside bool             `json:"outside,omitempty"`
	Until   schedule.Instant `json:"until,omitempty"`
}

// Failure is why a notification was rejected or given up.
type Failure struct {
	Cause string `json:"cause"`
	// Reason is the notification's, and empty for a refresh.
	Reason violation.Reason `json:"reason,omitempty"`
	Error  string           `json:"error"`
	At     schedule.Instant `json:"at"`
	// retries is not stored: a new leader may have new settings, and tries at once.
	retries int
}

// FallbackReason says why a destination stands in for a namespace's own.
type FallbackReason struct {
	Cause string `json:"cause"`
	// Key is the Namespace's label or annotation, and Value is what it held.
	Key   string `json:"key"`
	Value string `json:"value,omitempty"`
}

// Save fills in an empty record. That then shares nothing that will change.
func (e *Entry) Save(s *Saved) {
	s.Sightings = e.sightings
	for final := range e.finalRoutes.All() {
		s.Routes = append(s.Routes, savedRoute(final))
	}
	for _, d := range e.deliveries {
		// Routing alone brings back a delivery to which nothing has happened.
		if d.sequence > 0 || d.newPending || d.hold != nil || d.givenUp != nil {
			s.Destinations = append(s.Destinations, d.save())
		}
	}
}

func savedRoute(r *routes.Route) SavedRoute {
	return SavedRoute{ID: r.ID, Name: r.Name, Receiver: r.Receiver}
}

func (d *delivery) save() SavedDestination {
	r, facts := d.dest.receiver, d.ackedFacts()
	s := SavedDestination{
		Receiver: r.name, Sink: r.sink, Target: d.dest.target, Fallback: d.fallback, InsteadOf: d.insteadOf(),
		NewPending: d.newPending, SkipEnding: d.skipEnding, Sequence: d.sequence, Unconfirmed: d.unconfirmed, DueSince: d.dueSince,
		AckedReason: d.ackedReason(), AckedAt: d.ackedAt, Acknowledged: d.ackedReason() != "" && !d.assumed(),
		Facts:  SavedFacts{Action: facts.Action, Blocked: facts.Blocked, Stuck: facts.Stuck, Severity: facts.Severity},
		Labels: d.ackedLabels, Receipt: d.receipt, Rejected: ptr.Deref(d.rejected, Failure{}), GivenUp: ptr.Deref(d.givenUp, Failure{}),
		SummarySince: d.dest.period.since,
	}
	if !d.enforcedUnknown {
		s.Facts.Enforced = new(facts.Enforced)
	}
	if d.newPending {
		s.Labels = d.labels
	}
	if !d.firing() {
		s.Held = ptr.Deref(d.hold, Hold{})
	}
	if d.dueSince != 0 && !r.ledger.stopped {
		// After a crash, nobody can say whether what was due had been sent.
		s.Unconfirmed = cmp.Or(d.difference(), d.unconfirmed)
	}
	return s
}

// Restore adds a saved entry, without the deliveries of receivers that are gone.
// The episodes of one violation must come oldest first.
func (l *Ledger) Restore(episode *model.Episode, s *Saved) *Entry {
	e := l.entry(episode)
	if s.Sightings != nil {
		e.sightings = new(*s.Sightings)
		e.sightings.restored = true
	}
	for _, saved := range slices.Backward(s.Routes) {
		e.finalRoutes = l.routeLists.Prepend(l.detachedRoute(saved), e.finalRoutes)
	}
	for i := range s.Destinations {
		saved := &s.Destinations[i]
		r := l.receiverOf(saved.Receiver, saved.Sink)
		if r != nil && e.delivery(r, saved.Target) == nil {
			l.restoreDelivery(e.addDelivery(r, saved.Target), saved)
		}
	}
	return e
}

func (l *Ledger) restoreDelivery(d *delivery, s *SavedDestination) {
	r := d.dest.receiver
	d.newPending, d.skipEnding, d.sequence, d.dueSince = s.NewPending, s.SkipEnding, s.Sequence, s.DueSince
	d.ackedAt = s.AckedAt
	d.ack = unique.Make(acknowledgement{reason: s.AckedReason, assumed: s.AckedReason != "" && !s.Acknowledged, facts: violation.Facts{
		Action: s.Facts.Action, Blocked: s.Facts.Blocked, Stuck: s.Facts.Stuck, Severity: s.Facts.Severity, Enforced: ptr.Deref(s.Facts.Enforced, false),
	}})
	d.enforcedUnknown = s.Facts.Enforced == nil
	labels := l.sharedLabels(d, s.Labels)
	d.labels, d.ackedLabels, d.hold = labels, labels, pointerTo(s.Held)

	x := extra{unconfirmed: s.Unconfirmed, rejected: pointerTo(s.Rejected), givenUp: pointerTo(s.GivenUp), fallback: s.Fallback}
	if s.InsteadOf != "" && s.Fallback.Cause == "" {
		x.fallback = FallbackReason{Cause: causeNoTarget, Key: ptr.Deref(r.traits.TargetFrom, sinks.Lookup{}).Key, Value: s.InsteadOf}
	}
	if x != (extra{}) {
		*d.editExtra() = x
	}
	d.setReceipt(s.Receipt)
	d.dest.restorePeriod(s.SummarySince)
	if s.Acknowledged && !d.endingSkipped() {
		r.lastSuccess = max(r.lastSuccess, s.AckedAt)
	}
}

// receiverOf returns the receiver that has a saved one's history: by its name, or by a previous name.
func (l *Ledger) receiverOf(name, sink string) *Receiver {
	if r := l.receivers[name]; r != nil && r.sink == sink {
		return r
	}
	for _, r := range l.receivers {
		if r.sink == sink && slices.Contains(r.previousNames, name) {
			return r
		}
	}
	return nil
}

// pointerTo returns nil for the zero value.
func pointerTo[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return new(value)
}
