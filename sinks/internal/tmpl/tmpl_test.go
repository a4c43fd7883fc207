package tmpl

import (
	"strings"
	"testing"
	"unicode/utf8"
)

func TestExecute(t *testing.T) {
	for source, want := range map[string]string{
		`{{ .Workload }} {{ .Workload.Name | toUpper }} {{ .Severity | toUpper | toLower }}`: "Deployment/checkout CHECKOUT critical",
		`{{ .Labels.absent | default "nobody" }} {{ .Labels.team | default "nobody" }}`:      "nobody payments",
		`{{ .Objects | join ", " }}|{{ " a " | trimSpace }}`:                                 "Pod/checkout-5d8f7c9b6-x2x4z|a",
		`{{ range $i, $o := .Objects }}{{ $i }} {{ $o.Kind }} {{ $.Cluster }}{{ end }}`:      "0 Pod prod-eu",
		`{{ with .Workload }}{{ .Kind }}{{ else }}{{ .Cluster }}{{ end }}`:                   "Deployment",
		`{{ define "kind" }}{{ .Kind }}{{ end }}{{ template "kind" .Workload }}`:             "Deployment",
		`{{ .FirstSeen.UTC.Format "2006-01-02" }}`:                                           "2026-01-02",
		`{{ range 1000000000 }}語{{ end }}`:                                                   strings.Repeat("語", 12) + "…",
		``:                                                                                   "",
	} {
		parsed, err := Parse("test", source, Sample())
		if err != nil {
			t.Errorf("%s: %v", source, err)
		} else if got, err := parsed.Execute(Sample(), 40); err != nil || got != want {
			t.Errorf("%s = %q, %v; want %q", source, got, err, want)
		}
	}
}

func TestMistakesAreFoundAtLoad(t *testing.T) {
	for source, want := range map[string]string{
		"\n{{ .namespace }}": "test:2:3: unknown field .namespace; did you mean .Namespace?",
		`{{ .policy_kind }}`: "did you mean .PolicyKind?",
		`{{ if not .Stuck }}{{ .Workload.Tier }}{{ end }}`:               "the fields here are .Kind .Name",
		`{{ range .Objects }}{{ else }}{{ .Kind }}{{ end }}`:             "unknown field .Kind",
		`{{ if false }}{{ range .Objects }}{{ .Cluster }}{{end}}{{end}}`: "unknown field .Cluster",
		`{{ if false }}{{ $w := .Workload }}{{ ($w).Image }}{{ end }}`:   "unknown field .Image",
		`{{ if false }}{{ template "absent" }}{{ end }}`:                 `no template is named "absent"`,
		`{{ .Cluster | shout }}`:                                         `function "shout" not defined`,
		`{{ join ", " .Cluster }}`:                                       "takes a separator and then a list",
		`{{ .Cluster`:                                                    "unclosed action",
	} {
		if _, err := Parse("test", source, Sample()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: error = %v, want %q", source, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(`{{ with $a := .Objects }}{{ (index $a 0).Name }}{{ end }}`)
	f.Add(`{{ define "a" }}{{ .Labels.x }}{{ end }}{{ template "a" . }}{{ .Time.Year }}`)
	f.Fuzz(func(t *testing.T, source string) {
		// A loop over a long number that writes nothing takes as long as its author asked.
		parsed, err := Parse("test", strings.ReplaceAll(source, "range", "with"), Sample())
		if err != nil {
			return
		}
		if got, err := parsed.Execute(Sample(), 100); err != nil || len(got) > 100 || !utf8.ValidString(got) {
			t.Errorf("%q passed at load, then gave %q, %v", source, got, err)
		}
	})
}
