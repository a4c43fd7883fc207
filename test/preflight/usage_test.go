package preflight_test

import (
	"strings"
	"testing"

	"github.com/violation-exporter/violation-exporter/test/internal/daemon"
)

// A pipeline must not take a mistake in the command for a denial, or for a pass.
func TestAMistakeInTheCommandExitsWith2(t *testing.T) {
	for args, want := range map[string]string{
		"":                   "name files or folders",
		"--fail-in warn -":   "unknown flag: --fail-in",
		"--fail-on never -":  "--fail-on must be deny or warn",
		"--live a.yaml":      "takes no file",
		"-A a.yaml":          "--all-namespaces is for --live",
		"--live -A -n shop":  "not both",
		"-n Shop/ -":         "is not the name of a namespace",
		"--config no.yaml -": "no.yaml",
		"-":                  "found no cluster",
	} {
		cmd := daemon.Command(t, append([]string{"preflight"}, strings.Fields(args)...)...)
		cmd.Env = append(cmd.Env, "GORACE=atexit_sleep_ms=0")
		printed, _ := cmd.CombinedOutput() // The exit code is the error.
		if code := cmd.ProcessState.ExitCode(); code != 2 || !strings.Contains(string(printed), want) {
			t.Errorf("preflight %s: exit code %d: %s", args, code, printed)
		}
	}
}
