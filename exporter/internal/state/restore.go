package state

import (
	"bytes"
	"cmp"
	"hash/maphash"
	"iter"
	"runtime"
	"slices"
	"sync"

	jsonv2 "github.com/go-json-experiment/json"

	"github.com/violation-exporter/violation-exporter/exporter/internal/deliver"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

// A large state's records take more memory than all that is restored from them, so
// they are never held at once. A first pass reads only their identities, to find the
// few violations that have several. All others are restored shard by shard.

// violationHash is equal for all records that may be of one violation.
type violationHash uint64

var violationSeed = maphash.MakeSeed()

func hashViolation(id violation.Identity) violationHash {
	// One episode can have learnt these two, where an earlier one had not.
	id.Workload.Group, id.PolicyKind = "", ""
	return violationHash(maphash.Comparable(violationSeed, id))
}

func (l *Loaded) countRecords() {
	l.recordsOf = map[violationHash]int32{}
	for _, violations := range inParallel(l.shards, (*loadedShard).violations) {
		for _, hash := range violations {
			l.recordsOf[hash]++
		}
	}
}

func (sh *loadedShard) violations() []violationHash {
	b := batches.Get().(*batch)
	defer batches.Put(b)
	// Restore meets the same errors, and then takes none of the shard's records.
	lines, _ := b.unpack(sh.name, sh.data)
	var hashes []violationHash
	var id violation.Identity
	for line := range bytes.Lines(lines) {
		id = violation.Identity{}
		_ = jsonv2.Unmarshal(identityOf(line), &id, decoding)
		hashes = append(hashes, hashViolation(id))
	}
	return hashes
}

// identityOf cuts a record off after its identity, which comes before its facts. It overwrites a byte.
func identityOf(line []byte) []byte {
	head, _, found := bytes.Cut(line, []byte(`,"action":`))
	if !found {
		return line
	}
	return append(head, '}')
}

// batch is one shard's records. Batches are used again, which halves the garbage of a takeover.
type batch struct {
	unpacker
	records  []Record
	measured []measurement
	scale    scale
}

var batches = sync.Pool{New: func() any { return &batch{} }}

func (b *batch) decode(name string, data []byte) ([]Record, error) {
	lines, err := b.unpack(name, data)
	if err != nil {
		return nil, err
	}
	return decodeOver(b.records, lines)
}

// decode returns no records for a damaged shard. The caller puts the batch back into batches.
func (sh *loadedShard) decode() *batch {
	b := batches.Get().(*batch)
	b.records, sh.damage = b.decode(sh.name, sh.data)
	b.measured = b.measured[:0]
	for i := range b.records {
		b.measured = append(b.measured, b.scale.measure(&b.records[i]))
	}
	return b
}

// maxAhead bounds the memory of the shards that are being read.
const maxAhead = 4

// inParallel yields each shard with the result of read, and reads the next ones meanwhile.
// The caller must take them all.
func inParallel[T any](shards []*loadedShard, read func(*loadedShard) T) iter.Seq2[*loadedShard, T] {
	return func(yield func(*loadedShard, T) bool) {
		results := make(chan chan T, min(runtime.GOMAXPROCS(0), maxAhead))
		go func() {
			for _, sh := range shards {
				result := make(chan T, 1)
				results <- result
				go func() { result <- read(sh) }()
			}
		}()
		for _, sh := range shards {
			yield(sh, <-<-results)
		}
	}
}

// loadedRecord is a record on its way into the ledger.
type loadedRecord struct {
	*Record
	measurement
	shard *shard
}

// Restore hands each record to restore, the episodes of one violation oldest
// first, and notes where it is stored. restore must not keep the record, or its
// lists. The caller holds the lock.
func (k *Keeper) Restore(loaded *Loaded, restore func(*Record) *deliver.Entry) {
	add := func(r loadedRecord) { k.Shards.add(r.shard, restore(r.Record), r.measurement) }
	var several []loadedRecord
	for from, b := range inParallel(loaded.shards, (*loadedShard).decode) {
		sh := k.Shards.named(from.name)
		sh.stored, sh.dirty = max(len(from.data), 1), from.damage != nil
		for i := range b.records {
			record := &b.records[i]
			if loaded.recordsOf[hashViolation(record.Identity)] == 1 {
				add(loadedRecord{record, b.measured[i], sh})
			} else {
				several = append(several, loadedRecord{record.clone(), b.measured[i], sh})
			}
		}
		batches.Put(b)
		if from.damage == nil {
			from.data = nil
		}
	}
	for _, r := range order(several) {
		add(r)
	}
	loaded.recordsOf = nil
	k.Metrics.StateBytes.Set(float64(k.Shards.size()))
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
