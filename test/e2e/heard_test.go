package e2e_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/violation-exporter/violation-exporter/test/internal/amtest"
	"github.com/violation-exporter/violation-exporter/test/internal/daemon"
	"github.com/violation-exporter/violation-exporter/test/internal/kafkatest"
	"github.com/violation-exporter/violation-exporter/test/internal/proc"
	"github.com/violation-exporter/violation-exporter/test/internal/slackfake"
)

const (
	// preamble begins each config.
	preamble = "cluster: prod-eu\nlifecycle: {resolve_delay: 200ms}\n"
	toStdout = preamble + "route: {receiver: log}\nreceivers: [{name: log, stdout: {}}]\n"
)

// same compares two lists, in any order.
func same(got, want []string) error {
	if diff := cmp.Diff(want, got, cmpopts.SortSlices(strings.Compare), cmpopts.EquateEmpty()); diff != "" {
		return fmt.Errorf("(-want +got)\n%s", diff)
	}
	return nil
}

// news returns a line such as "log new payments/api" for each record.
func news(records []daemon.Record) []string {
	var lines []string
	for _, r := range records {
		lines = append(lines, fmt.Sprintf("%s %s %s/%s", r.Receiver, r.Reason, r.Namespace, r.Workload.Name))
	}
	return lines
}

// listener follows a daemon's stdout receivers.
type listener struct {
	*daemon.Daemon
	t    *testing.T
	read int
}

func (s scene) listen(config string, args ...string) *listener {
	s.t.Helper()
	return &listener{Daemon: s.run(config, args...), t: s.t}
}

// hears waits for some lines of news, and fails if anything else came since the
// last call. A receiver is told in order, so a later line proves earlier silence.
func (l *listener) hears(want ...string) []daemon.Record {
	l.t.Helper()
	var records []daemon.Record
	l.Await(l.t, func() error {
		records = l.Records(l.t)[l.read:]
		if len(records) < len(want) {
			return same(news(records), want)
		}
		return nil
	})
	if err := same(news(records), want); err != nil {
		l.t.Fatal(err)
	}
	l.read += len(records)
	return records
}

func topicRecords(t *testing.T, kafka *kafkatest.Cluster, topic string) []daemon.Record {
	t.Helper()
	var lines strings.Builder
	for _, record := range kafka.Records(t, topic) {
		lines.WriteString(string(record.Value) + "\n")
	}
	return daemon.ParseRecords(t, lines.String())
}

func awaitTopic(t *testing.T, d *daemon.Daemon, kafka *kafkatest.Cluster, topic string, want ...string) (records []daemon.Record) {
	t.Helper()
	d.Await(t, func() error {
		records = topicRecords(t, kafka, topic)
		return same(news(records), want)
	})
	return records
}

// awaitAlerts waits until the firing alerts are for these workloads, as NAMESPACE/NAME.
func awaitAlerts(t *testing.T, d *daemon.Daemon, am *amtest.Server, want ...string) (alerts []amtest.Alert) {
	t.Helper()
	d.Await(t, func() error {
		var got []string
		alerts = am.Alerts(t)
		for _, alert := range alerts {
			got = append(got, alert.Labels["namespace"]+"/"+alert.Labels["workload"])
		}
		return same(got, want)
	})
	return alerts
}

// awaitSlack waits until a channel shows a text, and returns all that it shows.
func awaitSlack(t *testing.T, d *daemon.Daemon, slack *slackfake.Server, channel, text string) (transcript string) {
	t.Helper()
	d.Await(t, func() error {
		transcript = slack.Transcript(channel)
		if !strings.Contains(transcript, text) {
			return fmt.Errorf("%s lacks %q:\n%s", channel, text, transcript)
		}
		return nil
	})
	return transcript
}

// bot returns the settings of a Slack receiver that hardly waits, but for its channel.
func bot(slack *slackfake.Server) string {
	return fmt.Sprintf("token: %s, api_url: %q, group_wait: 100ms", slackfake.Token, slack.APIURL())
}

func brokers(kafka *kafkatest.Cluster) string {
	return "brokers: ['" + strings.Join(kafka.Brokers, "', '") + "']"
}

func get(t *testing.T, url string) string {
	t.Helper()
	body, err := proc.Get(url)
	if err != nil {
		t.Fatal(err)
	}
	return string(body)
}

// api reads a path of the page's JSON.
func api[T any](t *testing.T, d *daemon.Daemon, path string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(get(t, d.UIURL(t)+"/api/v1/"+path)), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

type overview struct {
	ConfigError string `json:"config_error"`
	Sources     []struct{ Resource, State string }
}

// logLines returns the lines of the log that hold a text.
func logLines(d *daemon.Daemon, text string) []string {
	return slices.DeleteFunc(strings.Split(d.Stderr(), "\n"), func(line string) bool { return !strings.Contains(line, text) })
}

func contains(t *testing.T, what, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%s lacks %q:\n%.3000s", what, part, text)
		}
	}
}

func lacks(t *testing.T, what, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%s holds %q:\n%.3000s", what, part, text)
		}
	}
}
