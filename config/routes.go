package config

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/violation-exporter/violation-exporter/config/internal/strict"
	"github.com/violation-exporter/violation-exporter/routes"
	"github.com/violation-exporter/violation-exporter/sinks"
)

const (
	maxLevels = 32
	// maxLabels bounds a route's labels, its inherited ones included.
	maxLabels = 64
	// maxWindowCount bounds min_count within a window, since the state keeps the time of each sighting.
	maxWindowCount = 100
)

// ancestry is what a route's checks need to know of the routes above it.
type ancestry struct {
	level       int
	hasReceiver bool
	labels      []string
	minCount    int
	window      time.Duration
}

func (b *builder) rootRoute(r *route, at *strict.Place) routes.Spec {
	if len(r.Matchers) > 0 {
		at.At("matchers").Errorf("the root route takes every violation, so it has no matchers; put them on an item of routes")
	}
	if r.Continue {
		at.At("continue").Errorf("the root route has no sibling to continue to")
	}
	if !at.Has("receiver") && r.Drop == nil {
		at.Errorf("the root route needs a receiver, or drop: true, for what no other route takes")
	}
	return b.route("route", r, at, ancestry{level: 1})
}

func (b *builder) route(id string, r *route, at *strict.Place, above ancestry) routes.Spec {
	b.places[id] = at
	if above.level > maxLevels {
		at.Errorf("routes are nested more than %d levels deep", maxLevels)
		return routes.Spec{}
	}
	name := strings.TrimSpace(r.Name)
	if len(name) > maxName || strings.ContainsFunc(name, unicode.IsControl) {
		at.At("name").Errorf("a route's name must be one line of at most %d bytes", maxName)
	}
	if above.level > 1 && at.Has("matchers") && r.Matchers == nil {
		at.At("matchers").Warnf("matchers has no value, so this route matches everything; remove the key if that is meant")
	}
	if at.Has("receiver") {
		b.receiverNames.use(r.Receiver, at.At("receiver"))
		above.hasReceiver = true
	}
	switch {
	case r.Drop == nil:
	case *r.Drop && r.Receiver != "":
		at.At("drop").Errorf("a route either drops or has a receiver, not both")
	case !*r.Drop && !above.hasReceiver:
		at.At("drop").Errorf("this route does not drop, and neither it nor a route above it has a receiver")
	}
	above.addMinCount(r, at)
	if r.TeamRoutes && b.teamRoutes == nil {
		b.teamRoutes = at.At("team_routes")
	}
	spec := routes.Spec{
		Name:                name,
		Matchers:            b.matchers(r.Matchers, at),
		Continue:            r.Continue,
		TeamRoutes:          r.TeamRoutes,
		Receiver:            r.Receiver,
		Drop:                r.Drop,
		SendResolved:        r.SendResolved,
		RepeatInterval:      (*time.Duration)(r.RepeatInterval),
		For:                 r.For,
		MinCount:            r.MinCount,
		MinCountWindow:      r.MinCountWindow,
		ActiveTimeIntervals: b.useIntervals(r.ActiveTimeIntervals, at, "active_time_intervals"),
		MuteTimeIntervals:   b.useIntervals(r.MuteTimeIntervals, at, "mute_time_intervals"),
		Labels:              above.addLabels(r.Labels, at.At("labels")),
	}
	above.level++
	for i := range r.Routes {
		spec.Routes = append(spec.Routes, b.route(fmt.Sprintf("%s.routes[%d]", id, i), &r.Routes[i], at.Item("routes", i), above))
	}
	if last := len(r.Routes) - 1; r.TeamRoutes && last >= 0 && len(r.Routes[last].Matchers) == 0 {
		at.At("team_routes").Warnf("nothing stops at this route, since its last child takes everything; team_routes is not inherited, so set it there")
	}
	return spec
}

func (a *ancestry) addMinCount(r *route, at *strict.Place) {
	if r.MinCount != nil {
		a.minCount = *r.MinCount
	}
	if r.MinCountWindow != nil {
		a.window = *r.MinCountWindow
	}
	switch {
	case r.MinCount == nil && r.MinCountWindow == nil:
	case a.minCount < 0:
		at.At("min_count").Errorf("min_count must not be negative")
	case a.window > 0 && a.minCount > maxWindowCount:
		at.At("min_count").Errorf("with a min_count_window, min_count is at most %d", maxWindowCount)
	case r.MinCountWindow != nil && a.window > 0 && a.minCount < 2 && len(r.Routes) == 0:
		at.At("min_count_window").Warnf("min_count_window has no effect without a min_count of 2 or more")
	}
}

func (b *builder) matchers(texts []string, owner *strict.Place) []routes.Matcher {
	var all []routes.Matcher
	for i, text := range texts {
		matchers := b.parsed[text]
		if matchers == nil {
			var err error
			matchers, err = routes.ParseMatchers(text)
			if err != nil {
				owner.Item("matchers", i).Errorf("%v", err)
			}
			b.parsed[text] = matchers
		}
		for _, matcher := range matchers {
			if doubt := matcher.Doubt(); doubt != "" {
				owner.Item("matchers", i).Warnf("%s", doubt)
			}
		}
		all = append(all, matchers...)
	}
	return all
}

func (a *ancestry) addLabels(written map[string]label, at *strict.Place) map[string]routes.Label {
	if len(written) == 0 {
		return nil
	}
	labels := map[string]routes.Label{}
	a.labels = slices.Clone(a.labels)
	for name, l := range written {
		labels[name] = l.build(name, at.At(name))
		if len(a.labels) <= maxLabels && !slices.Contains(a.labels, name) {
			a.labels = append(a.labels, name)
		}
	}
	if len(a.labels) > maxLabels {
		at.Errorf("a route has at most %d labels, its inherited ones included", maxLabels)
	}
	return labels
}

func (l label) build(name string, at *strict.Place) routes.Label {
	built := routes.Label{Key: l.Key, Value: cmp.Or(l.Value, l.Fallback)}
	if err := built.Validate(name); err != nil {
		at.Errorf("%v", err)
	}
	switch {
	case l.Key == "" && (l.Allow != "" || l.Fallback != ""):
		at.Errorf("label %q needs key: the namespace's annotation or label that holds the value", name)
	case l.Key != "" && l.Value != "":
		at.At("value").Errorf("label %q has both value and key; for a default, write fallback", name)
	case l.Key != "":
		// Unlike a channel, a label can do without a fallback.
		problems := sinks.Lookup{Key: l.Key, Allow: l.Allow, Fallback: "none"}.Validate()
		for _, problem := range problems {
			at.At(problem.Path...).Errorf("label %q: %s", name, problem.Message)
		}
		var err error
		built.Allow, err = regexp.Compile("^(?:" + l.Allow + ")$")
		if err != nil && len(problems) == 0 {
			at.At("allow").Errorf("label %q: %v", name, err)
		}
	}
	return built
}
