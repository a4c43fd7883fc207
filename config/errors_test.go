package config

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

const (
	someRoute     = "route: {receiver: log}\n"
	someReceivers = "receivers: [{name: log, stdout: {}}]\n"
	minimal       = "cluster: c\n" + someRoute + someReceivers
)

// mark stands in a test's file just before each place that must be reported.
const mark = "»"

func child(keys string) string {
	return "cluster: c\nroute:\n  receiver: log\n  routes:\n    - {" + keys + "}\n" + someReceivers
}

func sink(keys string) string {
	return "cluster: c\n" + someRoute + "receivers:\n  - {name: log, " + keys + "}\n"
}

func interval(keys string) string {
	return child("mute_time_intervals: [t]") + "time_intervals: [{name: t, time_intervals: [{" + keys + "}]}]\n"
}

// unmark returns the file without its marks, and the place of each.
func unmark(marked string) (text string, places []string) {
	for {
		before, after, found := strings.Cut(marked, mark)
		if !found {
			return marked, places
		}
		line := before[strings.LastIndexByte(before, '\n')+1:]
		places = append(places, fmt.Sprintf("config.yaml:%d:%d: ", strings.Count(before, "\n")+1, len([]rune(line))+1))
		marked = before + after
	}
}

func problemsOf(t *testing.T, text string) []Problem {
	t.Helper()
	_, err := Parse("config.yaml", []byte(text))
	invalid, ok := errors.AsType[*InvalidError](err)
	if !ok {
		t.Fatalf("got %v, want an *InvalidError", err)
	}
	return invalid.Problems
}

func expect(t *testing.T, got []Problem, places []string, messages ...string) {
	t.Helper()
	if len(got) != len(messages) || len(places) != len(messages) {
		t.Fatalf("got %q, want %q at %q", got, messages, places)
	}
	for i, problem := range got {
		if !strings.HasPrefix(problem.String(), places[i]) || !strings.Contains(problem.Message, messages[i]) {
			t.Errorf("got  %s\nwant %s…%s…", problem, places[i], messages[i])
		}
	}
}

