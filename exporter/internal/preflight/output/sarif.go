package output

import (
	"bytes"
	"cmp"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/violation-exporter/violation-exporter/exporter/internal/preflight"
	"github.com/violation-exporter/violation-exporter/sinks/terminal"
)

// The parts of SARIF 2.1.0 that are used.
type (
	sarifLog struct {
		Schema  string     `json:"$schema"`
		Version string     `json:"version"`
		Runs    []sarifRun `json:"runs"`
	}
	sarifRun struct {
		Tool struct {
			Driver sarifDriver `json:"driver"`
		} `json:"tool"`
		Invocations []sarifInvocation `json:"invocations"`
		Results     []sarifResult     `json:"results"`
	}
	sarifDriver struct {
		Name    string      `json:"name"`
		Version string      `json:"version,omitempty"`
		Rules   []sarifRule `json:"rules"`
	}
	sarifRule struct {
		ID               string    `json:"id"`
		ShortDescription sarifText `json:"shortDescription"`
	}
	sarifInvocation struct {
		ExecutionSuccessful bool                `json:"executionSuccessful"`
		ExitCode            int                 `json:"exitCode"`
		Notifications       []sarifNotification `json:"toolExecutionNotifications,omitempty"`
	}
	sarifNotification struct {
		Level   string    `json:"level"`
		Message sarifText `json:"message"`
	}
	sarifResult struct {
		RuleID              string            `json:"ruleId"`
		Level               string            `json:"level"`
		Message             sarifText         `json:"message"`
		Locations           []sarifLocation   `json:"locations"`
		PartialFingerprints map[string]string `json:"partialFingerprints,omitempty"`
	}
	sarifText struct {
		Text string `json:"text"`
	}
	sarifLocation struct {
		Physical struct {
			Artifact struct {
				URI string `json:"uri"`
			} `json:"artifactLocation"`
			Region struct {
				StartLine int `json:"startLine"`
			} `json:"region"`
		} `json:"physicalLocation"`
	}
)

func printSARIF(out *bytes.Buffer, r Result) error {
	driver := sarifDriver{Name: "violation-exporter", Version: r.Version, Rules: []sarifRule{}}
	run := sarifRun{Results: []sarifResult{}}
	for _, f := range r.Findings {
		rule := ruleOf(f)
		if !slices.Contains(driver.Rules, rule) {
			driver.Rules = append(driver.Rules, rule)
		}
		result := sarifResult{
			RuleID: rule.ID, Level: level(f), Message: plainText(heading(f) + "\n" + f.Message), Locations: []sarifLocation{locationOf(f)},
		}
		if f.Fingerprint != "" {
			result.PartialFingerprints = map[string]string{"violation/v1": f.Fingerprint}
		}
		run.Results = append(run.Results, result)
	}
	invocation := sarifInvocation{ExecutionSuccessful: r.Count(preflight.Unknown) == 0, ExitCode: r.ExitCode}
	for _, note := range notes(r) {
		invocation.Notifications = append(invocation.Notifications, sarifNotification{"note", plainText(note)})
	}
	run.Tool.Driver, run.Invocations = driver, []sarifInvocation{invocation}
	return terminal.WriteJSON(out, sarifLog{"https://json.schemastore.org/sarif-2.1.0.json", "2.1.0", []sarifRun{run}}, "  ")
}

func ruleOf(f preflight.Finding) sarifRule {
	if f.Verdict == preflight.Unknown {
		return sarifRule{"could-not-tell/" + string(f.Cause), plainText("could not tell: " + string(f.Cause))}
	}
	return sarifRule{strings.Replace(policyName(f), " ", "/", 1), plainText(policyName(f))}
}

// In a SARIF message, brackets make a link and braces a placeholder.
var sarifEscaper = strings.NewReplacer(`[`, `\[`, `]`, `\]`, "{", "{{", "}", "}}")

func plainText(text string) sarifText { return sarifText{sarifEscaper.Replace(text)} }

// locationOf always gives a file and a line, since code scanning refuses a result
// without them. A live workload has a path made of its names.
func locationOf(f preflight.Finding) sarifLocation {
	file, line := sourceOf(f)
	if file == "" {
		file, line = cmp.Or(f.File, path.Join("cluster", f.Namespace, f.Workload.Kind, f.Workload.Name)), f.Line
	}
	uri := url.URL{Path: file}
	if path.IsAbs(file) {
		uri.Scheme = "file"
	}
	var location sarifLocation
	location.Physical.Artifact.URI, location.Physical.Region.StartLine = uri.String(), max(line, 1)
	return location
}
