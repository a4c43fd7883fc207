package state

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/violation-exporter/violation-exporter/exporter/internal/deliver"
)

// maxWeight bounds a shard's JSON when entries are added to it. Compressed, that
// is tens of kilobytes, which leaves its entries room to grow.
const maxWeight = 384 << 10

// Shards knows which shard holds each entry, and which shards are out of date.
// Entries are placed in order of arrival, so that a burst of them touches few.
// It is guarded by the same lock as the ledger.
type Shards struct {
	all            map[string]*shard
	places         map[*deliver.Entry]place
	touched, taken map[*deliver.Entry]struct{}
	filling        *shard
}

type shard struct {
	name    string
	entries []*deliver.Entry
	weight  int
	dirty   bool
	// stored is its size in the store, and zero if it is not there.
	stored int
}

type place struct {
	shard *shard
	// digest is of what is worth a write, and weight is the size of the whole.
	digest, weight uint32
}

// NewShards returns the shards of an empty ledger.
func NewShards() *Shards {
	s := &Shards{all: map[string]*shard{}, places: map[*deliver.Entry]place{}}
	s.touched, s.taken = map[*deliver.Entry]struct{}{}, map[*deliver.Entry]struct{}{}
	s.filling = s.named(headShard)
	s.filling.dirty = true
	return s
}

func (s *Shards) named(name string) *shard {
	if s.all[name] == nil {
		s.all[name] = &shard{name: name}
	}
	return s.all[name]
}

// Touched notes that an entry may be out of date.
func (s *Shards) Touched(e *deliver.Entry) { s.touched[e] = struct{}{} }

// Dropped notes that an entry is gone.
func (s *Shards) Dropped(e *deliver.Entry) {
	delete(s.touched, e)
	delete(s.taken, e)
	if p, ok := s.places[e]; ok {
		delete(s.places, e)
		p.shard.entries = slices.DeleteFunc(p.shard.entries, func(other *deliver.Entry) bool { return other == e })
		p.shard.weight -= int(p.weight)
		p.shard.dirty = true
	}
}

// measure keeps all that is not steady out of the digest.
func measure(record Record) (digest, weight uint32) {
	message := len(record.Message)
	record.Evidence = slices.Clone(record.Evidence)
	record.steady()
	// The record has only strings, numbers and lists of them, so this cannot fail.
	encoded, _ := json.Marshal(&record)
	return uint32(xxhash.Sum64(encoded)), uint32(len(encoded) + message)
}

// snapshot is a touched entry's record, on its way to being measured.
type snapshot struct {
	entry          *deliver.Entry
	record         Record
	digest, weight uint32
}

// take appends the records of touched entries until into is full. The caller
// measures them without the lock, which is most of the work, and hands them to reviewed.
func (s *Shards) take(into []snapshot) []snapshot {
	for e := range s.touched {
		if len(into) == cap(into) {
			return into
		}
		delete(s.touched, e)
		into, s.taken[e] = append(into, snapshot{entry: e, record: recordOf(e)}), struct{}{}
	}
	// A map keeps the room that it once needed.
	s.touched = map[*deliver.Entry]struct{}{}
	return into
}

// reviewed passes over the entries that were dropped since they were taken.
func (s *Shards) reviewed(measured []snapshot) {
	for i := range measured {
		m := &measured[i]
		if _, kept := s.taken[m.entry]; kept {
			s.note(m.entry, m.digest, m.weight)
		}
	}
	clear(s.taken)
}

// note marks an entry's shard, if the entry has changed in a way that is worth a write.
func (s *Shards) note(e *deliver.Entry, digest, weight uint32) {
	if p, placed := s.places[e]; !placed {
		s.add(s.withRoom(), e, digest, weight).dirty = true
	} else if p.digest != digest {
		p.shard.weight += int(weight) - int(p.weight)
		p.shard.dirty, s.places[e] = true, place{p.shard, digest, weight}
	}
}

// records returns what a shard holds now, and takes that to be stored.
func (s *Shards) records(sh *shard) []Record {
	records := make([]Record, len(sh.entries))
	for i, e := range sh.entries {
		// The digest must be of what is written, or a change back would go unnoticed.
		records[i] = recordOf(e)
		if _, touched := s.touched[e]; touched {
			delete(s.touched, e)
			digest, weight := measure(records[i])
			s.note(e, digest, weight)
		}
	}
	sh.dirty = false
	return records
}

func (s *Shards) add(to *shard, e *deliver.Entry, digest, weight uint32) *shard {
	to.entries, to.weight = append(to.entries, e), to.weight+int(weight)
	s.places[e] = place{to, digest, weight}
	return to
}

func (s *Shards) withRoom() *shard {
	if s.filling.weight < maxWeight && s.all[s.filling.name] == s.filling {
		return s.filling
	}
	for _, s.filling = range s.all {
		if s.filling.weight < maxWeight/2 {
			return s.filling
		}
	}
	s.filling = s.fresh()
	return s.filling
}

func (s *Shards) fresh() *shard {
	for i := 0; ; i++ {
		if name := fmt.Sprintf("%04d", i); s.all[name] == nil {
			return s.named(name)
		}
	}
}

// split moves half of a shard's entries to a new one, and returns that.
func (s *Shards) split(from *shard) *shard {
	to, half := s.fresh(), len(from.entries)/2
	for _, e := range from.entries[half:] {
		p := s.places[e]
		from.weight -= int(p.weight)
		s.add(to, e, p.digest, p.weight)
	}
	from.entries, from.dirty, to.dirty = slices.Clone(from.entries[:half]), true, true
	return to
}

func (s *Shards) outOfDate() []*shard {
	var dirty []*shard
	for _, name := range slices.Sorted(maps.Keys(s.all)) {
		if s.all[name].dirty {
			dirty = append(dirty, s.all[name])
		}
	}
	return dirty
}

func (s *Shards) size() int {
	var total int
	for _, sh := range s.all {
		total += sh.stored
	}
	return total
}
