package routes

import (
	"fmt"
	"slices"
	"sync"
)

// TeamRules are the routes and mutes that one object of a namespace adds to a tree.
type TeamRules struct {
	// Source names the object. Its first route, below route.routes[2], has the ID route.routes[2].SOURCE[0].
	Source string
	// Routes are siblings. Any children that they have are ignored.
	Routes []Spec
	Mutes  []Mute
}

// Protection is something that no team can keep from a receiver, whether by a
// route or by a mute.
type Protection struct {
	// Matchers, if empty, stand for every violation.
	Matchers []Matcher
	// Receivers, if empty, stand for every receiver.
	Receivers []string
}

// team is what one namespace adds to a tree.
type team struct {
	namespace string
	rules     []TeamRules
	protected []Protection
	// allMutes are the tree's mutes, then the team's.
	allMutes []Mute

	// built has the team's routes as children of each route that admits them, a
	// list for each source. It is filled on demand: a tree may have hundreds of
	// such routes, of which one namespace reaches few.
	mu    sync.Mutex
	built map[*Route][][]*Route
}

// ForNamespace returns the tree with one namespace's own rules, which have no
// effect on any other namespace's subjects. The two trees share their routes.
func (t *Tree) ForNamespace(namespace string, rules []TeamRules, protected []Protection) *Tree {
	extended := *t
	extended.team = &team{namespace: namespace, rules: rules, protected: protected, built: map[*Route][][]*Route{}}
	extended.team.allMutes = slices.Clip(t.mutes)
	for _, own := range rules {
		extended.team.allMutes = append(extended.team.allMutes, own.Mutes...)
	}
	return &extended
}

// teamOf returns the rules that apply to s, or nil.
func (t *Tree) teamOf(s *Subject) *team {
	if t.team == nil || s.Namespace == "" || s.Namespace != t.team.namespace {
		return nil
	}
	return t.team
}

// Protected reports whether teams are barred from keeping s from receiver.
func (t *Tree) Protected(s *Subject, receiver string) bool {
	return t.team != nil && t.team.protects(s, receiver)
}

func (t *team) protects(s *Subject, receiver string) bool {
	return slices.ContainsFunc(t.protected, func(p Protection) bool {
		return (len(p.Receivers) == 0 || slices.Contains(p.Receivers, receiver)) && refusing(p.Matchers, s) == nil
	})
}

// under returns the team's routes, with what they inherit from parent.
func (t *team) under(parent *Route) [][]*Route {
	t.mu.Lock()
	defer t.mu.Unlock()
	if lists, known := t.built[parent]; known {
		return lists
	}
	lists := make([][]*Route, len(t.rules))
	for i, rules := range t.rules {
		for j, spec := range rules.Routes {
			spec.Routes, spec.TeamRoutes = nil, false
			route := newRoute(fmt.Sprintf("%s.%s[%d]", parent.ID, rules.Source, j), &spec, parent)
			route.Source = rules.Source
			lists[i] = append(lists[i], route)
		}
	}
	t.built[parent] = lists
	return lists
}

// offer tries the team's routes on a subject that has stopped at parent, and
// calls tried with each one and the matcher that refused, if one did. Each
// source is tried by itself, so that one object never hides another.
//
// Parent keeps the subject unless a route without continue takes it. It also
// keeps what is protected, and then protected says that this is why.
func (t *team) offer(parent *Route, s *Subject, tried func(*Route, *Matcher)) (kept, protected bool) {
	taken := false
	for _, list := range t.under(parent) {
		for _, route := range list {
			refusal := refusing(route.matchers, s)
			tried(route, refusal)
			if refusal == nil && !route.Continue {
				taken = true
				break
			}
		}
	}
	protected = taken && !parent.Drop && t.protects(s, parent.Receiver)
	return !taken || protected, protected
}

// reroute applies the team's routes to the stops of the central tree. The
// team's come last, because a destination that is reached twice goes by the
// settings of the first route, and a team must not replace the central ones.
func (t *team) reroute(central []*Route, s *Subject) []*Route {
	var own []*Route
	central = slices.DeleteFunc(central, func(stop *Route) bool {
		if !stop.TeamRoutes {
			return false
		}
		kept, _ := t.offer(stop, s, func(route *Route, refusal *Matcher) {
			if refusal == nil {
				own = append(own, route)
			}
		})
		return !kept
	})
	return append(central, own...)
}

// explain adds the team's routes to a step at which s has stopped.
func (t *team) explain(step *Step, s *Subject) {
	step.Final, step.Protected = t.offer(step.Route, s, func(route *Route, _ *Matcher) {
		step.Children = append(step.Children, route.explain(s, nil))
	})
}
