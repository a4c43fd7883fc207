package pipeline_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/violation-exporter/violation-exporter/exporter/internal/deliver"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
	"github.com/violation-exporter/violation-exporter/exporter/internal/status"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
	"github.com/violation-exporter/violation-exporter/sinks"
)

const (
	trialMute    = "mutes: [{matchers: [policy=memory], comment: trial, receivers: [log], expires: '2030-03-09T08:00:00Z'}]\n"
	afternoon    = "time_intervals: [{name: afternoon, time_intervals: [{times: [{start_time: '12:05', end_time: '18:00'}]}]}]\n"
	alertmanager = "route: {receiver: am}\nreceivers: [{name: am, alertmanager: {urls: ['http://127.0.0.1:9093']}}]"
)

// rejectAll has every receiver answer 400, and returns the number of attempts so far.
func (w *world) rejectAll() *int {
	attempts := new(int)
	w.answer = func(string, string, sinks.Message) sinks.Result {
		*attempts++
		return failing(sinks.BadMessage)
	}
	return attempts
}

func (w *world) health() status.Receiver { return w.Overview().Receivers[0] }

func contains(tb testing.TB, text, want string) {
	tb.Helper()
	if !strings.Contains(text, want) {
		tb.Errorf("%q lacks %q", text, want)
	}
}

func TestBeginningThatMayHaveArrivedGetsItsEndingThroughAHold(t *testing.T) {
	for name, config := range map[string]string{
		"mute":          oneReceiver + trialMute,
		"time interval": routeWith("mute_time_intervals: [afternoon]") + afternoon,
		"min_count":     routeWith("min_count: 5"),
	} {
		for _, fault := range []string{"lost answer", "lost answer and restart", "crash"} {
			t.Run(name+", "+fault, func(t *testing.T) {
				w := newWorld(t, oneReceiver)
				w.outage()
				w.put(w.refusal("Pod", "x"))
				if fault == "crash" {
					w.save()
					w.Take(w.receivers[0])
					w.now, w.config = w.now.Add(settled), parse(t, config)
					w.start()
				} else {
					w.pass(settled)
					w.configure(parse(t, config))
				}
				if fault == "lost answer and restart" {
					w.restart()
				}
				w.answer = nil
				w.expect(settled)
				contains(t, w.delivery().Why, "may have arrived")
				w.put(w.pod("x"))
				w.expect(settled, "new Pod/x deny blocked", "fixed Pod/x")
			})
		}
	}
}

func TestWhatAnOrderlyStopNeverSentIsLeftToTheNextConfig(t *testing.T) {
	w := newWorld(t, oneReceiver)
	w.put(w.refusal("Pod", "x"))
	w.Drained()
	w.save()
	w.config = parse(t, routeWith("routes: [{drop: true}]"))
	w.start()
	w.expect(settled)
}

func TestReroutingThatACrashLeftInDoubtIsMadeGood(t *testing.T) {
	w := newWorld(t, twoTeams)
	w.put(w.refusal("Pod", "x"))
	w.expect(0, "a new Pod/x deny blocked")
	w.put(w.namespace("shop", "team", "b"))
	w.save()
	w.expect(0, "a rerouted Pod/x", "b new Pod/x deny blocked")
	w.Pipeline = nil
	w.put(w.namespace("shop", "team", "a"))
	w.start()
	w.expect(settled, "a rerouted Pod/x", "a new Pod/x deny blocked", "b new Pod/x deny blocked", "b rerouted Pod/x")
}

