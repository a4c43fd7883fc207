// Package output prints a preflight's report for people, for programs, for code
// scanning and for GitHub Actions.
package output

import (
	"bytes"
	"fmt"
	"io"
	"strings"

	"github.com/violation-exporter/violation-exporter/exporter/internal/preflight"
	"github.com/violation-exporter/violation-exporter/sinks/terminal"
)

// Result is a report, with what the command adds to it.
type Result struct {
	*preflight.Report
	// Live says that the objects are workloads in the cluster.
	Live     bool
	ExitCode int
	Version  string
}

// Printer writes a result in one format.
type Printer func(*bytes.Buffer, Result) error

// For returns the printer of a format.
func For(format string) (Printer, error) {
	switch strings.ToLower(format) {
	case "text":
		return printText, nil
	case "json":
		return printJSON, nil
	case "sarif":
		return printSARIF, nil
	case "github":
		return printAnnotations, nil
	default:
		return nil, fmt.Errorf("the output must be text, json, sarif or github, not %q", format)
	}
}

// Print writes r to w.
func (p Printer) Print(w io.Writer, r Result) error {
	var out bytes.Buffer
	if err := p(&out, r); err != nil {
		return err
	}
	_, err := out.WriteTo(w)
	return err
}

func printJSON(out *bytes.Buffer, r Result) error {
	// An empty list is [], never null.
	report := preflight.Report{Objects: r.Objects, Findings: append([]preflight.Finding{}, r.Findings...), Notes: append([]string{}, notes(r)...)}
	return terminal.WriteJSON(out, struct {
		ExitCode int `json:"exit_code"`
		preflight.Report
	}{r.ExitCode, report}, "  ")
}

func printText(out *bytes.Buffer, r Result) error {
	for _, f := range r.Findings {
		fmt.Fprintln(out, terminal.Printable(place(f)+heading(f)))
		// The bar keeps a CI runner from taking a line of the message for a command.
		for line := range strings.Lines(f.Message) {
			fmt.Fprintln(out, "  | "+terminal.Printable(strings.TrimRight(line, "\r\n")))
		}
	}
	if len(r.Findings) > 0 {
		fmt.Fprintln(out)
	}
	for _, note := range notes(r) {
		fmt.Fprintln(out, "Note: "+terminal.Printable(note))
	}
	fmt.Fprintln(out, summary(r))
	return nil
}

// place returns "FILE:LINE: " as compilers write it, or nothing.
func place(f preflight.Finding) string {
	switch {
	case f.File == "":
		return ""
	case f.Template != "":
		return fmt.Sprintf("%s:%d (%s): ", f.File, f.Line, f.Template)
	default:
		return fmt.Sprintf("%s:%d: ", f.File, f.Line)
	}
}

// heading says who got which verdict, and from what.
func heading(f preflight.Finding) string {
	var verdict string
	switch {
	case f.Verdict == preflight.Unknown:
		verdict = fmt.Sprintf("could not tell (%s)", f.Cause)
	case f.Cause == preflight.Invalid:
		verdict = "denied as invalid"
	default:
		verdict = fmt.Sprintf("%s by %s", f.Verdict, policyName(f))
	}
	if f.Workload.Kind == "" {
		return verdict
	}
	subject := f.Workload.String()
	if f.Namespace != "" && f.Workload.Kind != "Namespace" {
		subject += " in " + f.Namespace
	}
	if f.Request != f.Workload.Kind {
		return fmt.Sprintf("%s: its %s: %s", subject, f.Request, verdict)
	}
	return subject + ": " + verdict
}

// policyName returns "ENGINE POLICY[/RULE]", or the cause of a finding that has no policy.
func policyName(f preflight.Finding) string {
	switch {
	case f.Cause != preflight.Policy:
		return string(f.Cause)
	case f.Rule != "":
		return fmt.Sprintf("%s %s/%s", f.Engine, f.Policy, f.Rule)
	default:
		return f.Engine + " " + f.Policy
	}
}

func notes(r Result) []string {
	if r.Count(preflight.Denied) == 0 {
		return r.Notes
	}
	const firstRefusal = "The API server stops at the first admission step that refuses, so a fix can reveal another denial."
	return append([]string{firstRefusal}, r.Notes...)
}

func summary(r Result) string {
	noun := "object"
	if r.Live {
		noun = "workload"
	}
	var counts []string
	if n := r.Count(preflight.Denied); n > 0 {
		counts = append(counts, terminal.Plural(n, "denial"))
	}
	if n := r.Count(preflight.Warned); n > 0 {
		counts = append(counts, terminal.Plural(n, "warning"))
	}
	if n := r.Count(preflight.Unknown); n > 0 {
		counts = append(counts, "could not tell in "+terminal.Plural(n, "case"))
	}
	if len(counts) == 0 {
		counts = []string{"no denial and no warning"}
	}
	return fmt.Sprintf("Checked %s: %s. Nothing was changed.", terminal.Plural(r.Objects, noun), strings.Join(counts, ", "))
}
