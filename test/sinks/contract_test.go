package sinks_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/violation-exporter/violation-exporter/exporter/violation"
	"github.com/violation-exporter/violation-exporter/sinks"
	"github.com/violation-exporter/violation-exporter/test/internal/amtest"
	"github.com/violation-exporter/violation-exporter/test/internal/kafkatest"
	"github.com/violation-exporter/violation-exporter/test/internal/proc"
	"github.com/violation-exporter/violation-exporter/test/internal/slackfake"
)

// secret opens every service, so it must be in no error or log.
const secret = "s3cr3t-0f-the-t3st"

// service is what a sink talks to. A sink with no server has no faults.
type service struct {
	// keys configures a receiver whose credential is in a file.
	keys func(secretFile string) string
	// received returns, as it came, all that the service holds.
	received func(*rig) string
	// shortens says that the sink has a limit of its own on a message.
	shortens bool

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
		s.shortens, s.received = true, func(*rig) string {
			var all strings.Builder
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
		topic := cluster.Topic(t, "contract", 3)
		stopped := false
		return service{
			keys: func(file string) string {
				return fmt.Sprintf("kafka: {brokers: [%q], topic: %s, sasl: {mechanism: PLAIN, username: exporter, password_file: %q}}", cluster.Brokers[0], topic, file)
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
				if cluster.Resume(); stopped {
					cluster.Restart(t)
					stopped = false
				}
			},
		}
	},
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

// contract is one sink's service, shared by the clauses of a test.
type contract struct {
	service
	secretFile string
}

func each(t *testing.T, test func(*testing.T, contract), sets ...map[string]func(*testing.T) service) {
	for _, set := range sets {
		for name, start := range set {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				// As an editor on Windows saves it.
				test(t, contract{start(t), proc.WriteFile(t, "secret", "\ufeff"+secret+"\r\n")})
			})
		}
	}
}

func (c contract) open(t *testing.T, more string) *rig {
	t.Helper()
	return open(t, "%s%s", c.keys(c.secretFile), more)
}

// want returns what the service holds, which must include each of parts.
func (c contract) want(t *testing.T, r *rig, parts ...string) string {
	t.Helper()
	got := c.received(r)
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("the service lacks %q:\n%.3000s", part, got)
		}
	}
	return got
}

func TestEverySink(t *testing.T) {
	t.Parallel()
	each(t, func(t *testing.T, c contract) {
		t.Run("delivers a batch and leaves it unchanged", func(t *testing.T) {
			r, batch := c.open(t, ""), many(3)
			var before []sinks.Message
			if encoded, err := json.Marshal(batch); err != nil || json.Unmarshal(encoded, &before) != nil {
				t.Fatal("cannot copy the batch")
			}
			r.deliver(t, batch...)
			c.want(t, r, "app-0", "app-1", "app-2", "payments", "prod-eu", "trusted-registry", "quay.io/acme/web:2")
			if diff := cmp.Diff(before, batch); diff != "" {
				t.Errorf("Send changed its batch:\n%s", diff)
			}
			if r.traits.MaxBatch < 1 || r.traits.Timeout <= 0 {
				t.Errorf("traits = %+v", r.traits)
			}
		})
		t.Run("sends nothing once its context has ended", func(t *testing.T) {
			r := c.open(t, "")
			ctx, cancel := context.WithCancel(t.Context())
			cancel()
			wantClass(t, r.Send(ctx, r.traits.Target, []sinks.Message{firing("cancelled")})[0].Err, sinks.Retry)
			r.deliver(t)
			r.retry(t, firing("afterwards"))
			if got := c.want(t, r, "afterwards"); strings.Contains(got, "cancelled") {
				t.Error("the message was sent")
			}
		})
		t.Run("keeps 5,000 Japanese characters valid", func(t *testing.T) {
			r, m := c.open(t, ""), firing("japanese")
			m.Messages = []string{"x" + strings.Repeat("禁止です。", 1000)}
			r.deliver(t, m)
			got := c.want(t, r, "x禁止です。")
			if !utf8.ValidString(got) || strings.ContainsRune(got, utf8.RuneError) {
				t.Error("a character was cut in two")
			}
			if whole := strings.Contains(got, m.Messages[0]); whole == c.shortens || !whole && !strings.Contains(got, "…") {
				t.Errorf("whole = %t, want it whole or else visibly shortened; shortens = %t", whole, c.shortens)
			}
		})
		t.Run("keeps a tenant's text as text", func(t *testing.T) {
			r, m := c.open(t, ""), firing("odd\x1b[2J\"\xff")
			m.Messages = []string{"begin \x1b[31m\x00\x7f\u009b\r <!channel> {{ .Cluster }} \"}] \xe7\xa6 end"}
			m.Users = []string{"eve\x1b]0;title\x07"}
			r.deliver(t, m)
			got := c.want(t, r, "{{ .Cluster }}", " end")
			if !utf8.ValidString(got) || strings.ContainsFunc(got, func(r rune) bool { return r != '\n' && unicode.IsControl(r) }) {
				t.Errorf("the service holds a control character or invalid UTF-8: %.3000q", got)
			}
		})
		t.Run("redacts, and sends nothing without the key", func(t *testing.T) {
			key := proc.WriteFile(t, "key", "")
			r, m := c.open(t, fmt.Sprintf(", redact: {key_file: %q, patterns: ['bluebird']}", key)), firing("bluebird-api")
			digest := "@sha256:" + strings.Repeat("0f", 32)
			m.Users = []string{"mallory"}
			m.Messages = []string{"mallory may not run quay.io/classified/thing:1" + digest}
			wantClass(t, r.send(t, m)[0], sinks.NeedsPerson, key)
			rewrite(t, key, "0123456789abcdef0123456789abcdef\n")
			r.deliver(t, m)
			got := c.want(t, r, digest, "may not run image-", "redacted-")
			for _, hidden := range []string{"mallory", "classified", "bluebird", m.Fingerprint} {
				if strings.Contains(got, hidden) {
					t.Errorf("the service holds %q", hidden)
				}
			}
		})
	}, local, remote)
}

