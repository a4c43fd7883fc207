package e2e_test

import (
	"encoding/json"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/violation-exporter/violation-exporter/test/internal/daemon"
	"github.com/violation-exporter/violation-exporter/test/internal/proc"
	"github.com/violation-exporter/violation-exporter/test/internal/tools"
)

// spawn runs any command, with variables whose names leave out the prefix.
func spawn(t *testing.T, variables []string, args ...string) *daemon.Daemon {
	t.Helper()
	cmd := daemon.Command(t, args...)
	for _, pair := range variables {
		cmd.Env = append(cmd.Env, "VIOLATION_EXPORTER_"+pair)
	}
	return &daemon.Daemon{Process: proc.Spawn(t, cmd)}
}

// quiet keeps a run off the default ports.
var quiet = []string{"METRICS_ADDRESS=127.0.0.1:0", "UI_ADDRESS="}

func TestFlagsComeFromTheEnvironment(t *testing.T) {
	s := borrow(t)
	s.namespace("shop")
	s.refuse("shop", "api")
	state := filepath.Join(t.TempDir(), "state")
	d := spawn(t, append([]string{
		"KUBECONFIG=" + s.Kubeconfig, "CONFIG=" + proc.WriteFile(t, "config.yaml", routeTo("b")) + "\r",
		"LOG_FORMAT=JSON", "DRY_RUN=off", "IDENTITY=replica-1", "LEASE_DURATION=30s",
		// The command line overrides these two.
		"NAME=overridden", "STATE=" + state,
		// Kubernetes sets the first two for a Service, and the last is a slip.
		"PORT=tcp://10.0.0.7:8080", "SERVICE_HOST=10.0.0.7", "LOGLEVEL=error",
	}, quiet...), "run", "--name", "chosen", "--state-namespace", "shop")
	(&listener{Daemon: d.Ready(t), t: t}).hears("b new shop/api")

	lease, err := s.Client.CoordinationV1().Leases("shop").Get(t.Context(), "chosen", metav1.GetOptions{})
	s.must(err)
	if !strings.HasPrefix(*lease.Spec.HolderIdentity, "replica-1_") || *lease.Spec.LeaseDurationSeconds != 30 {
		t.Errorf("%+v", lease.Spec)
	}
	if _, err := os.Stat(state); !os.IsNotExist(err) {
		t.Errorf("the environment's state directory was used: %v", err)
	}
	d.Stop(t)
	for line := range strings.Lines(d.Stderr()) {
		if !json.Valid([]byte(line)) {
			t.Errorf("not JSON: %s", line)
		}
	}
	if lines := logLines(d, "variable ignored"); len(lines) != 1 || !strings.Contains(lines[0], "did you mean VIOLATION_EXPORTER_LOG_LEVEL?") {
		t.Errorf("want one warning, of the slip, got %q", lines)
	}
	lacks(t, "the log", d.Stderr(), `"server":"ui"`)
}

func TestWithNoConfigEverythingGoesToStdout(t *testing.T) {
	s := borrow(t)
	s.namespace("shop")
	l := s.listen("")
	// There is nothing to reload, but a hang-up must not end the process.
	l.Signal(t, syscall.SIGHUP)
	s.refuse("shop", "api")
	l.hears("stdout new shop/api")
	l.Signal(t, syscall.SIGINT)
	if state := l.Wait(t); !state.Success() {
		t.Error(state)
	}
	contains(t, "the log", l.Stderr(), "goes to stdout", "in memory only", "stopping", "stopped")
}

func TestConfigFromAPipeIsReadOnce(t *testing.T) {
	s := borrow(t)
	s.namespace("shop")
	pipe := filepath.Join(t.TempDir(), "pipe")
	s.must(syscall.Mkfifo(pipe, 0o600))
	written := make(chan error, 1)
	go func() { written <- os.WriteFile(pipe, []byte(routeTo("b")), 0o600) }()
	l := s.listen("", "--config", pipe)
	s.must(<-written)
	// Opening the pipe again would block, and with it the stop.
	l.Signal(t, syscall.SIGHUP)
	s.refuse("shop", "api")
	l.hears("b new shop/api")
	l.Stop(t)
}

