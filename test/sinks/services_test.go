package sinks_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"k8s.io/client-go/rest"

	"github.com/violation-exporter/violation-exporter/test/internal/amtest"
	"github.com/violation-exporter/violation-exporter/test/internal/kafkatest"
	"github.com/violation-exporter/violation-exporter/test/internal/slackfake"
)

// service is what a sink talks to. A sink with no server has no faults.
type service struct {
	// keys configures a receiver whose credential is in a file.
	keys func(secretFile string) string
	// received returns, as it came, all that the service holds.
	received func(*rig) string
	// shortens says that the sink has a limit of its own on a message.
	shortens bool
	// brief says that it has no room for the policy's title.
	brief bool
	// cluster is for a sink that writes to Kubernetes.
	cluster *rest.Config

	down, hang, heal func()
}

var local = map[string]func(*testing.T) service{
	"stdout-json": func(*testing.T) service { return stdoutService("json") },
	"stdout-text": func(*testing.T) service { return stdoutService("text") },
}

var remote = map[string]func(*testing.T) service{
	"alertmanager": func(t *testing.T) service {
		server := amtest.Start(t)
		f := newFront(t, server.URL, nil)
		s := httpService(f, "alertmanager: {urls: [%q], bearer_token_file: %q}")
		posted := s.received
		s.shortens, s.received = true, func(r *rig) string {
			var all strings.Builder
			// Alertmanager lists no alert that has ended.
			for request := range strings.Lines(posted(r)) {
				if strings.Contains(request, "resolved_reason") {
					all.WriteString(request)
				}
			}
			for _, alert := range server.Alerts(t) {
				fmt.Fprintln(&all, alert.Labels, alert.Annotations)
			}
			return all.String()
		}
		return s
	},
	"webhook": func(t *testing.T) service {
		return httpService(newFront(t, "", nil), "webhook: {url: %q, bearer_token_file: %q}")
	},
	"kafka": func(t *testing.T) service {
		cluster := kafkatest.StartFake(t, kfake.EnableSASL(), kfake.Superuser("PLAIN", "exporter", secret))
		cluster.ClientOptions = []kgo.Opt{kgo.SASL(plain.Auth{User: "exporter", Pass: secret}.AsMechanism())}
		return kafkaService(t, cluster, "mechanism: PLAIN, username: exporter, password_file")
	},
	"kafka-oauthbearer": bearerService,
	"msteams":           teamsService,
	"otlp":              otlpService,
	"slack": func(t *testing.T) service {
		server := slackfake.New(t, slackfake.Options{Channels: []string{"payments"}, Burst: 100})
		server.SetToken(secret)
		return service{
			keys: func(file string) string {
				return fmt.Sprintf("slack: {api_url: %q, token_file: %q, channel: '#payments', post_interval: 1ms}", server.APIURL(), file)
			},
			received: func(*rig) string { return server.Transcript("payments") },
			shortens: true,
			down:     func() { server.Inject(slackfake.Fault{Down: true}) },
			hang:     func() { server.Inject(slackfake.Fault{Hang: true}) },
			heal:     server.Heal,
		}
	},
}

// kafkaService takes the keys of sasl, up to the one that names the secret's file.
func kafkaService(t *testing.T, cluster *kafkatest.Fake, sasl string) service {
	topic := cluster.Topic(t, "contract", 3)
	stopped := false
	return service{
		keys: func(file string) string {
			return fmt.Sprintf("kafka: {brokers: [%q], topic: %s, sasl: {%s: %q}}", cluster.Brokers[0], topic, sasl, file)
		},
		received: func(*rig) string {
			var all strings.Builder
			for _, record := range cluster.Records(t, topic) {
				fmt.Fprintf(&all, "%s %s %s\n", record.Key, record.Headers, record.Value)
			}
			return all.String()
		},
		down: func() { cluster.Stop(); stopped = true },
		hang: cluster.Hang,
		heal: func() {
			cluster.Resume()
			if stopped {
				cluster.Restart(t)
				stopped = false
			}
		},
	}
}

func stdoutService(format string) service {
	return service{
		keys:     func(string) string { return "stdout: {format: " + format + "}" },
		received: func(r *rig) string { return r.stdout.String() },
		shortens: format == "text",
	}
}

func httpService(f *front, keys string) service {
	return service{
		keys: func(file string) string { return fmt.Sprintf(keys, f.URL, file) },
		received: func(*rig) string {
			var all strings.Builder
			for _, r := range f.seen() {
				if !r.faulted && r.header.Get("Authorization") == "Bearer "+secret {
					fmt.Fprintf(&all, "%s\n", r.body)
				}
			}
			return all.String()
		},
		down: func() { f.fail(refuse(http.StatusServiceUnavailable)) },
		hang: func() { f.fail(hang) },
		heal: func() { f.fail(nil) },
	}
}