func TestEverySinkWithAServer(t *testing.T) {
	t.Parallel()
	each(t, func(t *testing.T, c contract) {
		recovers := func(t *testing.T, r *rig, err error, m sinks.Message) {
			t.Helper()
			if strings.Contains(err.Error()+r.log.String(), secret) {
				t.Errorf("the secret is in %q or in the log %q", err, r.log)
			}
			c.heal()
			r.retry(t, m)
			c.want(t, r, m.Workload.Name)
		}
		t.Run("opens while the server is down, and catches up", func(t *testing.T) {
			c.down()
			r, m := c.open(t, ""), firing("down-at-start")
			err := r.send(t, m)[0]
			wantClass(t, err, sinks.Retry)
			recovers(t, r, err, m)
		})
		t.Run("outlives a server that goes down", func(t *testing.T) {
			r, m := c.open(t, ""), firing("down-later")
			r.deliver(t, firing("first"))
			c.down()
			var err error
			proc.Eventually(t, func() error {
				err = r.send(t, m)[0]
				if class, _ := sinks.Classify(err); class == sinks.Later {
					return err
				}
				return nil
			})
			wantClass(t, err, sinks.Retry)
			recovers(t, r, err, m)
		})
		t.Run("gives up on a server that hangs", func(t *testing.T) {
			r, m := c.open(t, ""), firing("hung")
			c.hang()
			err := r.sendTo(t, 100*time.Millisecond, r.traits.Target, m)[0]
			wantClass(t, err, sinks.Retry)
			recovers(t, r, err, m)
		})
		t.Run("needs a person while the secret file is missing", func(t *testing.T) {
			file := t.TempDir() + "/not-yet"
			r, m := open(t, "%s", c.keys(file)), firing("no-secret")
			err := r.send(t, m)[0]
			wantClass(t, err, sinks.NeedsPerson, file)
			rewrite(t, file, secret+"\n")
			recovers(t, r, err, m)
		})
	}, remote)
}

// The sinks that write the record write the same one.
func TestTheRecordIsTheSameEverywhere(t *testing.T) {
	t.Parallel()
	m := fixed(firing("checkout"))
	m.Runbook = "https://wiki.example.com/registry?a=1&b=2"

	printer := open(t, "stdout: {}")
	printer.deliver(t, m)
	line := strings.TrimSuffix(printer.stdout.String(), "\n")
	var decoded violation.Notification
	if err := json.Unmarshal([]byte(line), &decoded); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(m.Notification, decoded); diff != "" {
		t.Errorf("stdout's record:\n%s", diff)
	}

	f := newFront(t, "", nil)
	open(t, "webhook: {url: %q}", f.URL).deliver(t, m, m)
	if got, want := string(f.last(t).body), "["+line+","+line+"]"; got != want {
		t.Errorf("webhook's body = %s, want %s", got, want)
	}

	cluster := kafkatest.Start(t)
	topic := cluster.Topic(t, "record", 1)
	openKafka(t, cluster, "topic: "+topic).deliver(t, m)
	if records := cluster.Records(t, topic); len(records) != 1 || string(records[0].Value) != line {
		t.Errorf("Kafka's records = %v, want one with %s", records, line)
	}
}
