package routetool

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/violation-exporter/violation-exporter/cmd/violation-exporter/internal/report"
	"github.com/violation-exporter/violation-exporter/config"
	"github.com/violation-exporter/violation-exporter/routes"
)

// Tree is a config's routes, with what they inherit filled in, and its mutes.
type Tree struct {
	Root  shownRoute  `json:"root"`
	Mutes []shownMute `json:"mutes"`
}

type shownRoute struct {
	node
	settings
	Labels   map[string]shownLabel `json:"labels"`
	Children []shownRoute          `json:"children,omitempty"`
}

type shownLabel struct {
	Key string `json:"key,omitempty"`
	// Value is the fallback if there is a key.
	Value string `json:"value"`
}

type shownMute struct {
	Matchers  []string  `json:"matchers"`
	Receivers []string  `json:"receivers"`
	Comment   string    `json:"comment"`
	Expires   time.Time `json:"expires"`
}

// Show describes the routes of cfg.
func Show(cfg *config.Config) *Tree {
	t := &Tree{Root: showRoute(cfg.Tree.Root()), Mutes: []shownMute{}}
	for _, mute := range cfg.Tree.Mutes() {
		shown := shownMute{Receivers: append([]string{}, mute.Receivers...), Comment: mute.Comment, Expires: mute.Expires}
		for _, matcher := range mute.Matchers {
			shown.Matchers = append(shown.Matchers, matcher.String())
		}
		t.Mutes = append(t.Mutes, shown)
	}
	return t
}

func showRoute(r *routes.Route) shownRoute {
	shown := shownRoute{node: nodeOf(r), settings: settingsOf(r), Labels: map[string]shownLabel{}}
	for name, label := range r.LabelSources() {
		shown.Labels[name] = shownLabel{Key: label.Key, Value: label.Value}
	}
	for _, child := range r.Children {
		shown.Children = append(shown.Children, showRoute(child))
	}
	return shown
}

// Text implements report.Report. A route shows only what it does not inherit.
func (t *Tree) Text(page *report.Page) {
	t.Root.write(page, "", "", &shownRoute{settings: defaultSettings()})
	if len(t.Mutes) == 0 {
		return
	}
	rows := [][]string{{"MUTE", "RECEIVERS", "UNTIL", "COMMENT"}}
	for _, mute := range t.Mutes {
		rows = append(rows, []string{strings.Join(mute.Matchers, ", "), strings.Join(mute.Receivers, ", "), mute.Expires.Format(time.RFC3339), mute.Comment})
	}
	page.Linef("")
	page.Table(rows)
}

func (r *shownRoute) write(page *report.Page, first, below string, parent *shownRoute) {
	notes := r.unlike(parent.settings)
	if r.Continue {
		notes = slices.Insert(notes, 0, "continue")
	}
	for _, name := range slices.Sorted(maps.Keys(r.Labels)) {
		if label := r.Labels[name]; label != parent.Labels[name] {
			notes = append(notes, label.text(name))
		}
	}
	page.Linef("%s%s: %s", first, r.title(), strings.Join(slices.Insert(notes, 0, r.condition()+r.outcome()), "; "))
	for i := range r.Children {
		first, below := branch(below, i, len(r.Children))
		r.Children[i].write(page, first, below, r)
	}
}

func (l shownLabel) text(name string) string {
	switch {
	case l.Key == "" && l.Value == "":
		return "no label " + name
	case l.Key == "":
		return fmt.Sprintf("label %s=%q", name, l.Value)
	case l.Value == "":
		return fmt.Sprintf("label %s from the namespace's %s", name, l.Key)
	default:
		return fmt.Sprintf("label %s from the namespace's %s, else %q", name, l.Key, l.Value)
	}
}
