// Package routes decides which receivers are told of a violation. The tree
// works as Alertmanager's does: the first matching child wins unless it says
// to continue, and a route keeps what none of its children takes.
package routes

import (
	"slices"
	"time"
)

// Tree is a tree of routes with its mutes. It never changes, and is safe for
// concurrent use.
type Tree struct {
	root      *Route
	mutes     []Mute
	muteIndex *index
	// team is nil except in a tree from ForNamespace.
	team *team
}

// Mute holds back what its matchers match from some receivers, until it expires.
type Mute struct {
	Matchers  []Matcher
	Receivers []string
	Comment   string
	Expires   time.Time
	// Source is the TeamRules' source for a team's snooze, and empty for a mute of the config.
	Source string
}

// Matches reports whether the mute is in force at now, and s satisfies its matchers.
func (m *Mute) Matches(s *Subject, now time.Time) bool {
	return now.Before(m.Expires) && refusing(m.Matchers, s) == nil
}

func (m *Mute) holds(s *Subject, receiver string, now time.Time) bool {
	return slices.Contains(m.Receivers, receiver) && m.Matches(s, now)
}

// New builds a tree. The root takes every subject, so its matchers are ignored.
func New(root Spec, mutes []Mute) *Tree {
	root.Matchers = nil
	lists := make([][]Matcher, len(mutes))
	for i, mute := range mutes {
		lists[i] = mute.Matchers
	}
	return &Tree{
		root:      newRoute("route", &root, &Route{SendResolved: true}),
		mutes:     slices.Clone(mutes),
		muteIndex: newIndex(lists),
	}
}

// Root returns the route that every subject enters.
func (t *Tree) Root() *Route { return t.root }

// Mutes returns the mutes, expired or not, a team's last. The caller must not change them.
func (t *Tree) Mutes() []Mute {
	if t.team == nil {
		return t.mutes
	}
	return t.team.allMutes
}

// Match returns the routes at which s stops, in order, those that drop it
// included, and a team's last. There is always at least one.
func (t *Tree) Match(s *Subject) []*Route {
	stops := t.root.stops(make([]*Route, 0, 4), s)
	if team := t.teamOf(s); team != nil {
		return team.reroute(stops, s)
	}
	return stops
}

// stops appends the routes at which s stops, given that r matches it.
func (r *Route) stops(found []*Route, s *Subject) []*Route {
	before := len(found)
	if len(r.Children) > 0 {
		children := r.index.lookup(make(candidates, 0, 8), s.value)
		for i := children.next(); i >= 0; i = children.next() {
			child := r.Children[i]
			if refusing(child.matchers, s) != nil {
				continue
			}
			found = child.stops(found, s)
			if !child.Continue {
				break
			}
		}
	}
	if len(found) == before {
		found = append(found, r)
	}
	return found
}

// Muted returns the first mute that keeps s from receiver at now, or nil.
func (t *Tree) Muted(s *Subject, receiver string, now time.Time) *Mute {
	mutes := t.muteIndex.lookup(make(candidates, 0, 8), s.value)
	for i := mutes.next(); i >= 0; i = mutes.next() {
		if mute := &t.mutes[i]; mute.holds(s, receiver, now) {
			return mute
		}
	}
	team := t.teamOf(s)
	if team == nil || team.protects(s, receiver) {
		return nil
	}
	for i := len(t.mutes); i < len(team.allMutes); i++ {
		if mute := &team.allMutes[i]; mute.holds(s, receiver, now) {
			return mute
		}
	}
	return nil
}

// Step is what happened to a subject at one route.
type Step struct {
	Route   *Route
	Matched bool
	// RefusedBy is the first matcher that failed, and Value is what it saw.
	RefusedBy, Value string
	// Final says that the subject stopped here.
	Final bool
	// Protected says that it did so although a team's route would have taken it away.
	Protected bool
	// Children are those that were tried: none after the one that ended the search.
	// A team's routes follow the route's own.
	Children []Step
}

// Explain returns the path of s through the tree. Its final steps are the
// routes that Match returns.
func (t *Tree) Explain(s *Subject) Step { return t.root.explain(s, t.teamOf(s)) }

func (r *Route) explain(s *Subject, team *team) Step {
	if m := refusing(r.matchers, s); m != nil {
		return Step{Route: r, RefusedBy: m.String(), Value: s.value(m.field)}
	}
	step := Step{Route: r, Matched: true, Final: true}
	for _, child := range r.Children {
		tried := child.explain(s, team)
		step.Children = append(step.Children, tried)
		if tried.Matched {
			step.Final = false
			if !child.Continue {
				break
			}
		}
	}
	if step.Final && r.TeamRoutes && team != nil {
		team.explain(&step, s)
	}
	return step
}
