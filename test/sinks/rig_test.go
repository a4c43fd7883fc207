// Package sinks_test runs the sinks, configured as users configure them,
// against a real Alertmanager, Kafka's wire protocol and HTTP servers.
package sinks_test

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"
	"k8s.io/client-go/rest"

	"github.com/violation-exporter/violation-exporter/config"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
	"github.com/violation-exporter/violation-exporter/sinks"
	"github.com/violation-exporter/violation-exporter/sinks/redact"
	"github.com/violation-exporter/violation-exporter/test/internal/proc"
)

// TestMain fails if a closed sink leaves a goroutine or a connection behind.
func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// rig is an open sink with what it has written.
type rig struct {
	sinks.Sink
	traits      sinks.Traits
	log, stdout *output
	close       func()
}

// parse loads a config whose one receiver has these keys, in YAML's flow style.
func parse(keys string) (*config.Config, error) {
	return config.Parse("config.yaml", []byte("{cluster: prod-eu, route: {receiver: r}, receivers: [{name: r, "+keys+"}]}"))
}

func open(tb testing.TB, format string, args ...any) *rig {
	tb.Helper()
	return openAt(tb, time.Now, fmt.Sprintf(format, args...))
}

func openAt(tb testing.TB, now func() time.Time, keys string) *rig {
	tb.Helper()
	return openIn(tb, nil, now, keys)
}

func openIn(tb testing.TB, cluster *rest.Config, now func() time.Time, keys string) *rig {
	tb.Helper()
	cfg, err := parse(keys)
	if err != nil {
		tb.Fatal(err)
	}
	receiver := cfg.Receivers[0]
	r := &rig{traits: receiver.Settings.Traits(), log: &output{}, stdout: &output{}}
	r.Sink, err = receiver.Settings.Open(sinks.Env{
		Log: slog.New(slog.NewTextHandler(r.log, nil)), Now: now, Stdout: r.stdout, UserAgent: "violation-exporter/test", Kubernetes: cluster,
	})
	if err != nil {
		tb.Fatal(err)
	}
	if receiver.Redact != nil {
		redactor, err := redact.New(*receiver.Redact)
		if err != nil {
			tb.Fatal(err)
		}
		r.Sink = redact.Wrap(r.Sink, redactor)
	}
	r.close = sync.OnceFunc(func() {
		if err := r.Close(); err != nil {
			tb.Errorf("Close: %v", err)
		}
	})
	tb.Cleanup(r.close)
	return r
}

// sendTo makes one attempt, and returns the error of each message.
func (r *rig) sendTo(tb testing.TB, limit time.Duration, target string, batch ...sinks.Message) []error {
	tb.Helper()
	ctx, cancel := context.WithTimeout(tb.Context(), limit)
	defer cancel()
	results := r.Send(ctx, target, batch)
	if len(results) != len(batch) {
		tb.Fatalf("%d results for %d messages", len(results), len(batch))
	}
	errs := make([]error, len(results))
	for i, result := range results {
		errs[i] = result.Err
	}
	return errs
}

func (r *rig) send(tb testing.TB, batch ...sinks.Message) []error {
	tb.Helper()
	return r.sendTo(tb, proc.Patience, r.traits.Target, batch...)
}

// deliver fails the test unless the first attempt delivers every message.
func (r *rig) deliver(tb testing.TB, batch ...sinks.Message) {
	tb.Helper()
	for i, err := range r.send(tb, batch...) {
		if err != nil {
			tb.Fatalf("message %d: %v", i, err)
		}
	}
}

// retry sends m until it is taken, for as long as its failures are passing ones.
func (r *rig) retry(tb testing.TB, m sinks.Message) {
	tb.Helper()
	proc.Eventually(tb, func() error {
		err := r.send(tb, m)[0]
		if class, _ := sinks.Classify(err); class != sinks.Retry && class != sinks.Later {
			tb.Fatalf("%s: %v", class, err)
		}
		return err
	})
}

// wantClass fails the test unless err has this class, and these words in its text.
func wantClass(tb testing.TB, err error, want sinks.Class, words ...string) {
	tb.Helper()
	if class, _ := sinks.Classify(err); err == nil || class != want {
		tb.Fatalf("error = %v, of class %s; want one of class %s", err, class, want)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			tb.Errorf("error %q lacks %q", err, word)
		}
	}
}

// firing returns the first message about the Deployment of this name.
func firing(workload string) sinks.Message {
	at := time.Now().UTC().Add(-time.Hour).Truncate(time.Second)
	n := violation.Notification{
		Version: violation.RecordVersion, Sequence: 1, Time: at, FirstSeen: at, LastSeen: at,
		Receiver: "r", Status: violation.Firing, Reason: violation.New, Cluster: "prod-eu",
		Identity: violation.Identity{
			Namespace: "payments", Workload: violation.Ref{Kind: "Deployment", Name: workload},
			Engine: violation.Gatekeeper, Policy: "trusted-registry", PolicyKind: "TrustedRegistry",
		},
		Facts:    violation.Facts{Action: violation.Deny, Blocked: true, Severity: violation.Warning},
		Labels:   map[string]string{"team": "payments"},
		Messages: []string{"container <web> pulls <quay.io/acme/web:2> from outside registry.example.com"},
		Objects:  []violation.Ref{{Kind: "Deployment", Name: workload}}, ObjectCount: 1,
		Users: []string{"dev@example.com"}, Count: 1,
	}
	n.Fingerprint = n.Identity.Fingerprint(n.Cluster)
	n.Episode, n.ID = n.Fingerprint[:16], n.Fingerprint[:16]+"-1"
	return sinks.Message{Notification: n}
}

func many(count int) []sinks.Message {
	batch := make([]sinks.Message, count)
	for i := range batch {
		batch[i] = firing("app-" + strconv.Itoa(i))
	}
	return batch
}

// after returns the message that follows m once m is acknowledged.
func after(m sinks.Message, reason violation.Reason) sinks.Message {
	m.Heard = &sinks.Heard{Facts: m.Facts, Labels: m.Labels}
	m.Sequence++
	m.ID, m.Reason = m.Episode+"-"+strconv.Itoa(m.Sequence), reason
	return m
}

func fixed(m sinks.Message) sinks.Message {
	m = after(m, violation.Fixed)
	m.Status, m.ResolvedAt = violation.Resolved, time.Now().UTC()
	return m
}

func rewrite(tb testing.TB, file, content string) {
	tb.Helper()
	if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
		tb.Fatal(err)
	}
}

// output can be read while a sink writes.
type output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

// clock stands still unless it is advanced.
type clock struct {
	start  time.Time
	passed atomic.Int64
}

func newClock(start time.Time) *clock { return &clock{start: start} }

func (c *clock) now() time.Time { return c.start.Add(time.Duration(c.passed.Load())) }

func (c *clock) advance(by time.Duration) { c.passed.Add(int64(by)) }
