package e2e_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/violation-exporter/violation-exporter/test/internal/daemon"
	"github.com/violation-exporter/violation-exporter/test/internal/kafkatest"
	"github.com/violation-exporter/violation-exporter/test/internal/kube"
	"github.com/violation-exporter/violation-exporter/test/internal/proc"
	"github.com/violation-exporter/violation-exporter/test/internal/slackfake"
)

func TestRepeatsOfOneEventAreOneNotification(t *testing.T) {
	s := borrow(t)
	s.namespace("shop")
	l := s.listen(toStdout)
	event := s.refuse("shop", "api")
	first := l.hears("log new shop/api")[0]
	for _, count := range []int32{2, 40} {
		nextSecond()
		event.Count, event.LastTimestamp = count, metav1.Now()
		var err error
		event, err = s.Client.CoreV1().Events("shop").Update(t.Context(), event, metav1.UpdateOptions{})
		s.must(err)
		l.Await(t, func() error {
			if got := api[daemon.Record](t, l.Daemon, "violations/"+first.Fingerprint); got.Count != int(count) || !got.LastSeen.Equal(event.LastTimestamp.Time) {
				return fmt.Errorf("seen %d times, last at %v; want %d and %v", got.Count, got.LastSeen, count, event.LastTimestamp)
			}
			return nil
		})
	}

	// Nor is the Event's expiry any news.
	s.must(s.Client.CoreV1().Events("shop").Delete(t.Context(), event.Name, metav1.DeleteOptions{}))
	s.refuse("shop", "sentinel")
	l.hears("log new shop/sentinel")
	s.deleteNamespace("shop")
	for _, r := range l.hears("log deleted shop/api", "log deleted shop/sentinel") {
		if r.Workload.Name == "api" && (r.Count != 40 || r.Sequence != 2 || r.Episode != first.Episode || !r.FirstSeen.Equal(first.FirstSeen)) {
			t.Errorf("the ending is %+v, after %+v", r, first)
		}
	}
}

func TestBurstBehindASlowServerIsToldInFull(t *testing.T) {
	const n = 2000
	s := fresh(t)
	s.Namespace(t, "shop", nil)
	proxy := s.Proxy(t)
	l := s.listen(toStdout, "--kubeconfig", proxy.Kubeconfig)
	// By the time that they get through, they are half an hour old.
	proxy.Hang()
	s.refuseMany("shop", n, time.Now().Add(-30*time.Minute))
	proxy.Heal()
	want := make([]string, n)
	for i := range want {
		want[i] = fmt.Sprint("log new shop/app-", i)
	}
	l.hears(want...)
	if requests := len(proxy.Requests()); requests > n/20 {
		t.Errorf("%d requests to the API server for %d Events", requests, n)
	}
}

func TestFirstAuditIsADigestAndDelaysNothing(t *testing.T) {
	s := borrow(t)
	reports := kube.Reports()[0]
	s.install(reports)
	services := make([]string, 300)
	for i := range services {
		services[i] = fmt.Sprint("service-", i)
	}
	for i := range 10 {
		s.namespace(fmt.Sprint("team-", i))
		s.report(reports, fmt.Sprint("team-", i), "scan", "fail", services...)
	}
	slack := slackfake.New(t, slackfake.Options{Channels: []string{"platform"}})
	d := s.run(preamble + "route: {receiver: chat}\nreceivers: [{name: chat, slack: {channel: '#platform', " + bot(slack) + "}}]")
	d.AwaitMetric(t, 3000, "delivered_total")
	digests := slack.Messages("platform")
	if len(digests) > 3 || slices.ContainsFunc(digests, func(m slackfake.Message) bool { return !strings.Contains(m.Text, "Digest of") }) {
		t.Fatalf("want a few digests, got %d messages:\n%.3000s", len(digests), slack.Transcript("platform"))
	}

	// Another digest would have to wait for five minutes, which is longer than a test does.
	s.report(reports, "team-0", "later", "fail", "newcomer")
	awaitSlack(t, d, slack, "platform", "Service/newcomer")
	if added := slack.Messages("platform")[len(digests):]; len(added) != 1 || strings.Contains(added[0].Text, "Digest") {
		t.Errorf("want one card, got %+v", added)
	}
}

func TestRelabelledNamespaceChangesHands(t *testing.T) {
	s := borrow(t)
	s.namespace("shop", "labels: {team: a}")
	l := s.listen(preamble + `
route:
  receiver: a
  routes: [{matchers: ['namespace.labels.team="b"'], receiver: b}]
receivers: [{name: a, stdout: {}}, {name: b, stdout: {}}]`)
	s.refuse("shop", "api")
	l.hears("a new shop/api")
	s.namespace("shop", "labels: {team: b}")
	l.hears("a rerouted shop/api", "b new shop/api")
	// The ending follows the beginning, though the label has gone with its Namespace.
	s.deleteNamespace("shop")
	l.hears("b deleted shop/api")
	s.namespace("other")
	s.refuse("other", "sentinel")
	l.hears("a new other/sentinel")
}

