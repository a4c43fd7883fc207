package e2e_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/violation-exporter/violation-exporter/test/internal/amtest"
	"github.com/violation-exporter/violation-exporter/test/internal/daemon"
	"github.com/violation-exporter/violation-exporter/test/internal/kafkatest"
	"github.com/violation-exporter/violation-exporter/test/internal/slackfake"
)

// everySink is a receiver of each kind, each named after its kind.
type everySink struct {
	t       *testing.T
	am      *amtest.Server
	kafka   *kafkatest.Cluster
	topic   string
	slack   *slackfake.Server
	webhook *httptest.Server

	mu     sync.Mutex
	posted string
}

var sinkNames = []string{"alertmanager", "kafka", "slack", "webhook", "stdout"}

func startEverySink(t *testing.T) *everySink {
	e := &everySink{t: t, am: amtest.Start(t), kafka: kafkatest.Start(t), slack: slackfake.New(t, slackfake.Options{Channels: []string{"all"}})}
	e.topic = e.kafka.Topic(t, "violations", 1)
	e.webhook = httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			t.Error(err)
		}
		e.mu.Lock()
		defer e.mu.Unlock()
		e.posted += string(body)
	}))
	t.Cleanup(e.webhook.Close)
	return e
}

// config sends everything to each. Extra is more keys for every receiver, with a trailing comma.
func (e *everySink) config(extra string) string {
	return preamble + fmt.Sprintf(`route:
  receiver: stdout
  routes:
    - {receiver: alertmanager, continue: true}
    - {receiver: kafka, continue: true}
    - {receiver: slack, continue: true}
    - {receiver: webhook, continue: true}
    - {receiver: stdout}
receivers:
  - {name: alertmanager, %[1]s alertmanager: {urls: [%[2]q]}}
  - {name: kafka, %[1]s kafka: {%[3]s, topic: %[4]s}}
  - {name: slack, %[1]s slack: {%[5]s, channel: '#all'}}
  - {name: webhook, %[1]s webhook: {url: %[6]q}}
  - {name: stdout, %[1]s stdout: {}}
`, extra, e.am.URL, brokers(e.kafka), e.topic, bot(e.slack), e.webhook.URL)
}

// got returns all the text that each sink has.
func (e *everySink) got(d *daemon.Daemon) map[string]string {
	texts := map[string]string{"stdout": d.Stdout()}
	for _, alert := range e.am.Alerts(e.t) {
		texts["alertmanager"] += fmt.Sprintln(alert.Labels, alert.Annotations)
	}
	for _, record := range e.kafka.Records(e.t, e.topic) {
		texts["kafka"] += fmt.Sprintf("%s %s %s\n", record.Key, record.Headers, record.Value)
	}
	for _, message := range e.slack.Messages("all") {
		texts["slack"] += fmt.Sprintln(message.Text, message.Shown)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	texts["webhook"] = e.posted
	return texts
}

// await returns what each sink has, once each has some text.
func (e *everySink) await(d *daemon.Daemon, text string) (texts map[string]string) {
	e.t.Helper()
	d.Await(e.t, func() (err error) {
		texts = e.got(d)
		for _, sink := range sinkNames {
			if !strings.Contains(texts[sink], text) {
				err = errors.Join(err, fmt.Errorf("%s lacks %q: %.1000s", sink, text, texts[sink]))
			}
		}
		return err
	})
	return texts
}
