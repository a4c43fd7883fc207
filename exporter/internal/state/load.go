package state

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"maps"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/violation-exporter/violation-exporter/exporter/internal/deliver"
)

// A large state's records take more memory than all that is restored from them,
// so they are never held at once. Load decodes each shard to check it, and keeps
// a few bytes of each record. Restore decodes it again.

// Loaded is a store's content, read and claimed.
type Loaded struct {
	// Resumed says that a leader has run before.
	Resumed bool
	shards  []*loadedShard
}

type loadedShard struct {
	name string
	data []byte
	// summaries is in the order of the records. It is empty if damage is set.
	summaries []summary
	damage    error
}

type summary struct {
	// violation is equal for all records that may be of one violation.
	violation      uint64
	digest, weight uint32
}

// Load reads and claims the store, and sets damaged shards aside. It changes
// nothing if any shard has a newer format.
func (k *Keeper) Load(ctx context.Context) (*Loaded, error) {
	shards, err := k.Store.Load(ctx)
	if err != nil {
		return nil, err
	}
	loaded := &Loaded{Resumed: len(shards) > 0}
	for _, name := range slices.Sorted(maps.Keys(shards)) {
		_, err := unwrap(name, shards[name])
		if _, newer := errors.AsType[*NewerFormatError](err); newer {
			return nil, err
		}
		loaded.shards = append(loaded.shards, &loadedShard{name: name, data: shards[name]})
	}

	// The claim mostly waits for the API server, so it gets a goroutine beside those for the cores.
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0) + 1)
	group.Go(func() error { return k.Store.Claim(ctx) })
	for _, sh := range loaded.shards {
		group.Go(func() error {
			sh.summarise()
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}

	for _, sh := range loaded.shards {
		if sh.damage == nil {
			continue
		}
		where, err := k.Store.SetAside(ctx, sh.name, sh.data)
		if err != nil {
			return nil, fmt.Errorf("set damaged shard %s aside: %w", sh.name, err)
		}
		k.Metrics.StateDamage.Inc()
		k.Log.Error("a shard of the state is damaged, and its open violations will be announced again", "shard", sh.name, "error", sh.damage, "kept_as", where)
		// What that shard knew to be over must not be taken for news.
		loaded.Resumed = false
	}
	return loaded, nil
}

var violationSeed = maphash.MakeSeed()

// batch is one shard's records. Batches are used again, which halves the garbage of a takeover.
type batch struct{ records []Record }

var batches = sync.Pool{New: func() any { return &batch{} }}

// decode returns no records with an error. The caller puts the batch back into batches.
func (sh *loadedShard) decode() (b *batch, err error) {
	b = batches.Get().(*batch)
	b.records, err = decodeOver(b.records, sh.name, sh.data)
	return b, err
}

func (sh *loadedShard) summarise() {
	b, err := sh.decode()
	defer batches.Put(b)
	sh.summaries, sh.damage = make([]summary, len(b.records)), err
	for i := range b.records {
		record := &b.records[i]
		// One episode can have learnt these two, where an earlier one had not.
		identity := record.Identity
		identity.Workload.Group, identity.PolicyKind = "", ""
		digest, weight := measureAndSpoil(record)
		sh.summaries[i] = summary{maphash.Comparable(violationSeed, identity), digest, weight}
	}
}

// loadedRecord is a record on its way into the ledger.
type loadedRecord struct {
	*Record
	summary
	shard *shard
}

// Restore hands each record to restore, the episodes of one violation oldest
// first, and notes where it is stored. restore must not keep the record, or its
// evidence and destinations. The caller holds the lock.
func (k *Keeper) Restore(loaded *Loaded, restore func(*Record) *deliver.Entry) {
	recordsOf := map[uint64]int{}
	for _, from := range loaded.shards {
		sh := k.Shards.named(from.name)
		sh.stored, sh.dirty = max(len(from.data), 1), from.damage != nil
		for _, s := range from.summaries {
			recordsOf[s.violation]++
		}
	}
	add := func(r loadedRecord) { k.Shards.add(r.shard, restore(r.Record), r.digest, r.weight) }
	var several []loadedRecord
	decoded := loaded.decodeAhead()
	for _, from := range loaded.shards {
		b, sh := <-decoded, k.Shards.named(from.name)
		for i, s := range from.summaries {
			if recordsOf[s.violation] == 1 {
				add(loadedRecord{&b.records[i], s, sh})
			} else {
				several = append(several, loadedRecord{b.records[i].clone(), s, sh})
			}
		}
		batches.Put(b)
	}
	for _, r := range order(several) {
		add(r)
	}
	loaded.shards = nil
	k.Metrics.StateBytes.Set(float64(k.Shards.size()))
}

// decodeAhead yields each shard's records, and works on the next while the caller restores those.
func (l *Loaded) decodeAhead() <-chan *batch {
	shards, decoded := l.shards, make(chan *batch, 1)
	go func() {
		for _, sh := range shards {
			// Load has dealt with the error.
			b, _ := sh.decode()
			decoded <- b
		}
	}()
	return decoded
}

// order puts the episodes of each violation oldest first. Where a crash has left
// an episode in two shards, it keeps the copy that had come further, and has both written again.
func order(records []loadedRecord) []loadedRecord {
	progress := func(r loadedRecord) (sum int64) {
		for _, d := range r.Destinations {
			sum += int64(d.Sequence)
		}
		return 2*sum + int64(min(r.Ended, 1))
	}
	slices.SortFunc(records, func(a, b loadedRecord) int {
		began := cmp.Compare(cmp.Or(a.Opened, a.Ended), cmp.Or(b.Opened, b.Ended))
		if order := cmp.Or(began, cmp.Compare(a.Generation, b.Generation), cmp.Compare(a.Episode, b.Episode)); order != 0 {
			return order
		}
		return cmp.Or(cmp.Compare(progress(b), progress(a)), cmp.Compare(a.shard.name, b.shard.name))
	})
	return slices.CompactFunc(records, func(a, b loadedRecord) bool {
		same := a.Episode == b.Episode && a.Identity == b.Identity
		if same {
			a.shard.dirty, b.shard.dirty = true, true
		}
		return same
	})
}
