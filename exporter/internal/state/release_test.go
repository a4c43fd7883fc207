package state_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/violation-exporter/violation-exporter/config"
	"github.com/violation-exporter/violation-exporter/exporter/internal/catalog"
	"github.com/violation-exporter/violation-exporter/exporter/internal/decode"
	"github.com/violation-exporter/violation-exporter/exporter/internal/deliver"
	"github.com/violation-exporter/violation-exporter/exporter/internal/manifest"
	"github.com/violation-exporter/violation-exporter/exporter/internal/metrics"
	"github.com/violation-exporter/violation-exporter/exporter/internal/pipeline"
	"github.com/violation-exporter/violation-exporter/exporter/internal/state"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
	"github.com/violation-exporter/violation-exporter/sinks"
)

// The first release's binary wrote testdata/first-release with these receivers, in
// test/faults/upgrade_test.go. Tickets was down towards the end, and strict rejected everything.
const releaseConfig = `
cluster: test
lifecycle: {resolve_delay: 200ms}
route:
  receiver: hook
  routes: [{receiver: hook, continue: true}, {receiver: tickets, continue: true}, {receiver: strict}]
receivers:
  - {name: hook, webhook: {url: 'https://hook.example.com'}}
  - {name: tickets, webhook: {url: 'https://tickets.example.com'}}
  - {name: strict, webhook: {url: 'https://strict.example.com'}}
`

// Every later version must pass this, with the samples as they are.
func TestStateOfTheFirstReleaseOpensWhole(t *testing.T) {
	shard, err := os.ReadFile("testdata/first-release/directory/0000.shard")
	check(t, err)
	for sample, shard := range map[string][]byte{"directory": shard, "configmaps": state.ReleasedConfigMap(t).BinaryData["shard"]} {
		t.Run(sample, func(t *testing.T) { resume(t, filepath.Join("testdata/first-release", sample), shard) })
	}
}

func resume(t *testing.T, sample string, shard []byte) {
	path := t.TempDir()
	check(t, os.WriteFile(filepath.Join(path, "0000.shard"), shard, 0o600))
	directory, err := state.OpenDirectory(path)
	check(t, err)
	defer directory.Close()
	cfg, err := config.Parse("config.yaml", []byte(releaseConfig))
	check(t, err)
	last, now := lastSent(t, sample)
	p := pipeline.New(cfg, func() time.Time { return now }, metrics.New(prometheus.NewRegistry()), slog.New(slog.DiscardHandler))
	check(t, p.Lead(t.Context(), directory))
	var receivers []*deliver.Receiver
	p.Reconfigure(cfg, func(receiver func(string) *deliver.Receiver) {
		receivers = append(receivers, receiver("hook"), receiver("tickets"), receiver("strict"))
	})
	listCluster(t, p, filepath.Join(sample, "cluster.yaml"))
	p.Start()
	p.SetDiscovered()

	var got []string
	for range 15 {
		now = now.Add(time.Minute)
		p.Tick()
		for _, r := range receivers {
			for batch, _ := p.Take(r); batch != nil; batch, _ = p.Take(r) {
				for _, m := range batch.Messages {
					got = append(got, fmt.Sprintf("%s %s #%d %s", m.Receiver, m.Workload.Name, m.Sequence, m.Reason))
					if last[m.Fingerprint].Episode != m.Episode {
						t.Errorf("%s has another fingerprint or episode than the release gave it", m.Workload)
					}
				}
				p.Done(batch, make([]sinks.Result, len(batch.Messages)))
			}
		}
	}
	want := []string{"tickets both-owed #1 new", "tickets both-owed #2 fixed", "tickets ending-owed #2 fixed", "tickets owed #1 new"}
	slices.Sort(got)
	if !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}

	if known := len(p.Violations()); known != len(last) {
		t.Errorf("%d violations are known, and the release told of %d", known, len(last))
	}
	for fingerprint, told := range last {
		detail, found := p.Violation(fingerprint)
		if !found || detail.Status != told.Status || detail.Blocked != told.Blocked || detail.Stuck != told.Stuck {
			t.Errorf("%s was last told as %s, and is %+v", told.Workload, told.Reason, detail)
		}
		for _, d := range detail.Deliveries {
			if d.Receiver == "strict" && d.State == "delivered" {
				t.Errorf("%s counts as delivered to the receiver that rejected it", told.Workload)
			}
		}
	}
}

// lastSent returns the release's last notification of each fingerprint, and the time of the very last.
func lastSent(t *testing.T, sample string) (last map[string]violation.Notification, latest time.Time) {
	lines, err := os.ReadFile(filepath.Join(sample, "sent.jsonl"))
	check(t, err)
	last = map[string]violation.Notification{}
	for line := range bytes.Lines(lines) {
		var n violation.Notification
		check(t, json.Unmarshal(line, &n))
		last[n.Fingerprint], latest = n, n.Time
	}
	return last, latest
}

// listCluster lists the built-in kinds, and those of a file, with the file's objects.
func listCluster(t *testing.T, p *pipeline.Pipeline, path string) {
	file, err := os.Open(path)
	check(t, err)
	defer file.Close()
	kinds, objects := decode.BuiltIn(), map[string][]runtime.Object{}
	check(t, manifest.Reader{Each: func(o manifest.Object) error {
		i := slices.IndexFunc(kinds, func(kind decode.Kind) bool { return kind.Name == o.Kind })
		if i < 0 {
			kind, watched := catalog.Kind(schema.FromAPIVersionAndKind(o.APIVersion, o.Kind).Group, o.Kind, strings.ToLower(o.Kind))
			if !watched {
				return o.Errorf("%s is not watched", o.Kind)
			}
			i, kinds = len(kinds), append(kinds, kind)
		}
		object := kinds[i].New()
		objects[o.Kind] = append(objects[o.Kind], object)
		return json.Unmarshal(o.JSON, object)
	}}.Read(path, file))

	slices.SortStableFunc(kinds, func(a, b decode.Kind) int { return int(a.Role) - int(b.Role) })
	for _, kind := range kinds {
		feed := p.Feed(kind)
		feed.BeginList()
		for _, object := range objects[kind.Name] {
			feed.Put(object)
		}
		feed.EndList()
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
