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
	touched, reviewing entryQueue
	taken              entrySet
	// omitted has the entries that limits.state_bytes has no room for.
	omitted entrySet
	scale   scale
}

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
	measurement
}

// NewShards returns the shards of an empty ledger.
func NewShards() *Shards {
	s := &Shards{all: map[string]*shard{}, places: map[*deliver.Entry]place{}, taken: entrySet{}, omitted: entrySet{}}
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
		s.touched.push(e)
	}
}

// Dropped notes that an entry is gone.
func (s *Shards) Dropped(e *deliver.Entry) {
	s.touched.remove(e)
	s.reviewing.remove(e)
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
	entry  *deliver.Entry
	record Record
	measurement
}

// beginReview sets the touched entries apart for take.
func (s *Shards) beginReview() { s.reviewing, s.touched = s.touched, entryQueue{} }

// take fills room with the records of entries under review, and returns the part that it has filled.
// The caller measures them without the lock, which is most of the work, and hands them to reviewed.
func (s *Shards) take(room []snapshot) []snapshot {
	for i := range room {
		e := s.reviewing.pop()
		if e == nil {
			return room[:i]
		}
		s.taken[e] = struct{}{}
		room[i].entry = e
		room[i].record.reset()
		room[i].record.fill(e)
	}
	return room
}

// reviewed passes over the entries that were dropped since they were taken.
func (s *Shards) reviewed(measured []snapshot) {
	for i := range measured {
		m := &measured[i]
		if _, kept := s.taken[m.entry]; kept {
			s.note(m.entry, m.measurement)
		}
	}
	clear(s.taken)
}

// note marks an entry's shard, if the entry has changed in a way that is worth a write.
func (s *Shards) note(e *deliver.Entry, m measurement) {
	p, placed := s.places[e]
	switch {
	case !placed:
		to := s.withRoom()
		s.add(to, e, m)
		to.dirty = true
	case p.digest != m.digest:
		s.places[e] = place{p.shard, m}
		p.shard.weight += int(m.weight) - int(p.weight)
		p.shard.dirty = true
	}
}

// records returns what a shard holds now, in the memory of spent, and takes that to be stored.
func (s *Shards) records(sh *shard, spent []Record) []Record {
	records := spent[:0]
	for _, e := range sh.entries {
		var record *Record
		records, record = appendEmpty(records)
		record.fill(e)
		// The digest must be of what is written, or a change back would go unnoticed.
		if s.touched.remove(e) {
			s.note(e, s.scale.measure(record))
		}
	}
	sh.dirty = false
	return records
}

func (s *Shards) add(to *shard, e *deliver.Entry, m measurement) {
	to.entries, to.weight = append(to.entries, e), to.weight+int(m.weight)
	s.places[e] = place{to, m}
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
		s.add(to, e, p.measurement)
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
