package pipeline_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/violation-exporter/violation-exporter/config/v1alpha1"
	"github.com/violation-exporter/violation-exporter/exporter/internal/status"
	"github.com/violation-exporter/violation-exporter/sinks"
)

const teamsMayRoute = `
route: {receiver: chat, team_routes: true}
receivers: [{name: chat, slack: {token: t, group_wait: 0, channel_from: {allow: '#.+', fallback: '#all'}}}]
self_service: {receivers: [chat], protected: [{matchers: [workload=vault]}]}
`

func (w *world) violationRoute(namespace, spec string) object {
	w.tb.Helper()
	route := &v1alpha1.ViolationRoute{ObjectMeta: w.meta(v1alpha1.Kind, namespace, "own")}
	if err := yaml.UnmarshalStrict([]byte("{"+spec+"}"), &route.Spec); err != nil {
		w.tb.Fatal(err)
	}
	return object{kindNamed(v1alpha1.Kind), route}
}

func (w *world) why(workload string) string {
	w.tb.Helper()
	for _, row := range w.Violations() {
		if detail, _ := w.Violation(row.Fingerprint); row.Workload.Name == workload {
			return detail.Deliveries[0].Why
		}
	}
	return ""
}

func TestATeamsRouteMovesItsViolationsUntilItIsDeleted(t *testing.T) {
	w := newWorld(t, teamsMayRoute)
	w.put(w.refusal("Pod", "x"))
	w.expect(settled, "chat#all new Pod/x deny blocked")
	route := w.violationRoute("shop", "routes: [{receiver: chat, target: '#shop'}]")
	w.put(route)
	w.expect(time.Second, "chat#all rerouted Pod/x", "chat#shop new Pod/x deny blocked")
	w.restart()
	w.relist()
	w.expect(settled)

	// A config that withdraws the offer takes effect at once.
	w.configure(parse(t, strings.Replace(teamsMayRoute, "receivers: [chat]", "receivers: [{name: chat, targets: '#other'}]", 1)))
	w.expect(0, "chat#all new Pod/x deny blocked", "chat#shop rerouted Pod/x")
	w.configure(parse(t, teamsMayRoute))
	w.expect(0, "chat#all rerouted Pod/x", "chat#shop new Pod/x deny blocked")

	// A relist finds the deletion that the watch missed.
	delete(w.objects, route.key())
	w.relist()
	w.expect(settled, "chat#all new Pod/x deny blocked", "chat#shop rerouted Pod/x")
}

func TestASnoozeHoldsAcrossARestartUntilItEnds(t *testing.T) {
	w := newWorld(t, teamsMayRoute)
	until := w.now.Add(time.Hour).Format(time.RFC3339)
	w.put(w.violationRoute("shop", fmt.Sprintf("snoozes: [{matchers: [policy=memory], reason: resizing, until: %q}]", until)))
	w.pass(time.Second)
	w.put(w.refusal("Pod", "x"), w.refusal("Pod", "vault"))
	w.expect(settled, "chat#all new Pod/vault deny blocked")
	w.restart()
	w.expect(30 * time.Minute)
	if why := w.why("x"); !strings.HasSuffix(why, `held back by the snooze "resizing" of ViolationRoute shop/own until 2030-03-04 13:00 UTC.`) {
		t.Error(why)
	}
	w.expect(30*time.Minute, "chat#all new Pod/x deny blocked")
}

func TestDeletingANamespaceDoesNotAnnounceWhatItSnoozed(t *testing.T) {
	w := newWorld(t, teamsMayRoute)
	snooze := w.violationRoute("shop", "snoozes: [{matchers: [policy=memory], reason: r, until: '2030-03-10'}]")
	w.put(snooze)
	w.pass(time.Second)
	w.put(w.refusal("Pod", "x"))
	w.expect(settled)
	w.delete(snooze)
	w.pass(2 * time.Second)
	w.delete(w.namespace("shop"))
	w.expect(time.Hour)
}

