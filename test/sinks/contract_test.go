package sinks_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"github.com/violation-exporter/violation-exporter/exporter/violation"
	"github.com/violation-exporter/violation-exporter/sinks"
	"github.com/violation-exporter/violation-exporter/test/internal/kafkatest"
	"github.com/violation-exporter/violation-exporter/test/internal/proc"
)

// secret opens every service, so it must be in no error or log.
const secret = "s3cr3t-0f-the-t3st"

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
	return openIn(t, c.cluster, time.Now, c.keys(c.secretFile)+more)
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
	each(t, testContract, local, remote)
}

func testContract(t *testing.T, c contract) {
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
	t.Run("says what is enforced, who applied it, why it ended and where to look", func(t *testing.T) {
		r, m := c.open(t, ""), firing("detailed")
		m.Blocked, m.Enforced, m.Workload.Group = false, true, "shop.example.com"
		m.PolicyTitle, m.URL = "Only our registry", "https://vx.example.com/detailed"
		m.Release = violation.Release{Kind: "HelmRelease", Namespace: "flux-system", Name: "storefront"}
		r.deliver(t, m)
		c.want(t, r, "shop.example.com", m.URL, "storefront")
		if !c.brief {
			c.want(t, r, m.PolicyTitle)
		}
		if r.traits.MutedByDefault {
			c.want(t, r, "next rollout or Pod replacement will be refused")
		}
		m = fixed(m)
		m.Reason, m.BasisText, m.Exception = violation.Exempted, "A newer check skips it.", "payments/legacy"
		r.retry(t, m)
		c.want(t, r, m.BasisText, m.Exception)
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
