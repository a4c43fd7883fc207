package main

import (
	"strings"
	"testing"
)

const routedConfig = `cluster: prod
route:
  receiver: teams
  for: 5m
  labels: {team: {key: team, allow: '[a-z]+', fallback: none}}
  routes:
    - {matchers: 'namespace=~"kube-.*"', drop: true}
    - name: urgent
      matchers: stuck=true
      continue: true
      for: 0
      routes:
        - {matchers: namespace.labels.env=prod, receiver: pager, mute_time_intervals: weekend, labels: {team: ''}}
    - {repeat_interval: 1d}
receivers:
  - {name: teams, slack: {token: hunter2, channel_from: {allow: 'team-.*', fallback: platform}}}
  - {name: pager, alertmanager: {urls: 'http://am:9093'}}
time_intervals: [{name: weekend, time_intervals: [{weekdays: [saturday, sunday]}]}]
mutes: [{matchers: namespace=old, comment: moving out, expires: 2999-01-01}]
`

func TestRoutesShow(t *testing.T) {
	inFolder(t, map[string]string{"c.yaml": routedConfig})
	runOffline(newRoutesCommand(), "show --config c.yaml").expect(t, ran{Stdout: `
route: everything → teams; for: 5m; label team from the namespace's team, else "none"
├─ routes[0]: namespace=~"kube-.*" → drop
├─ routes[1] (urgent): stuck="true" → teams; continue; for: 0s
│  └─ routes[0]: namespace.labels.env="prod" → pager; mute_time_intervals: [weekend]; no label team
└─ routes[2]: everything → teams; repeat_interval: 1d

MUTE             RECEIVERS     UNTIL                 COMMENT
namespace="old"  teams, pager  2999-01-01T00:00:00Z  moving out
`})
	type route struct {
		Route, Receiver, For string
		Children             []route
	}
	expectJSON(t, runOffline(newRoutesCommand(), "show --config c.yaml -o json"), struct{ Root route }{route{"route", "teams", "5m", []route{
		{"route.routes[0]", "", "5m", nil},
		{"route.routes[1]", "teams", "0s", []route{{"route.routes[1].routes[0]", "pager", "0s", nil}}},
		{"route.routes[2]", "teams", "5m", nil},
	}}})
}

func TestRoutesExplain(t *testing.T) {
	inFolder(t, map[string]string{"c.yaml": routedConfig})
	explain := func(args string) ran { return runOffline(newRoutesCommand(), "explain --config c.yaml "+args) }
	explain(`namespace="web" stuck=yes namespace.labels.env=prod --at 2030-01-05`).expect(t, ran{Stdout: `
action="deny", blocked="true", cluster="prod", enforced="true", namespace="web", namespace.labels.env="prod", severity="critical", stuck="true"

✓ route: everything
├─ ✗ routes[0]: needs namespace=~"kube-.*", got "web"
├─ ✓ routes[1] (urgent): stuck="true"; continue
│  └─ ✓ routes[0]: namespace.labels.env="prod" → pager
└─ ✓ routes[2]: everything → teams

RECEIVER  SINK          TARGET    ROUTE                      NOTES
pager     alertmanager  -         route.routes[1].routes[0]  held: the route's time intervals; mute_time_intervals: [weekend]
teams     slack         platform  route.routes[2]            fallback: the namespace does not set violation-exporter/slack-channel; for: 5m; repeat_interval: 1d; labels: team="none"
`})
	explain("namespace=kube-system action=dryrun").expect(t, ran{Stdout: `
action="dryrun", blocked="false", cluster="prod", enforced="false", namespace="kube-system", severity="info", stuck="false"

✓ route: everything
├─ ✓ routes[0]: namespace=~"kube-.*" → drop
└─ 2 later routes not tried

Nobody is told.
`})
	type receiver struct{ Receiver, Target, Route, Fallback, Held string }
	const channel = "namespace.annotations.violation-exporter/slack-channel="
	for args, want := range map[string]receiver{
		channel + "team-a":               {"teams", "team-a", "route.routes[2]", "", ""},
		channel + "my-team-a":            {"teams", "platform", "route.routes[2]", `"my-team-a" does not match allow`, ""},
		channel + "team-a stuck=true":    {"teams", "team-a", "route.routes[1]", "", ""},
		channel + "team-a namespace=old": {"teams", "team-a", "route.routes[2]", "", "muted until 2999-01-01T00:00:00Z: moving out"},
	} {
		expectJSON(t, explain("-o json "+args), struct{ Receivers []receiver }{[]receiver{want}})
	}
	if got := explain(channel + "team-\x1b[2J"); got.Err != "" || strings.Contains(got.Stdout, "\x1b") {
		t.Errorf("got %q", got)
	}
}

