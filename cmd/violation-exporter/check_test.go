package main

import (
	"bytes"
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/cobra"

	"github.com/violation-exporter/violation-exporter/config"
)

// inFolder moves the test to a new folder that holds files.
func inFolder(t *testing.T, files map[string]string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for name, text := range files {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

// ran is what a command printed, and its error.
type ran struct{ Stdout, Stderr, Err string }

func runOffline(cmd *cobra.Command, args string) ran {
	var stdout, stderr bytes.Buffer
	cmd.SetOut(&stdout)
	cmd.SetErr(&stderr)
	cmd.SetArgs(append([]string{}, strings.Fields(args)...))
	cmd.SilenceUsage, cmd.SilenceErrors = true, true
	message := ""
	if err := cmd.Execute(); err != nil {
		message = err.Error()
	}
	return ran{stdout.String(), stderr.String(), message}
}

func (r ran) expect(t *testing.T, want ran) {
	t.Helper()
	want.Stdout = strings.TrimPrefix(want.Stdout, "\n")
	if diff := cmp.Diff(want, r); diff != "" {
		t.Errorf("%s\n%s", diff, r.Stdout)
	}
}

// expectJSON decodes the output into a value of want's type, and compares them.
func expectJSON[T any](t *testing.T, r ran, want T) {
	t.Helper()
	var got T
	if err := json.Unmarshal([]byte(r.Stdout), &got); err != nil {
		t.Fatalf("%v in %+v", err, r)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestCheck(t *testing.T) {
	const receivers = "receivers: [{name: chat, slack: {token_file: /no/such/file, channel: a}}]\n"
	inFolder(t, map[string]string{
		"good.yaml":  "cluster: c\nroute: {receiver: chat}\n" + receivers,
		"doubt.yaml": "route: {receiver: chat}\n" + receivers,
		"bad.yaml":   "route: {receiver: chta, for: 5}\n" + receivers,
	})
	const (
		good    = "good.yaml is valid: 1 route, 1 receiver\n"
		warning = "cluster is not set, so notifications do not say which cluster they are about; violations that are open when it is set stay without it"
		doubt   = "doubt.yaml:1:1: warning: " + warning + "\ndoubt.yaml is valid: 1 route, 1 receiver\n"
		typo    = `unknown receiver "chta"; did you mean "chat"?`
		unit    = "for needs a unit: write 5s, 5m, 5h or 5d"
	)
	for args, want := range map[string]ran{
		"--config good.yaml --strict": {Stdout: good},
		"doubt.yaml":                  {Stdout: doubt},
		"doubt.yaml --strict":         {Stdout: doubt, Err: "1 warning, and --strict allows none"},
		"--config bad.yaml good.yaml": {Stdout: "bad.yaml:1:19: error: " + typo + "\nbad.yaml:1:30: error: " + unit + "\n" + good, Err: "the config is not valid"},
		"missing.yaml":                {Stdout: "missing.yaml: error: no such file or directory\n", Err: "the config is not valid"},
		"":                            {Err: "name the file to check, as in: check --config config.yaml"},
		"good.yaml --output=yaml":     {Err: `invalid argument "yaml" for "-o, --output" flag: must be text or json`},
	} {
		t.Run(args, func(t *testing.T) { runOffline(newCheckCommand(), args).expect(t, want) })
	}
	expectJSON(t, runOffline(newCheckCommand(), "-o JSON bad.yaml doubt.yaml"), struct{ Errors, Warnings []config.Problem }{
		Errors:   []config.Problem{{File: "bad.yaml", Line: 1, Column: 19, Message: typo}, {File: "bad.yaml", Line: 1, Column: 30, Message: unit}},
		Warnings: []config.Problem{{File: "doubt.yaml", Line: 1, Column: 1, Message: warning}},
	})
}

func TestCheckNamesAMarkdownFence(t *testing.T) {
	inFolder(t, map[string]string{
		"config.yaml": "```yaml\ncluster: c\nroute: {drop: true}\n```\n",
		"alerts.yaml": "```yaml\napiVersion: violation-exporter.github.io/v1alpha1\nkind: ViolationRoute\n```\n",
	})
	for _, file := range []string{"config.yaml", "alerts.yaml"} {
		got := runOffline(newCheckCommand(), file)
		if got.Err == "" || !strings.Contains(got.Stdout, file+":1:1: error: this is a Markdown code fence") {
			t.Errorf("%s: %+v", file, got)
		}
	}
}
