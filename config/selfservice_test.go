package config

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

const offering = `cluster: c
route: {receiver: chat, team_routes: true, routes: [{matchers: stuck=true, receiver: log}]}
receivers:
  - {name: chat, slack: {token: t, channel_from: {allow: '#team-.*', fallback: '#all'}}}
  - {name: log, stdout: {}}
`

func TestSelfService(t *testing.T) {
	cfg := parse(t, offering+"self_service: {receivers: [log, {name: chat, targets: '#team-{namespace}'}]}")
	want := &SelfService{
		Offers:    []Offer{{Receiver: "log"}, {Receiver: "chat", Targets: []string{"#team-{namespace}", "#team-.*"}}},
		MaxSnooze: 30 * 24 * time.Hour,
		Snoozed:   []string{"chat"},
	}
	if diff := cmp.Diff(want, cfg.SelfService); diff != "" || len(cfg.Warnings) > 0 {
		t.Error(diff, cfg.Warnings)
	}
	if parse(t, minimal).SelfService != nil {
		t.Error("self-service is on unasked")
	}
	if parse(t, minimal+"self_service:").SelfService == nil {
		t.Error("an empty section does not turn snoozes on")
	}
}

func TestFaultsOfSelfServiceAndWindows(t *testing.T) {
	for marked, want := range map[string]string{
		child("team_routes: »true"):                                                          "needs the section self_service",
		minimal + "self_service: {»receivers: [log]}":                                        "apply nowhere",
		offering + "self_service: {receivers: [»chta]}":                                      `did you mean "chat"?`,
		offering + "self_service: {receivers: [log, »log]}":                                  "offered twice",
		offering + "self_service: {receivers: [{name: log, targets: »a}]}":                   "one fixed target",
		offering + "self_service: {receivers: [{name: chat, targets: »'('}]}":                "missing closing )",
		offering + "self_service: {receivers: [{name: chat, targets: »'#${namespace}'}]}":    "no $",
		offering + "self_service: {receivers: [log], protected: [»{}]}":                      "say what is protected",
		offering + "self_service: {receivers: [log], protected: [{receivers: [»lgo]}]}":      `did you mean "log"?`,
		offering + "self_service: {receivers: [log], protected: [{matchers: [»stuk=true]}]}": `did you mean "stuck"?`,
		child("min_count_window: 1m, routes: [{min_count: »101}]"):                           "at most 100",
	} {
		text, places := unmark(marked)
		t.Run(want, func(t *testing.T) { expect(t, problemsOf(t, text), places, want) })
	}
}
