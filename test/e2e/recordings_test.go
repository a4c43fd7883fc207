package e2e_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/violation-exporter/violation-exporter/test/internal/amtest"
	"github.com/violation-exporter/violation-exporter/test/internal/daemon"
	"github.com/violation-exporter/violation-exporter/test/internal/kafkatest"
	"github.com/violation-exporter/violation-exporter/test/internal/recording"
	"github.com/violation-exporter/violation-exporter/test/internal/slackfake"
)

// The player leaves out a recording's idle seconds, so a short delay spans its rollouts.
const recordingPreamble = "cluster: prod-eu\nlifecycle: {resolve_delay: 3s}\n"

// settle returns once each daemon has told all that it had reason to. It has a
// Pod refused that waits in vain for an owner, and then ends that violation, so
// whatever was waiting for an owner or for resolve_delay comes out first.
func (s scene) settle(namespace string, daemons ...*daemon.Daemon) {
	s.t.Helper()
	await := func(reason string) {
		for _, d := range daemons {
			d.Await(s.t, func() error {
				if !slices.Contains(news(d.Records(s.t)), "log "+reason+" "+namespace+"/orphan-x7k2p") {
					return fmt.Errorf("the sentinel in %s is not %s", namespace, reason)
				}
				return nil
			})
		}
	}
	s.namespace(namespace)
	s.emit(refusal{namespace: namespace, kind: "Pod", name: "orphan-x7k2p", user: "system:serviceaccount:kube-system:replicaset-controller"}.event())
	await("new")
	s.deleteNamespace(namespace)
	await("deleted")
}

func withoutSentinels(records []daemon.Record) []daemon.Record {
	return slices.DeleteFunc(records, func(r daemon.Record) bool { return strings.HasPrefix(r.Namespace, "sentinel") })
}

func complaints(d *daemon.Daemon) []string {
	return append(logLines(d, "level=WARN"), logLines(d, "level=ERROR")...)
}

// no-engine-events is Gatekeeper as installed by default, with Pod Security and admission policies.
func TestRecordingGivesItsTable(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"gatekeeper-own-namespace", "kyverno", "no-engine-events"} {
		t.Run(name, func(t *testing.T) {
			s, recorded := fresh(t), recording.Read(t, name)
			start := func() *daemon.Daemon {
				return s.run(recordingPreamble+"route: {receiver: log}\nreceivers: [{name: log, stdout: {}}]", "--state", t.TempDir())
			}
			check := func(who string, records []daemon.Record, expected []recording.Violation, inTheEnd bool) {
				t.Helper()
				if err := daemon.Compare(withoutSentinels(records), expected, inTheEnd); err != nil {
					t.Errorf("started %s:\n%v", who, err)
				}
			}

			// It starts before the CRDs exist.
			first := start()
			player := recorded.Player(t, s.Cluster)
			player.Timeline(t)
			second := start()
			s.settle("sentinel-1", first, second)
			check("first, after the timeline", first.Records(t), recorded.Expected, false)
			check("after the timeline", second.Records(t), recorded.Expected, false)

			player.ThenFixed(t)
			last := start()
			s.settle("sentinel-2", first, second, last)
			check("first, after the fixes", first.Records(t), recorded.Expected, true)
			check("after the timeline, after the fixes", second.Records(t), recorded.Expected, true)
			// The Events of what was fixed are still there, and are no news.
			open := slices.DeleteFunc(slices.Clone(recorded.Expected), func(v recording.Violation) bool { return v.InTheEnd != "firing" })
			check("after the fixes", last.Records(t), open, true)

			for _, d := range []*daemon.Daemon{first, second, last} {
				d.AwaitMetric(t, float64(len(open)), "open_violations")
				d.AwaitMetric(t, 0, "unnamed_violations")
				d.Stop(t)
				if lines := complaints(d); len(lines) > 0 {
					t.Errorf("a healthy run complains:\n%s", strings.Join(lines, "\n"))
				}
			}
		})
	}
}

// team is where one team hears of its violations.
type team struct {
	name, topic string
	am          *amtest.Server
	own         []recording.Violation
}