func TestThePageShowsTeamsRoutesAndFaults(t *testing.T) {
	w := newWorld(t, teamsMayRoute)
	w.put(w.violationRoute("shop", "routes: [{matchers: [stuck=true], receiver: chat}, {receiver: chat, target: '#shop'}]"))
	w.put(w.violationRoute("bank", "routes: [{receiver: nowhere}]"), w.refusal("Pod", "vault"))
	w.pass(settled)
	own := status.TeamRoute{Source: "shop/own", Target: "#shop"}
	if root := w.Routes(); !root.TeamRoutes || root.Below != 1 || len(root.Children) != 1 || root.Children[0].TeamRoute != own || root.Children[0].Open != 1 {
		t.Errorf("the tree is %+v", root)
	}
	detail, _ := w.Violation(w.last().Fingerprint)
	if path := detail.Path; !path.Protected || len(path.Children) != 2 || path.Children[0].Matched || path.Children[1].TeamRoute != own {
		t.Errorf("the path is %+v", path)
	}
	if faults := w.Overview().TeamFaults; len(faults) != 1 || !strings.HasPrefix(faults[0], "ViolationRoute bank/own is not ready") {
		t.Errorf("the faults are %q", faults)
	}
}

func TestEachTargetHasItsOwnHold(t *testing.T) {
	w := newWorld(t, teamsMayRoute)
	w.put(w.violationRoute("shop", "routes: [{receiver: chat, target: '#leads', for: 1h, continue: true}, {receiver: chat, target: '#shop'}]"))
	w.put(w.refusal("Pod", "x"))
	w.expect(settled, "chat#shop new Pod/x deny blocked")
	w.expect(time.Hour, "chat#leads new Pod/x deny blocked")
}

func TestATeamsFallbackKeepsTheSettingsOfAProtectedDelivery(t *testing.T) {
	w := newWorld(t, teamsMayRoute)
	w.answer = func(_, target string, _ sinks.Message) sinks.Result {
		if target == "#typo" {
			return sinks.Result{Err: &sinks.Error{Class: sinks.NoTarget, Err: fmt.Errorf("no channel %s", target)}}
		}
		return sinks.Result{}
	}
	w.put(w.violationRoute("shop", "routes: [{receiver: chat, target: '#typo', sendResolved: false}]"))
	w.put(w.refusal("Pod", "vault"))
	w.expect(settled, "chat#all new Pod/vault deny blocked")
	w.put(w.pod("vault"))
	w.expect(settled, "chat#all fixed Pod/vault")
}

const toEvents = "route: {receiver: describe}\nreceivers: [{name: describe, events: {}}]\n"

func (w *world) refuseIn(namespace, deployment string) {
	w.put(w.gatekeeperIn(namespace, "FailedAdmission", "Deployment", deployment, person))
}

func TestACrowdOfEventsDelaysNoOtherNamespace(t *testing.T) {
	w := newWorld(t, toEvents)
	w.put(w.audit("deny", 0), w.namespace("bank"))
	for i := range 100 {
		w.refuseIn("shop", fmt.Sprint("app-", i))
	}
	w.refuseIn("bank", "api")
	w.pass(settled)
	equal(t, "Events", len(w.heard), 101)
	if place := slices.IndexFunc(w.heard, func(h heard) bool { return h.Namespace == "bank" }); place > 2 {
		t.Errorf("bank waited for %d of shop's Events", place)
	}
}

func TestANamespaceThatRefusesEventsDelaysNoOther(t *testing.T) {
	w := newWorld(t, toEvents)
	w.answer = func(_, _ string, m sinks.Message) sinks.Result {
		if m.Namespace == "shop" {
			return failing(sinks.NeedsPerson)
		}
		return sinks.Result{}
	}
	w.put(w.audit("deny", 0), w.namespace("bank"))
	w.refuseIn("shop", "api")
	w.expect(time.Hour)
	w.refuseIn("bank", "api")
	w.expect(0, "describebank new Deployment/api deny blocked")
}