func TestKafkaDownAtTheStartCatchesUp(t *testing.T) {
	s := borrow(t)
	s.namespace("shop")
	kafka := kafkatest.StartFake(t)
	topic := kafka.Topic(t, "violations", 1)
	kafka.Stop()
	s.refuse("shop", "before")
	l := s.listen(preamble + `
route: {receiver: log, routes: [{receiver: archive, continue: true}, {receiver: log}]}
receivers: [{name: log, stdout: {}}, {name: archive, kafka: {topic: ` + topic + ", " + brokers(&kafka.Cluster) + "}}]")
	s.refuse("shop", "after")
	l.hears("log new shop/before", "log new shop/after")
	l.AwaitLog(t, `msg="delivery failed" receiver=archive`)
	l.AwaitMetric(t, 2, "backlog", "receiver", "archive")
	l.AwaitMetric(t, 0, "receiver_up", "receiver", "archive")

	kafka.Restart(t)
	awaitTopic(t, l.Daemon, &kafka.Cluster, topic, "archive new shop/before", "archive new shop/after")
	l.AwaitMetric(t, 1, "receiver_up", "receiver", "archive")
	l.AwaitMetric(t, 0, "backlog")
}

func TestSecretsStayOutOfLogsMetricsAndPages(t *testing.T) {
	s := borrow(t)
	s.namespace("shop")
	slack := slackfake.New(t, slackfake.Options{Channels: []string{"shop"}})
	kafka, closed := kafkatest.StartFake(t), proc.FreeAddress(t)
	echo := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, "no entry to "+r.URL.String()+" for "+r.Header.Get("Authorization"), http.StatusUnauthorized)
	}))
	defer echo.Close()
	failing := map[string]string{
		"revoked":  fmt.Sprintf("slack: {token: xoxb-hunter2, channel: '#shop', api_url: %q, group_wait: 0}", slack.APIURL()),
		"hook":     fmt.Sprintf("slack: {webhook_url: 'http://%s/services/T0/B0/hunter2', group_wait: 0}", closed),
		"refusing": fmt.Sprintf("webhook: {url: 'http://%s/hunter2?key=hunter2', headers: {X-Key: hunter2}}", closed),
		"echoing":  fmt.Sprintf("webhook: {url: '%s/hunter2-path', bearer_token: hunter2-token}", echo.URL),
		"pager":    fmt.Sprintf("alertmanager: {urls: [%q], basic_auth: {username: exporter, password: hunter2}}", echo.URL),
		"proxied":  fmt.Sprintf("webhook: {url: %q, proxy_url: 'http://exporter:hunter2@%s'}", echo.URL, closed),
		"oauth":    fmt.Sprintf("webhook: {url: %q, oauth2: {client_id: exporter, client_secret: hunter2, token_url: %[1]q}}", echo.URL),
		"archive":  "kafka: {topic: violations, sasl: {mechanism: PLAIN, username: exporter, password: hunter2}, " + brokers(&kafka.Cluster) + "}",
	}
	routes, receivers := "route:\n  receiver: chat\n  routes:\n", "receivers:\n"
	for name, sink := range failing {
		routes += "    - {continue: true, receiver: " + name + "}\n"
		receivers += "  - {name: " + name + ", " + sink + "}\n"
	}
	config := preamble + routes + "    - {receiver: chat}\n" + receivers + fmt.Sprintf(`  - name: chat
    redact: {key: hunter2-hunter2-hunter2}
    slack: {token_file: %q, channel: '#shop', api_url: %q, group_wait: 0}
`, proc.WriteFile(t, "token", slackfake.Token+"\n"), slack.APIURL())
	d := s.run(config, "--log-level", "debug")

	s.refuse("shop", "api")
	awaitSlack(t, d, slack, "shop", "Deployment/api")
	for name := range failing {
		d.AwaitLog(t, `msg="delivery failed" receiver=`+name)
	}
	// A refused config must not be quoted either.
	d.SetConfig(t, config+"  - {name: late, webhook: {url: 'ftp://user:hunter2@host/hunter2', bearer_token: [hunter2]}}\n")
	d.AwaitMetric(t, 0, "config_last_reload_successful")

	fingerprint := api[struct{ Violations []daemon.Record }](t, d, "violations").Violations[0].Fingerprint
	shown := map[string]string{"/metrics": get(t, d.MetricsURL(t)+"/metrics")}
	for _, path := range []string{"overview", "routes", "violations", "violations.csv", "violations/" + fingerprint} {
		shown[path] = get(t, d.UIURL(t)+"/api/v1/"+path)
	}
	contains(t, "overview", shown["overview"], "invalid_auth", "connection refused", "config_error")
	d.Stop(t)
	shown["the log"] = d.Stderr()
	// "exporter:hunter2" in a basic Authorization header.
	const basic = "ZXhwb3J0ZXI6aHVudGVyMg"
	for what, text := range shown {
		lacks(t, what, text, "hunter2", basic, slackfake.Token, s.Config.BearerToken)
	}
}

func TestLongJapaneseMessageIsShortenedAtEverySink(t *testing.T) {
	s := borrow(t)
	s.namespace("shop")
	all := startEverySink(t)
	d := s.run(all.config(""))
	const sentence = "このイメージは許可されていません。"
	s.emit(refusal{namespace: "shop", name: "api", message: strings.Repeat(sentence, 5000/utf8.RuneCountInString(sentence)+1)}.event())
	for sink, text := range all.await(d, sentence) {
		whole := strings.Count(text, sentence)
		if !utf8.ValidString(text) || strings.Contains(text, "\ufffd") || !strings.Contains(text, "…") || whole == 0 || whole*len(sentence) > 4096 {
			t.Errorf("%s got %d sentences:\n%s", sink, whole, text)
		}
	}
}