func TestRoutesTest(t *testing.T) {
	inFolder(t, map[string]string{
		"c.yaml":     routedConfig,
		"other.yaml": strings.Replace(routedConfig, "kube-.*", "system-.*", 1),
		"pass.yaml": `config: c.yaml
tests:
  - {violation: {namespace: kube-system}, receivers: []}
  - {violation: {namespace: old}, receivers: [teams]}
  - violation: {stuck: true, namespace.labels.env: prod, namespace.labels.team: web}
    at: 2030-01-05
    receivers: [{name: teams, target: platform, labels: {team: web}, for: 5m}, {name: pager, held: true, labels: {}}]
`,
		"fail.yaml": `config: c.yaml
tests:
  - name: all wrong
    violation: {namespace: old}
    at: 2030-01-01
    receivers: [pager, {name: teams, target: a, labels: {}, for: 1m, min_count: 2}]
  - {violation: {namespace: new}, at: 2030-01-01, receivers: [{name: teams, held: true}]}
`,
		"typo.yaml": "config: c.yaml\ntests: [{violation: {}, receivers: [team]}]",
	})
	test := func(args string) ran { return runOffline(newRoutesCommand(), "test "+args) }
	test("pass.yaml").expect(t, ran{Stdout: "3 passed, 0 failed\n"})
	test("typo.yaml pass.yaml").expect(t, ran{Err: "some tests could not run", Stdout: `
typo.yaml:2:37: error: unknown receiver "team"; did you mean "teams"?
3 passed, 0 failed
`})
	test("pass.yaml --config other.yaml").expect(t, ran{Err: "1 test failed", Stdout: `
pass.yaml:3:5: FAIL: namespace="kube-system"
    receivers: want [], got [teams]
    ✓ route: everything
    ├─ ✗ routes[0]: needs namespace=~"system-.*", got "kube-system"
    ├─ ✗ routes[1] (urgent): needs stuck="true", got "false"
    └─ ✓ routes[2]: everything → teams

2 passed, 1 failed
`})
	type result struct {
		Line     int
		Failures []string
	}
	expectJSON(t, test("-o json fail.yaml"), struct {
		Failed int
		Tests  []result
	}{2, []result{
		{3, []string{
			"receivers: want [pager, teams], got [teams]",
			`teams: want target "a", got "platform"`,
			`teams: want labels {}, got {team="none"}`,
			"teams: want for 1m, got 5m",
			"teams: want min_count 2, got 0",
			"teams: want it told, but it is held (muted until 2999-01-01T00:00:00Z: moving out)",
		}},
		{7, []string{"teams: want it held, but it is told"}},
	}})
}

func TestAReceiverReachedTwiceIsHeldOnlyIfBothRoutesHold(t *testing.T) {
	inFolder(t, map[string]string{
		"c.yaml": `route:
  receiver: log
  routes: [{mute_time_intervals: always, continue: true}, {matchers: stuck=true}]
receivers: [{name: log, stdout: {}}]
time_intervals: [{name: always, time_intervals: [{}]}]`,
		"t.yaml": `config: c.yaml
tests:
  - {violation: {stuck: false}, at: 2030-01-01, receivers: [{name: log, held: true}]}
  - {violation: {stuck: true}, at: 2030-01-01, receivers: [log]}`,
	})
	runOffline(newRoutesCommand(), "test t.yaml").expect(t, ran{Stdout: "2 passed, 0 failed\n"})
}

func TestRoutesRefusesBadArguments(t *testing.T) {
	inFolder(t, map[string]string{"c.yaml": routedConfig, "empty.yaml": ""})
	for args, want := range map[string]string{
		"tset a.yaml":                               "did you mean \"test\"?",
		"show":                                      "name the config file with --config",
		"show --config empty.yaml":                  "empty.yaml: the file is empty",
		"test":                                      "requires at least 1 arg",
		"test missing.yaml":                         "some tests could not run",
		"explain --config c.yaml payments":          `"payments" is not name=value`,
		"explain --config c.yaml namespace=~a.*":    "is not name=value",
		"explain --config c.yaml namespace!=a":      "is not name=value",
		"explain --config c.yaml policy=a policy=b": `"policy" is given twice`,
		"explain --config c.yaml namspace=a":        `did you mean "namespace"?`,
		"explain --config c.yaml stuck=maybe":       "expected one of: true, false",
		"explain --config c.yaml --at tomorrow":     "invalid time format",
	} {
		if got := runOffline(newRoutesCommand(), args); !strings.Contains(got.Err, want) {
			t.Errorf("%s: got %+v, want %s", args, got, want)
		}
	}
}

func TestRoutesKeepsWarningsOutOfTheResult(t *testing.T) {
	inFolder(t, map[string]string{"c.yaml": strings.Replace(routedConfig, "cluster: prod", "", 1)})
	got := runOffline(newRoutesCommand(), "show --config c.yaml -o json")
	if !strings.HasPrefix(got.Stderr, "c.yaml:2:1: warning: cluster is not set") || strings.Contains(got.Stdout, "warning") || strings.Contains(got.Stdout, "hunter2") {
		t.Errorf("got %+v", got)
	}
}
