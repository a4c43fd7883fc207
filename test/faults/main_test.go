// Package faults breaks things around the built daemon, which runs against a
// real API server, and checks what its receivers hear.
package faults

import (
	"flag"
	"os"
	"testing"
	"time"

	"github.com/violation-exporter/violation-exporter/test/internal/daemon"
	"github.com/violation-exporter/violation-exporter/test/internal/kube"
	"github.com/violation-exporter/violation-exporter/test/internal/proc"
)

var seed = flag.Uint64("seed", 1, "the seed of the random faults")

// shared serves every test that neither stops the API server nor loads it.
var shared *kube.Cluster

func TestMain(m *testing.M) {
	// These tests mostly wait, so more of them can run than there are cores.
	if err := flag.Set("test.parallel", "6"); err != nil {
		panic(err)
	}
	os.Exit(proc.Main(func(tb proc.T) int {
		daemon.Binary(tb)
		shared = startCluster(tb)
		return m.Run()
	}))
}

func startCluster(tb proc.T) *kube.Cluster {
	tb.Helper()
	cluster := kube.Start(tb)
	cluster.InstallCRDs(tb, reports, kube.Constraint("TrustedRegistry"))
	cluster.Apply(tb, "{apiVersion: constraints.gatekeeper.sh/v1beta1, kind: TrustedRegistry, metadata: {name: trusted-registry}, spec: {}}")
	// A policy that is younger than its refusals would count as edited since, and those are dated back.
	time.Sleep(refusalAge)
	return cluster
}
