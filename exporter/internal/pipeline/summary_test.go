package pipeline_test

import (
	"errors"
	"testing"
	"time"

	"github.com/violation-exporter/violation-exporter/exporter/internal/status"
	"github.com/violation-exporter/violation-exporter/sinks"
)

// The world's clock starts at 12:00, so the first summary is in an hour.
const (
	longLived = "lifecycle: {expire_denials_after: 30d}\n"
	daily     = "summary: {schedule: '0 13 * * *'}"
	day       = 24 * time.Hour
)

func slackWith(route, settings string) string {
	return longLived + "route: {receiver: chat, " + route + "}\nreceivers: [{name: chat, slack: {token: t, " + settings + "}}]\n"
}

func TestSummaryIsNeitherRepeatedNorSkipped(t *testing.T) {
	w := newWorld(t, slackWith("", "channel: '#a', "+daily))
	w.put(w.refusal("Pod", "x"))
	w.expect(30 * time.Minute)
	w.put(w.refusal("Pod", "y"))
	w.restart()
	w.expect(29 * time.Minute)
	equal(t, "backlog", w.metric("backlog"), 0)
	equal(t, "state", w.delivery().State, status.Waiting)
	equal(t, "hold", w.delivery().Hold.Until.Equal(w.now.Add(time.Minute)), true)
	w.expect(time.Minute, "chat#a new Pod/x deny blocked", "chat#a new Pod/y deny blocked")
	first := w.now

	w.restart()
	w.expect(day - time.Minute)
	w.expect(time.Minute, "chat#a repeat Pod/x deny blocked", "chat#a repeat Pod/y deny blocked")
	equal(t, "the period begins at the last summary", w.last().Since.Equal(first), true)

	// Two summaries fall in an outage of the exporter, and one makes up for them.
	w.stop()
	w.pass(2*day + time.Hour)
	w.start()
	w.expect(0, "chat#a repeat Pod/x deny blocked", "chat#a repeat Pod/y deny blocked")
	w.restart()
	w.expect(22 * time.Hour)

	w.delete(w.namespace("shop"))
	w.expect(30 * time.Minute)
	w.restart()
	w.expect(30*time.Minute, "chat#a deleted Pod/x", "chat#a deleted Pod/y")
	w.expect(3 * day)
}

func TestSummaryOutlastsAnOutageOfItsReceiver(t *testing.T) {
	for _, class := range []sinks.Class{sinks.Retry, sinks.NeedsPerson, sinks.Later} {
		w := newWorld(t, slackWith("", "channel: '#a', "+daily))
		w.put(w.refusal("Pod", "x"), w.refusal("Pod", "y"))
		w.answer = func(string, string, sinks.Message) sinks.Result {
			return sinks.Result{Err: &sinks.Error{Class: class, Wait: time.Minute, Err: errors.New("no")}}
		}
		w.expect(2 * time.Hour)
		equal(t, "backlog", w.metric("backlog"), 2)
		w.restart()
		w.pass(time.Minute)
		w.answer = nil
		w.expect(time.Hour, "chat#a new Pod/x deny blocked", "chat#a new Pod/y deny blocked")
		equal(t, "backlog", w.metric("backlog"), 0)
	}
}

func TestSummaryOfWhatCameAndWent(t *testing.T) {
	for route, want := range map[string][]string{"": {"chat#a deleted Pod/x"}, "send_resolved: false": nil, "for: 45m": nil} {
		w := newWorld(t, slackWith(route, "channel: '#a', "+daily))
		w.put(w.refusal("Pod", "x"))
		w.pass(time.Minute)
		w.delete(w.namespace("shop"))
		w.expect(2*day, want...)
	}
}

func TestSummaryLeavesOutWhatIsMuted(t *testing.T) {
	w := newWorld(t, slackWith("", "channel: '#a', "+daily)+"mutes: [{matchers: [workload=x], comment: known, expires: 2030-03-05}]")
	w.put(w.refusal("Pod", "x"))
	// The first summary has nothing to tell, and neither a restart nor the mute's end brings it back.
	w.expect(2 * time.Hour)
	w.stop()
	w.pass(12 * time.Hour)
	w.start()
	w.expect(10 * time.Hour)
	w.expect(time.Hour, "chat#a new Pod/x deny blocked")
}

func TestSummaryFallsBack(t *testing.T) {
	w := newWorld(t, slackWith("", "channel_from: {key: team, allow: '.*', fallback: '#platform'}, "+daily))
	w.answer = func(_, target string, _ sinks.Message) sinks.Result {
		if target != "#platform" {
			return failing(sinks.NoTarget)
		}
		return sinks.Result{}
	}
	w.put(w.refusal("Pod", "x"))
	w.expect(time.Hour, "chat#platform new Pod/x deny blocked")
	w.expect(day, "chat#platform repeat Pod/x deny blocked")
}

func TestSummaryIsTurnedOnAndOff(t *testing.T) {
	each := slackWith("", "channel: '#a'")
	w := newWorld(t, each)
	w.put(w.refusal("Pod", "x"))
	w.expect(time.Minute, "chat#a new Pod/x deny blocked")
	w.configure(parse(t, slackWith("", "channel: '#a', "+daily)))
	w.put(w.refusal("Pod", "y"))
	w.expect(58 * time.Minute)
	w.expect(time.Minute, "chat#a repeat Pod/x deny blocked", "chat#a new Pod/y deny blocked")
	w.put(w.refusal("Pod", "z"))
	w.configure(parse(t, each))
	w.expect(time.Minute, "chat#a new Pod/z deny blocked")
	w.expect(2 * day)
}
