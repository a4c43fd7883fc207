// Package slack_test runs the Slack sink against the fake. The tests have a
// clock of their own, and never sleep.
package slack_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/violation-exporter/violation-exporter/exporter/violation"
	"github.com/violation-exporter/violation-exporter/sinks"
	"github.com/violation-exporter/violation-exporter/sinks/slack"
	"github.com/violation-exporter/violation-exporter/test/internal/slackfake"
)

const (
	team  = "#team"
	other = "#other"
)

var start = time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)

type notification = violation.Notification

// rig is a sink, a fake that allows no bursts, and as much of delivery as the
// sink relies on.
type rig struct {
	testing.TB
	fake    *slackfake.Server
	config  slack.Config
	sink    sinks.Sink
	elapsed atomic.Int64
	log     bytes.Buffer
	heard   map[string]notification
	receipt map[string]string
}

type option func(*rig)

func viaWebhook(r *rig) {
	r.config.Token, r.config.Channel, r.config.APIURL = "", "", ""
	r.config.WebhookURL = sinks.Secret(r.fake.WebhookURL(team))
}

func viaBot(*rig) {}

func budget(n int) option { return func(r *rig) { r.config.MessagesPerHour = &n } }

func templates(title, text string) option {
	return func(r *rig) { r.config.Title, r.config.Text = title, text }
}

func bothWays(t *testing.T, test func(*testing.T, option)) {
	t.Run("token", func(t *testing.T) { test(t, viaBot) })
	t.Run("webhook", func(t *testing.T) { test(t, viaWebhook) })
}

func newRig(tb testing.TB, options ...option) *rig {
	tb.Helper()
	r := &rig{TB: tb, heard: map[string]notification{}, receipt: map[string]string{}}
	r.fake = slackfake.New(r, slackfake.Options{Channels: []string{team, other}, Now: r.now, Burst: 1})
	r.config = slack.Config{Token: slackfake.Token, Channel: team, APIURL: r.fake.APIURL()}
	for _, apply := range options {
		apply(r)
	}
	r.restart()
	tb.Cleanup(func() { _ = r.sink.Close() })
	return r
}

// Errorf reaches whichever test holds the rig now, which changes in a fuzz run.
func (r *rig) Errorf(format string, args ...any) {
	r.TB.Helper()
	r.TB.Errorf(format, args...)
}

// restart leaves the sink nothing but the receipts.
func (r *rig) restart() {
	r.Helper()
	if problems := r.config.Validate(); len(problems) > 0 {
		r.Fatalf("invalid settings: %v", problems)
	}
	if r.sink != nil {
		_ = r.sink.Close()
		r.pass(time.Second)
	}
	var err error
	r.sink, err = r.config.Open(sinks.Env{Log: slog.New(slog.NewTextHandler(&r.log, nil)), Now: r.now})
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) now() time.Time { return start.Add(time.Duration(r.elapsed.Load())) }

func (r *rig) pass(d time.Duration) { r.elapsed.Add(int64(d)) }

// sendTo is one Send.
func (r *rig) sendTo(target string, all ...notification) []sinks.Result {
	r.Helper()
	sharing := map[string][]notification{}
	for fingerprint, receipt := range r.receipt {
		sharing[receipt] = append(sharing[receipt], r.heard[fingerprint])
	}
	batch := make([]sinks.Message, len(all))
	for i, n := range all {
		batch[i] = sinks.Message{Notification: n, Receipt: r.receipt[n.Fingerprint], Since: start}
		if heard, ok := r.heard[n.Fingerprint]; ok {
			batch[i].Heard = &sinks.Heard{Facts: heard.Facts}
		}
		if peers := sharing[batch[i].Receipt]; len(peers) <= sinks.MaxPeers {
			batch[i].Peers = slices.DeleteFunc(slices.Clone(peers), func(p notification) bool { return p.Fingerprint == n.Fingerprint })
		}
	}
	results := r.sink.Send(r.Context(), target, batch)
	if len(results) != len(batch) {
		r.Fatalf("%d results for %d messages", len(results), len(batch))
	}
	for i, result := range results {
		if result.Err != nil {
			continue
		}
		r.heard[all[i].Fingerprint] = all[i]
		if result.Receipt != "" {
			r.receipt[all[i].Fingerprint] = result.Receipt
		}
	}
	return results
}

func (r *rig) send(all ...notification) []sinks.Result {
	r.Helper()
	return r.sendTo(r.config.Channel, all...)
}

