// Package daemon builds the exporter and runs it as a user would, from the outside.
package daemon

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/violation-exporter/violation-exporter/test/internal/proc"
)

// Options says how to start `violation-exporter run`.
type Options struct {
	// Kubeconfig is a path. It is required, so that no test reaches the developer's own cluster.
	Kubeconfig string
	// Config is the text of the config file; with none, everything goes to stdout.
	Config string
	// Args follow the harness's own flags, and so override them.
	Args []string
	// Env holds NAME=VALUE pairs.
	Env []string
	// Program, if set, is the path of another build to run, such as an earlier release.
	Program string
	// Stdout, if set, takes the output in place of Daemon.Stdout and Daemon.Records.
	Stdout io.Writer
}

// Daemon is a running or finished exporter. Signal, Stop and Kill come from Process.
type Daemon struct {
	*proc.Process
	// ConfigFile is the path of Options.Config.
	ConfigFile string
}

// Start starts `run` with both servers on free loopback ports, and does not wait for it.
func Start(tb proc.T, options Options) *Daemon {
	tb.Helper()
	if options.Kubeconfig == "" {
		tb.Fatal("daemon.Options.Kubeconfig is empty")
	}
	d := &Daemon{}
	args := []string{"run", "--kubeconfig", options.Kubeconfig, "--metrics-address", "127.0.0.1:0", "--ui-address", "127.0.0.1:0"}
	if options.Config != "" {
		d.ConfigFile = proc.WriteFile(tb, "config.yaml", options.Config)
		args = append(args, "--config", d.ConfigFile)
	}
	cmd := Command(tb, append(args, options.Args...)...)
	cmd.Env = append(cmd.Env, options.Env...)
	cmd.Stdout = options.Stdout
	if options.Program != "" {
		cmd.Path = options.Program
	}
	d.Process = proc.Spawn(tb, cmd)
	return d
}

// Command returns any command of the exporter, such as replay, in an environment that holds
// no setting of it and leads to no cluster.
func Command(tb proc.T, args ...string) *exec.Cmd {
	tb.Helper()
	cmd := exec.Command(Binary(tb), args...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(pair string) bool {
		return strings.HasPrefix(pair, "VIOLATION_EXPORTER_") || strings.HasPrefix(pair, "KUBERNETES_")
	})
	cmd.Env = append(cmd.Env, "KUBECONFIG="+os.DevNull)
	return cmd
}

// SetConfig replaces the config file atomically.
func (d *Daemon) SetConfig(tb proc.T, text string) {
	tb.Helper()
	if err := os.Rename(proc.WriteFile(tb, "config.yaml", text), d.ConfigFile); err != nil {
		tb.Fatal(err)
	}
}

// MetricsURL waits for the metrics server, and returns its base address.
func (d *Daemon) MetricsURL(tb proc.T) string {
	tb.Helper()
	return d.url(tb, "metrics")
}

// UIURL waits for the page's server, and returns its base address.
func (d *Daemon) UIURL(tb proc.T) string {
	tb.Helper()
	return d.url(tb, "ui")
}

// listening matches both log formats.
var listening = regexp.MustCompile(`listening"?[ ,]"?server"?[=:]"?(\w+)"?[ ,]"?address"?[=:]"?([^"\s]+)["\s]`)

func (d *Daemon) url(tb proc.T, server string) (url string) {
	tb.Helper()
	d.Await(tb, func() error {
		for _, match := range listening.FindAllStringSubmatch(d.Stderr(), 2) {
			if match[1] == server {
				url = "http://" + match[2]
				return nil
			}
		}
		return fmt.Errorf("the log names no address of the %s server", server)
	})
	return url
}

// Ready waits until /readyz answers 200, and returns d.
func (d *Daemon) Ready(tb proc.T) *Daemon {
	tb.Helper()
	url := d.MetricsURL(tb) + "/readyz"
	d.Await(tb, func() error {
		_, err := proc.Get(url)
		return err
	})
	return d
}

// AwaitLog waits until the log holds a text.
func (d *Daemon) AwaitLog(tb proc.T, text string) {
	tb.Helper()
	d.Await(tb, func() error {
		if !strings.Contains(d.Stderr(), text) {
			return fmt.Errorf("the log lacks %q", text)
		}
		return nil
	})
}

// Metric returns the sum of the series that have the labels, given as name, value, name, value…;
// 0 if there are none. The name may leave out "violation_exporter_".
func (d *Daemon) Metric(tb proc.T, name string, labels ...string) float64 {
	tb.Helper()
	body, err := proc.Get(d.MetricsURL(tb) + "/metrics")
	if err != nil {
		tb.Fatal(err)
	}
	decoder := expfmt.SampleDecoder{
		Dec:  expfmt.NewDecoder(strings.NewReader(string(body)), expfmt.NewFormat(expfmt.TypeTextPlain)),
		Opts: &expfmt.DecodeOptions{},
	}
	var sum float64
	for {
		var samples model.Vector
		if err := decoder.Decode(&samples); errors.Is(err, io.EOF) {
			return sum
		} else if err != nil {
			tb.Fatalf("/metrics: %v", err)
		}
		for _, sample := range samples {
			got := string(sample.Metric[model.MetricNameLabel])
			matches := got == name || got == "violation_exporter_"+name
			for pair := range slices.Chunk(labels, 2) {
				matches = matches && string(sample.Metric[model.LabelName(pair[0])]) == pair[1]
			}
			if matches {
				sum += float64(sample.Value)
			}
		}
	}
}

// AwaitMetric waits until Metric returns want.
func (d *Daemon) AwaitMetric(tb proc.T, want float64, name string, labels ...string) {
	tb.Helper()
	d.Await(tb, func() error {
		if got := d.Metric(tb, name, labels...); got != want {
			return fmt.Errorf("%s%v = %v, want %v", name, labels, got, want)
		}
		return nil
	})
}
