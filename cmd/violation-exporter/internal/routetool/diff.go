package routetool

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/violation-exporter/violation-exporter/cmd/violation-exporter/internal/report"
	"github.com/violation-exporter/violation-exporter/config"
	"github.com/violation-exporter/violation-exporter/config/v1alpha1"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
	"github.com/violation-exporter/violation-exporter/routes"
	"github.com/violation-exporter/violation-exporter/sinks/terminal"
)

// Side is a config, and the open violations that it finds in some saved data.
type Side struct {
	Config   *config.Config
	Subjects []routes.Subject
	// ViolationRoutes are those in the same data.
	ViolationRoutes []*v1alpha1.ViolationRoute
}

// Difference is what a change of config does to some violations.
type Difference struct {
	Violations int             `json:"violations"`
	Changes    []change        `json:"changes"`
	Nobody     []unheard       `json:"nobody"`
	Receivers  []receiverTotal `json:"receivers"`
	Notes      []string        `json:"notes"`
}

type change struct {
	violation.Identity
	Gains []destination `json:"gains"`
	Loses []destination `json:"loses"`
}

// unheard is a violation that reaches nobody under the new config.
type unheard struct {
	violation.Identity
	Why string `json:"why"`
	// New says that it reaches somebody under the old one.
	New bool `json:"new"`
}

type receiverTotal struct {
	Receiver string `json:"receiver"`
	Before   int    `json:"before"`
	After    int    `json:"after"`
}

// reach is who is told of a violation, or else why nobody is.
type reach struct {
	told []destination
	why  string
}

// Diff compares who is told before and after. A mute that is in force at now
// takes its receivers away; what only delays a notification does not.
func Diff(before, after Side, now time.Time) *Difference {
	renamed := map[string]string{}
	for _, r := range after.Config.Receivers {
		for _, previous := range r.PreviousNames {
			renamed[previous] = r.Name
		}
	}
	was, is := before.reach(renamed, now), after.reach(nil, now)
	for id := range was {
		if _, found := is[id]; !found {
			is[id] = reach{why: "its source is no longer believed"}
		}
	}
	d := &Difference{Violations: len(is), Changes: []change{}, Nobody: []unheard{}, Receivers: totals(was, is), Notes: []string{}}
	for _, id := range slices.SortedFunc(maps.Keys(is), compareIdentities) {
		old, told := was[id].told, is[id].told
		c := change{id, without(told, old), without(old, told)}
		if len(c.Gains)+len(c.Loses) > 0 {
			d.Changes = append(d.Changes, c)
		}
		if len(told) == 0 {
			d.Nobody = append(d.Nobody, unheard{id, is[id].why, len(old) > 0})
		}
	}
	if before.Config.Cluster != after.Config.Cluster {
		d.Notes = append(d.Notes, "The cluster's name changes, and with it every fingerprint.")
	}
	d.Notes = append(d.Notes, changedSinks(before.Config, after.Config, renamed)...)
	d.Notes = append(d.Notes, newFaults(before, after, now)...)
	if d.Violations == 0 {
		d.Notes = append(d.Notes, "The files hold no open violation, so they say nothing about this change.")
	}
	return d
}

// changedSinks notes the receivers that keep their name, and yet lose their history.
func changedSinks(before, after *config.Config, renamed map[string]string) (notes []string) {
	sinks := map[string]string{}
	for _, r := range after.Receivers {
		sinks[r.Name] = r.Sink
	}
	for _, r := range before.Receivers {
		name := cmp.Or(renamed[r.Name], r.Name)
		if sink := sinks[name]; sink != "" && sink != r.Sink {
			notes = append(notes, fmt.Sprintf("Receiver %s changes from %s to %s, so it is told everything again.", name, r.Sink, sink))
		}
	}
	return notes
}

// newFaults names the ViolationRoutes that the change breaks, whether or not they match anything today.
func newFaults(before, after Side, now time.Time) (notes []string) {
	was, is := teamsOf(before.ViolationRoutes), teamsOf(after.ViolationRoutes)
	for _, namespace := range is.namespaces() {
		known := was.apply(before.Config, namespace, now).Faults()
		for _, fault := range is.apply(after.Config, namespace, now).Faults() {
			if !slices.Contains(known, fault) {
				notes = append(notes, fault)
			}
		}
	}
	return notes
}

