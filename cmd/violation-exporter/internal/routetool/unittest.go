package routetool

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/model"

	"github.com/violation-exporter/violation-exporter/cmd/violation-exporter/internal/report"
	"github.com/violation-exporter/violation-exporter/config"
	"github.com/violation-exporter/violation-exporter/config/routetest"
)

// Results is the outcome of some files of route tests.
type Results struct {
	Passed int `json:"passed"`
	Failed int `json:"failed"`
	// Errors are the faults of files whose tests could not run.
	Errors []config.Problem `json:"errors"`
	Tests  []result         `json:"tests"`
}

type result struct {
	File     string   `json:"file"`
	Line     int      `json:"line"`
	Column   int      `json:"column"`
	Name     string   `json:"name"`
	Passed   bool     `json:"passed"`
	Failures []string `json:"failures,omitempty"`
	// Path is given for a test that failed.
	Path *step `json:"path,omitempty"`
}

// Test runs the tests in each file against cfg or, if that is nil, against the
// config that the file names.
func Test(paths []string, cfg *config.Config) *Results {
	r := &Results{Errors: []config.Problem{}, Tests: []result{}}
	for _, path := range paths {
		if err := r.run(path, cfg); err != nil {
			// Several files may name one faulty config.
			r.Errors = appendNew(r.Errors, problemsOf(path, err))
		}
	}
	return r
}

func (r *Results) run(path string, cfg *config.Config) error {
	suite, err := routetest.Load(path, cfg)
	if err != nil {
		return err
	}
	router := newRouter(suite.Config, objectsOf(suite.ViolationRoutes))
	for _, c := range suite.Cases {
		s, err := newSubject(suite.Config.Cluster, c.Violation)
		if err != nil {
			return err
		}
		var at time.Time
		if c.At != nil {
			at = *c.At
		}
		res := result{File: path, Line: c.Line, Column: c.Column, Name: cmp.Or(c.Name, pairs(c.Violation))}
		namespace := router.in(s.Namespace, at)
		res.Failures = append(namespace.Faults(), compare(&c, router.deliveries(s, at))...)
		res.Passed = len(res.Failures) == 0
		if res.Passed {
			r.Passed++
		} else {
			r.Failed++
			res.Path = new(stepOf(namespace.Tree.Explain(s)))
		}
		r.Tests = append(r.Tests, res)
	}
	return nil
}

func compare(c *routetest.Case, deliveries []delivery) []string {
	var wanted, got, failures []string
	for _, d := range deliveries {
		got = append(got, d.Receiver)
	}
	for _, want := range c.Receivers {
		wanted = append(wanted, want.Name)
		// A team's routes can reach one receiver at several targets.
		i := slices.IndexFunc(deliveries, func(d delivery) bool {
			return d.Receiver == want.Name && want.Target != nil && d.Target == *want.Target
		})
		if i < 0 {
			i = slices.Index(got, want.Name)
		}
		if i >= 0 {
			failures = append(failures, compareReceiver(want, deliveries[i], c.At != nil)...)
		}
	}
	slices.Sort(wanted)
	slices.Sort(got)
	if !slices.Equal(wanted, got) {
		failures = slices.Insert(failures, 0, fmt.Sprintf("receivers: want [%s], got [%s]", strings.Join(wanted, ", "), strings.Join(got, ", ")))
	}
	return failures
}

func compareReceiver(want routetest.Receiver, got delivery, timed bool) []string {
	var failures []string
	fail := func(format string, args ...any) {
		failures = append(failures, want.Name+": "+fmt.Sprintf(format, args...))
	}
	if want.Target != nil && *want.Target != got.Target {
		fail("want target %q, got %q", *want.Target, got.Target)
	}
	if want.Labels != nil && !maps.Equal(want.Labels, got.labels) {
		fail("want labels {%s}, got {%s}", pairs(want.Labels), pairs(got.labels))
	}
	if want.For != nil && *want.For != got.route.For {
		fail("want for %s, got %s", model.Duration(*want.For), model.Duration(got.route.For))
	}
	if want.MinCount != nil && *want.MinCount != got.route.MinCount {
		fail("want min_count %d, got %d", *want.MinCount, got.route.MinCount)
	}
	if want.MinCountWindow != nil && *want.MinCountWindow != got.route.MinCountWindow {
		fail("want min_count_window %s, got %s", model.Duration(*want.MinCountWindow), model.Duration(got.route.MinCountWindow))
	}
	if held := got.held(); timed && want.Held && held == "" {
		fail("want it held, but it is told")
	} else if timed && !want.Held && held != "" {
		fail("want it told, but it is held (%s)", held)
	}
	return failures
}

// Text implements report.Report.
func (r *Results) Text(page *report.Page) {
	writeProblems(page, "error", r.Errors)
	for _, test := range r.Tests {
		if test.Passed {
			continue
		}
		page.Linef("%s:%d:%d: FAIL: %s", test.File, test.Line, test.Column, test.Name)
		for _, failure := range test.Failures {
			page.Linef("    %s", failure)
		}
		test.Path.write(page, "    ", "    ")
		page.Linef("")
	}
	page.Linef("%d passed, %d failed", r.Passed, r.Failed)
}
