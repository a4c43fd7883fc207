package routes

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/prometheus/alertmanager/timeinterval"
	"k8s.io/utils/ptr"
)

// Spec is a route as it is written. Name, Matchers, Continue, TeamRoutes and
// Target belong to this route alone. Any other field that is nil or "" is inherited.
type Spec struct {
	Name     string
	Matchers []Matcher
	Continue bool
	// TeamRoutes lets a namespace's own routes take what stops here.
	TeamRoutes bool
	// Target is a channel or topic, in place of the one that the Namespace names.
	Target string
	// Receiver, if set, also ends an inherited Drop.
	Receiver            string
	Drop                *bool
	SendResolved        *bool
	RepeatInterval      *time.Duration
	For                 *time.Duration
	MinCount            *int
	MinCountWindow      *time.Duration
	ActiveTimeIntervals []TimeInterval
	MuteTimeIntervals   []TimeInterval
	// Labels are merged over the parent's.
	Labels map[string]Label
	Routes []Spec
}

// TimeInterval is a named set of recurring periods.
type TimeInterval struct {
	Name    string
	Periods []timeinterval.TimeInterval
}

// Route is a node of a Tree, with inherited values filled in. It is read-only.
type Route struct {
	// ID is the route's place in the config: route, route.routes[2] and so on.
	ID string
	// Name is optional, and for people.
	Name string
	// Source is the TeamRules' source for a team's route, and empty for one of the config.
	Source string
	// TeamRoutes says that a namespace's own routes may take what stops here.
	TeamRoutes bool
	// Target, if set, is the channel or topic that a team's route has picked.
	Target string
	// Receiver is empty if the route drops.
	Receiver     string
	Drop         bool
	Continue     bool
	SendResolved bool
	// RepeatInterval is zero for never.
	RepeatInterval time.Duration
	// For is how long a violation must be open before it is told.
	For time.Duration
	// MinCount is how often a violation must be seen before it is told.
	MinCount int
	// MinCountWindow, if set, is the time within which those sightings must fall.
	MinCountWindow      time.Duration
	ActiveTimeIntervals []TimeInterval
	MuteTimeIntervals   []TimeInterval
	Children            []*Route

	// nearestReceiver passes through a drop, to a child that undoes it.
	nearestReceiver string
	matchers        []Matcher
	labels          labelSet
	index           *index
}

func newRoute(id string, spec *Spec, parent *Route) *Route {
	r := &Route{
		ID:                  id,
		Name:                spec.Name,
		TeamRoutes:          spec.TeamRoutes,
		Target:              spec.Target,
		Drop:                ptr.Deref(spec.Drop, parent.Drop && spec.Receiver == ""),
		Continue:            spec.Continue,
		SendResolved:        ptr.Deref(spec.SendResolved, parent.SendResolved),
		RepeatInterval:      ptr.Deref(spec.RepeatInterval, parent.RepeatInterval),
		For:                 ptr.Deref(spec.For, parent.For),
		MinCount:            ptr.Deref(spec.MinCount, parent.MinCount),
		MinCountWindow:      ptr.Deref(spec.MinCountWindow, parent.MinCountWindow),
		ActiveTimeIntervals: parent.ActiveTimeIntervals,
		MuteTimeIntervals:   parent.MuteTimeIntervals,
		nearestReceiver:     cmp.Or(spec.Receiver, parent.nearestReceiver),
		matchers:            spec.Matchers,
		labels:              parent.labels.with(spec.Labels),
	}
	if !r.Drop {
		r.Receiver = r.nearestReceiver
	}
	if spec.ActiveTimeIntervals != nil {
		r.ActiveTimeIntervals = spec.ActiveTimeIntervals
	}
	if spec.MuteTimeIntervals != nil {
		r.MuteTimeIntervals = spec.MuteTimeIntervals
	}
	if len(spec.Routes) > 0 {
		lists := make([][]Matcher, len(spec.Routes))
		r.Children = make([]*Route, len(spec.Routes))
		for i := range spec.Routes {
			lists[i] = spec.Routes[i].Matchers
			r.Children[i] = newRoute(fmt.Sprintf("%s.routes[%d]", id, i), &spec.Routes[i], r)
		}
		r.index = newIndex(lists)
	}
	return r
}

// Matchers returns the route's own matchers as text.
func (r *Route) Matchers() []string {
	texts := make([]string, len(r.matchers))
	for i, m := range r.matchers {
		texts[i] = m.String()
	}
	return texts
}

// Quiet reports whether the route holds notifications back at now: inside a
// muted interval, or outside all of its active ones if it has any.
func (r *Route) Quiet(now time.Time) bool {
	now = now.UTC()
	return within(r.MuteTimeIntervals, now) || len(r.ActiveTimeIntervals) > 0 && !within(r.ActiveTimeIntervals, now)
}

func within(intervals []TimeInterval, now time.Time) bool {
	return slices.ContainsFunc(intervals, func(interval TimeInterval) bool {
		return slices.ContainsFunc(interval.Periods, func(period timeinterval.TimeInterval) bool {
			return period.ContainsTime(now)
		})
	})
}