func TestEachTeamHearsItsOwnViolationsInEachSink(t *testing.T) {
	s, recorded := fresh(t), recording.Read(t, "gatekeeper-involved-namespace")
	kafka, slack := kafkatest.Start(t), slackfake.New(t, slackfake.Options{Channels: []string{"payments", "search", "platform"}})
	routes, receivers := "route:\n  receiver: log\n  routes:\n    - {matchers: ['namespace=~\"sentinel.*\"']}\n", "receivers:\n  - {name: log, stdout: {}}\n"
	var teams []team
	for name, namespace := range map[string]string{"payments": "payments", "search": "search", "platform": ""} {
		own := slices.DeleteFunc(slices.Clone(recorded.Expected), func(v recording.Violation) bool { return v.Namespace != namespace })
		tm := team{name, kafka.Topic(t, name, 3), amtest.Start(t), own}
		teams = append(teams, tm)
		routes += fmt.Sprintf(`    - matchers: ['namespace.labels.team="%s"']
      routes: [{receiver: %[2]s-am, continue: true}, {receiver: %[2]s-kafka, continue: true}, {receiver: %[2]s-slack}]
`, namespace, name)
		receivers += fmt.Sprintf(`  - {name: %s-am, alertmanager: {urls: [%q]}}
  - {name: %[1]s-kafka, kafka: {%[3]s, topic: %[4]s}}
  - {name: %[1]s-slack, slack: {%[5]s, channel: '#%[1]s'}}
`, name, tm.am.URL, brokers(kafka), tm.topic, bot(slack))
	}
	d := s.run(recordingPreamble+routes+receivers, "--state", t.TempDir())
	check := func(inTheEnd bool) {
		t.Helper()
		d.AwaitMetric(t, 0, "backlog")
		for _, tm := range teams {
			err := errors.Join(
				daemon.Compare(topicRecords(t, kafka, tm.topic), tm.own, inTheEnd),
				tm.checkAlerts(t, inTheEnd), tm.checkSlack(slack, recorded.Expected, inTheEnd))
			if err != nil {
				t.Errorf("%s, in the end %t:\n%v", tm.name, inTheEnd, err)
			}
		}
	}

	player := recorded.Player(t, s.Cluster)
	player.Timeline(t)
	s.settle("sentinel-1", d)
	check(false)
	// Fourteen refused Pods are one problem, under the name that the team knows.
	if shown := slack.Transcript("payments"); strings.Count(shown, "Rollout stuck") != 1 || !strings.Contains(shown, "*Rollout stuck:* `Deployment/checkout`") {
		t.Errorf("want one stuck rollout:\n%s", shown)
	}

	player.ThenFixed(t)
	s.settle("sentinel-2", d)
	check(true)
	d.AwaitMetric(t, 0, "failed_total")
}

func (tm team) checkAlerts(t *testing.T, inTheEnd bool) error {
	var got, want []string
	for _, alert := range tm.am.Alerts(t) {
		l := alert.Labels
		key := recording.Key{Namespace: l["namespace"], Kind: l["workload_kind"], Name: l["workload"], Engine: l["engine"], Policy: l["policy"], Rule: l["rule"]}
		got = append(got, fmt.Sprintln(l["alertname"], l["cluster"], key, l["action"], l["blocked"], l["stuck"]))
	}
	for _, v := range tm.own {
		if stuck := v.Blocked && v.Kind != "Pod"; !inTheEnd || v.InTheEnd == "firing" {
			want = append(want, fmt.Sprintln("PolicyViolation prod-eu", v.Key, v.Action, v.Blocked, stuck))
		}
	}
	return same(got, want)
}

// checkSlack wants each of the team's workloads on one card, and its ending in that card's thread.
func (tm team) checkSlack(slack *slackfake.Server, all []recording.Violation, inTheEnd bool) error {
	var problems []error
	for _, v := range all {
		workload := "`" + v.Kind + "/" + v.Name + "`"
		cards := slices.DeleteFunc(slack.Messages(tm.name), func(m slackfake.Message) bool {
			return m.ThreadTS != "" || !strings.Contains(m.Markup, workload)
		})
		want := 0
		if slices.Contains(tm.own, v) {
			want = 1
		}
		if len(cards) != want {
			problems = append(problems, fmt.Errorf("%s is on %d cards, want %d", workload, len(cards), want))
		} else if want == 1 && inTheEnd && v.InTheEnd != "firing" && !slices.ContainsFunc(slack.Replies(tm.name, cards[0].TS), func(m slackfake.Message) bool {
			return strings.Contains(m.Markup, workload) && strings.Contains(strings.ToLower(m.Shown), v.InTheEnd)
		}) {
			problems = append(problems, fmt.Errorf("the thread of %s does not say %s", workload, v.InTheEnd))
		}
	}
	if len(problems) > 0 {
		problems = append(problems, errors.New(slack.Transcript(tm.name)))
	}
	return errors.Join(problems...)
}