func (side Side) reach(renamed map[string]string, now time.Time) map[violation.Identity]reach {
	router := newRouter(side.Config, side.ViolationRoutes)
	all := make(map[violation.Identity]reach, len(side.Subjects))
	for _, s := range side.Subjects {
		s.Cluster = side.Config.Cluster
		var r reach
		for _, d := range router.deliveries(&s, now) {
			d.Receiver = cmp.Or(renamed[d.Receiver], d.Receiver)
			if d.mute != nil {
				r.why = d.held()
			} else if !slices.Contains(r.told, d.destination) {
				r.told = append(r.told, d.destination)
			}
		}
		if len(r.told) == 0 && r.why == "" {
			r.why = "dropped by " + router.in(s.Namespace, now).Tree.Match(&s)[0].ID
		}
		all[s.Identity] = r
	}
	return all
}

func without(all, others []destination) []destination {
	return slices.DeleteFunc(append([]destination{}, all...), func(d destination) bool { return slices.Contains(others, d) })
}

func totals(was, is map[violation.Identity]reach) []receiverTotal {
	byName := map[string]receiverTotal{}
	add := func(reaches map[violation.Identity]reach, before, after int) {
		for _, r := range reaches {
			for _, d := range r.told {
				total := byName[d.Receiver]
				byName[d.Receiver] = receiverTotal{d.Receiver, total.Before + before, total.After + after}
			}
		}
	}
	add(was, 1, 0)
	add(is, 0, 1)
	list := slices.AppendSeq([]receiverTotal{}, maps.Values(byName))
	slices.SortFunc(list, func(a, b receiverTotal) int { return cmp.Compare(a.Receiver, b.Receiver) })
	return list
}

func compareIdentities(a, b violation.Identity) int {
	parts := func(id violation.Identity) []string {
		return []string{id.Namespace, id.Workload.Kind, id.Workload.Name, id.Policy, id.Rule, id.PolicyKind, id.Engine}
	}
	return slices.Compare(parts(a), parts(b))
}

// Silenced counts the violations that reached somebody, and now reach nobody.
func (d *Difference) Silenced() int {
	n := 0
	for _, u := range d.Nobody {
		if u.New {
			n++
		}
	}
	return n
}

// Text implements report.Report.
func (d *Difference) Text(page *report.Page) {
	section := func(rows [][]string) {
		if len(rows) > 1 {
			page.Table(rows)
			page.Linef("")
		}
	}
	rows := [][]string{{"NAMESPACE", "WORKLOAD", "POLICY", "GAINS", "LOSES"}}
	for _, c := range d.Changes {
		rows = append(rows, identityRow(c.Identity, joinDestinations(c.Gains), joinDestinations(c.Loses)))
	}
	section(rows)

	rows = [][]string{{"NAMESPACE", "WORKLOAD", "POLICY", "REACHES NOBODY"}}
	for _, u := range d.Nobody {
		since := "as before: "
		if u.New {
			since = "new: "
		}
		rows = append(rows, identityRow(u.Identity, since+u.Why))
	}
	section(rows)

	rows = [][]string{{"RECEIVER", "BEFORE", "AFTER"}}
	for _, r := range d.Receivers {
		rows = append(rows, []string{r.Receiver, strconv.Itoa(r.Before), strconv.Itoa(r.After)})
	}
	section(rows)

	page.Linef("%s: %d changed, %d reaching nobody (%d new)", terminal.Plural(d.Violations, "open violation"), len(d.Changes), len(d.Nobody), d.Silenced())
	for _, note := range d.Notes {
		page.Linef("%s", note)
	}
}

func identityRow(id violation.Identity, rest ...string) []string {
	policy := id.Policy
	if id.Rule != "" {
		policy += "/" + id.Rule
	}
	return append([]string{id.Namespace, id.Workload.String(), policy}, rest...)
}

func joinDestinations(list []destination) string {
	texts := make([]string, len(list))
	for i, d := range list {
		texts[i] = d.String()
	}
	return strings.Join(texts, ", ")
}
