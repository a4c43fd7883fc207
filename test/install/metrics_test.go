package install_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/violation-exporter/violation-exporter/test/internal/daemon"
	"github.com/violation-exporter/violation-exporter/test/internal/proc"
	"github.com/violation-exporter/violation-exporter/test/internal/tools"
)

const prefix = "violation_exporter_"

// metricRow matches a metric's name, its labels, and the word that marks a histogram.
var metricRow = regexp.MustCompile(`(?m)^\| .(\w+)(?:\{(.*?)\})?. \| (Histogram)?`)

// documented returns the labels of each series name that docs/metrics.md gives.
func documented(t *testing.T) map[string][]string {
	t.Helper()
	series := map[string][]string{"process_resident_memory_bytes": nil, "process_cpu_seconds_total": nil}
	for _, row := range metricRow.FindAllStringSubmatch(read(t, tools.Root(t, "docs", "metrics.md")), -1) {
		name, labels := prefix+row[1], strings.Fields(strings.ReplaceAll(row[2], ",", " "))
		if row[3] != "" {
			series[name+"_bucket"], series[name+"_sum"], series[name+"_count"] = append(labels, "le"), labels, labels
		} else {
			series[name] = labels
		}
	}
	return series
}

// checkServedMetrics holds a healthy leader's /metrics to the docs, and to what the alerts take for healthy.
func checkServedMetrics(t *testing.T, leader *daemon.Daemon) {
	t.Helper()
	body, err := proc.Get(leader.MetricsURL(t) + "/metrics")
	must(t, err)
	known := documented(t)
	for _, match := range regexp.MustCompile(`(?m)^`+prefix+`\w+`).FindAllString(string(body), -1) {
		if _, ok := known[match]; !ok {
			t.Errorf("docs/metrics.md lacks %s", match)
		}
	}
	if !strings.Contains(string(body), "\ngo_goroutines ") {
		t.Error("the Go runtime's metrics are not served")
	}
	for _, gauge := range []string{"build_info", "leader", "config_last_reload_successful", "state_up"} {
		leader.AwaitMetric(t, 1, gauge)
	}
	leader.AwaitMetric(t, 1, "receiver_up", "receiver", "teams")
	leader.AwaitMetric(t, 1, "watch_up", "resource", "events")
	if leader.Metric(t, "watch_last_contact_timestamp_seconds", "resource", "events") == 0 {
		t.Error("there is no time of last contact for Events")
	}
	if down := regexp.MustCompile(`(?m)^`+prefix+`watch_up\{.*\} 0$`).FindAllString(string(body), -1); down != nil {
		t.Errorf("watches are down: %q", down)
	}
}
