package sinks_test

import (
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/violation-exporter/violation-exporter/test/internal/amtest"
	"github.com/violation-exporter/violation-exporter/test/internal/kafkatest"
)

const backlog = 100_000

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// drain times the delivery of a backlog to a fresh server, in the sink's own
// batches. It also reports this process's CPU time, to set beside the wall time.
func drain(b *testing.B, start func() (r *rig, taken func() int)) {
	messages := many(backlog)
	var cpu time.Duration
	for b.Loop() {
		b.StopTimer()
		r, taken := start()
		before := cpuTime(b)
		b.StartTimer()
		for batch := range slices.Chunk(messages, r.traits.MaxBatch) {
			r.deliver(b, batch...)
		}
		b.StopTimer()
		cpu += cpuTime(b) - before
		if got := taken(); got != backlog {
			b.Fatalf("the server took %d, want %d", got, backlog)
		}
		b.StartTimer()
	}
	b.ReportMetric(float64(backlog*b.N)/b.Elapsed().Seconds(), "messages/s")
	b.ReportMetric(cpu.Seconds()/float64(b.N), "cpu-s/op")
}

func BenchmarkDrainAlertmanager(b *testing.B) {
	drain(b, func() (*rig, func() int) {
		server := amtest.Start(b)
		return open(b, "alertmanager: {urls: [%q]}", server.URL), func() int {
			defer server.Stop()
			return server.Received(b)
		}
	})
}

// kfake runs in this process, so its CPU time is counted with the sink's.
func BenchmarkDrainKafka(b *testing.B) {
	cluster := kafkatest.Start(b)
	drain(b, func() (*rig, func() int) {
		topic := cluster.Topic(b, "backlog", 6)
		return openKafka(b, cluster, "topic: "+topic), func() int { return len(cluster.Records(b, topic)) }
	})
}
