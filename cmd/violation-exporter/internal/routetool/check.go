package routetool

import (
	"errors"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/violation-exporter/violation-exporter/cmd/violation-exporter/internal/report"
	"github.com/violation-exporter/violation-exporter/config"
	"github.com/violation-exporter/violation-exporter/config/teamroutes"
	"github.com/violation-exporter/violation-exporter/routes"
	"github.com/violation-exporter/violation-exporter/sinks/terminal"
)

// Findings is all that is wrong with some configs and ViolationRoutes.
type Findings struct {
	Errors   []config.Problem `json:"errors"`
	Warnings []config.Problem `json:"warnings"`
	Valid    []validFile      `json:"valid"`

	// withOffers says that the ViolationRoutes were checked against a config.
	withOffers bool
}

type validFile struct {
	File      string `json:"file"`
	Routes    int    `json:"routes"`
	Receivers int    `json:"receivers"`
	// ViolationRoutes and Snoozes are zero for a config.
	ViolationRoutes int `json:"violation_routes,omitempty"`
	Snoozes         int `json:"snoozes,omitempty"`
}

// Check loads each file, which is a config or holds Kubernetes manifests. The
// ViolationRoutes among those are checked against each of the configs, at now.
func Check(paths []string, now time.Time) *Findings {
	f := &Findings{Errors: []config.Problem{}, Warnings: []config.Problem{}, Valid: []validFile{}}
	var configs []*config.Config
	var manifests []teamroutes.Manifest
	var manifestFiles []string
	for _, path := range paths {
		cfg, found, err := loadEither(path)
		switch {
		case err != nil:
			f.Errors = append(f.Errors, problemsOf(path, err)...)
		case cfg != nil:
			configs = append(configs, cfg)
			f.Warnings = append(f.Warnings, cfg.Warnings...)
			f.Valid = append(f.Valid, validFile{File: path, Routes: countRoutes(cfg.Tree.Root()), Receivers: len(cfg.Receivers)})
		default:
			manifests = append(manifests, found...)
			manifestFiles = append(manifestFiles, path)
		}
	}
	// A team's folder has other manifests too, but a check of nothing must not pass.
	if len(manifests) == 0 && len(f.Errors) == 0 {
		for _, path := range manifestFiles {
			f.Errors = append(f.Errors, config.Problem{File: path, Message: "this is a Kubernetes manifest, with no ViolationRoute in it; for a config in a ConfigMap, check the file that it was made from"})
		}
	}
	f.checkManifests(configs, manifests, now)
	for _, path := range manifestFiles {
		f.addIfValid(path, manifests)
	}
	return f
}

func loadEither(path string) (*config.Config, []teamroutes.Manifest, error) {
	data, err := config.Read(path)
	if err != nil {
		return nil, nil, err
	}
	cfg, configErr := config.Parse(path, data)
	if configErr == nil {
		return cfg, nil, nil
	}
	manifests, err := teamroutes.Parse(path, data)
	if errors.Is(err, teamroutes.ErrNoManifest) {
		return nil, nil, configErr
	}
	return nil, manifests, err
}

func (f *Findings) checkManifests(configs []*config.Config, manifests []teamroutes.Manifest, now time.Time) {
	f.withOffers = len(configs) > 0
	if !f.withOffers {
		configs = []*config.Config{nil}
	}
	for _, cfg := range configs {
		faults, warnings := teamroutes.Check(cfg, manifests, now)
		f.Errors = appendNew(f.Errors, faults)
		f.Warnings = appendNew(f.Warnings, warnings)
	}
}

// appendNew appends the problems that list lacks.
func appendNew(list, problems []config.Problem) []config.Problem {
	known := list
	for _, problem := range problems {
		if !slices.Contains(known, problem) {
			list = append(list, problem)
		}
	}
	return list
}

func (f *Findings) addIfValid(path string, manifests []teamroutes.Manifest) {
	valid := validFile{File: path}
	for _, m := range manifests {
		if m.File == path {
			valid.ViolationRoutes++
			valid.Routes += len(m.Object.Spec.Routes)
			valid.Snoozes += len(m.Object.Spec.Snoozes)
		}
	}
	if valid.ViolationRoutes > 0 && !slices.ContainsFunc(f.Errors, func(p config.Problem) bool { return p.File == path }) {
		f.Valid = append(f.Valid, valid)
	}
}

// problemsOf gives a file that cannot be read the same form as one with faults.
func problemsOf(path string, err error) []config.Problem {
	if invalid, ok := errors.AsType[*config.InvalidError](err); ok {
		return invalid.Problems
	}
	if unreadable, ok := errors.AsType[*fs.PathError](err); ok {
		err = unreadable.Err
	}
	return []config.Problem{{File: path, Message: strings.TrimPrefix(err.Error(), path+": ")}}
}

func countRoutes(r *routes.Route) int {
	n := 1
	for _, child := range r.Children {
		n += countRoutes(child)
	}
	return n
}

// Text implements report.Report, in the form that editors read from compilers.
func (f *Findings) Text(page *report.Page) {
	writeProblems(page, "error", f.Errors)
	writeProblems(page, "warning", f.Warnings)
	for _, file := range f.Valid {
		if file.ViolationRoutes == 0 {
			page.Linef("%s is valid: %s, %s", file.File, terminal.Plural(file.Routes, "route"), terminal.Plural(file.Receivers, "receiver"))
			continue
		}
		page.Linef("%s is valid: %s, %s, %s", file.File, terminal.Plural(file.ViolationRoutes, "ViolationRoute"), terminal.Plural(file.Routes, "route"), terminal.Plural(file.Snoozes, "snooze"))
	}
	if !f.withOffers && len(f.Valid) > 0 {
		page.Linef("Receivers, targets and the length of snoozes were not checked; that needs the cluster's --config.")
	}
}

func writeProblems(page *report.Page, level string, problems []config.Problem) {
	for _, problem := range problems {
		problem.Message = level + ": " + problem.Message
		page.Linef("%s", problem)
	}
}