func TestBadInvocationsSayWhatIsWrong(t *testing.T) {
	t.Parallel()
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	typo := proc.WriteFile(t, "typo.yaml", "route: {receivr: a}\nreceivers: [{name: a, stdout: {}, colour: red}]\n")
	missing := filepath.Join(t.TempDir(), "missing")
	for _, c := range []struct{ variable, args, says string }{
		{"", "rnu", "Did you mean this?\n\trun"},
		{"", "run config.yaml", `unexpected argument "config.yaml"; name a config file with --config`},
		{"", "run --dry-run false", "--dry-run=false"},
		{"", "version now", `unexpected argument "now"`},
		{"", "run --confg x", "unknown flag: --confg; see violation-exporter run --help"},
		{"", "run --config", "flag needs an argument: --config"},
		{"", "run --config " + missing, "--config: open " + missing + ": no such file"},
		{"", "run --config " + typo, `typo.yaml:1:9: unknown key "receivr"; did you mean "receiver"?` + "\n" + typo + `:2:35: unknown key "colour"`},
		{"LOG_FORMAT=json", "run --config " + typo, `"level":"ERROR","msg":"cannot run","error":"` + typo + ":1:9"},
		{"KUBECONFIG=", "run", "found no cluster: give --kubeconfig"},
		{"", "run --kubeconfig " + missing, "kubeconfig: stat " + missing},
		{"", "run --kubeconfig " + typo + " --context other", "kubeconfig: "},
		{"", "run --context other", `context "other" does not exist`},
		{"", "run --state " + missing + " --state-namespace b", "--state or --state-namespace, not both"},
		{"", "run --state " + typo, "not a directory"},
		{"", "run --state-namespace Ops", `--state-namespace "Ops" is not the name of a namespace`},
		{"", "run --name My_Exporter", `--name "My_Exporter" must be`},
		{"", "run --identity a_b", `--identity "a_b" must have no underscore`},
		{"", "run --lease-duration 12", `"--lease-duration" flag: time: missing unit`},
		{"", "run --lease-duration 1500ms", "--lease-duration must be a whole number of seconds"},
		{"", "run --watch-timeout 0", "--watch-timeout must be at least 2s"},
		{"", "run --shutdown-timeout -1s", "--shutdown-timeout must be more than 0s"},
		{"", "run --log-level loud", `--log-level must be debug, info, warn or error, not "loud"`},
		{"", "run --log-format xml", `--log-format must be text or json, not "xml"`},
		{"", "run --output json", "--output is for --dry-run"},
		{"", "run --dry-run --output yaml", "must be text or json"},
		{"", "run --metrics-address 8080", "--metrics-address: listen tcp: address 8080: missing port in address; give a free HOST:PORT"},
		{"", "run --ui-address " + taken.Addr().String(), "--ui-address: listen tcp " + taken.Addr().String() + ": bind: address already in use"},
		{"DRY_RUN=maybe", "run", `VIOLATION_EXPORTER_DRY_RUN: must be true or false, not "maybe"`},
		{"WATCH_TIMEOUT=60", "run", "VIOLATION_EXPORTER_WATCH_TIMEOUT: time: missing unit"},
	} {
		variables := append([]string{"KUBECONFIG=" + shared.Kubeconfig, c.variable}, quiet...)
		d := spawn(t, variables, strings.Fields(c.args)...)
		if code := d.Wait(t).ExitCode(); code != 1 || d.Stdout() != "" || !strings.Contains(d.Stderr(), c.says) {
			t.Errorf("%s %s: exit code %d, stdout %q, and stderr:\n%s\nwant 1, nothing, and:\n%s", c.variable, c.args, code, d.Stdout(), d.Stderr(), c.says)
		}
	}
}

func TestVersionHelpAndCompletion(t *testing.T) {
	t.Parallel()
	for args, pattern := range map[string]string{
		"version":                     `^violation-exporter devel \(go1\.\S+, \w+/\w+\)\n$`,
		"--version":                   `^violation-exporter devel \(go1\.\S+, \w+/\w+\)\n$`,
		"":                            `(?s)check.*replay.*routes.*run.*version`,
		"completion bash":             `complete .* violation-exporter`,
		"__complete run --log-level ": `^debug\ninfo\nwarn\nerror\n`,
	} {
		words := strings.Split(args, " ")
		if args == "" {
			words = nil
		}
		if d := spawn(t, nil, words...); !d.Wait(t).Success() || !regexp.MustCompile(pattern).MatchString(d.Stdout()) {
			t.Errorf("%q prints:\n%.1000s", args, d.Stdout())
		}
	}
}

func TestDocumentedRoutesAreServed(t *testing.T) {
	s := borrow(t)
	s.namespace("shop")
	s.refuse("shop", "api")
	l := s.listen(toStdout)
	fingerprint := l.hears("log new shop/api")[0].Fingerprint
	page, err := os.ReadFile(tools.Root(t, "docs", "commands.md"))
	s.must(err)
	rows := regexp.MustCompile("(?m)^\\| (metrics|ui) \\| `(/[^`]*)`").FindAllStringSubmatch(string(page), -1)
	if len(rows) < 3 {
		t.Fatalf("the page lists %d routes", len(rows))
	}
	for _, row := range rows {
		own, other := l.MetricsURL(t), l.UIURL(t)
		if row[1] == "ui" {
			own, other = other, own
		}
		path := strings.NewReplacer("FINGERPRINT", fingerprint, "FILE", "app.js").Replace(row[2])
		get(t, own+path)
		// Above all, the open metrics address must not show tenants' data.
		if _, err := proc.Get(other + path); err == nil || !strings.Contains(err.Error(), "404") {
			t.Errorf("%s on the other address: %v", path, err)
		}
	}
	contains(t, "/readyz", get(t, l.MetricsURL(t)+"/readyz"), "leading")
}
