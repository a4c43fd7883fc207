package routetool

import (
	"fmt"
	"slices"
	"strings"

	"github.com/prometheus/common/model"

	"github.com/violation-exporter/violation-exporter/routes"
)

// settings are a route's noise controls, under their keys in the config.
type settings struct {
	For                 string   `json:"for"`
	MinCount            int      `json:"min_count"`
	MinCountWindow      string   `json:"min_count_window"`
	RepeatInterval      string   `json:"repeat_interval"`
	SendResolved        bool     `json:"send_resolved"`
	ActiveTimeIntervals []string `json:"active_time_intervals"`
	MuteTimeIntervals   []string `json:"mute_time_intervals"`
}

func settingsOf(r *routes.Route) settings {
	s := settings{
		For:                 model.Duration(r.For).String(),
		MinCount:            r.MinCount,
		MinCountWindow:      model.Duration(r.MinCountWindow).String(),
		RepeatInterval:      "never",
		SendResolved:        r.SendResolved,
		ActiveTimeIntervals: intervalNames(r.ActiveTimeIntervals),
		MuteTimeIntervals:   intervalNames(r.MuteTimeIntervals),
	}
	if r.RepeatInterval > 0 {
		s.RepeatInterval = model.Duration(r.RepeatInterval).String()
	}
	return s
}

func defaultSettings() settings { return settingsOf(routes.New(routes.Spec{}, nil).Root()) }

func intervalNames(intervals []routes.TimeInterval) []string {
	names := make([]string, len(intervals))
	for i, interval := range intervals {
		names[i] = interval.Name
	}
	return names
}

func (s settings) texts() []string {
	return []string{
		"for: " + s.For,
		fmt.Sprint("min_count: ", s.MinCount),
		"min_count_window: " + s.MinCountWindow,
		"repeat_interval: " + s.RepeatInterval,
		fmt.Sprint("send_resolved: ", s.SendResolved),
		"active_time_intervals: [" + strings.Join(s.ActiveTimeIntervals, ", ") + "]",
		"mute_time_intervals: [" + strings.Join(s.MuteTimeIntervals, ", ") + "]",
	}
}

// unlike returns "key: value" for each setting that differs from base's.
func (s settings) unlike(base settings) []string {
	same := base.texts()
	return slices.DeleteFunc(s.texts(), func(text string) bool { return slices.Contains(same, text) })
}

// node is what the tree and an explanation both say of a route.
type node struct {
	Route    string   `json:"route"`
	Name     string   `json:"name,omitempty"`
	Matchers []string `json:"matchers"`
	Receiver string   `json:"receiver,omitempty"`
	Drop     bool     `json:"drop"`
	Continue bool     `json:"continue"`
	// Source is the namespace and name of the ViolationRoute that a team's route is from.
	Source     string `json:"source,omitempty"`
	Target     string `json:"target,omitempty"`
	TeamRoutes bool   `json:"team_routes,omitempty"`
}

func nodeOf(r *routes.Route) node {
	return node{
		Route: r.ID, Name: r.Name, Matchers: r.Matchers(), Receiver: r.Receiver, Drop: r.Drop, Continue: r.Continue,
		Source: r.Source, Target: r.Target, TeamRoutes: r.TeamRoutes,
	}
}

// title is the last part of the route's ID, since the drawing shows the rest.
func (n node) title() string {
	title := n.Route[strings.LastIndexByte(n.Route, '.')+1:]
	if n.Source != "" {
		title = "ViolationRoute " + n.Source + " routes" + n.Route[strings.LastIndexByte(n.Route, '['):]
	}
	if n.Name != "" {
		title += " (" + n.Name + ")"
	}
	return title
}

func (n node) condition() string {
	if len(n.Matchers) == 0 {
		return "everything"
	}
	return joinMatchers(n.Matchers)
}

func joinMatchers(matchers []string) string { return strings.Join(matchers, ", ") }

func matcherTexts(matchers []routes.Matcher) []string {
	texts := make([]string, len(matchers))
	for i, matcher := range matchers {
		texts[i] = matcher.String()
	}
	return texts
}

func (n node) outcome() string {
	if n.Drop {
		return " → drop"
	}
	return " → " + destination{n.Receiver, n.Target}.String()
}

// branch returns what begins the first line of the i-th of n children, and what
// begins the lines below it.
func branch(indent string, i, n int) (first, below string) {
	if i == n-1 {
		return indent + "└─ ", indent + "   "
	}
	return indent + "├─ ", indent + "│  "
}
