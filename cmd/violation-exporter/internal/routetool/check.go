package routetool

import (
	"errors"
	"io/fs"
	"strings"

	"github.com/violation-exporter/violation-exporter/cmd/violation-exporter/internal/report"
	"github.com/violation-exporter/violation-exporter/config"
	"github.com/violation-exporter/violation-exporter/routes"
)

// Findings is all that is wrong with some config files.
type Findings struct {
	Errors   []config.Problem `json:"errors"`
	Warnings []config.Problem `json:"warnings"`
	Valid    []validFile      `json:"valid"`
}

type validFile struct {
	File      string `json:"file"`
	Routes    int    `json:"routes"`
	Receivers int    `json:"receivers"`
}

// Check loads each file.
func Check(paths []string) *Findings {
	f := &Findings{Errors: []config.Problem{}, Warnings: []config.Problem{}, Valid: []validFile{}}
	for _, path := range paths {
		cfg, err := config.Load(path)
		if err != nil {
			f.Errors = append(f.Errors, problemsOf(path, err)...)
			continue
		}
		f.Warnings = append(f.Warnings, cfg.Warnings...)
		f.Valid = append(f.Valid, validFile{path, countRoutes(cfg.Tree.Root()), len(cfg.Receivers)})
	}
	return f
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
		page.Linef("%s is valid: %s, %s", file.File, report.Count(file.Routes, "route"), report.Count(file.Receivers, "receiver"))
	}
}

func writeProblems(page *report.Page, level string, problems []config.Problem) {
	for _, problem := range problems {
		problem.Message = level + ": " + problem.Message
		page.Linef("%s", problem)
	}
}
