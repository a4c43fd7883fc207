package routetool

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/violation-exporter/violation-exporter/cmd/violation-exporter/internal/report"
	"github.com/violation-exporter/violation-exporter/config"
	"github.com/violation-exporter/violation-exporter/config/teamroutes"
	"github.com/violation-exporter/violation-exporter/config/v1alpha1"
	"github.com/violation-exporter/violation-exporter/routes"
)

// Tree is a config's routes, with what they inherit filled in, and its mutes.
type Tree struct {
	Root  shownRoute  `json:"root"`
	Mutes []shownMute `json:"mutes"`
	// TeamRoutes are those of the ViolationRoutes that were given. Their snoozes are among the mutes.
	TeamRoutes []shownTeamRoute `json:"team_routes,omitempty"`
	// Notes name those that are not ready.
	Notes []string `json:"notes,omitempty"`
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
	Source    string    `json:"source,omitempty"`
}

// Show describes the routes of cfg, and the rules of ViolationRoutes that are in force at now.
func Show(cfg *config.Config, objects []*v1alpha1.ViolationRoute, now time.Time) *Tree {
	t := &Tree{Root: showRoute(cfg.Tree.Root()), Mutes: []shownMute{}}
	t.addMutes(cfg.Tree.Mutes())
	teams := teamsOf(objects)
	for _, name := range teams.namespaces() {
		namespace := teamroutes.Apply(cfg, name, teams[name], now)
		t.Notes = append(t.Notes, namespace.Faults()...)
		for _, rules := range namespace.Rules {
			t.addMutes(rules.Mutes)
			for _, r := range rules.Routes {
				t.TeamRoutes = append(t.TeamRoutes, shownTeamRoute{
					Source: rules.Source, Name: r.Name, Matchers: matcherTexts(r.Matchers),
					destination: destination{r.Receiver, r.Target}, Continue: r.Continue,
				})
			}
		}
	}
	return t
}

func (t *Tree) addMutes(mutes []routes.Mute) {
	for _, mute := range mutes {
		t.Mutes = append(t.Mutes, shownMute{
			Matchers: matcherTexts(mute.Matchers), Receivers: append([]string{}, mute.Receivers...),
			Comment: mute.Comment, Expires: mute.Expires, Source: mute.Source,
		})
	}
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
	if len(t.TeamRoutes) > 0 {
		rows := [][]string{{"VIOLATIONROUTE", "NAME", "MATCHERS", "RECEIVER"}}
		for _, route := range t.TeamRoutes {
			rows = append(rows, route.row())
		}
		page.Linef("")
		page.Table(rows)
	}
	if len(t.Mutes) > 0 {
		rows := [][]string{{"MUTE", "RECEIVERS", "UNTIL", "COMMENT"}}
		for _, mute := range t.Mutes {
			rows = append(rows, mute.row())
		}
		page.Linef("")
		page.Table(rows)
	}
	for _, note := range t.Notes {
		page.Linef("")
		page.Linef("%s", note)
	}
}

func (m shownMute) row() []string {
	comment := m.Comment
	if m.Source != "" {
		comment = "ViolationRoute " + m.Source + ": " + comment
	}
	return []string{joinMatchers(m.Matchers), strings.Join(m.Receivers, ", "), m.Expires.Format(time.RFC3339), comment}
}

func (r *shownRoute) write(page *report.Page, first, below string, parent *shownRoute) {
	notes := r.unlike(parent.settings)
	if r.TeamRoutes {
		notes = slices.Insert(notes, 0, "team_routes")
	}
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
