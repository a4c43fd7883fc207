package pipeline_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/violation-exporter/violation-exporter/exporter/internal/status"
	"github.com/violation-exporter/violation-exporter/sinks"
)

const twoTeams = `
route:
  receiver: other
  routes:
    - {matchers: ['namespace.labels.team="a"'], receiver: a}
    - {matchers: ['namespace.labels.team="b"'], receiver: b}
receivers: [{name: a, stdout: {}}, {name: b, stdout: {}}, {name: other, stdout: {}}]
`

func routeWith(settings string) string {
	return "route: {receiver: log, " + settings + "}\nreceivers: [{name: log, stdout: {}}]\n"
}

func failing(class sinks.Class) sinks.Result {
	return sinks.Result{Err: &sinks.Error{Class: class, Err: errors.New("no")}}
}

func (w *world) outage() {
	w.answer = func(string, string, sinks.Message) sinks.Result { return failing(sinks.Retry) }
}

func (w *world) delivery() status.Delivery {
	detail, _ := w.Violation(w.Violations()[0].Fingerprint)
	return detail.Deliveries[0]
}

func TestRoutingFollowsARelabelledNamespace(t *testing.T) {
	w := newWorld(t, twoTeams)
	w.put(w.refusal("Pod", "x"))
	w.expect(0, "a new Pod/x deny blocked")
	w.put(w.namespace("shop", "team", "b"))
	w.expect(0, "a rerouted Pod/x", "b new Pod/x deny blocked")
	w.stop()
	w.put(w.namespace("shop", "team", "a"))
	w.start()
	w.expect(0, "a new Pod/x deny blocked", "b rerouted Pod/x")

	// The labels go with the namespace, and the ending still finds whoever heard the beginning.
	w.delete(w.namespace("shop"))
	w.restart()
	w.expect(settled, "a deleted Pod/x")
	equal(t, "sequence", w.last().Sequence, 4)
}

func TestOutageKeepsBeginningsAndEndsInOrder(t *testing.T) {
	w := newWorld(t, oneReceiver)
	w.outage()
	for i := range 3 {
		w.put(w.gatekeeper("WarningAdmission", "Deployment", "api", person), w.refusal("Deployment", "api"))
		w.pass(time.Minute)
		deployment := w.deployment("api", fmt.Sprint("v", i), 1)
		w.put(deployment)
		w.delete(deployment)
		w.pass(7 * time.Hour)
		w.restart()
	}
	w.pass(time.Minute)
	equal(t, "backlog", w.metric("backlog"), 3)
	equal(t, "receiver up", w.metric("receiver_up"), 0)
	w.answer = nil
	w.pass(settled)
	var reasons []string
	for _, h := range w.heard {
		reasons = append(reasons, fmt.Sprint(h.Status, h.Sequence))
	}
	equal(t, "what was heard", strings.Join(reasons, ", "), strings.Repeat(", firing1, resolved2", 3)[2:])
	equal(t, "backlog", w.metric("backlog"), 0)
}

func TestRetryHasTheSameID(t *testing.T) {
	w := newWorld(t, oneReceiver)
	ids := map[string]int{}
	w.answer = func(_, _ string, m sinks.Message) sinks.Result {
		ids[m.ID]++
		return failing(sinks.Retry)
	}
	w.put(w.refusal("Pod", "x"))
	w.pass(settled)
	equal(t, "state", w.delivery().State, status.Failed)
	w.restart()
	w.answer = nil
	w.expect(0, "new Pod/x deny blocked")
	equal(t, "IDs", len(ids), 1)
	// The waits double to half a minute, less their jitter.
	if attempts := ids[w.last().ID]; attempts < 20 || attempts > 50 {
		t.Errorf("%d attempts in ten minutes", attempts)
	}
}

func TestRetryAfterIsHonoured(t *testing.T) {
	w := newWorld(t, oneReceiver)
	w.answer = func(string, string, sinks.Message) sinks.Result {
		w.answer = nil
		return sinks.Result{Err: &sinks.Error{Class: sinks.Retry, Wait: time.Minute, Err: errors.New("429")}}
	}
	w.put(w.refusal("Pod", "x"))
	w.expect(59 * time.Second)
	w.expect(time.Second, "new Pod/x deny blocked")
}

func TestOneMessageBlocksNoOther(t *testing.T) {
	for class, backlog := range map[sinks.Class]float64{sinks.BadMessage: 1, sinks.Retry: 1, sinks.Later: 1} {
		t.Run(string(class), func(t *testing.T) {
			w := newWorld(t, oneReceiver)
			w.answer = func(_, _ string, m sinks.Message) sinks.Result {
				if m.Workload.Name != "bad" {
					return sinks.Result{}
				}
				return sinks.Result{Err: &sinks.Error{Class: class, Wait: time.Second, Err: errors.New("no")}}
			}
			w.put(w.refusal("Pod", "bad"))
			w.pass(settled)
			w.put(w.refusal("Pod", "x"), w.refusal("Pod", "y"))
			w.expect(2*time.Minute, "new Pod/x deny blocked", "new Pod/y deny blocked")
			equal(t, "backlog", w.metric("backlog"), backlog)
		})
	}
}

