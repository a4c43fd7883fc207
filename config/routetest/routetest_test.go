package routetest

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/violation-exporter/violation-exporter/config"
)

// save writes a file of tests, with a config one folder up.
func save(tb testing.TB, text string) string {
	tb.Helper()
	dir := tb.TempDir()
	path := filepath.Join(dir, "tests", "t.yaml")
	err := errors.Join(
		os.Mkdir(filepath.Dir(path), 0o700),
		os.WriteFile(path, []byte(text), 0o600),
		os.WriteFile(filepath.Join(dir, "c.yaml"), []byte("{route: {receiver: log}, receivers: [{name: log, stdout: {}}]}"), 0o600),
	)
	if err != nil {
		tb.Fatal(err)
	}
	return path
}

const full = `config: ../c.yaml
tests:
  - violation: {namespace: no, namespace.labels.example.com/Team: 1.10, stuck: yes}
    receivers: log
  - name: all keys
    at: 2030-01-31
    violation: {}
    receivers: [{name: log, target: '', labels: {}, for: 1d, min_count: 0, held: true}]
  - {violation: {namespace: ''}, receivers: []}
`

func TestLoad(t *testing.T) {
	suite, err := Load(save(t, "\ufeff"+strings.ReplaceAll(full, "\n", "\r\n")), nil)
	if err != nil {
		t.Fatal(err)
	}
	want := []Case{
		{
			Line: 3, Column: 5, Receivers: []Receiver{{Name: "log"}},
			Violation: map[string]string{"namespace": "no", "namespace.labels.example.com/Team": "1.10", "stuck": "yes"},
		},
		{
			Line: 5, Column: 5, Name: "all keys", At: new(time.Date(2030, 1, 31, 0, 0, 0, 0, time.UTC)), Violation: map[string]string{},
			Receivers: []Receiver{{Name: "log", Target: new(""), Labels: map[string]string{}, For: new(24 * time.Hour), MinCount: new(0), Held: true}},
		},
		{Line: 9, Column: 5, Violation: map[string]string{"namespace": ""}, Receivers: []Receiver{}},
	}
	if diff := cmp.Diff(want, suite.Cases); diff != "" {
		t.Error(diff)
	}
	if got := suite.Config.Tree.Root().Receiver; got != "log" {
		t.Errorf("the config routes to %q", got)
	}
}

func TestAGivenConfigReplacesTheNamedOne(t *testing.T) {
	given := config.Default()
	suite, err := Load(save(t, "config: missing.yaml\ntests: [{violation: {}, receivers: [stdout]}]"), given)
	if err != nil || suite.Config != given {
		t.Errorf("got %+v, %v", suite, err)
	}
}

func TestFaults(t *testing.T) {
	const head, valid = "config: ../c.yaml\ntests:\n- ", "tests: [{violation: {}, receivers: []}]"
	for text, want := range map[string]string{
		"":                                     "t.yaml: the file is empty",
		"config: ../c.yaml":                    `t.yaml:1:1: the file needs the key "tests"`,
		"config: ../c.yaml\ntests:":            "t.yaml:2:1: tests must not be empty",
		valid:                                  "t.yaml:1:1: name the file to test",
		"config: c.yaml\n" + valid:             "no such file or directory; the path starts at this file's folder",
		head + "{receivers: []}":               "t.yaml:3:3: a test needs violation",
		head + "{violation: {}}":               "t.yaml:3:3: a test needs receivers",
		head + "{violation: {}, receivers: }":  "t.yaml:3:19: a test needs receivers",
		head + "{violation: {}, receivrs: []}": `t.yaml:3:19: unknown key "receivrs"; did you mean "receivers"?`,
		head + "{violation: {}, receivers: [logs]}":                    `t.yaml:3:31: unknown receiver "logs"; did you mean "log"?`,
		head + "{violation: {}, receivers: [log, log]}":                `t.yaml:3:36: receiver "log" is listed twice`,
		head + "{violation: {}, receivers: [{name: log, held: true}]}": "t.yaml:3:49: held depends on the time",
		head + "{violation: {polcy: a}, receivers: []}":                `t.yaml:3:23: unknown matcher name "polcy"; did you mean "policy"?`,
		head + "{violation: {action: block}, receivers: []}":           "expected one of: dryrun, audit, warn, deny",
	} {
		_, err := Load(save(t, text), nil)
		invalid, ok := errors.AsType[*config.InvalidError](err)
		if !ok || len(invalid.Problems) != 1 || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func FuzzLoad(f *testing.F) {
	f.Add(strings.ReplaceAll(full, "log", "stdout"))
	f.Add(`{"tests": [{"violation": {"stuck": true}, "receivers": [null, {}, ["stdout"]]}]}`)
	cfg := config.Default()
	f.Fuzz(func(t *testing.T, text string) {
		suite, err := Load(save(t, text), cfg)
		if _, placed := errors.AsType[*config.InvalidError](err); err != nil && !placed {
			t.Errorf("an error with no place: %v", err)
		}
		if err == nil && len(suite.Cases) == 0 {
			t.Error("a file with no test would pass")
		}
	})
}
