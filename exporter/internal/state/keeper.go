package state

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"

	"github.com/violation-exporter/violation-exporter/exporter/internal/metrics"
)

// maxShard is well under the 1 MiB that a ConfigMap can hold.
const maxShard = 512 << 10

// entriesPerLock is how many records a review makes before it lets others have the lock.
const entriesPerLock = 64

// Keeper moves a ledger to and from a Store. It holds Lock, which guards the
// ledger and Shards, only briefly and never during I/O.
type Keeper struct {
	Store   Store
	Shards  *Shards
	Lock    sync.Locker
	Metrics *metrics.Metrics
	Log     *slog.Logger

	// These are used again for each save.
	encoder   encoder
	scale     scale
	snapshots [entriesPerLock]snapshot
	records   []Record
}

// Save writes all that had changed when it was called. A shard that fails stays
// out of date, and the rest are still tried. The state stays within limit bytes.
func (k *Keeper) Save(ctx context.Context, limit int) error {
	k.locked(func() { k.Shards.readmit(limit) })
	k.review()
	err := k.writeWithin(ctx, limit)
	if !errors.Is(err, errDeleted) {
		return err
	}
	// Whatever deleted one shard has most likely deleted the others.
	if err := k.Verify(ctx); err != nil {
		return err
	}
	return k.writeWithin(ctx, limit)
}

// Verify finds the shards that something else has deleted, and has the next Save write them again.
func (k *Keeper) Verify(ctx context.Context) error {
	names, err := k.Store.Names(ctx)
	if err != nil {
		return fmt.Errorf("list the shards: %w", err)
	}
	var lost int
	k.locked(func() { lost = k.Shards.keepStored(names) })
	if lost > 0 {
		k.Metrics.StateDamage.Add(float64(lost))
		k.Log.Error("shards of the state were deleted, and will be written again", "shards", lost)
	}
	return nil
}

// review finds out which of the touched entries have changed. What is touched
// meanwhile waits for the next save, or a busy ledger could put this one off for ever.
func (k *Keeper) review() {
	k.locked(k.Shards.beginReview)
	for {
		var taken []snapshot
		k.locked(func() { taken = k.Shards.take(k.snapshots[:]) })
		if len(taken) == 0 {
			return
		}
		for i := range taken {
			taken[i].measurement = k.scale.measure(&taken[i].record)
		}
		k.locked(func() { k.Shards.reviewed(taken) })
	}
}

func (k *Keeper) locked(f func()) {
	k.Lock.Lock()
	defer k.Lock.Unlock()
	f()
}

// writeOutOfDate tries each shard that needs a write, and returns the first error.
func (k *Keeper) writeOutOfDate(ctx context.Context, limit int) error {
	var dirty []*shard
	k.locked(func() { dirty = k.Shards.outOfDate() })
	var failure error
	for _, sh := range dirty {
		err := k.write(ctx, sh, limit)
		if err == nil {
			continue
		}
		if errors.Is(err, ErrDeposed) || errors.Is(err, errDeleted) || ctx.Err() != nil {
			return err
		}
		failure = cmp.Or(failure, fmt.Errorf("shard %s: %w", sh.name, err))
	}
	return failure
}

// write brings one shard up to date in the store.
func (k *Keeper) write(ctx context.Context, sh *shard, limit int) error {
	// Until the half that was split off is stored, this shard has the only copy of its entries.
	if sh.half != nil {
		if err := k.write(ctx, sh.half, limit); err != nil {
			return err
		}
		sh.half = nil
	}
	var dirty bool
	var room int
	k.locked(func() {
		dirty, room = sh.dirty, max(limit-k.Shards.size(), 0)+sh.stored
		if dirty {
			k.records = k.Shards.records(sh, k.records)
		}
	})
	if !dirty {
		return nil
	}
	data, err := k.encoder.encode(k.records)
	switch {
	case err != nil:
	case len(k.records) == 0 && sh.name != headShard:
		data = nil
		err = k.Store.Delete(ctx, sh.name)
	case len(data) > maxShard && len(k.records) > 1:
		k.locked(func() { k.Shards.split(sh) })
		return k.write(ctx, sh, limit)
	case len(data) > room:
		err = errOverLimit
	default:
		err = k.Store.Put(ctx, sh.name, data)
	}
	if err != nil {
		k.locked(func() { sh.dirty = true })
		return err
	}
	k.locked(func() {
		k.Shards.written(sh, len(data))
		k.Metrics.StateBytes.Set(float64(k.Shards.size()))
	})
	k.Metrics.StateWrites.Inc()
	return nil
}
