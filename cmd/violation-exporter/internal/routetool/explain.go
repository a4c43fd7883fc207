package routetool

import (
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"time"

	"github.com/violation-exporter/violation-exporter/cmd/violation-exporter/internal/report"
	"github.com/violation-exporter/violation-exporter/config"
	"github.com/violation-exporter/violation-exporter/config/v1alpha1"
	"github.com/violation-exporter/violation-exporter/routes"
	"github.com/violation-exporter/violation-exporter/sinks/terminal"
)

// Explanation is the way of one violation through the routes.
type Explanation struct {
	// Violation has the values that were given, and those that were assumed.
	Violation map[string]string   `json:"violation"`
	Path      step                `json:"path"`
	Receivers []explainedReceiver `json:"receivers"`
	// Notes name the namespace's ViolationRoutes that are not ready.
	Notes []string `json:"notes,omitempty"`
}

type step struct {
	node
	Matched   bool   `json:"matched"`
	RefusedBy string `json:"refused_by,omitempty"`
	// Value is what RefusedBy saw.
	Value string `json:"value,omitempty"`
	Final bool   `json:"final"`
	// Protected says that the violation stays here although a team's route takes it too.
	Protected bool `json:"protected,omitempty"`
	// Untried counts the children after the one that ended the search.
	Untried  int    `json:"untried,omitempty"`
	Children []step `json:"children,omitempty"`
}

type explainedReceiver struct {
	destination
	Sink     string `json:"sink"`
	Fallback string `json:"fallback,omitempty"`
	Route    string `json:"route"`
	settings
	Labels map[string]string `json:"labels,omitempty"`
	Held   string            `json:"held,omitempty"`
	// Overruled names a ViolationRoute whose snooze matches, and does not hold what is protected.
	Overruled string `json:"overruled,omitempty"`
}

// ParseValues reads arguments such as namespace=payments or namespace="payments".
func ParseValues(args []string) (map[string]string, error) {
	values := map[string]string{}
	for _, arg := range args {
		name, value, ok := strings.Cut(arg, "=")
		if !ok || strings.HasSuffix(name, "!") || strings.HasPrefix(value, "~") {
			return nil, fmt.Errorf("%q is not name=value: describe one violation, as in namespace=payments stuck=true", arg)
		}
		if plain, err := strconv.Unquote(value); err == nil {
			value = plain
		}
		if _, twice := values[name]; twice {
			return nil, fmt.Errorf("%q is given twice", name)
		}
		values[name] = value
	}
	return values, nil
}

// Explain routes the violation that values describe, at now.
func Explain(cfg *config.Config, objects []*v1alpha1.ViolationRoute, values map[string]string, now time.Time) (*Explanation, error) {
	s, err := newSubject(cfg.Cluster, values)
	if err != nil {
		return nil, err
	}
	if len(objects) > 0 && s.Namespace == "" {
		return nil, errors.New("a ViolationRoute applies to one namespace, so give the violation's, as in namespace=payments")
	}
	router := newRouter(cfg, objects)
	namespace := router.in(s.Namespace, now)
	e := &Explanation{
		Violation: map[string]string{},
		Path:      stepOf(namespace.Tree.Explain(s)),
		Notes:     namespace.Faults(),
		Receivers: []explainedReceiver{},
	}
	maps.Copy(e.Violation, values)
	maps.Copy(e.Violation, map[string]string{
		"cluster": s.Cluster, "action": string(s.Action), "severity": string(s.Severity),
		"blocked": strconv.FormatBool(s.Blocked), "stuck": strconv.FormatBool(s.Stuck), "enforced": strconv.FormatBool(s.Enforced),
	})
	for _, d := range router.deliveries(s, now) {
		told := explainedReceiver{
			destination: d.destination, Sink: d.sink, Fallback: d.fallback,
			Route: d.route.ID, settings: settingsOf(d.route), Labels: d.labels, Held: d.held(),
		}
		if d.overruled != nil {
			told.Overruled = d.overruled.Source
		}
		e.Receivers = append(e.Receivers, told)
	}
	return e, nil
}

func stepOf(tried routes.Step) step {
	s := step{node: nodeOf(tried.Route), Matched: tried.Matched, RefusedBy: tried.RefusedBy, Value: tried.Value, Final: tried.Final, Protected: tried.Protected}
	if tried.Matched {
		// A team's routes are tried only after all of the route's own.
		s.Untried = max(len(tried.Route.Children)-len(tried.Children), 0)
	}
	for _, child := range tried.Children {
		s.Children = append(s.Children, stepOf(child))
	}
	return s
}

// Text implements report.Report.
func (e *Explanation) Text(page *report.Page) {
	page.Linef("%s", pairs(e.Violation))
	page.Linef("")
	e.Path.write(page, "", "")
	page.Linef("")
	for _, note := range e.Notes {
		page.Linef("%s", note)
		page.Linef("")
	}
	if len(e.Receivers) == 0 {
		page.Linef("Nobody is told.")
		return
	}
	rows := [][]string{{"RECEIVER", "SINK", "TARGET", "ROUTE", "NOTES"}}
	for _, r := range e.Receivers {
		rows = append(rows, []string{r.Receiver, r.Sink, r.Target, r.Route, strings.Join(r.notes(), "; ")})
	}
	page.Table(rows)
}

func (r *explainedReceiver) notes() []string {
	var notes []string
	if r.Held != "" {
		notes = append(notes, "held: "+r.Held)
	}
	if r.Overruled != "" {
		notes = append(notes, "protected from the snooze of "+r.Overruled)
	}
	if r.Fallback != "" {
		notes = append(notes, "fallback: "+r.Fallback)
	}
	notes = append(notes, r.unlike(defaultSettings())...)
	if len(r.Labels) > 0 {
		notes = append(notes, "labels: "+pairs(r.Labels))
	}
	return notes
}

func (s *step) write(page *report.Page, first, below string) {
	if !s.Matched {
		page.Linef("%s✗ %s: needs %s, got %q", first, s.title(), s.RefusedBy, s.Value)
		return
	}
	text := s.condition()
	if s.Final {
		text += s.outcome()
	}
	if s.Protected {
		text += "; protected"
	}
	if s.Continue {
		text += "; continue"
	}
	page.Linef("%s✓ %s: %s", first, s.title(), text)
	lines := len(s.Children) + min(s.Untried, 1)
	for i := range s.Children {
		first, below := branch(below, i, lines)
		s.Children[i].write(page, first, below)
	}
	if s.Untried > 0 {
		last, _ := branch(below, lines-1, lines)
		page.Linef("%s%s not tried", last, terminal.Plural(s.Untried, "later route"))
	}
}
