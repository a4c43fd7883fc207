// Package amtest runs a real Alertmanager for a test.
package amtest

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/violation-exporter/violation-exporter/test/internal/proc"
	"github.com/violation-exporter/violation-exporter/test/internal/tools"
)

// Server is one Alertmanager on loopback, in no cluster.
type Server struct {
	// URL is the base address, with no trailing slash.
	URL string

	address, config string
	flags           []string
	process         *proc.Process
}

// Alert is an alert as Alertmanager reports it.
type Alert struct {
	Labels       map[string]string `json:"labels"`
	Annotations  map[string]string `json:"annotations"`
	StartsAt     time.Time         `json:"startsAt"`
	EndsAt       time.Time         `json:"endsAt"`
	UpdatedAt    time.Time         `json:"updatedAt"`
	GeneratorURL string            `json:"generatorURL"`
	Fingerprint  string            `json:"fingerprint"`
}

// Start runs an Alertmanager that notifies nobody, and waits until it is ready.
func Start(tb proc.T, flags ...string) *Server {
	tb.Helper()
	return StartWithConfig(tb, "route: {receiver: nobody}\nreceivers: [{name: nobody}]\n", flags...)
}

// StartWithConfig is Start with the text of an alertmanager.yml.
func StartWithConfig(tb proc.T, config string, flags ...string) *Server {
	tb.Helper()
	address := proc.FreeAddress(tb)
	s := &Server{URL: "http://" + address, address: address, config: config, flags: flags}
	s.start(tb)
	return s
}

func (s *Server) start(tb proc.T) {
	tb.Helper()
	dir := tb.TempDir()
	file := filepath.Join(dir, "alertmanager.yml")
	if err := os.WriteFile(file, []byte(s.config), 0o600); err != nil {
		tb.Fatal(err)
	}
	cmd := exec.Command(tools.Path(tb, tools.Alertmanager),
		"--config.file="+file, "--storage.path="+dir, "--log.level=warn",
		"--web.listen-address="+s.address, "--web.external-url="+s.URL, "--cluster.listen-address=")
	cmd.Args = append(cmd.Args, s.flags...)
	s.process = proc.Spawn(tb, cmd)
	s.process.Await(tb, func() error {
		_, err := proc.Get(s.URL + "/-/ready")
		return err
	})
}

// Stop kills the server. Its port stays reserved.
func (s *Server) Stop() { s.process.Kill() }

// Restart stops the server if it runs, and starts one on the same port that knows no alert.
func (s *Server) Restart(tb proc.T) {
	tb.Helper()
	s.Stop()
	s.start(tb)
}

// Alerts returns the firing alerts. Alertmanager does not list those that have ended.
func (s *Server) Alerts(tb proc.T) []Alert {
	tb.Helper()
	body, err := proc.Get(s.URL + "/api/v2/alerts")
	if err != nil {
		tb.Fatal(err)
	}
	var alerts []Alert
	if err := json.Unmarshal(body, &alerts); err != nil {
		tb.Fatalf("Alertmanager's alerts: %v", err)
	}
	return alerts
}

// Received returns how many firing alerts were posted, repeats included, far
// sooner than Alerts lists many.
func (s *Server) Received(tb proc.T) int {
	tb.Helper()
	body, err := proc.Get(s.URL + "/metrics")
	if err != nil {
		tb.Fatal(err)
	}
	_, rest, _ := strings.Cut(string(body), "\n"+`alertmanager_alerts_received_total{status="firing",version="v2"} `)
	var count float64
	if _, err := fmt.Sscan(rest, &count); err != nil {
		tb.Fatalf("Alertmanager's metric of received alerts: %v", err)
	}
	return int(count)
}
