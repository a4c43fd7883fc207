package routetool

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/violation-exporter/violation-exporter/cmd/violation-exporter/internal/report"
	"github.com/violation-exporter/violation-exporter/config"
	"github.com/violation-exporter/violation-exporter/routes"
)

// side has a violation in each namespace, which asks for a channel of its own name.
func side(t *testing.T, text string, namespaces ...string) Side {
	t.Helper()
	cfg, err := config.Parse("config.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	s := Side{Config: cfg}
	for _, namespace := range namespaces {
		subject := routes.Subject{Cluster: "stale", NamespaceAnnotations: map[string]string{"violation-exporter/slack-channel": namespace}}
		subject.Namespace, subject.Workload.Kind, subject.Workload.Name, subject.Policy, subject.Rule = namespace, "Job", "j", "p", "r"
		s.Subjects = append(s.Subjects, subject)
	}
	return s
}

func expectDiff(t *testing.T, before, after Side, want string) {
	t.Helper()
	var got strings.Builder
	if err := new(report.Text).Write(&got, Diff(before, after, time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC))); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(strings.TrimPrefix(want, "\n"), got.String()); diff != "" {
		t.Errorf("%s\n%s", diff, got.String())
	}
}

func TestDiff(t *testing.T) {
	before := side(t, `
route: {receiver: chat, routes: [{matchers: namespace=ignored, drop: true}]}
receivers: [{name: chat, slack: {token: t, channel: all}}]
`, "same", "team-a", "dropped", "muted", "ignored", "unbelieved", "paged")
	after := side(t, `
route:
  receiver: teams
  for: 1h
  routes:
    - {matchers: 'namespace=~"ignored|dropped"', drop: true}
    - {matchers: namespace=paged, receiver: log, continue: true}
    - {}
receivers:
  - {name: teams, previous_names: chat, slack: {token: t, channel_from: {allow: 'team-.*', fallback: all}}}
  - {name: log, stdout: {}}
mutes:
  - {matchers: namespace=muted, comment: soon gone, expires: 2030-02-01}
  - {matchers: namespace=same, comment: over, expires: 2029-12-31}
`, "paged", "same", "team-a", "dropped", "muted", "ignored", "believed")
	expectDiff(t, before, after, `
NAMESPACE   WORKLOAD  POLICY  GAINS           LOSES
believed    Job/j     p/r     teams (all)     -
dropped     Job/j     p/r     -               teams (all)
muted       Job/j     p/r     -               teams (all)
paged       Job/j     p/r     log             -
team-a      Job/j     p/r     teams (team-a)  teams (all)
unbelieved  Job/j     p/r     -               teams (all)

NAMESPACE   WORKLOAD  POLICY  REACHES NOBODY
dropped     Job/j     p/r     new: dropped by route.routes[0]
ignored     Job/j     p/r     as before: dropped by route.routes[0]
muted       Job/j     p/r     new: muted until 2030-02-01T00:00:00Z: soon gone
unbelieved  Job/j     p/r     new: its source is no longer believed

RECEIVER  BEFORE  AFTER
log       0       1
teams     6       4

8 open violations: 6 changed, 4 reaching nobody (3 new)
`)
}

func TestDiffNotesWhatIsAnnouncedAgain(t *testing.T) {
	const rest = "\nroute: {drop: true, routes: [{matchers: cluster=new, receiver: log}]}\nreceivers: [{name: log, stdout: {}}]"
	expectDiff(t, side(t, "cluster: old"+rest, "a\tb\x1b"), side(t, "cluster: new"+rest, "a\tb\x1b"), `
NAMESPACE  WORKLOAD  POLICY  GAINS  LOSES
a\tb\x1b   Job/j     p/r     log    -

RECEIVER  BEFORE  AFTER
log       0       1

1 open violation: 1 changed, 0 reaching nobody (0 new)
The cluster's name changes, and with it every fingerprint.
`)
	expectDiff(t, side(t, rest), side(t, strings.Replace(rest, "stdout: {}", "webhook: {url: 'http://a'}", 1)), `
0 open violations: 0 changed, 0 reaching nobody (0 new)
Receiver log changes from stdout to webhook, so it is told everything again.
The files hold no open violation, so they say nothing about this change.
`)
}