func TestEachFaultIsOneErrorAtItsPlace(t *testing.T) {
	for _, c := range []struct{ file, want string }{
		// Keys.
		{"»clutser: c\n" + someRoute + someReceivers, `unknown key "clutser"; did you mean "cluster"?`},
		{"»routes: {receiver: log}\n" + someReceivers, `did you mean "route"?`},
		{"route: {»receivr: log}\n" + someReceivers, `did you mean "receiver"?`},
		{child("»repeatInterval: 1h"), `did you mean "repeat_interval"?`},
		{child("»match: {namespace: a}"), `did you mean "matchers"?`},
		{child("»owners: [namespace]"), "expected one of: name, matchers, receiver,"},
		{child("»receiver:log"), `write a colon and a space after the key "receiver"`},
		{sink("»slack_configs: [{channel: a}]"), `did you mean "slack"?`},
		{sink("slack: {token: t, »chanel: a}"), `did you mean "channel"?`},
		{sink("stdout: {}, »format: text"), "it belongs in stdout, so check its indentation"},
		{minimal + "»continue: true\n", "it belongs in route"},
		{minimal + "limits:\n  »lifecycle: {}\n", "it belongs in the top level"},
		{minimal + "»cluster: d\n", `duplicate key "cluster", first given on line 1`},
		{minimal + "»Cluster: d\n", `duplicate key "Cluster"`},
		{child("labels: {a: x, »a: y}"), `duplicate key "a"`},
		{"»" + someReceivers, `needs the key "route"`},
		{"»" + someRoute, `needs the key "receivers"`},

		// Shapes and values.
		{"»- a\n", "must be keys with values, not a list"},
		{child("»routes: {receiver: log}"), "must be a list"},
		{child("matchers: [»{namespace: a}]"), "must be one value"},
		{child("»receiver: [log]"), "must be one value, not a list"},
		{child("continue: »maybe"), "must be true or false"},
		{child("min_count: »20.000"), "must be a whole number"},
		{child("min_count: »-1"), "must not be negative"},
		{child("for: »30"), "for needs a unit: write 30s, 30m, 30h or 30d"},
		{child("for: »-1m"), "must not be negative"},
		{child("for: »1M"), "minutes or months"},
		{child("for: »soon"), "must be a duration"},
		{child("repeat_interval: »4"), "needs a unit"},
		{child("repeat_interval: »0s"), "write never"},
		{sink("stdout: {format: »jsno}"), `did you mean "json"?`},
		{sink("slack: {token: »!secret t, channel: a}"), "token has a YAML tag"},
		{someRoute + "receivers:\n  - name: log\n    slack:\n      token: t\n      »channel: #alerts\n", "text that begins with # needs quotes"},
		{minimal + "limits: {violations: »0}", "must be at least 1"},
		{minimal + "limits: {violations: »1e99}", "must be at most"},
		{minimal + "limits: {state_bytes: »lots}", "must be a size"},
		{minimal + "limits: {state_bytes: »1e999999999}", "must be a size"},
		{minimal + "sources: {kyverno: {namespaces: [a, »'b,c']}}", "give each name as a list item"},
		{`cluster: »"a\nb"` + "\n" + someRoute + someReceivers, "must be one line"},

		// Routes.
		{child("receiver: »lgo"), `unknown receiver "lgo"; did you mean "log"?`},
		{child(`matchers: ['policy="a"', »'namspace="a"']`), `unknown matcher name "namspace"; did you mean "namespace"?`},
		{child(`matchers: »'namespace=~"(a"'`), "bad regular expression"},
		{child(`matchers: [»"namespace='a'"]`), "double quotes"},
		{child(`name: »"a\nb"`), "a route's name must be one line"},
		{child("receiver: log, drop: »true"), "either drops or has a receiver"},
		{"route: {drop: true, routes: [{drop: »false}]}\n" + someReceivers, "neither it nor a route above it has a receiver"},
		{"»route: {routes: [{receiver: log}]}\n" + someReceivers, "the root route needs a receiver"},
		{"route: {receiver: log, »matchers: [stuck=true]}\n" + someReceivers, "has no matchers"},
		{"route: {receiver: log, continue: »true}\n" + someReceivers, "no sibling"},
		{child("labels: {example.com/team: »a}"), `label name "example.com/team"`},
		{child("labels: {severity: »high}"), "one that the exporter sets itself"},
		{child("labels: {»team: {key: team}}"), "allow is required"},
		{child("labels: {team: {key: team, allow: »'('}}"), "missing closing )"},
		{child("labels: {»team: {allow: a}}"), "needs key"},
		{child("labels: {team: {key: team, allow: a, value: »b}}"), "for a default, write fallback"},

		// Receivers.
		{someRoute + "receivers: [»{name: log}]", "needs one of: alertmanager, slack, "},
		{someRoute + "receivers: [»{stdout: {}}]", `needs the key "name"`},
		{someRoute + "receivers:\n- {name: log, stdout: {}}\n- {name: »log, stdout: {}}", `duplicate receiver "log", first given on line 3`},
		{sink("webhook: {url: 'http://a'}, »stdout: {}"), "has both webhook and stdout"},
		{sink("stdout: {}, previous_names: [»log]"), "is still the name of the receiver on line 4"},
		{sink("stdout: {}, previous_names: [old]") + "  - {name: b, stdout: {}, previous_names: [»old]}", "already a previous name"},
		{sink("slack: {token: t, channel: a, title: »'{{ .Policy'}"), "unclosed action"},
		{sink("slack: {token: t, channel: a, text: »'{{ .policy }}'}"), "did you mean .Policy?"},
		{sink("alertmanager: {urls: ['http://a'], annotations: {Summary: »'{{ .Nope }}'}}"), "unknown field .Nope"},
		{sink("alertmanager: {urls: ['http://a', »'b:9093']}"), "not a valid URL"},
		{sink("kafka: {brokers: ['k:9092'], topic_from: {allow: »'[', fallback: t}}"), "missing closing ]"},
		{sink("stdout: {}, redact: {key_file: k, patterns: [a, »'(']}"), "missing closing )"},

		// Mutes and time intervals.
		{minimal + "mutes: [»{matchers: stuck=true, comment: c}]", `needs the key "expires"`},
		{minimal + "mutes: [{»matchers: [], comment: c, expires: 2999-01-01}]", "must not be empty"},
		{minimal + "mutes: [{matchers: stuck=true, comment: c, expires: »01/02/2999}]", "must be a date such as"},
		{minimal + "mutes: [{matchers: stuck=true, comment: c, expires: 2999-01-01, receivers: [»logs]}]", `did you mean "log"?`},
		{child("active_time_intervals: [»nigth]") + "time_intervals: [{name: night, time_intervals: [{}]}]", `did you mean "night"?`},
		{interval("weekdays: [monday, »funday]"), "such as monday:friday"},
		{interval("times: [»{start_time: '22:00', end_time: '06:00'}]"), "split a range that crosses midnight"},
		{interval("location: »Europe/Berlim"), "unknown time zone"},
		{interval("location: »Local"), "unknown time zone"},

		// Syntax.
		{"route:\n\t»receiver: log\n", "indent with spaces, not tabs"},
		{"route:\n  receiver: log\n  routes:\n    - receiver: a\n     »continue: true\n", "check the indentation"},
		{"cluster: c\n" + `»x-a: "\d"`, "single quotes"},
		{"cluster: c\n»route: *missing\n", "unknown anchor"},
		{"»cluster:\u00a0c\n" + someRoute, "replace the no-break space"},
		{"cluster: caf»\xe9\n", "save the file as UTF-8"},
		{"cluster: a»\x1b[2J\n", "control character U+001B"},
		{minimal + "---\n»cluster: d\n", "a second YAML document"},
		{"route: &r {routes: [»*r]}\n", "inside its own anchor"},
	} {
		t.Run(c.want, func(t *testing.T) {
			text, places := unmark(c.file)
			expect(t, problemsOf(t, text), places, c.want)
		})
	}
}

