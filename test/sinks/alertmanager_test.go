package sinks_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/violation-exporter/violation-exporter/exporter/violation"
	"github.com/violation-exporter/violation-exporter/sinks"
	"github.com/violation-exporter/violation-exporter/test/internal/amtest"
	"github.com/violation-exporter/violation-exporter/test/internal/proc"
)

func onlyAlert(t *testing.T, server *amtest.Server) amtest.Alert {
	t.Helper()
	alerts := server.Alerts(t)
	if len(alerts) != 1 {
		t.Fatalf("alerts = %v, want one", alerts)
	}
	return alerts[0]
}

// awaitFiring waits until the server's alerts are about these workloads and no other.
func awaitFiring(t *testing.T, server *amtest.Server, workloads ...string) {
	t.Helper()
	proc.Eventually(t, func() error {
		var got []string
		for _, alert := range server.Alerts(t) {
			got = append(got, alert.Labels["workload"])
		}
		slices.Sort(got)
		if !slices.Equal(got, workloads) {
			return fmt.Errorf("firing = %q, want %q", got, workloads)
		}
		return nil
	})
}

func posted(t *testing.T, r request) []amtest.Alert {
	t.Helper()
	var alerts []amtest.Alert
	if err := json.Unmarshal(r.body, &alerts); err != nil {
		t.Fatal(err)
	}
	return alerts
}

