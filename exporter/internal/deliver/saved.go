package deliver

import (
	"slices"

	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
	"github.com/violation-exporter/violation-exporter/exporter/internal/track"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

// Saved is an entry as the state stores it. docs/state.md describes the fields.
type Saved struct {
	track.Saved
	Destinations []SavedAccount `json:"destinations,omitempty"`
}

// SavedAccount is what one destination has acknowledged, and is owed.
type SavedAccount struct {
	Receiver  string            `json:"receiver"`
	Sink      string            `json:"sink"`
	Target    string            `json:"target,omitempty"`
	InsteadOf string            `json:"instead_of,omitempty"`
	Owed      bool              `json:"owed,omitempty"`
	SilentEnd bool              `json:"silent_end,omitempty"`
	Sequence  uint32            `json:"sequence,omitempty"`
	Told      violation.Reason  `json:"told,omitempty"`
	Unsure    violation.Reason  `json:"unsure,omitempty"`
	At        schedule.Instant  `json:"at,omitempty"`
	Facts     violation.Facts   `json:"facts,omitzero"`
	Labels    map[string]string `json:"labels,omitempty"`
	Receipt   string            `json:"receipt,omitempty"`
}

// Save leaves out the accounts that routing alone will bring back.
func (e *Entry) Save() Saved {
	s := Saved{Saved: e.Case.Save()}
	for _, a := range e.accounts {
		if a.sequence == 0 && !a.owed {
			continue
		}
		saved := SavedAccount{
			Receiver: a.lane.receiver.name, Sink: a.lane.receiver.sink, Target: a.lane.target, InsteadOf: a.insteadOf,
			Owed: a.owed, SilentEnd: a.silentEnd, Sequence: a.sequence, Told: a.told, Unsure: a.unsure, At: a.at,
			Facts: a.facts, Labels: a.heardLabels, Receipt: a.receipt,
		}
		if a.owed {
			saved.Labels = a.labels
		}
		s.Destinations = append(s.Destinations, saved)
	}
	return s
}

// Restore adds a saved entry, without the accounts of receivers that are gone.
// The episodes of one violation must come oldest first.
func (l *Ledger) Restore(s *Saved, now schedule.Instant) *Entry {
	e := l.entry(l.tracker.Restore(&s.Saved, now))
	for _, saved := range s.Destinations {
		r := l.heir(saved.Receiver, saved.Sink)
		if r == nil || e.account(r, saved.Target) != nil {
			continue
		}
		a := l.open(e, r, saved.Target)
		a.owed, a.silentEnd, a.sequence = saved.Owed, saved.SilentEnd, saved.Sequence
		a.told, a.at = violation.Reason(l.cache.Intern(string(saved.Told))), saved.At
		a.facts, a.labels, a.heardLabels = track.InternFacts(saved.Facts), saved.Labels, saved.Labels
		if a.setReceipt(saved.Receipt); saved.InsteadOf != "" || saved.Unsure != "" {
			a.own().insteadOf, a.own().unsure = saved.InsteadOf, saved.Unsure
		}
	}
	return e
}

func (l *Ledger) heir(name, sink string) *Receiver {
	if r := l.receivers[name]; r != nil && r.sink == sink {
		return r
	}
	for _, r := range l.receivers {
		if r.sink == sink && slices.Contains(r.previous, name) {
			return r
		}
	}
	return nil
}
