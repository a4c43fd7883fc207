package engine

import (
	"errors"

	"github.com/violation-exporter/violation-exporter/exporter/internal/cluster"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
)

// Set is every engine, in the order in which they are asked. The last answers
// for the names that no other has.
type Set []Engine

// Named returns the engine that answers for a record's engine.
func (set Set) Named(name string) Engine {
	last := len(set) - 1
	for _, e := range set[:last] {
		if e.Name() == name {
			return e
		}
	}
	return set[last]
}

// ReadDenial appends a copy of s for each rule that a quoted refusal names. A
// message that has no refusal by a policy, such as a quota's, adds nothing.
func (set Set) ReadDenial(found []model.Sighting, s model.Sighting, message string) ([]model.Sighting, error) {
	denial, ok := FindDenial(message)
	if !ok {
		return found, nil
	}
	for _, e := range set {
		if all, err := e.ReadDenial(found, s, denial); !errors.Is(err, ErrNotMine) {
			return all, err
		}
	}
	return found, nil
}

// Rejoiner is an engine whose answer to a request cannot be parted by its text alone.
type Rejoiner interface {
	// Rejoin undoes, in place, the partings that the cached policies show to be wrong.
	Rejoin(found []model.Sighting, cache *cluster.Cache) []model.Sighting
}

// Rejoin is for the sightings that were read from one object.
func (set Set) Rejoin(found []model.Sighting, cache *cluster.Cache) []model.Sighting {
	if len(found) < 2 {
		return found
	}
	for _, e := range set {
		if rejoiner, ok := e.(Rejoiner); ok {
			found = rejoiner.Rejoin(found, cache)
		}
	}
	return found
}

// ReadResult has the engine that made a report's result read it. It reports false if none did.
func (set Set) ReadResult(s *model.Sighting, r *Result) (Reading, bool) {
	for _, e := range set {
		if reading, ok := e.ReadResult(s, r); ok {
			return reading, true
		}
	}
	return Reading{}, false
}

// Complete fills in, and corrects, what the cached policies know better than a sighting.
func (set Set) Complete(s *model.Sighting, cache *cluster.Cache) {
	for _, e := range set {
		e.Claim(s, cache)
	}
	if s.PolicyKind == "" {
		s.PolicyKind = onlyKind(s, cache)
	}
	if policy := cache.Policy(s.Engine, s.PolicyKind, s.Policy, s.Object.Namespace); policy != nil {
		set.Named(s.Engine).Complete(s, policy)
	}
}

// onlyKind returns the kind of the one cached policy that has the sighting's
// name. If there are several, tracking chooses by the workload's evidence.
func onlyKind(s *model.Sighting, cache *cluster.Cache) string {
	var kind string
	for p := range cache.PoliciesNamed(s.Engine, s.Policy, s.Object.Namespace) {
		if kind != "" {
			return ""
		}
		kind = p.Kind
	}
	return kind
}
