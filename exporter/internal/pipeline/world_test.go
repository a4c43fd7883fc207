package pipeline_test

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/violation-exporter/violation-exporter/config"
	"github.com/violation-exporter/violation-exporter/exporter/internal/decode"
	"github.com/violation-exporter/violation-exporter/exporter/internal/deliver"
	"github.com/violation-exporter/violation-exporter/exporter/internal/metrics"
	"github.com/violation-exporter/violation-exporter/exporter/internal/pipeline"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
	"github.com/violation-exporter/violation-exporter/sinks"
)

const oneReceiver = `
route: {receiver: log}
receivers: [{name: log, stdout: {}}]
`

// world is a cluster, a store and some receivers around a pipeline, on a clock of its own.
type world struct {
	tb       testing.TB
	now      time.Time
	config   *config.Config
	objects  map[string]object
	serial   int
	store    *memoryStore
	registry *prometheus.Registry
	// answer, if set, is what a receiver makes of a message.
	answer func(receiver, target string, m sinks.Message) sinks.Result
	// heard is all that was acknowledged, and checked is how much of it expect has seen.
	heard   []heard
	checked int
	// savesFirst has each notification saved before it is sent, as in the daemon.
	savesFirst bool
	saver      schedule.Wakeup

	// Pipeline is nil while the exporter is down.
	*pipeline.Pipeline
	feeds     map[string]*pipeline.Feed
	receivers []*deliver.Receiver
}

type object struct {
	kind decode.Kind
	runtime.Object
}

func (o object) name() string { return decode.Meta(o.Object).Name }

func (o object) key() string {
	return o.kind.Resource + "/" + decode.Meta(o.Object).Namespace + "/" + o.name()
}

type heard struct {
	sinks.Message
	target string
}

func (h heard) String() string {
	words := []string{h.Receiver + h.target, string(h.Reason), h.Workload.String()}
	if h.Status == violation.Firing {
		words = append(words, string(h.Action))
		if h.Stuck {
			words = append(words, "stuck")
		} else if h.Blocked {
			words = append(words, "blocked")
		}
	}
	return strings.TrimPrefix(strings.Join(words, " "), "log ")
}

// newWorld starts an exporter on a cluster with one namespace, shop.
func newWorld(tb testing.TB, configText string) *world {
	w := stoppedWorld(tb, parse(tb, configText))
	w.put(w.namespace("shop", "team", "a"))
	w.start()
	return w
}

// stoppedWorld is an empty cluster with no exporter.
func stoppedWorld(tb testing.TB, cfg *config.Config) *world {
	return &world{
		tb: tb, now: time.Date(2030, time.March, 4, 12, 0, 0, 0, time.UTC), config: cfg,
		objects: map[string]object{}, store: &memoryStore{shards: map[string][]byte{}},
	}
}

func parse(tb testing.TB, text string) *config.Config {
	tb.Helper()
	cfg, err := config.Parse("config.yaml", []byte(text))
	if err != nil {
		tb.Fatal(err)
	}
	return cfg
}

// start does what the daemon does: it loads the state, lists each kind, and begins.
func (w *world) start() {
	w.registry = prometheus.NewRegistry()
	w.Pipeline = pipeline.New(w.config, func() time.Time { return w.now }, metrics.New(w.registry), slog.New(slog.DiscardHandler))
	w.lead()
	w.feeds = map[string]*pipeline.Feed{}
	for _, kind := range allKinds() {
		w.feeds[kind.Resource] = w.Feed(kind)
	}
	w.relist()
	w.Start()
	w.SetDiscovered()
}

func (w *world) lead() {
	if w.savesFirst {
		w.saver = w.WriteAhead()
	}
	if err := w.Lead(context.Background(), w.store); err != nil {
		w.tb.Fatal(err)
	}
	w.configure(w.config)
}

func (w *world) configure(cfg *config.Config) {
	w.config, w.receivers = cfg, nil
	w.Reconfigure(cfg, func(receiver func(string) *deliver.Receiver) {
		for _, spec := range cfg.Receivers {
			w.receivers = append(w.receivers, receiver(spec.Name))
		}
	})
}

func (w *world) relist() {
	keys := slices.Sorted(maps.Keys(w.objects))
	for _, kind := range allKinds() {
		feed := w.feeds[kind.Resource]
		feed.BeginList()
		for _, key := range keys {
			if o := w.objects[key]; o.kind.Resource == kind.Resource {
				feed.Put(o.Object)
			}
		}
		feed.EndList()
	}
}

func (w *world) save() {
	w.tb.Helper()
	if err := w.Save(context.Background()); err != nil {
		w.tb.Fatal(err)
	}
}