func TestRejectedNotificationIsFailingAndRetriedSlowly(t *testing.T) {
	w := newWorld(t, oneReceiver)
	attempts := w.rejectAll()
	began := w.now
	w.put(w.refusal("Pod", "x"))
	w.pass(time.Hour)
	equal(t, "attempts in an hour", *attempts, 4)
	equal(t, "next attempt", w.delivery().RetryAt, began.Add(75*time.Minute))
	w.restart()
	equal(t, "delivery", fmt.Sprint(w.delivery().State, w.delivery().Told, w.delivery().GivenUp), "failedfalse")
	equal(t, "receiver up", w.metric("receiver_up"), 0)
	equal(t, "rejected", w.metric("backlog_rejected"), 1)
	equal(t, "backlog age", w.metric("backlog_age_seconds"), 3600)
	if waiting := w.health().Waiting; len(waiting) != 1 || waiting[0].Workload.Name != "x" || waiting[0].Reason != violation.New {
		t.Errorf("waiting: %+v", waiting)
	}

	w.pass(time.Minute)
	w.answer = nil
	w.expect(time.Minute)
	w.Reconfigure(w.config, func(receiver func(string) *deliver.Receiver) { receiver("log").Retry(schedule.At(w.now)) })
	w.expect(0, "new Pod/x deny blocked")
	equal(t, "state", w.delivery().State, status.Delivered)
	equal(t, "receiver up", w.metric("receiver_up"), 1)
}

func TestGivenUpOutlivesARestart(t *testing.T) {
	for name, told := range map[string]violation.Reason{"beginning": "", "ending": violation.New} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, oneReceiver)
			w.put(w.refusal("Pod", "x"))
			if told != "" {
				w.expect(0, "new Pod/x deny blocked")
			}
			w.rejectAll()
			w.pass(time.Minute)
			w.put(w.pod("x"))
			w.pass(settled)
			equal(t, "given up", w.metric("given_up_total", "rejected"), 1)
			w.restart()
			w.answer = nil
			w.expect(settled)
			if d := w.delivery(); d.State != status.Failed || !d.GivenUp || d.Told != told || d.Error != "no" {
				t.Errorf("the delivery is %+v", d)
			}
			equal(t, "receiver up", w.metric("receiver_up"), 0)
			w.put(w.refusal("Pod", "y"))
			w.expect(0, "new Pod/y deny blocked")
			equal(t, "receiver up after a success", w.metric("receiver_up"), 1)
		})
	}
}

func TestRejectedRetryOfABeginningThatArrivedIsFollowedByItsEnding(t *testing.T) {
	w := newWorld(t, oneReceiver)
	class := sinks.Retry
	w.answer = func(_, _ string, m sinks.Message) sinks.Result {
		if m.Reason != violation.New {
			return sinks.Result{}
		}
		defer func() { class = sinks.BadMessage }()
		return failing(class)
	}
	w.put(w.refusal("Pod", "x"))
	w.pass(time.Minute)
	w.put(w.pod("x"))
	w.expect(settled, "fixed Pod/x")
}

func TestRejectedChangeLetsNoAlertLapse(t *testing.T) {
	w := newWorld(t, alertmanager)
	w.put(w.gatekeeper("WarningAdmission", "Pod", "x", person))
	w.expect(time.Minute, "am new Pod/x warn")
	w.answer = func(_, _ string, m sinks.Message) sinks.Result {
		if m.Blocked {
			return failing(sinks.BadMessage)
		}
		return sinks.Result{}
	}
	w.put(w.refusal("Pod", "x"))
	before := len(w.heard)
	w.expect(20 * time.Minute)
	equal(t, "refreshes", len(w.heard)-before, 20)
	equal(t, "state", w.delivery().State, status.Failed)
}

func TestErrorClearsWhenNothingIsLeftToSend(t *testing.T) {
	w := newWorld(t, oneReceiver)
	w.answer = func(string, string, sinks.Message) sinks.Result { return failing(sinks.NeedsPerson) }
	w.put(w.refusal("Pod", "x"))
	w.pass(settled)
	equal(t, "error", w.health().Error, "no")
	w.configure(parse(t, oneReceiver+trialMute))
	equal(t, "error once it is muted", w.health().Error, "")
}

func TestHealthListsTheOldestOfABacklog(t *testing.T) {
	w := newWorld(t, oneReceiver)
	w.outage()
	for i := range status.MaxWaiting + 5 {
		w.put(w.refusal("Pod", fmt.Sprint("p", i)))
		w.pass(time.Second)
	}
	w.restart()
	health := w.health()
	equal(t, "backlog", health.Backlog, status.MaxWaiting+5)
	equal(t, "listed", len(health.Waiting), status.MaxWaiting)
	for i, waiting := range health.Waiting {
		equal(t, "workload", waiting.Workload.Name, fmt.Sprint("p", i))
	}
}