func TestUndeliveredEndingsAreCapped(t *testing.T) {
	w := newWorld(t, oneReceiver+"limits: {undelivered_endings: 1}")
	w.outage()
	for _, name := range []string{"x", "y"} {
		w.put(w.refusal("Pod", name), w.pod(name))
		w.pass(settled)
	}
	w.answer = nil
	w.expect(settled, "new Pod/y deny blocked", "fixed Pod/y")
	equal(t, "hits", w.metric("limit_hits_total", "undelivered_endings"), 1)
}

func TestRepeatInterval(t *testing.T) {
	w := newWorld(t, routeWith("repeat_interval: 1d"))
	pod := w.pod("x")
	w.put(pod, w.report(pod, "fail"))
	w.expect(23*time.Hour, "new Pod/x audit")
	w.restart()
	w.expect(59 * time.Minute)
	w.expect(25*time.Hour, "repeat Pod/x audit", "repeat Pod/x audit")
}

func TestHolds(t *testing.T) {
	const lunch = "time_intervals: [{name: lunch, time_intervals: [{times: [{start_time: '12:00', end_time: '13:00'}]}]}]"
	for name, c := range map[string]struct{ config, state string }{
		"for":           {routeWith("for: 1h"), status.Waiting},
		"time_interval": {routeWith("mute_time_intervals: [lunch]") + lunch, status.Muted},
		"mute":          {oneReceiver + "mutes: [{matchers: [policy=memory], comment: trial, receivers: [log], expires: '2030-03-04T13:00:00Z'}]", status.Muted},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, c.config)
			w.put(w.refusal("Pod", "lasting"))
			equal(t, "state", w.delivery().State, c.state)
			w.put(w.refusal("Pod", "brief"), w.refusal("Pod", "late"), w.pod("brief"))
			w.expect(30 * time.Minute)
			equal(t, "held", w.metric("muted_total", name), 3)
			w.restart()
			w.expect(29*time.Minute + 30*time.Second)
			w.put(w.pod("late"))
			w.expect(settled, "new Pod/lasting deny blocked")
		})
	}
}

func TestMinCount(t *testing.T) {
	w := newWorld(t, routeWith("min_count: 3"))
	event := w.refusal("Pod", "x")
	w.put(event)
	w.pass(time.Minute)
	w.put(w.again(event, 1))
	w.restart()
	w.expect(settled)
	w.put(w.again(event, 2))
	w.expect(0, "new Pod/x deny blocked")
}

func TestEndingIsNeverHeldButCanBeLeftOut(t *testing.T) {
	w := newWorld(t, oneReceiver)
	w.put(w.refusal("Pod", "x"), w.refusal("Pod", "y"))
	w.pass(settled)
	w.checked = len(w.heard)
	w.configure(parse(t, oneReceiver+"mutes: [{matchers: [policy=memory], comment: trial, receivers: [log], expires: '2031-01-01'}]"))
	w.put(w.pod("x"))
	w.expect(settled, "fixed Pod/x")
	w.configure(parse(t, routeWith("send_resolved: false")))
	w.put(w.pod("y"))
	w.restart()
	w.expect(settled)
	equal(t, "open", w.metric("open_violations"), 0)
}

func TestReload(t *testing.T) {
	w := newWorld(t, twoTeams)
	w.put(w.refusal("Pod", "x"))
	w.expect(0, "a new Pod/x deny blocked")
	w.configure(parse(t, twoTeams+"cluster: named-later"))
	w.expect(settled)
	w.configure(parse(t, "route: {receiver: c}\nreceivers: [{name: c, previous_names: [a], stdout: {}}]"))
	w.expect(settled)
	w.stop()
	w.config = parse(t, "route: {receiver: d}\nreceivers: [{name: d, previous_names: [c], stdout: {}}]")
	w.start()
	w.expect(settled)
	w.configure(parse(t, "route: {receiver: e}\nreceivers: [{name: e, stdout: {}}]"))
	w.expect(0, "e new Pod/x deny blocked")
	w.configure(parse(t, "route: {receiver: e, routes: [{drop: true}]}\nreceivers: [{name: e, stdout: {}}]"))
	w.expect(0, "e rerouted Pod/x")
	equal(t, "dropped", w.metric("dropped_total", "route.routes[0]"), 1)
}