func TestAlertmanagerLabelsAndAnnotations(t *testing.T) {
	t.Parallel()
	server, m := amtest.Start(t), firing("checkout")
	m.Stuck, m.Severity, m.Runbook = true, violation.Critical, "https://wiki.example.com/registry"
	m.Objects, m.ObjectCount = []violation.Ref{{Kind: "Pod", Name: "checkout-a"}, {Kind: "Pod", Name: "checkout-b"}}, 14
	m.Messages = []string{"first", "second"}
	open(t, "alertmanager: {urls: ['%s/'], generator_url: 'https://ui.example.com/#/violations'}", server.URL).deliver(t, m)

	got := onlyAlert(t, server)
	want := amtest.Alert{
		Labels: map[string]string{
			"alertname": "PolicyViolation", "fingerprint": m.Fingerprint, "cluster": "prod-eu", "namespace": "payments",
			"workload": "checkout", "workload_kind": "Deployment", "engine": "gatekeeper", "policy": "trusted-registry",
			"policy_kind": "TrustedRegistry", "action": "deny", "blocked": "true", "stuck": "true", "severity": "critical",
			"team": "payments",
		},
		Annotations: map[string]string{
			"summary":     "Deployment/checkout in prod-eu/payments is stuck: its Pods are refused by gatekeeper policy trusted-registry",
			"description": "first\nsecond", "objects": "Pod/checkout-a, Pod/checkout-b, and 12 more",
			"users": "dev@example.com", "runbook_url": "https://wiki.example.com/registry",
		},
		StartsAt: m.FirstSeen, GeneratorURL: "https://ui.example.com/#/violations",
		EndsAt: got.EndsAt, UpdatedAt: got.UpdatedAt, Fingerprint: got.Fingerprint,
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestAlertmanagerAnnotationTemplates(t *testing.T) {
	t.Parallel()
	server, m := amtest.Start(t), firing("checkout")
	m.Messages, m.Users = []string{"{{ .Cluster }} \x1b[0m"}, nil
	r := open(t, `alertmanager: {urls: [%q], annotations: {summary: '{{ .Severity | toUpper }} {{ .Workload }}',
  Owner: '{{ .Labels.team }}{{ .Labels.absent }}', why: '{{ index .Messages 0 }}', objects: '', who: '{{ index .Users 0 }}'}}`, server.URL)
	r.deliver(t, m)
	r.deliver(t, m)
	want := map[string]string{
		"summary": "WARNING Deployment/checkout", "Owner": "payments",
		"why": `{{ .Cluster }} \x1b[0m`, "description": `{{ .Cluster }} \x1b[0m`,
	}
	if diff := cmp.Diff(want, onlyAlert(t, server).Annotations); diff != "" {
		t.Error(diff)
	}
	if count := strings.Count(r.log.String(), "annotation=who"); count != 1 {
		t.Errorf("the failing template was logged %d times, want once:\n%s", count, r.log)
	}
}

func TestAlertmanagerKeepsOneAlertForHalfAnHour(t *testing.T) {
	t.Parallel()
	server := amtest.Start(t)
	f := newFront(t, server.URL, nil)
	clock := newClock(time.Now().Add(-30 * time.Minute))
	r, m := openAt(t, clock.now, fmt.Sprintf("alertmanager: {urls: [%q]}", f.URL)), firing("checkout")
	r.deliver(t, m)
	first := posted(t, f.last(t))[0]
	m = after(m, violation.New)
	m.Refresh = true
	for previous := first; clock.now().Before(time.Now()); {
		clock.advance(r.traits.Refresh)
		m.Count++
		m.Messages = []string{fmt.Sprint("attempt ", m.Count)}
		r.deliver(t, m)
		alerts := posted(t, f.last(t))
		if len(alerts) != 1 || !cmp.Equal(alerts[0].Labels, first.Labels) || !alerts[0].StartsAt.Equal(first.StartsAt) {
			t.Fatalf("a refresh sent %v, want only %v again", alerts, first)
		}
		if !previous.EndsAt.After(clock.now().Add(3 * r.traits.Refresh)) {
			t.Fatalf("at %v the alert was valid only until %v", clock.now(), previous.EndsAt)
		}
		previous = alerts[0]
	}
	if got := onlyAlert(t, server); !got.StartsAt.Equal(first.StartsAt) {
		t.Errorf("the alert starts at %v, want %v", got.StartsAt, first.StartsAt)
	}

	server.Restart(t)
	r.retry(t, m)
	awaitFiring(t, server, "checkout")
}

func TestAlertmanagerRefreshInterval(t *testing.T) {
	t.Parallel()
	f, clock := newFront(t, "", nil), newClock(time.Now().Truncate(time.Second))
	for interval, validity := range map[time.Duration]time.Duration{time.Second: 10 * time.Minute, time.Hour: 4 * time.Hour} {
		r := openAt(t, clock.now, fmt.Sprintf("alertmanager: {urls: [%q], refresh_interval: %v}", f.URL, interval))
		r.deliver(t, firing("checkout"))
		if got := posted(t, f.last(t))[0].EndsAt.Sub(clock.now()); got != validity || r.traits.Refresh != interval {
			t.Errorf("refresh_interval %v: refreshed every %v and valid for %v, want %v", interval, r.traits.Refresh, got, validity)
		}
	}
}

func TestAlertmanagerSwapsLabelSetsInOneRequest(t *testing.T) {
	t.Parallel()
	server := amtest.Start(t)
	f := newFront(t, server.URL, nil)
	r, m := open(t, "alertmanager: {urls: [%q]}", f.URL), firing("checkout")
	r.deliver(t, m)
	for i, step := range []struct {
		label, want string
		change      func(*sinks.Message)
	}{
		{"stuck", "true", func(m *sinks.Message) { m.Stuck = true }},
		{"team", "search", func(m *sinks.Message) { m.Labels, m.Refresh = map[string]string{"team": "search"}, true }},
		{"stuck", "false", func(m *sinks.Message) { m.Stuck = false }},
		{"team", "payments", func(m *sinks.Message) { m.Labels = map[string]string{"team": "payments"} }},
	} {
		m = after(m, violation.Changed)
		step.change(&m)
		r.deliver(t, m)
		if got := onlyAlert(t, server).Labels[step.label]; got != step.want {
			t.Errorf("step %d: %s = %q, want %q", i, step.label, got, step.want)
		}
		if alerts := posted(t, f.last(t)); len(f.seen()) != i+2 || len(alerts) != 2 || alerts[0].Annotations["resolved_reason"] != "changed" {
			t.Errorf("step %d: %d requests so far, the last with %v", i, len(f.seen()), alerts)
		}
	}
	r.deliver(t, fixed(m))
	awaitFiring(t, server)
}

func TestAlertmanagerEndsAlertsWhateverTheClocksSay(t *testing.T) {
	t.Parallel()
	server := amtest.Start(t)
	for name, c := range map[string]struct{ ahead, firstSeen time.Duration }{
		"our clock is ahead":           {ahead: 20 * time.Second},
		"our clock is behind":          {ahead: -5 * time.Minute},
		"it was first seen in an hour": {firstSeen: time.Hour},
		"it ends as it begins":         {},
	} {
		now := time.Now().Add(c.ahead)
		r, m := openAt(t, newClock(now).now, fmt.Sprintf("alertmanager: {urls: [%q]}", server.URL)), firing("checkout")
		m.FirstSeen = now.Add(c.firstSeen)
		r.deliver(t, m)
		onlyAlert(t, server)
		m = fixed(m)
		m.ResolvedAt = now
		r.deliver(t, m)
		if alerts := server.Alerts(t); len(alerts) != 0 {
			t.Fatalf("%s: still firing: %v", name, alerts)
		}
	}
}

func TestAlertmanagerNotifiesOfBeginningAndEnd(t *testing.T) {
	t.Parallel()
	pager := newFront(t, "", nil)
	server := amtest.StartWithConfig(t, fmt.Sprintf(`
route:
  receiver: nobody
  routes: [{matchers: ['alertname="PolicyViolation"', 'team="payments"'], receiver: pager, group_wait: 0s, group_interval: 1s}]
receivers: [{name: nobody}, {name: pager, webhook_configs: [{url: %q}]}]`, pager.URL))
	r, m := open(t, "alertmanager: {urls: [%q]}", server.URL), firing("checkout")
	paged := func(part string) {
		t.Helper()
		proc.Eventually(t, func() error {
			if !slices.ContainsFunc(pager.seen(), func(r request) bool { return strings.Contains(string(r.body), part) }) {
				return fmt.Errorf("no page holds %s", part)
			}
			return nil
		})
	}
	r.deliver(t, m)
	paged(`"status":"firing"`)
	r.deliver(t, fixed(m))
	paged(`"status":"resolved"`)
	paged(`"resolved_reason":"fixed"`)
}

func TestAlertmanagerRefusesOnlyTheBadAlert(t *testing.T) {
	t.Parallel()
	server, batch := amtest.Start(t), many(4)
	batch[2].Labels = map[string]string{"": "no label may have an empty name"}
	errs := open(t, "alertmanager: {urls: [%q]}", server.URL).send(t, batch...)
	wantClass(t, errs[2], sinks.BadMessage, "400")
	if errs[0] != nil || errs[1] != nil || errs[3] != nil {
		t.Errorf("errors = %v, want only the third", errs)
	}
	awaitFiring(t, server, "app-0", "app-1", "app-3")
}

func TestThreeAlertmanagersWithOneDown(t *testing.T) {
	t.Parallel()
	a, b := amtest.Start(t), amtest.Start(t)
	hung := newFront(t, "", nil)
	hung.fail(hang)
	// With this timeout, a Send that waited for the third would fail the test.
	for _, third := range []string{hung.URL, "http://" + proc.FreeAddress(t)} {
		r, batch := open(t, "alertmanager: {urls: [%q, %q, %q], timeout: 1h}", third, a.URL, b.URL), many(2)
		r.deliver(t, batch[0])
		r.deliver(t, batch[1])
		awaitFiring(t, a, "app-0", "app-1")
		awaitFiring(t, b, "app-0", "app-1")
		r.deliver(t, fixed(batch[0]), fixed(batch[1]))
		awaitFiring(t, a)
		awaitFiring(t, b)
	}
}

func TestAlertmanagerReplicaCatchesUp(t *testing.T) {
	t.Parallel()
	steady, server := newFront(t, "", nil), amtest.Start(t)
	flaky := newFront(t, server.URL, nil)
	r := open(t, "alertmanager: {urls: [%q, %q], bearer_token: %s}", steady.URL, flaky.URL, secret)
	ends, returns, brief := firing("ends"), firing("returns"), firing("brief")
	r.deliver(t, ends, returns)
	awaitFiring(t, server, "ends", "returns")

	flaky.fail(refuse(http.StatusBadGateway))
	r.deliver(t, fixed(ends), fixed(returns), brief, firing("begins"))
	r.deliver(t, returns, fixed(brief))
	logged := func(words string) func() error {
		return func() error {
			if !strings.Contains(r.log.String(), words) {
				return fmt.Errorf("the log lacks %q: %s", words, r.log)
			}
			return nil
		}
	}
	proc.Eventually(t, logged("replica is failing"))
	flaky.fail(nil)
	// No further Send: nothing else would tell this replica of the ending.
	awaitFiring(t, server, "begins", "returns")
	proc.Eventually(t, logged("replica is back"))
	if strings.Contains(r.log.String(), secret) {
		t.Errorf("the log holds the secret: %s", r.log)
	}
}

func TestAlertmanagerWithEveryReplicaFailing(t *testing.T) {
	t.Parallel()
	a, b := newFront(t, "", nil), newFront(t, "", nil)
	for _, c := range []struct {
		a, b int
		want sinks.Class
	}{
		{http.StatusUnauthorized, http.StatusServiceUnavailable, sinks.Retry},
		{http.StatusUnauthorized, http.StatusNotFound, sinks.NeedsPerson},
		// A server that has never taken an alert may be no Alertmanager at all.
		{http.StatusBadRequest, http.StatusServiceUnavailable, sinks.Retry},
		{http.StatusBadRequest, http.StatusBadRequest, sinks.BadMessage},
	} {
		a.fail(refuse(c.a))
		b.fail(refuse(c.b))
		err := open(t, "alertmanager: {urls: [%q, %q]}", a.URL, b.URL).send(t, firing("checkout"))[0]
		wantClass(t, err, c.want, a.Listener.Addr().String(), b.Listener.Addr().String())
	}
}

func TestAlertmanagerBehindAPathPrefix(t *testing.T) {
	t.Parallel()
	f := newFront(t, "", nil)
	for _, path := range []string{"/alertmanager", "/alertmanager/", "/alertmanager/api/v2/alerts"} {
		open(t, "alertmanager: {urls: [%q], headers: {X-Scope-OrgID: tenant-a}}", f.URL+path).deliver(t, firing("checkout"))
		if got := f.last(t); got.uri != "/alertmanager/api/v2/alerts" || got.header.Get("X-Scope-OrgID") != "tenant-a" {
			t.Errorf("%s: posted to %s with %v", path, got.uri, got.header)
		}
	}
}