func (w *world) saveIfAsked() {
	select {
	case <-w.saver:
		w.save()
	default:
	}
}

func (w *world) stop() {
	w.pass(0)
	w.save()
	w.Pipeline = nil
}

func (w *world) restart() {
	w.stop()
	w.start()
}

func (w *world) put(objects ...object) {
	for _, o := range objects {
		w.objects[o.key()] = o
		if w.Pipeline != nil {
			w.feeds[o.kind.Resource].Put(o.Object)
		}
	}
}

func (w *world) delete(objects ...object) {
	for _, o := range objects {
		delete(w.objects, o.key())
		if w.Pipeline != nil {
			w.feeds[o.kind.Resource].Delete(o.Object)
		}
	}
}

// pass moves the clock from each deadline to the next, delivering as it goes.
func (w *world) pass(d time.Duration) {
	end := w.now.Add(d)
	for w.Pipeline != nil {
		w.Tick()
		w.saveIfAsked()
		next := schedule.Never
		for i, r := range w.receivers {
			batch, again := w.Take(r)
			for ; batch != nil; batch, again = w.Take(r) {
				w.Done(batch, w.receive(w.config.Receivers[i].Name, batch))
			}
			next = min(next, again)
		}
		next = min(next, w.Tick())
		if len(w.saver) > 0 {
			continue
		}
		if next > schedule.At(end) {
			break
		}
		w.now = max(next, schedule.At(w.now)).Time()
	}
	w.now = end
}

func (w *world) receive(receiver string, batch *deliver.Batch) []sinks.Result {
	results := make([]sinks.Result, len(batch.Messages))
	for i, m := range batch.Messages {
		if w.answer != nil {
			results[i] = w.answer(receiver, batch.Target, m)
		}
		if results[i].Err == nil {
			w.heard = append(w.heard, heard{m, batch.Target})
		}
	}
	return results
}

// expect lets time pass, and checks all that was told since the last call, apart from refreshes.
func (w *world) expect(after time.Duration, want ...string) {
	w.tb.Helper()
	w.pass(after)
	news := slices.DeleteFunc(slices.Clone(w.heard[w.checked:]), func(h heard) bool { return h.Refresh })
	w.checked = len(w.heard)
	// Only the order within one destination and workload is promised.
	slices.SortStableFunc(news, func(a, b heard) int {
		return cmp.Or(cmp.Compare(a.Receiver+a.target, b.Receiver+b.target), cmp.Compare(a.Workload.String(), b.Workload.String()))
	})
	if got := fmt.Sprintf("%q", news); got != fmt.Sprintf("%q", want) {
		w.tb.Fatalf("told %s, want %q", got, want)
	}
}

func (w *world) last() heard { return w.heard[len(w.heard)-1] }

// metric sums the series that have every one of the label values.
func (w *world) metric(name string, values ...string) (sum float64) {
	w.tb.Helper()
	w.Measure()
	families, err := w.registry.Gather()
	if err != nil {
		w.tb.Fatal(err)
	}
	for _, family := range families {
		for _, series := range family.Metric {
			var matched int
			for _, label := range series.Label {
				if slices.Contains(values, label.GetValue()) {
					matched++
				}
			}
			if family.GetName() == "violation_exporter_"+name && matched >= len(values) {
				sum += series.GetCounter().GetValue() + series.GetGauge().GetValue()
			}
		}
	}
	return sum
}

func equal[T comparable](tb testing.TB, what string, got, want T) {
	tb.Helper()
	if got != want {
		tb.Errorf("%s is %v, want %v", what, got, want)
	}
}

type memoryStore struct {
	claimError error
	shards     map[string][]byte
	writes     int
	// fault, if set, fails every Put.
	fault error
}

func (s *memoryStore) Load(context.Context) (map[string][]byte, error) {
	return maps.Clone(s.shards), nil
}

func (s *memoryStore) Claim(context.Context) error { return s.claimError }

func (s *memoryStore) Names(context.Context) ([]string, error) {
	return slices.Collect(maps.Keys(s.shards)), nil
}

func (s *memoryStore) Put(_ context.Context, name string, data []byte) error {
	if s.fault != nil {
		return s.fault
	}
	s.shards[name] = data
	s.writes++
	return nil
}

func (s *memoryStore) Delete(_ context.Context, name string) error {
	delete(s.shards, name)
	s.writes++
	return nil
}

func (s *memoryStore) SetAside(_ context.Context, name string, _ []byte) (string, error) {
	return "", fmt.Errorf("shard %s is damaged", name)
}
