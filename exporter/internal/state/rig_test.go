package state

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/violation-exporter/violation-exporter/config"
	"github.com/violation-exporter/violation-exporter/exporter/internal/cluster"
	"github.com/violation-exporter/violation-exporter/exporter/internal/decode"
	"github.com/violation-exporter/violation-exporter/exporter/internal/deliver"
	"github.com/violation-exporter/violation-exporter/exporter/internal/metrics"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/internal/track"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
	"github.com/violation-exporter/violation-exporter/routes"
)

const noLimit = 1 << 40

var errFull = errors.New("no space left")

// spy is a real directory that notes its writes, and can refuse them.
type spy struct {
	*Directory
	written []string
	refuse  func(name string) bool
}

func newSpy(tb testing.TB) *spy {
	tb.Helper()
	directory, err := OpenDirectory(tb.TempDir())
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { directory.Close() })
	return &spy{Directory: directory}
}

func (s *spy) Put(ctx context.Context, name string, data []byte) error {
	if s.refuse != nil && s.refuse(name) {
		return errFull
	}
	s.written = append(s.written, name)
	return s.Directory.Put(ctx, name, data)
}

func (s *spy) shards(tb testing.TB) map[string][]byte {
	tb.Helper()
	shards, err := s.Load(tb.Context())
	if err != nil {
		tb.Fatal(err)
	}
	return shards
}

func (s *spy) plant(tb testing.TB, name string, data []byte) {
	tb.Helper()
	if err := s.Directory.Put(tb.Context(), name, data); err != nil {
		tb.Fatal(err)
	}
}

// rig is one term: a keeper, and a real ledger that is loaded from its store.
type rig struct {
	*Keeper
	tb      testing.TB
	ledger  *deliver.Ledger
	tracker *track.Tracker
	resumed bool
	log     bytes.Buffer
}

func (r *rig) Touched(e *deliver.Entry)  { r.Shards.Touched(e) }
func (r *rig) Dropped(e *deliver.Entry)  { r.Shards.Dropped(e) }
func (r *rig) FellBack(deliver.Fallback) {}

type trackObserver struct{ *deliver.Ledger }

func (trackObserver) Refused(_, _ string) {}
func (trackObserver) Evicted(_, _ string) {}

func newRig(tb testing.TB, store Store) *rig {
	r := &rig{tb: tb}
	m, cache, log := metrics.New(prometheus.NewRegistry()), cluster.New(), slog.New(slog.NewTextHandler(&r.log, nil))
	r.Keeper = &Keeper{Store: store, Shards: NewShards(), Lock: &sync.Mutex{}, Metrics: m, Log: log}
	cfg := config.Default()
	r.ledger = deliver.New(cache, m, log, r, func(string) *routes.Tree { return cfg.Tree })
	tracker := track.New(cache, m, trackObserver{r.ledger})
	tracker.Lifecycle, tracker.Limits = cfg.Lifecycle, cfg.Limits
	r.tracker = tracker
	r.ledger.Configure(cfg)
	return r
}

func (r *rig) restore(stored *Record) *deliver.Entry {
	return r.ledger.Restore(r.tracker.Restore(stored.ToEpisode(), 1), &stored.Saved)
}

func open(tb testing.TB, store Store) *rig {
	tb.Helper()
	r := newRig(tb, store)
	if err := r.load(); err != nil {
		tb.Fatal(err)
	}
	return r
}

func (r *rig) load() (err error) {
	r.resumed, err = r.Load(r.tb.Context(), func(loaded *Loaded) error {
		r.Restore(loaded, r.restore)
		return nil
	})
	return err
}

func record(i int) Record {
	return Record{
		Identity: violation.Identity{
			Namespace: "payments", Workload: violation.Ref{Kind: "Deployment", Name: fmt.Sprintf("app-%05d", i)},
			Engine: violation.Gatekeeper, Policy: "trusted-registry", PolicyKind: "TrustedRegistry",
		},
		Facts:   violation.Facts{Action: violation.Warn, Severity: violation.Warning},
		Episode: model.Hash(i + 1), Opened: 1000, FirstSeen: 1000, LastSeen: 1000, Count: 1, Message: "pull from registry.example.com",
		Scheme: decode.HashScheme(),
	}
}

// add opens violations that are numbered from first.
func (r *rig) add(first, n int) []*deliver.Entry {
	entries := make([]*deliver.Entry, n)
	for i := range entries {
		saved := record(first + i)
		entries[i] = r.restore(&saved)
		r.Touched(entries[i])
	}
	return entries
}

func setAction(e *deliver.Entry, action violation.Action) {
	e.Episode.Edit(func(c *model.Common) { c.Facts.Action = action })
}

func (r *rig) mustSave() {
	r.tb.Helper()
	if err := r.Save(r.tb.Context(), noLimit); err != nil {
		r.tb.Fatal(err)
	}
}

// names returns the workloads of the ledger, sorted.
func (r *rig) names() []string {
	var names []string
	for e := range r.ledger.Entries() {
		names = append(names, e.Episode.Workload.Name)
	}
	slices.Sort(names)
	return names
}

func sameShards(a, b map[string][]byte) bool { return maps.EqualFunc(a, b, bytes.Equal) }

// noise is text that does not compress below half its size.
func noise(random *rand.Rand, n int) string {
	var text []byte
	for len(text) < n {
		text = fmt.Appendf(text, "%016x", random.Uint64())
	}
	return string(text[:n])
}

// pack builds a shard as docs/state.md says to.
func pack(version int, lines []byte) []byte {
	var body bytes.Buffer
	zip := gzip.NewWriter(&body)
	_, _ = zip.Write(lines) // A buffer takes every write.
	zip.Close()
	return fmt.Appendf(nil, "violation-exporter-state %d %x\n%s", version, sha256.Sum256(body.Bytes()), body.Bytes())
}