func TestHoldIsNamedAfterARestartAndTheEnd(t *testing.T) {
	const weekend = "time_intervals: [{name: weekend, time_intervals: [{weekdays: [saturday, sunday]}]}]"
	for name, c := range map[string]struct{ config, why string }{
		"mute":   {oneReceiver + trialMute, `by the mute "trial" until 2030-03-09 08:00 UTC`},
		"inside": {routeWith("mute_time_intervals: [afternoon]") + afternoon, "by the time interval afternoon until 2030-03-04 18:00 UTC"},
		"outside": {
			routeWith("active_time_intervals: [weekend]") + weekend, "outside the active time interval weekend until 2030-03-09 00:00 UTC",
		},
		"for": {routeWith("for: 1h"), "(for) until 2030-03-04 13:10 UTC"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, c.config)
			w.pass(10 * time.Minute)
			w.put(w.refusal("Pod", "x"))
			contains(t, w.delivery().Why, c.why)
			hold := w.delivery().Hold
			w.stop()
			w.pass(time.Minute)
			w.put(w.pod("x"))
			w.start()
			w.expect(settled)
			w.config = parse(t, oneReceiver)
			w.restart()
			w.expect(settled)
			contains(t, w.delivery().Why, "It ended while it was held back")
			contains(t, w.delivery().Why, c.why)
			equal(t, "hold", w.delivery().Hold, hold)
		})
	}
}

func TestDropIsNamedAfterItsLabelsAreGone(t *testing.T) {
	w := newWorld(t, routeWith(`routes: [{name: noise, matchers: ['namespace.labels.team="a"'], drop: true}]`))
	w.put(w.refusal("Pod", "x"))
	w.stop()
	w.delete(w.namespace("shop"))
	w.start()
	w.expect(settled)
	w.restart()
	detail, _ := w.Violation(w.Violations()[0].Fingerprint)
	if d := detail.Deliveries; detail.Reason != violation.Deleted || len(d) != 1 || d[0].State != status.Dropped || d[0].Route != "noise" {
		t.Errorf("it ended as %q, with %+v", detail.Reason, d)
	}
	if path := detail.Path; path.Final || len(path.Children) != 1 || !path.Children[0].Final || !path.Children[0].Drop {
		t.Errorf("the path is %+v", path)
	}
}

func TestFallbackIsExplainedAfterARestartAndTheEnd(t *testing.T) {
	w := newWorld(t, selfService)
	w.put(w.namespace("shop", "channel", "other"), w.refusal("Pod", "x"))
	w.pass(time.Minute)
	w.delete(w.namespace("shop"))
	w.pass(settled)
	w.restart()
	equal(t, "fallback", w.delivery().Fallback, status.Fallback{Cause: "refused", Key: "channel", Value: "other"})
	contains(t, w.delivery().Why, "allow pattern refuses")
}

func TestNoisyNamespaceLosesItsOwnEndings(t *testing.T) {
	w := newWorld(t, oneReceiver+"limits: {undelivered_endings: 3}")
	w.outage()
	w.put(w.namespace("bank"), w.gatekeeperIn("bank", "FailedAdmission", "Pod", "quiet", person))
	w.delete(w.namespace("bank"))
	w.pass(settled)
	for _, name := range []string{"w", "x", "y", "z"} {
		w.put(w.refusal("Pod", name), w.pod(name))
		w.pass(settled)
	}
	w.answer = nil
	w.expect(settled, "new Pod/quiet deny blocked", "deleted Pod/quiet", "new Pod/y deny blocked", "fixed Pod/y", "new Pod/z deny blocked", "fixed Pod/z")
	equal(t, "given up", w.metric("given_up_total", "limit"), 2)
}

func TestNotificationLinksToItsPage(t *testing.T) {
	w := newWorld(t, oneReceiver+"external_url: https://ops.example.com/policy/")
	w.put(w.refusal("Pod", "x"))
	w.pass(0)
	equal(t, "URL", w.last().URL, "https://ops.example.com/policy/#/violations/"+w.last().Fingerprint)
}
