package sinks_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/violation-exporter/violation-exporter/exporter/violation"
	"github.com/violation-exporter/violation-exporter/sinks"
	"github.com/violation-exporter/violation-exporter/test/internal/amtest"
	"github.com/violation-exporter/violation-exporter/test/internal/proc"
)

// awaitReplica waits until replica i has an error with these words, or with none is healthy.
func awaitReplica(t *testing.T, r *rig, i int, words string) (replica sinks.Replica) {
	t.Helper()
	proc.Eventually(t, func() error {
		replica = sinks.Replicas(r.Sink)[i]
		if replica.Healthy != (words == "") || !strings.Contains(replica.Error, words) || replica.Healthy && replica.LastSuccess.IsZero() {
			return fmt.Errorf("replica %d = %+v, want the error %q", i, replica, words)
		}
		return nil
	})
	return replica
}

func TestAlertmanagerReportsEachReplica(t *testing.T) {
	t.Parallel()
	steady, flaky := newFront(t, "", nil), newFront(t, "", nil)
	flaky.fail(refuse(http.StatusBadGateway))
	withSecrets := "http://exporter:" + secret + "@" + flaky.Listener.Addr().String() + "/?key=" + secret
	r := open(t, "alertmanager: {urls: [%q, %q]}, redact: {key: %s}", steady.URL, withSecrets, secret)
	r.deliver(t, firing("checkout"))
	awaitReplica(t, r, 0, "")
	if got := awaitReplica(t, r, 1, "502"); got.Address != flaky.URL || !got.LastSuccess.IsZero() || strings.Contains(got.Error, secret) {
		t.Errorf("replica = %+v, want %s with no success and no secret", got, flaky.URL)
	}
	flaky.fail(nil)
	awaitReplica(t, r, 1, "")
}

func TestAlertmanagerThatDropsAlertsIsNotHealthy(t *testing.T) {
	t.Parallel()
	limited, roomy := amtest.Start(t, "--alerts.per-alertname-limit=2"), amtest.Start(t)
	clock := newClock(time.Now())
	r := openAt(t, clock.now, fmt.Sprintf("alertmanager: {urls: [%q, %q]}", limited.URL, roomy.URL))
	clock.advance(time.Minute)
	r.deliver(t, many(3)...)
	awaitReplica(t, r, 0, "per-alertname-limit")
	awaitFiring(t, limited, "app-0", "app-1")
	// A replica reads back before its next request, so this one has been checked.
	r.deliver(t, firing("later"))
	awaitFiring(t, roomy, "app-0", "app-1", "app-2", "later")
	awaitReplica(t, r, 1, "")
}

func TestAlertmanagerIsToldOfRecentEndingsAgain(t *testing.T) {
	t.Parallel()
	f := newFront(t, "", nil)
	r := open(t, "alertmanager: {urls: [%q], refresh_interval: 100ms}", f.URL)
	returns, moved := firing("returns"), fixed(firing("moved"))
	moved.Reason = violation.Rerouted
	r.deliver(t, fixed(firing("ends")), fixed(returns), moved)
	r.deliver(t, returns)
	sent := len(f.seen())
	proc.Eventually(t, func() error {
		if len(f.seen()) < sent+2 {
			return fmt.Errorf("only %d requests", len(f.seen()))
		}
		return nil
	})
	for _, request := range f.seen()[sent:] {
		if alerts := posted(t, request); len(alerts) != 1 || alerts[0].Labels["workload"] != "ends" {
			t.Errorf("repeated %v, want only the ending of what neither fired again nor moved", alerts)
		}
	}
}

func TestAlertmanagerKeepsNewFactsOutOfLabels(t *testing.T) {
	t.Parallel()
	server := amtest.Start(t)
	f, m := newFront(t, server.URL, nil), firing("checkout")
	m.Blocked = false
	r := open(t, "alertmanager: {urls: [%q]}", f.URL)
	r.deliver(t, m)
	before := onlyAlert(t, server)

	m = after(m, violation.Changed)
	m.Enforced, m.Workload.Group, m.URL, m.PolicyTitle = true, "apps", "https://vx.example.com/#/violations/1", "Trusted registry"
	r.deliver(t, m)
	got := onlyAlert(t, server)
	if diff := cmp.Diff(before.Labels, got.Labels); diff != "" || len(posted(t, f.last(t))) != 1 {
		t.Errorf("the alert was ended and fired again: %s%s", diff, f.last(t).body)
	}
	if got.GeneratorURL != m.URL || got.Annotations["violation_url"] != m.URL || got.Annotations["workload_group"] != "apps" {
		t.Errorf("alert = %+v, want its link and group", got)
	}

	// Alertmanager would refuse this as a generatorURL, and the batch with it.
	m.URL = "https://vx.example.com#top"
	r.deliver(t, m, firing("neighbour"))
}