func TestAllFaultsAreReportedAtOnceInOrder(t *testing.T) {
	text, places := unmark(`receivers:
  - name: payments
    slack: {token: t, channel: a, group_wait: »10, title: »'{{'}
x-common: &common {for: »5}
route:
  receiver: »payment
  »rotues:
    - matchers: [»'namespace=~"["', »'polcy="a"']
      <<: *common
    - <<: *common
»route: {}
`)
	for name, file := range map[string]string{"LF": text, "BOM and CRLF": "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n")} {
		t.Run(name, func(t *testing.T) {
			expect(t, problemsOf(t, file), places, "group_wait needs a unit", "unclosed action", "for needs a unit",
				`did you mean "payments"?`, `did you mean "routes"?`, "bad regular expression", `did you mean "policy"?`, `duplicate key "route"`)
		})
	}
}

func TestAnEmptyFileIsAnError(t *testing.T) {
	for _, text := range []string{"", "\ufeff", " \r\n", "# nothing\n", "---\n", "null"} {
		expect(t, problemsOf(t, text), []string{"config.yaml: "}, "the file is empty")
	}
}

func TestErrorsHoldNoSecretAndNoControlCharacter(t *testing.T) {
	for _, text := range []string{
		sink("slack: {token:hunter2, channel: a}"),
		sink("slack: {token=hunter2, channel: a}"),
		sink("slack: {tokn: hunter2, channel: a}"),
		sink("slack: {token: [hunter2], channel: a}"),
		sink("slack: {webhook_url: 'hooks.example.com/hunter2'}"),
		sink("slack: hunter2"),
		sink("webhook: {url: 'http://a', basic_auth: {username: u, password: !hunter2 }}"),
		sink("webhook: {url: 'http://a', basic_auth: {username: u, password: *hunter2 }}"),
		sink("stdout: {}, redact: {key: hunter2}"),
		child(`matchers: ["policy=~\"\e[2J(\n\""]`),
	} {
		for _, problem := range problemsOf(t, text) {
			if strings.Contains(problem.Message, "hunter2") || strings.ContainsAny(problem.Message, "\x1b\n") {
				t.Errorf("%q", problem)
			}
		}
	}
}

func TestWarnings(t *testing.T) {
	const mute = "mutes: [%s{matchers: %s, comment: c, expires: %s}]"
	chat := sink("slack: {token: t, channel: a}")
	for _, c := range []struct{ file, want string }{
		{"»" + someRoute + someReceivers, "cluster is not set"},
		{sink("stdout: {}") + "  - {name: »spare, stdout: {}}", `no route uses the receiver "spare"`},
		{minimal + "time_intervals: [{name: »t, time_intervals: [{}]}]", `no route uses the time interval "t"`},
		{child("matchers: stuck=true}\n    - »{matchers: [stuck=true, policy=a]"), "can never match: route.routes[0] comes first"},
		{child(`matchers: [»'namespace=~"kube-*"']`), `did you mean "kube-.*"?`},
		{child("»matchers: , drop: true"), "matchers has no value, so this route matches everything"},
		{"cluster: »${CLUSTER}\n" + someRoute + someReceivers, "environment variables are not expanded"},
		{minimal + "lifecycle: {expire_denials_after: »0}", "0 means at once, not never"},
		{chat + fmt.Sprintf(mute, "", "stuck=true", "»2001-01-01"), "has expired"},
		{chat + fmt.Sprintf(mute, mark, "action=block", "2999-01-01"), "this mute can never match"},
		{minimal + fmt.Sprintf(mute, mark, "stuck=true", "2999-01-01"), "covers no receiver"},
		{`cluster: c
receivers: [{name: log, stdout: {}}, {name: a, stdout: {}}]
route:
  receiver: log
  routes:
    - matchers: ['namespace="a"']
    - »receiver: a
    - {matchers: ['namespace="b"'], receiver: log}`, "takes everything and hides the 1 after it"},
		{`cluster: c
receivers: [{name: log, stdout: {}}, {name: archive, stdout: {}}]
route: {receiver: log, routes: [»{receiver: archive, continue: true}]}`, `will not reach "log"`},
	} {
		t.Run(c.want, func(t *testing.T) {
			text, places := unmark(c.file)
			expect(t, parse(t, text).Warnings, places, c.want)
		})
	}
}
