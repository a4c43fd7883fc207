// Package routetest loads files of unit tests for routes, as strictly as the
// config that they test.
package routetest

import (
	"cmp"
	"errors"
	"path/filepath"
	"slices"
	"time"

	"github.com/violation-exporter/violation-exporter/config"
	"github.com/violation-exporter/violation-exporter/config/internal/strict"
	"github.com/violation-exporter/violation-exporter/config/teamroutes"
	"github.com/violation-exporter/violation-exporter/routes"
)

// Suite is one file of tests, with the config that they test.
type Suite struct {
	Config *config.Config
	Cases  []Case
	// ViolationRoutes are those that the file names, none of which has a fault.
	ViolationRoutes []teamroutes.Manifest
}

// Case is a violation and all the receivers that it must be routed to.
type Case struct {
	Name string `mapstructure:"name"`
	// Violation maps matcher names to values.
	Violation map[string]string `mapstructure:"violation"`
	// At is when mutes and time intervals are judged. If it is nil, they are not.
	At        *time.Time `mapstructure:"at"`
	Receivers []Receiver `mapstructure:"receivers"`
	// Line and Column are where the case begins.
	Line, Column int `mapstructure:"-"`
}

// Receiver is what is expected at one receiver. A nil field is not compared.
type Receiver struct {
	Name           string            `mapstructure:"name" required:"true" shorthand:"true"`
	Target         *string           `mapstructure:"target"`
	Labels         map[string]string `mapstructure:"labels"`
	For            *time.Duration    `mapstructure:"for"`
	MinCount       *int              `mapstructure:"min_count"`
	MinCountWindow *time.Duration    `mapstructure:"min_count_window"`
	// Held says that a mute, a snooze or a time interval holds the violation back.
	Held bool `mapstructure:"held"`
}

// mayBe reports whether the two can stand for one destination.
func (r Receiver) mayBe(other Receiver) bool {
	return r.Name == other.Name && (r.Target == nil || other.Target == nil || *r.Target == *other.Target)
}

type file struct {
	Config          string   `mapstructure:"config"`
	ViolationRoutes []string `mapstructure:"violation_routes"`
	Tests           []Case   `mapstructure:"tests" required:"true"`
}

// Load reads a file of tests. They test cfg or, if that is nil, the config that
// the file names. The error for a fault in either file is a *config.InvalidError.
func Load(path string, cfg *config.Config) (*Suite, error) {
	data, err := strict.Read(path)
	if err != nil {
		return nil, err
	}
	var f file
	doc, err := strict.Decode(path, data, &f)
	if err != nil {
		return nil, err
	}
	root := doc.Root()
	if cfg == nil {
		cfg, err = f.loadConfig(filepath.Dir(path), root)
		if err != nil {
			return nil, err
		}
	}
	var known []string
	if cfg != nil {
		for _, r := range cfg.Receivers {
			known = append(known, r.Name)
		}
	}
	for i := range f.Tests {
		f.Tests[i].check(root.Item("tests", i), known)
	}
	manifests, err := f.loadViolationRoutes(filepath.Dir(path), root)
	if err := cmp.Or(doc.Err(), err); err != nil {
		return nil, err
	}
	// Each case judges the length of snoozes, at its own time.
	if faults, _ := teamroutes.Check(cfg, manifests, time.Time{}); len(faults) > 0 {
		return nil, &config.InvalidError{Problems: faults}
	}
	return &Suite{Config: cfg, Cases: f.Tests, ViolationRoutes: manifests}, nil
}

// loadViolationRoutes returns no error if the test file is at fault.
func (f *file) loadViolationRoutes(dir string, root *strict.Place) ([]teamroutes.Manifest, error) {
	paths := make([]string, len(f.ViolationRoutes))
	for i, path := range f.ViolationRoutes {
		paths[i] = from(dir, path)
	}
	manifests, err := teamroutes.Load(paths)
	if _, invalid := errors.AsType[*config.InvalidError](err); err != nil && !invalid {
		root.At("violation_routes").Errorf("%v; paths start at this file's folder", err)
		return nil, nil
	}
	return manifests, err
}

// from returns a path that a file in dir gives.
func from(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

// loadConfig returns neither a config nor an error if the test file is at fault.
func (f *file) loadConfig(dir string, root *strict.Place) (*config.Config, error) {
	if f.Config == "" {
		root.At("config").Errorf("name the file to test with the key config, or with --config")
		return nil, nil
	}
	path := from(dir, f.Config)
	data, err := config.Read(path)
	if err != nil {
		root.At("config").Errorf("%v; the path starts at this file's folder", err)
		return nil, nil
	}
	return config.Parse(path, data)
}

// check takes any receiver's name if known is nil.
func (c *Case) check(at *strict.Place, known []string) {
	c.Line, c.Column = at.Line(), at.Column()
	for name, value := range c.Violation {
		if err := new(routes.Subject).Set(name, value); err != nil {
			at.At("violation", name).Errorf("%v", err)
		}
	}
	if !at.Has("violation") {
		at.Errorf("a test needs violation: the values that matchers see, such as {namespace: payments}")
	}
	if c.Receivers == nil {
		at.At("receivers").Errorf("a test needs receivers: all that the violation is routed to, or [] for nobody")
	}
	for i, r := range c.Receivers {
		place := at.Item("receivers", i)
		switch {
		case known != nil && !slices.Contains(known, r.Name):
			place.At("name").Errorf("%v", &routes.UnknownError{What: "receiver", Got: r.Name, Known: known})
		case slices.ContainsFunc(c.Receivers[:i], r.mayBe):
			place.At("name").Errorf("receiver %q is listed twice; one that is reached twice is told once at each target", r.Name)
		}
		if place.Has("held") && !at.Has("at") {
			place.At("held").Errorf("held depends on the time, so give the test one, such as at: 2030-01-31T03:00:00Z")
		}
	}
}