func TestAlertmanagerIsRefreshedWithWhatItHeard(t *testing.T) {
	w := newWorld(t, `
route: {receiver: am, labels: {team: {key: team, allow: '.*'}}}
receivers: [{name: am, alertmanager: {urls: ['http://127.0.0.1:9093']}}]`)
	w.put(w.refusal("Pod", "x"))
	w.expect(30*time.Minute, "am new Pod/x deny blocked")
	equal(t, "sends", len(w.heard), 31)
	w.restart()
	w.pass(0)
	equal(t, "sends after a takeover", len(w.heard), 32)
	w.put(w.namespace("shop", "team", "b"))
	w.expect(0)
	equal(t, "labels", fmt.Sprint(w.last().Heard.Labels, w.last().Labels), "map[team:a] map[team:b]")
	w.put(w.pod("x"))
	w.expect(settled, "am exempted Pod/x")
	equal(t, "last status", w.last().Status, "resolved")
}

const selfService = `
route: {receiver: slack}
receivers:
  - name: slack
    slack: {token: t, group_wait: 10s, channel_from: {key: channel, allow: '-.*', fallback: '-all'}}
`

func TestSelfServiceFallsBack(t *testing.T) {
	for channel, cause := range map[string]string{"": "missing", "other": "refused", "-gone": "no_target"} {
		t.Run(cause, func(t *testing.T) {
			w := newWorld(t, selfService)
			w.answer = func(_, target string, _ sinks.Message) sinks.Result {
				if target == "-gone" {
					return failing(sinks.NoTarget)
				}
				return sinks.Result{}
			}
			w.put(w.namespace("shop", "channel", channel), w.namespace("bank", "channel", "-bank"))
			w.put(w.refusal("Pod", "x"), w.refusal("Pod", "y"), w.gatekeeperIn("bank", "FailedAdmission", "Pod", "z", person))
			w.expect(9 * time.Second)
			w.expect(11*time.Second, "slack-all new Pod/x deny blocked", "slack-all new Pod/y deny blocked", "slack-bank new Pod/z deny blocked")
			if len(w.Fallbacks) != 1 || (<-w.Fallbacks).Cause != cause {
				t.Error("the namespace is not told once why")
			}
			w.restart()
			w.expect(settled)
			equal(t, "receiver up", w.metric("receiver_up"), 1)
			w.put(w.namespace("shop", "channel", "-shop"))
			w.expect(settled, "slack-all rerouted Pod/x", "slack-all rerouted Pod/y", "slack-shop new Pod/x deny blocked", "slack-shop new Pod/y deny blocked")
		})
	}
}

func TestReceiptAndPeersOutliveARestart(t *testing.T) {
	w := newWorld(t, oneReceiver)
	w.answer = func(string, string, sinks.Message) sinks.Result { return sinks.Result{Receipt: "thread"} }
	w.put(w.refusal("Pod", "x"), w.refusal("Pod", "y"))
	w.restart()
	w.put(w.pod("x"))
	w.pass(settled)
	if m := w.last(); m.Receipt != "thread" || len(m.Peers) != 1 || m.Peers[0].Workload.Name != "y" || m.Peers[0].Status != "firing" {
		t.Errorf("the ending has receipt %q and peers %v", m.Receipt, m.Peers)
	}
}

func TestDroppedViolationIsNotToldWhenItsLabelsGoWithIt(t *testing.T) {
	w := newWorld(t, routeWith(`routes: [{matchers: ['namespace.labels.team="a"'], drop: true}]`))
	w.put(w.refusal("Pod", "x"))
	w.delete(w.namespace("shop"))
	w.expect(settled)
	equal(t, "ended", w.metric("ended_total", "deleted"), 1)
}

func TestOneFailingAlertLetsNoOtherLapse(t *testing.T) {
	w := newWorld(t, "route: {receiver: am}\nreceivers: [{name: am, alertmanager: {urls: ['http://127.0.0.1:9093']}}]")
	w.answer = func(_, _ string, m sinks.Message) sinks.Result {
		if m.Workload.Name == "bad" {
			return failing(sinks.Retry)
		}
		return sinks.Result{}
	}
	w.put(w.refusal("Pod", "good"), w.refusal("Pod", "bad"))
	for range 10 {
		before := len(w.heard)
		w.pass(3 * time.Minute)
		equal(t, "refreshed within three minutes", len(w.heard) > before, true)
	}
}

func TestEventThatOutrunsItsNamespaceReachesOnlyItsTeam(t *testing.T) {
	w := newWorld(t, twoTeams)
	w.put(w.gatekeeperIn("bank", "FailedAdmission", "Pod", "x", person), w.gatekeeperIn("never", "FailedAdmission", "Pod", "y", person))
	w.expect(500 * time.Millisecond)
	w.put(w.namespace("bank", "team", "b"))
	w.expect(0, "b new Pod/x deny blocked")
	w.expect(500*time.Millisecond, "other new Pod/y deny blocked")
}
