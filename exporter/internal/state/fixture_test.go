package state_test

import (
	"fmt"
	"log/slog"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/violation-exporter/violation-exporter/config"
	"github.com/violation-exporter/violation-exporter/exporter/internal/deliver"
	"github.com/violation-exporter/violation-exporter/exporter/internal/metrics"
	"github.com/violation-exporter/violation-exporter/exporter/internal/pipeline"
	"github.com/violation-exporter/violation-exporter/exporter/internal/state"
	"github.com/violation-exporter/violation-exporter/sinks"
)

// The daemon wrote testdata/format-1 with these receivers, while tickets was
// down and the namespace named a Slack channel that did not exist. Now teams is
// on no route, so that it has something to say in each thread that is open.
const fixtureConfig = `
cluster: prod-eu
route:
  receiver: hook
  labels: {env: prod}
  routes: [{receiver: hook, continue: true}, {receiver: tickets}]
receivers:
  - {name: hook, webhook: {url: 'https://hook.example.com'}}
  - {name: tickets, webhook: {url: 'https://tickets.example.com'}}
  - {name: teams, slack: {token: xoxb-unused, channel_from: {allow: 'team-.*', fallback: platform}}}
`

// Every later version must pass this, with the fixture as it is.
func TestDeliveryGoesOnFromFormat1(t *testing.T) {
	path := t.TempDir()
	if err := os.CopyFS(path, os.DirFS("testdata/format-1")); err != nil {
		t.Fatal(err)
	}
	directory, err := state.OpenDirectory(path)
	if err != nil {
		t.Fatal(err)
	}
	defer directory.Close()
	cfg, err := config.Parse("config.yaml", []byte(fixtureConfig))
	if err != nil {
		t.Fatal(err)
	}
	clock := func() time.Time { return time.Unix(1798200800, 0) }
	p := pipeline.New(cfg, clock, metrics.New(prometheus.NewRegistry()), slog.New(slog.DiscardHandler))
	if err := p.Lead(t.Context(), directory); err != nil {
		t.Fatal(err)
	}
	var receivers []*deliver.Receiver
	p.Reconfigure(cfg, func(receiver func(string) *deliver.Receiver) {
		receivers = append(receivers, receiver("hook"), receiver("tickets"), receiver("teams"))
	})
	p.Start()
	p.Hurry()

	var got []string
	for _, r := range receivers {
		for batch, _ := p.Take(r); batch != nil; batch, _ = p.Take(r) {
			for _, m := range batch.Messages {
				got = append(got, fmt.Sprintf("%s[%s] %s %s %s #%d [%s]", m.Receiver, batch.Target, m.Workload, m.Episode, m.Reason, m.Sequence, m.Receipt))
			}
			p.Done(batch, make([]sinks.Result, len(batch.Messages)))
		}
	}
	want := []string{
		"teams[platform] ConfigMap/owed fb926df2de4aff9d rerouted #2 [C0000000001/1798200772.000006/1]",
		"teams[platform] Deployment/open 608e18176a21d7af rerouted #2 [C0000000001/1798200766.000001/1]",
		"teams[platform] Deployment/refused 52534acdf53a181f rerouted #2 [C0000000001/1798200766.000004/1]",
		"tickets[] ConfigMap/ending-owed bd4f5ea62af45ddd fixed #2 []",
		"tickets[] ConfigMap/owed fb926df2de4aff9d new #1 []",
	}
	slices.Sort(got)
	if !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}
