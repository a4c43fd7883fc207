package main

import (
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/violation-exporter/violation-exporter/test/internal/daemon"
	"github.com/violation-exporter/violation-exporter/test/internal/kube"
	"github.com/violation-exporter/violation-exporter/test/internal/proc"
)

const (
	soakRate = 500
	// soakConfig shortens hours to seconds, so that whole lives pass many times over.
	soakConfig = `
cluster: soak
route: {receiver: log}
receivers: [{name: log, stdout: {}}]
lifecycle: {resolve_delay: 2s, expire_denials_after: 15s, remember_ended_for: 10s}
`
)

// soak refuses a new Deployment, in a new namespace every tenth time, at a steady
// rate. Half are later admitted and then deleted, and half expire.
func soak(tb proc.T, duration time.Duration) {
	events := &source{list: corev1.SchemeGroupVersion.WithKind("EventList"), changes: make(chan watch.Event, soakRate)}
	deployments := &source{list: appsv1.SchemeGroupVersion.WithKind("DeploymentList"), changes: make(chan watch.Event, soakRate)}
	_, kubeconfig := startSynthetic(tb, kube.Start(tb), map[string]*source{"events": events, "deployments": deployments})
	out := newArrivals(0)
	exporter := daemon.Start(tb, daemon.Options{Program: *program, Kubeconfig: kubeconfig, Config: soakConfig, Stdout: out, Args: []string{"--state-namespace", "default"}}).Ready(tb)

	event := func(i int) runtime.Object { return stored(refusal(i, teamName(i/10))) }
	deployment := func(i int) runtime.Object {
		name := fmt.Sprint(appPrefix, i)
		return &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{
			Namespace: teamName(i / 10), Name: name, UID: types.UID(name), ResourceVersion: "1", Generation: 1, CreationTimestamp: metav1.Now(),
		}}
	}
	const samples = 10
	began := time.Now()
	for i, sample := 0, 1; sample <= samples; i++ {
		time.Sleep(time.Until(began.Add(time.Duration(i) * time.Second / soakRate)))
		events.change(tb, watch.Added, event(i))
		if admitted := i - 5*soakRate; admitted >= 0 && i%2 == 0 {
			deployments.change(tb, watch.Added, deployment(admitted))
		}
		if old := i - 20*soakRate; old >= 0 {
			events.change(tb, watch.Deleted, event(old))
			if i%2 == 0 {
				deployments.change(tb, watch.Deleted, deployment(old))
			}
		}
		if time.Since(began) >= duration*time.Duration(sample)/samples {
			sample++
			fmt.Printf("%4.0f s: %7d notifications, %5.0f open, resident %3.0f MiB, %.0f goroutines, state %.0f KiB\n",
				time.Since(began).Seconds(), out.lines.Load(), exporter.Metric(tb, "open_violations"),
				usageOf(tb, exporter.Process).resident, exporter.Metric(tb, "go_goroutines"), exporter.Metric(tb, "state_bytes")/1024)
		}
	}
}
