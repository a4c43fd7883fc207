package e2e_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/violation-exporter/violation-exporter/test/internal/amtest"
	"github.com/violation-exporter/violation-exporter/test/internal/daemon"
	"github.com/violation-exporter/violation-exporter/test/internal/kafkatest"
	"github.com/violation-exporter/violation-exporter/test/internal/slackfake"
)

// awaitFallbacks wants one Event in each namespace, with that text in its message, and no other.
func (s scene) awaitFallbacks(d *daemon.Daemon, want map[string]string) {
	s.t.Helper()
	d.Await(s.t, func() error {
		events, told := s.events("", "DestinationFallback"), map[string]bool{}
		for _, e := range events {
			if text, expected := want[e.Namespace]; !expected || told[e.Namespace] || !strings.Contains(e.Message, text) {
				s.t.Fatalf("Event in %s: %s", e.Namespace, e.Message)
			}
			told[e.Namespace] = true
		}
		if len(told) != len(want) {
			return fmt.Errorf("only %v were told of their fallback", told)
		}
		return nil
	})
}

func TestTeamsChooseTheirSlackChannel(t *testing.T) {
	s := borrow(t)
	slack := slackfake.New(t, slackfake.Options{Channels: []string{"team-a", "team-b", "team-old", "team-new", "general", "platform"}})
	slack.Archive("team-old")
	const key = "violation-exporter/slack-channel"
	namespaces := map[string]string{
		"annotated": "annotations: {" + key + ": '#team-a'}",
		"labelled":  "labels: {" + key + ": team-b}",
		"silent":    "labels: {}",
		"greedy":    "annotations: {" + key + ": '#general'}",
		"misspelt":  "annotations: {" + key + ": '#team-typo'}",
		"archived":  "annotations: {" + key + ": '#team-old'}",
	}
	for name, metadata := range namespaces {
		s.namespace(name, metadata)
	}
	d := s.run(preamble + `route: {receiver: teams}
receivers: [{name: teams, slack: {channel_from: {allow: '#?team-[a-z]+', fallback: '#platform'}, ` + bot(slack) + "}}]")
	for name := range namespaces {
		s.refuse(name, name+"-api")
		s.refuse(name, name+"-web")
	}
	d.AwaitMetric(t, float64(2*len(namespaces)), "delivered_total", "reason", "new")
	for name := range namespaces {
		own := map[string]string{"annotated": "team-a", "labelled": "team-b"}[name]
		for _, channel := range []string{"team-a", "team-b", "general", "platform"} {
			check := lacks
			if channel == own || own == "" && channel == "platform" {
				check = contains
			}
			check(t, channel, slack.Transcript(channel), name+"-api", name+"-web")
		}
	}
	fallbacks := map[string]string{
		"silent":   "to #platform, because this Namespace has no annotation or label " + key,
		"greedy":   `"#general", which the receiver's allow pattern refuses`,
		"misspelt": `"#team-typo", which does not exist`,
		"archived": `"#team-old", which does not exist or cannot be written to`,
	}
	s.awaitFallbacks(d, fallbacks)
	contains(t, "kubectl", s.Kubectl(t, "-n", "greedy", "get", "events"), "DestinationFallback", "allow pattern")
	for cause, n := range map[string]float64{"missing": 2, "refused": 2, "no_target": 4} {
		d.AwaitMetric(t, n, "fallbacks_total", "cause", cause)
	}
	// A team's mistake is not the receiver's fault.
	d.AwaitMetric(t, 1, "receiver_up")

	s.namespace("misspelt", "annotations: {"+key+": '#team-new'}")
	awaitSlack(t, d, slack, "team-new", "misspelt-api")
	d.AwaitMetric(t, 2, "delivered_total", "reason", "rerouted")
	s.awaitFallbacks(d, fallbacks)
}

func TestTeamsChooseTheirKafkaTopic(t *testing.T) {
	s := borrow(t)
	kafka := kafkatest.Start(t)
	own, billing, fallback := kafka.Topic(t, "team-a", 1), kafka.Topic(t, "billing", 1), kafka.Topic(t, "violations", 1)
	d := s.run(preamble + fmt.Sprintf(`route: {receiver: teams}
receivers: [{name: teams, kafka: {%s, topic_from: {key: example.com/Topic, allow: 'team-.+', fallback: %s}}}]`, brokers(kafka), fallback))
	for name, topic := range map[string]string{"chosen": own, "greedy": billing, "misspelt": "team-typo", "malformed": "team-a b", "silent": ""} {
		s.namespace(name, fmt.Sprintf("annotations: {example.com/Topic: %q}", topic))
		s.refuse(name, "api")
	}
	awaitTopic(t, d, kafka, own, "teams new chosen/api")
	awaitTopic(t, d, kafka, fallback, "teams new greedy/api", "teams new misspelt/api", "teams new malformed/api", "teams new silent/api")
	awaitTopic(t, d, kafka, billing)
	s.awaitFallbacks(d, map[string]string{"greedy": "allow pattern", "misspelt": "does not exist", "malformed": "does not exist", "silent": "example.com/Topic"})
}

func TestTeamsChooseTheirLabels(t *testing.T) {
	s := borrow(t)
	am := amtest.Start(t)
	want := map[string]string{"chosen": "payments", "refused": "unowned", "silent": "unowned"}
	s.namespace("chosen", "labels: {team: payments}")
	s.namespace("refused", "annotations: {team: 'Not Allowed'}")
	s.namespace("silent")
	l := s.listen(preamble + fmt.Sprintf(`
route:
  receiver: log
  labels: {Region: eu, team: {key: team, allow: '[a-z]+', fallback: unowned}}
  routes: [{receiver: pager, continue: true}, {receiver: log}]
receivers: [{name: log, stdout: {}}, {name: pager, alertmanager: {urls: [%q]}}]`, am.URL))
	for name := range want {
		s.refuse(name, "api")
	}
	for _, r := range l.hears("log new chosen/api", "log new refused/api", "log new silent/api") {
		if !maps.Equal(r.Labels, map[string]string{"Region": "eu", "team": want[r.Namespace]}) {
			t.Errorf("%s has labels %v", r.Namespace, r.Labels)
		}
	}
	awaitLabels := func(want ...string) {
		t.Helper()
		l.Await(t, func() error {
			var got []string
			for _, alert := range am.Alerts(t) {
				got = append(got, alert.Labels["namespace"]+" "+alert.Labels["team"]+" "+alert.Labels["Region"])
			}
			return same(got, want)
		})
	}
	awaitLabels("chosen payments eu", "refused unowned eu", "silent unowned eu")

	// An alert is its labels, so it is replaced. To anyone else, this is no news.
	s.namespace("silent", "labels: {team: search}")
	awaitLabels("chosen payments eu", "refused unowned eu", "silent search eu")
	s.refuse("chosen", "sentinel")
	l.hears("log new chosen/sentinel")
}
