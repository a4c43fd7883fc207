package state

import (
	"fmt"
	"maps"
	"slices"

	"github.com/violation-exporter/violation-exporter/exporter/internal/deliver"
)

// maxWeight bounds a shard's JSON when entries are added to it. Compressed, that
// is tens of kilobytes, which leaves its entries room to grow.
const maxWeight = 384 << 10

// Shards knows which shard holds each entry, and which shards are out of date.
// Entries are placed in order of arrival, so that a burst of them touches few.
// It is guarded by the same lock as the ledger.
type Shards struct {
	all    map[string]*shard
	places map[*deliver.Entry]place
	// filling is the shard that takes new entries.
	filling *shard
	// An entry that may have changed is in touched. A save moves all of those to
	// reviewing, and from there a few at a time to taken, while it measures them.
	touched, reviewing, taken entrySet
	// omitted has the entries that limits.state_bytes has no room for.
	omitted entrySet
}

type entrySet map[*deliver.Entry]struct{}

type shard struct {
	name    string
	entries []*deliver.Entry
	weight  int
	dirty   bool
	// stored is its size in the store, and zero if it is not there.
	stored int
	// half is a shard that was split off this one, and must be written first. Only the Keeper uses it.
	half *shard
}

type place struct {
	shard *shard
	// digest is of what is worth a write, and weight is the size of the whole.
	digest, weight uint32
}

// NewShards returns the shards of an empty ledger.
func NewShards() *Shards {
	s := &Shards{all: map[string]*shard{}, places: map[*deliver.Entry]place{}, touched: entrySet{}, taken: entrySet{}, omitted: entrySet{}}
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
func (s *Shards) Touched(e *deliver.Entry) {
	if _, omitted := s.omitted[e]; !omitted {
		s.touched[e] = struct{}{}
	}
}

// Dropped notes that an entry is gone.
func (s *Shards) Dropped(e *deliver.Entry) {
	delete(s.touched, e)
	delete(s.reviewing, e)
	delete(s.taken, e)
	delete(s.omitted, e)
	if p, ok := s.places[e]; ok {
		delete(s.places, e)
		p.shard.entries = slices.DeleteFunc(p.shard.entries, func(other *deliver.Entry) bool { return other == e })
		p.shard.weight -= int(p.weight)
		p.shard.dirty = true
	}
}

// snapshot is a touched entry's record, on its way to being measured.
type snapshot struct {
	entry          *deliver.Entry
	record         Record
	digest, weight uint32
}

// beginReview sets the touched entries apart for take, and returns their number.
func (s *Shards) beginReview() int {
	s.reviewing, s.touched = s.touched, entrySet{}
	return len(s.reviewing)
}

// take appends the records of entries under review until into is full. The caller
// measures them without the lock, which is most of the work, and hands them to reviewed.
func (s *Shards) take(into []snapshot) []snapshot {
	for e := range s.reviewing {
		if len(into) == cap(into) {
			return into
		}
		delete(s.reviewing, e)
		s.taken[e] = struct{}{}
		into = append(into, snapshot{entry: e, record: recordOf(e)})
	}
	// A map keeps the room that it once needed.
	s.reviewing = nil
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
	p, placed := s.places[e]
	switch {
	case !placed:
		to := s.withRoom()
		s.add(to, e, digest, weight)
		to.dirty = true
	case p.digest != digest:
		s.places[e] = place{p.shard, digest, weight}
		p.shard.weight += int(weight) - int(p.weight)
		p.shard.dirty = true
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

func (s *Shards) add(to *shard, e *deliver.Entry, digest, weight uint32) {
	to.entries, to.weight = append(to.entries, e), to.weight+int(weight)
	s.places[e] = place{to, digest, weight}
}

func (s *Shards) withRoom() *shard {
	if s.filling.weight < maxWeight && s.all[s.filling.name] == s.filling {
		return s.filling
	}
	for _, sh := range s.all {
		if sh.weight < maxWeight/2 {
			s.filling = sh
			return sh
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

// split moves half of a shard's entries to a new one.
func (s *Shards) split(from *shard) {
	to, half := s.fresh(), len(from.entries)/2
	for _, e := range from.entries[half:] {
		p := s.places[e]
		from.weight -= int(p.weight)
		s.add(to, e, p.digest, p.weight)
	}
	from.entries, from.half = slices.Clone(from.entries[:half]), to
	from.dirty, to.dirty = true, true
}

// written notes a shard's size in the store, which is zero once it has been deleted.
func (s *Shards) written(sh *shard, size int) {
	sh.stored = size
	if size == 0 && len(sh.entries) == 0 {
		sh.dirty = false
		delete(s.all, sh.name)
	}
}

// keepStored marks the shards that were stored and are not among names, and returns their number.
func (s *Shards) keepStored(names []string) (lost int) {
	for name, sh := range s.all {
		if sh.stored > 0 && !slices.Contains(names, name) {
			sh.stored, sh.dirty = 0, true
			lost++
		}
	}
	return lost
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