// offer sends once, and returns what the sink put off, with the shortest wait.
func (r *rig) offer(all ...notification) (later []notification, wait time.Duration) {
	r.Helper()
	for i, result := range r.send(all...) {
		if result.Err == nil {
			continue
		}
		class, after := sinks.Classify(result.Err)
		if class != sinks.Later || after <= 0 {
			r.Fatalf("%s: %s after %s: %v", all[i].Workload, class, after, result.Err)
		}
		later = append(later, all[i])
		if wait == 0 || after < wait {
			wait = after
		}
	}
	return later, wait
}

// deliver waits as the sink asks until all is told, and returns how long that took.
func (r *rig) deliver(all ...notification) time.Duration {
	r.Helper()
	began := r.now()
	for len(all) > 0 {
		var wait time.Duration
		all, wait = r.offer(all...)
		r.pass(wait)
		if r.now().Sub(began) > 24*time.Hour {
			r.Fatalf("%d messages are put off for ever", len(all))
		}
	}
	return r.now().Sub(began)
}

// visible returns what shows in the channel, which must be n messages.
func (r *rig) visible(n int) []slackfake.Message {
	r.Helper()
	messages := r.fake.Visible(team)
	if len(messages) != n {
		r.Fatalf("%d messages show, want %d:\n%s", len(messages), n, r.fake.Transcript(team))
	}
	return messages
}

// thread returns the replies to parent, which must be n.
func (r *rig) thread(parent slackfake.Message, n int) []slackfake.Message {
	r.Helper()
	replies := r.fake.Replies(team, parent.TS)
	if len(replies) != n {
		r.Fatalf("%d replies, want %d:\n%s", len(replies), n, r.fake.Transcript(team))
	}
	return replies
}

func (r *rig) neverRefused() {
	r.Helper()
	for _, call := range r.fake.Calls() {
		if call.Error != "" {
			r.Errorf("%s was answered %s", call.Method, call.Error)
		}
	}
}

func (r *rig) has(text string, wants ...string) {
	r.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			r.Errorf("%q is missing from:\n%s", want, text)
		}
	}
}

func (r *rig) lacks(text string, unwanted ...string) {
	r.Helper()
	for _, s := range unwanted {
		if strings.Contains(text, s) {
			r.Errorf("%q should not be in:\n%s", s, text)
		}
	}
}

func (r *rig) fails(result sinks.Result, class sinks.Class, words ...string) time.Duration {
	r.Helper()
	if result.Err == nil {
		r.Fatalf("delivered, want %s", class)
	}
	got, wait := sinks.Classify(result.Err)
	if got != class || result.Receipt != "" {
		r.Errorf("class %s and receipt %q, want %s and none: %v", got, result.Receipt, class, result.Err)
	}
	r.has(result.Err.Error(), words...)
	r.lacks(fmt.Sprintf("%v %#v %s", result.Err, result.Err, &r.log), slackfake.Token, slackfake.WebhookSecret)
	return wait
}

func finding(namespace, name string) notification {
	n := notification{
		Status: violation.Firing, Reason: violation.New, Cluster: "prod-eu", FirstSeen: start,
		Identity: violation.Identity{
			Namespace: namespace, Workload: violation.Ref{Kind: "Deployment", Name: name},
			Engine: violation.Gatekeeper, Policy: "memory-limit", PolicyKind: "MemoryLimit",
		},
		Facts:    violation.Facts{Action: violation.Warn, Severity: violation.Warning},
		Messages: []string{"container <web> sets no memory limit"},
	}
	return sealed(n)
}

func sealed(n notification) notification {
	n.Fingerprint = n.Identity.Fingerprint(n.Cluster)
	return n
}

// findings returns n findings, dealt out over so many namespaces.
func findings(n, namespaces int) []notification {
	all := make([]notification, n)
	for i := range all {
		all[i] = finding(fmt.Sprintf("team-%02d", i%namespaces), fmt.Sprintf("app-%04d", i))
	}
	return all
}

func blocked(n notification) notification {
	n.Action, n.Blocked = violation.Deny, true
	return n
}

func stuck(n notification) notification {
	n = blocked(n)
	n.Stuck, n.Severity = true, violation.Critical
	return n
}

func because(reason violation.Reason) func(notification) notification {
	return func(n notification) notification {
		n.Reason = reason
		if reason != violation.Changed && reason != violation.Repeat {
			n.Status, n.ResolvedAt = violation.Resolved, start.Add(time.Hour)
		}
		return n
	}
}

var (
	changed  = because(violation.Changed)
	repeated = because(violation.Repeat)
	fixed    = because(violation.Fixed)
	expired  = because(violation.Expired)
)

func each(all []notification, f func(notification) notification) []notification {
	out := make([]notification, len(all))
	for i, n := range all {
		out[i] = f(n)
	}
	return out
}
