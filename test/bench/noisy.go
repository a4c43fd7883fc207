package main

import (
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/violation-exporter/violation-exporter/test/internal/daemon"
	"github.com/violation-exporter/violation-exporter/test/internal/kube"
	"github.com/violation-exporter/violation-exporter/test/internal/proc"
)

// noisy starts the exporter on a cluster in which one team has 500 refusals of 1 MB each.
func noisy(tb proc.T) {
	const n = 500
	cluster := kube.Start(tb)
	cluster.Namespace(tb, "gatekeeper-system", nil)
	cluster.Namespace(tb, teamName(0), nil)
	padding := strings.Repeat("x", 1_000_000)
	create(tb, cluster, n, func(i int) *corev1.Event {
		event := refusal(i, teamName(0))
		event.Message += padding
		return event
	})

	began := time.Now()
	exporter := daemon.Start(tb, daemon.Options{Program: *program, Kubeconfig: cluster.Kubeconfig}).Ready(tb)
	exporter.AwaitMetric(tb, n, "open_violations")
	used := usageOf(tb, exporter.Process)
	fmt.Printf("%d Events of 1 MB: open after %.1f s, with %.1f s of CPU and a peak of %.0f MiB\n", n, time.Since(began).Seconds(), used.cpu.Seconds(), used.peak)
}
