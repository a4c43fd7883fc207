package state

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/violation-exporter/violation-exporter/exporter/internal/deliver"
)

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
		}
		if err != nil {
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
