package e2e_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/violation-exporter/violation-exporter/test/internal/daemon"
)

func TestOwnEventsAreNotReadBack(t *testing.T) {
	s := borrow(t)
	s.namespace("shop")
	l := s.listen(preamble + `
route: {receiver: log, routes: [{receiver: describe, continue: true}, {receiver: log}]}
receivers: [{name: log, stdout: {}}, {name: describe, events: {}}]`)
	// A policy's own words can look like a denial.
	s.emit(refusal{namespace: "shop", name: "api", message: `admission webhook "validation.gatekeeper.sh" denied the request: [other] no`}.event())
	l.hears("log new shop/api")
	l.Await(t, func() error {
		if events := s.events("shop", "ViolatesPolicy"); len(events) != 1 {
			return fmt.Errorf("events = %v, want one", events)
		}
		return nil
	})
	// Events arrive in order, so this one shows that the exporter has seen its own.
	s.refuse("shop", "web")
	l.hears("log new shop/web")
}

func TestDescribeShowsAViolationThroughARestartToItsEnd(t *testing.T) {
	s := borrow(t)
	s.namespace("shop")
	deployment := s.Apply(t, `apiVersion: apps/v1
kind: Deployment
metadata: {name: api, namespace: shop}
spec:
  selector: {matchLabels: {app: api}}
  template: {metadata: {labels: {app: api}}, spec: {containers: [{name: web, image: nginx}]}}`)
	t.Cleanup(func() { s.Kubectl(afterwards{t}, "-n", "shop", "delete", "deployment", "api", "--ignore-not-found") })
	const config = preamble + "route: {receiver: describe}\nreceivers: [{name: describe, events: {refresh_interval: 1s}}]"
	awaitOne := func(d *daemon.Daemon, reason, text string) {
		t.Helper()
		d.Await(t, func() error {
			events := s.events("shop", reason)
			if len(events) != 1 || !strings.Contains(events[0].Message, text) {
				return fmt.Errorf("events = %v, want one %s with %q", events, reason, text)
			}
			return nil
		})
	}
	state := t.TempDir()
	d := s.run(config, "--state", state)
	s.refuse("shop", "api")
	awaitOne(d, "ViolatesPolicy", "trusted-registry")
	contains(t, "kubectl describe", s.Kubectl(t, "-n", "shop", "describe", "deployment", "api"), "ViolatesPolicy", "trusted-registry", "nginx:1.27")

	// The Event expires while the exporter is down, and a refresh brings it back.
	d.Stop(t)
	s.Kubectl(t, "-n", "shop", "delete", "events", "--field-selector", "reason=ViolatesPolicy")
	d = s.run(config, "--state", state)
	awaitOne(d, "ViolatesPolicy", "trusted-registry")

	s.Delete(t, deployment...)
	awaitOne(d, "ViolationEnded", "Deleted")
}
