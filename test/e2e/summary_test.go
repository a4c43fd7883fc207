package e2e_test

import (
	"fmt"
	"testing"

	"github.com/violation-exporter/violation-exporter/test/internal/daemon"
	"github.com/violation-exporter/violation-exporter/test/internal/slackfake"
)

func TestSlackSummaryAcrossRestarts(t *testing.T) {
	s := borrow(t)
	s.namespace("shop")
	s.refuse("shop", "api")
	s.refuse("shop", "web")
	slack, state := slackfake.New(t, slackfake.Options{Channels: []string{"all"}}), t.TempDir()
	run := func(schedule string) *daemon.Daemon {
		return s.run(preamble+fmt.Sprintf(`
external_url: https://vx.example.com
route: {receiver: chat, routes: [{receiver: log, continue: true}, {receiver: chat}]}
receivers:
  - {name: log, stdout: {}}
  - {name: chat, slack: {%s, channel: '#all', summary: {schedule: %q}}}`, bot(slack), schedule), "--state", state)
	}
	d := run("@every 2s")
	told := awaitSlack(t, d, slack, "all", "2 open, 2 of them new")
	contains(t, "the channel", told, "Summary of policy violations", "*New*", "Deployment/api", "Deployment/web", "<https://vx.example.com/")
	d.Stop(t)
	posted := len(slack.Messages("all"))

	// Before the next summary is due, neither a restart nor news posts anything.
	d = run("@every 24h")
	s.refuse("shop", "worker")
	d.AwaitMetric(t, 1, "delivered_total", "receiver", "log", "reason", "new")
	d.Stop(t)
	if got := len(slack.Messages("all")); got != posted {
		t.Errorf("%d messages were posted between two summaries", got-posted)
	}

	// The next one knows what the last one told.
	awaitSlack(t, run("@every 2s"), slack, "all", "3 open, 1 of them new")
}
