package e2e_test

import (
	"fmt"
	"testing"

	"github.com/violation-exporter/violation-exporter/test/internal/slackfake"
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

func TestSlackSummary(t *testing.T) {
	s := borrow(t)
	s.namespace("shop")
	s.refuse("shop", "api")
	s.refuse("shop", "web")
	slack := slackfake.New(t, slackfake.Options{Channels: []string{"all"}})
	d := s.run(preamble + fmt.Sprintf(`
external_url: https://vx.example.com
route: {receiver: chat}
receivers: [{name: chat, slack: {%s, channel: '#all', summary: {schedule: '@every 2s'}}}]`, bot(slack)))
	told := awaitSlack(t, d, slack, "all", "2 open")
	contains(t, "the channel", told, "Summary of policy violations", "*New*", "Deployment/api", "Deployment/web", "<https://vx.example.com/")
	lacks(t, "the channel", told, "Why:")
}
