package e2e_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/violation-exporter/violation-exporter/test/internal/amtest"
)

// Other tests give the pipeline a clock of their own. These show that the daemon wakes it.

func TestHoldsRepeatsAndExpiryRunOnTheRealClock(t *testing.T) {
	s := borrow(t)
	s.namespace("shop")
	d := s.run(`cluster: prod-eu
lifecycle: {resolve_delay: 0, expire_denials_after: 3s}
route:
  receiver: plain
  routes:
    - {receiver: patient, for: 1s, send_resolved: false, continue: true}
    - {receiver: nagged, repeat_interval: 1s, continue: true}
    - {receiver: never, min_count: 100000, continue: true}
    - {receiver: plain}
receivers: [{name: patient, stdout: {}}, {name: nagged, stdout: {}}, {name: never, stdout: {}}, {name: plain, stdout: {}}]`)
	// The refusals go on until then, so that a slow machine does not expire them too soon.
	d.Await(t, func() error {
		s.refuse("shop", "api")
		if lines := news(d.Records(t)); !slices.Contains(lines, "patient new shop/api") || !slices.Contains(lines, "nagged repeat shop/api") {
			return errors.New("the hold has not ended, or nothing was repeated")
		}
		return nil
	})
	d.AwaitMetric(t, 2, "delivered_total", "reason", "expired")
	d.Stop(t)
	lines := news(d.Records(t))
	slices.Sort(lines)
	s.must(same(slices.Compact(lines), []string{
		"plain new shop/api", "plain expired shop/api", "patient new shop/api",
		"nagged new shop/api", "nagged repeat shop/api", "nagged expired shop/api",
	}))
}

func TestUnchangedViolationStaysOneAlert(t *testing.T) {
	s := borrow(t)
	s.namespace("shop")
	s.refuse("shop", "api")
	am := amtest.Start(t)
	d := s.run(preamble + "route: {receiver: pager}\nreceivers: [{name: pager, alertmanager: {refresh_interval: 1s, urls: ['" + am.URL + "']}}]")
	first := awaitAlerts(t, d, am, "shop/api")[0]
	s.emit(refusal{namespace: "shop", name: "api", user: "other@example.com", message: "other words"}.event())
	d.Await(t, func() error {
		alerts := am.Alerts(t)
		if len(alerts) != 1 || alerts[0].Fingerprint != first.Fingerprint || !alerts[0].StartsAt.Equal(first.StartsAt) {
			t.Fatalf("%+v became %+v", first, alerts)
		}
		if alerts[0].EndsAt.Sub(first.EndsAt) < 2*time.Second {
			return errors.New("the alert is not being refreshed")
		}
		return nil
	})
	d.AwaitMetric(t, 1, "delivered_total")
}