func TestMinCountWithinAWindow(t *testing.T) {
	const minute = time.Minute
	// A gap comes before each sighting after the first. The last is the one that meets the count.
	for name, gaps := range map[string][]time.Duration{
		"a burst":            {0, 0},
		"just within":        {5 * minute, 5 * minute},
		"sparse, then dense": {6 * minute, 6 * minute, 20 * minute, 9 * minute, 2 * minute, minute},
	} {
		for _, restarts := range []bool{false, true} {
			t.Run(fmt.Sprint(name, ", restarts: ", restarts), func(t *testing.T) {
				w := newWorld(t, routeWith("min_count: 3, min_count_window: 10m")+"lifecycle: {owner_wait: 0}")
				event := w.refusal("Pod", "x")
				w.put(event)
				for _, gap := range gaps {
					w.expect(gap)
					if restarts {
						w.restart()
					}
					event = w.again(event, 1)
					w.put(event)
				}
				w.expect(0, "new Pod/x deny blocked")
			})
		}
	}
}

func TestAWindowThatWasMetStaysMet(t *testing.T) {
	w := newWorld(t, routeWith("min_count: 2, min_count_window: 1m, for: 1h"))
	event := w.refusal("Pod", "x")
	w.put(event)
	w.put(w.again(event, 1))
	w.pass(30 * time.Minute)
	w.restart()
	w.expect(31*time.Minute, "new Pod/x deny blocked")
}

func TestOneEventOfManySightingsIsSpreadOverItsTime(t *testing.T) {
	for times, want := range map[int32][]string{5: nil, 20: {"new Pod/x deny blocked"}} {
		w := newWorld(t, routeWith("min_count: 3, min_count_window: 10m"))
		w.stop()
		event := w.refusal("Pod", "x")
		w.pass(50 * time.Minute)
		w.put(w.again(event, times))
		w.start()
		w.expect(settled, want...)
	}
}

// tenants returns a world of namespaces that have one ViolationRoute each, and share some violations evenly.
func tenants(tb testing.TB, namespaces, violations int, spec string) *world {
	w := newWorld(tb, teamsMayRoute)
	w.put(w.audit("deny", 0))
	for i := range namespaces {
		w.put(w.namespace(fmt.Sprint("team-", i)), w.violationRoute(fmt.Sprint("team-", i), spec))
	}
	w.pass(time.Second)
	for i := range violations {
		w.feeds["events"].Put(w.gatekeeperIn(fmt.Sprint("team-", i%namespaces), "FailedAdmission", "Deployment", fmt.Sprint("app-", i), person).Object)
	}
	w.pass(settled)
	equal(tb, "what was told at first", len(w.heard), violations)
	return w
}

// BenchmarkTeamEdit is one team's change of channel, from the watch to the last
// acknowledgement. Each namespace has 50 violations, so its cost should not
// depend on how many namespaces there are. A reload is there to compare with.
func BenchmarkTeamEdit(b *testing.B) {
	const spec = `routes: [{matchers: [stuck=true], receiver: chat, target: '#urgent'}, {matchers: ['workload=~"app-.*"'], receiver: chat, target: '#%d'}],
		snoozes: [{matchers: [workload=legacy], reason: retiring, until: '2030-03-20'}]`
	for _, namespaces := range []int{20, 2000} {
		w := tenants(b, namespaces, 50*namespaces, fmt.Sprintf(spec, 0))
		size, edits := fmt.Sprintf("routes=%d/violations=%d", namespaces, 50*namespaces), 0
		b.Run(size+"/edit", func(b *testing.B) {
			for b.Loop() {
				edits++
				w.heard = w.heard[:0]
				w.put(w.violationRoute("team-7", fmt.Sprintf(spec, edits%2)))
				w.pass(250 * time.Millisecond)
				if len(w.heard) != 2*50 || w.last().Namespace != "team-7" {
					b.Fatalf("%d notifications", len(w.heard))
				}
			}
		})
		b.Run(size+"/reload", func(b *testing.B) {
			for b.Loop() {
				w.Configure(w.config)
			}
		})
	}
}
