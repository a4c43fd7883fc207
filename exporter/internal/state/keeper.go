package state

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"

	"github.com/violation-exporter/violation-exporter/exporter/internal/deliver"
	"github.com/violation-exporter/violation-exporter/exporter/internal/metrics"
)

// maxShard is well under the 1 MiB that a ConfigMap can hold.
const maxShard = 512 << 10

// Keeper moves a ledger to and from a Store. It holds Lock, which guards the
// ledger and Shards, only briefly and never during I/O.
type Keeper struct {
	Store   Store
	Shards  *Shards
	Lock    sync.Locker
	Metrics *metrics.Metrics
	Log     *slog.Logger
	encoder encoder
}

// Loaded is a store's content, read and claimed.
type Loaded struct {
	// Resumed says that a leader has run before.
	Resumed bool
	records []loadedRecord
	sizes   map[string]int
	// stale has the shards that hold something damaged or superseded.
	stale []string
}

type loadedRecord struct {
	*Record
	shard string
}

// Load reads and claims the store, and sets damaged shards aside. It changes
// nothing if any shard has a newer format.
func (k *Keeper) Load(ctx context.Context) (*Loaded, error) {
	shards, err := k.Store.Load(ctx)
	if err != nil {
		return nil, err
	}
	loaded := &Loaded{Resumed: len(shards) > 0, sizes: map[string]int{}}
	damage := map[string]error{}
	for _, name := range slices.Sorted(maps.Keys(shards)) {
		records, err := decodeShard(name, shards[name])
		if _, newer := errors.AsType[*NewerFormatError](err); newer {
			return nil, err
		} else if err != nil {
			damage[name] = err
		}
		loaded.sizes[name] = max(len(shards[name]), 1)
		// Each is copied, so that it can be freed as soon as it has been restored.
		for _, record := range records {
			loaded.records = append(loaded.records, loadedRecord{&record, name})
		}
	}
	if err := k.Store.Claim(ctx); err != nil {
		return nil, err
	}
	for name, cause := range damage {
		where, err := k.Store.SetAside(ctx, name, shards[name])
		if err != nil {
			return nil, fmt.Errorf("set damaged shard %s aside: %w", name, err)
		}
		k.Metrics.StateDamage.Inc()
		k.Log.Error("a shard of the state is damaged, and its open violations will be announced again", "shard", name, "error", cause, "kept_as", where)
		// What that shard knew to be over must not be taken for news.
		loaded.Resumed, loaded.stale = false, append(loaded.stale, name)
	}
	loaded.order()
	return loaded, nil
}

// order puts the episodes of each violation oldest first. Where a crash has
// left an episode in two shards, it keeps the copy that had come further.
func (l *Loaded) order() {
	progress := func(r loadedRecord) (sum int64) {
		for _, d := range r.Destinations {
			sum += int64(d.Sequence)
		}
		return 2*sum + int64(min(r.Ended, 1))
	}
	slices.SortFunc(l.records, func(a, b loadedRecord) int {
		began := cmp.Compare(cmp.Or(a.Opened, a.Ended), cmp.Or(b.Opened, b.Ended))
		if order := cmp.Or(began, cmp.Compare(a.Generation, b.Generation), cmp.Compare(a.Episode, b.Episode)); order != 0 {
			return order
		}
		return cmp.Or(cmp.Compare(progress(b), progress(a)), cmp.Compare(a.shard, b.shard))
	})
	l.records = slices.CompactFunc(l.records, func(a, b loadedRecord) bool {
		same := a.Episode == b.Episode && a.Identity == b.Identity
		if same {
			l.stale = append(l.stale, a.shard, b.shard)
		}
		return same
	})
}

// Restore hands each record to restore, and notes where it is stored. The caller holds the lock.
func (k *Keeper) Restore(loaded *Loaded, restore func(*Record) *deliver.Entry) {
	for name, size := range loaded.sizes {
		sh := k.Shards.named(name)
		sh.stored, sh.dirty = size, slices.Contains(loaded.stale, name)
	}
	for i, record := range loaded.records {
		loaded.records[i].Record = nil
		digest, weight := measure(*record.Record)
		k.Shards.add(k.Shards.named(record.shard), restore(record.Record), digest, weight)
	}
	k.Metrics.StateBytes.Set(float64(k.Shards.size()))
}

// Save writes the shards that are out of date. One that fails stays so, and the
// rest are still tried. No shard may grow the state past limit bytes.
func (k *Keeper) Save(ctx context.Context, limit int) error {
	k.review()
	var dirty []*shard
	k.locked(func() { dirty = k.Shards.outOfDate() })

	var failure error
	for _, sh := range dirty {
		if err := k.save(ctx, sh, limit); errors.Is(err, ErrDeposed) || err != nil && ctx.Err() != nil {
			return err
		} else if err != nil && failure == nil {
			failure = fmt.Errorf("shard %s: %w", sh.name, err)
		}
	}
	return failure
}

// review finds out which of the touched entries have changed. What is touched
// meanwhile waits for the next save, or a busy ledger could put this one off for ever.
func (k *Keeper) review() {
	const entriesPerLock = 64
	var left int
	k.locked(func() { left = len(k.Shards.touched) })
	for batch := make([]snapshot, 0, min(left, entriesPerLock)); left > 0; left -= entriesPerLock {
		k.locked(func() { batch = k.Shards.take(batch[:0]) })
		for i := range batch {
			batch[i].digest, batch[i].weight = measure(batch[i].record)
		}
		k.locked(func() { k.Shards.reviewed(batch) })
	}
}

func (k *Keeper) locked(f func()) {
	k.Lock.Lock()
	defer k.Lock.Unlock()
	f()
}

func (k *Keeper) save(ctx context.Context, sh *shard, limit int) error {
	var records []Record
	var room int
	k.locked(func() { records, room = k.Shards.records(sh), max(limit-k.Shards.size(), 0)+sh.stored })
	data, err := k.encoder.encode(records)
	switch {
	case err != nil:
	case len(records) == 0 && sh.name != headShard:
		data, err = nil, k.Store.Delete(ctx, sh.name)
	case len(data) > maxShard && len(records) > 1:
		// The new half is written first, so that a crash in between loses neither.
		var half *shard
		k.locked(func() { half = k.Shards.split(sh) })
		if err := k.save(ctx, half, limit); err != nil {
			return err
		}
		return k.save(ctx, sh, limit)
	case len(data) > room:
		k.Metrics.LimitHits.WithLabelValues("state_bytes").Inc()
		err = fmt.Errorf("the state would pass limits.state_bytes (%d)", limit)
	default:
		err = k.Store.Put(ctx, sh.name, data)
	}
	k.locked(func() {
		if err != nil {
			sh.dirty = true
			return
		}
		if sh.stored = len(data); sh.stored == 0 && len(sh.entries) == 0 {
			delete(k.Shards.all, sh.name)
		}
		k.Metrics.StateWrites.Inc()
		k.Metrics.StateBytes.Set(float64(k.Shards.size()))
	})
	return err
}
