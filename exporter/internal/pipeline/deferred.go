package pipeline

import (
	"cmp"
	"hash/maphash"
	"maps"
	"slices"
	"unsafe"

	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
)

// deferred keeps, for a standby, the sightings that listing the cluster would
// give now: those of the latest version of each Event, report and policy. It
// calls these objects carriers.
//
// A million findings say a few hundred different things, so each is kept as an
// object, a time and a statement that it shares with the others.
type deferred struct {
	carriers map[model.Hash]carrier
	// statements is by a hash of the content.
	statements map[uint64]*statement
	seed       maphash.Seed
	arrivals   int
	// bytes is about how much memory all of it takes.
	bytes, limit int
	// omitted has the carriers whose sightings did not fit.
	omitted map[model.Hash]struct{}
}

type carrier struct {
	arrival  int
	subjects []subject
}

// subject is a run of a carrier's sightings that are about one object.
type subject struct {
	object model.Key
	uid    model.Hash
	said   []said
}

type said struct {
	*statement
	at schedule.Instant
}

// statement is a sighting without its object and its time. First counts from that time.
type statement struct {
	model.Sighting
	users int
}

// mapOverhead is about what a map spends on an entry, beside its value.
const mapOverhead = 32

func newDeferred(limit int) *deferred {
	return &deferred{
		carriers: map[model.Hash]carrier{}, statements: map[uint64]*statement{}, seed: maphash.MakeSeed(),
		limit: limit, omitted: map[model.Hash]struct{}{},
	}
}

// complete reports whether every carrier's sightings are there.
func (d *deferred) complete() bool { return len(d.omitted) == 0 }

// set replaces a carrier's sightings. It keeps their strings, but not the list.
func (d *deferred) set(uid model.Hash, found []model.Sighting) {
	d.delete(uid)
	if len(found) == 0 {
		return
	}
	d.arrivals++
	c := carrier{arrival: d.arrivals}
	all := make([]said, len(found))
	var start int
	for i, s := range found {
		all[i] = said{d.share(s), s.At}
		if i+1 == len(found) || found[i+1].Object != s.Object || found[i+1].UID != s.UID {
			c.subjects = append(c.subjects, subject{s.Object, s.UID, all[start : i+1]})
			start = i + 1
		}
	}
	d.carriers[uid] = c
	d.bytes += c.size()
	if d.bytes > d.limit {
		d.delete(uid)
		d.omitted[uid] = struct{}{}
	}
}

// share returns the statement of a sighting, and counts one more user of it.
func (d *deferred) share(s model.Sighting) *statement {
	s.Object, s.UID, s.First, s.At, s.Live = model.Key{}, 0, s.First-s.At, 0, false
	hash := maphash.Comparable(d.seed, s)
	shared := d.statements[hash]
	if shared == nil || shared.Sighting != s {
		shared = &statement{Sighting: s}
		d.statements[hash] = shared
		d.bytes += shared.size()
	}
	shared.users++
	return shared
}

func (d *deferred) release(s *statement) {
	s.users--
	if s.users == 0 {
		delete(d.statements, maphash.Comparable(d.seed, s.Sighting))
		d.bytes -= s.size()
	}
}

// delete forgets a carrier.
func (d *deferred) delete(uid model.Hash) {
	delete(d.omitted, uid)
	c, known := d.carriers[uid]
	if !known {
		return
	}
	delete(d.carriers, uid)
	d.bytes -= c.size()
	for _, subject := range c.subjects {
		for _, one := range subject.said {
			d.release(one.statement)
		}
	}
}

// drain hands each carrier's sightings to take, in their order of arrival, and
// lets go of them as it does. d must not be used afterwards.
func (d *deferred) drain(take func([]model.Sighting)) {
	carriers := slices.AppendSeq(make([]carrier, 0, len(d.carriers)), maps.Values(d.carriers))
	slices.SortFunc(carriers, func(a, b carrier) int { return cmp.Compare(a.arrival, b.arrival) })
	d.carriers, d.statements = nil, nil
	var found []model.Sighting
	for i := range carriers {
		found = carriers[i].appendTo(found[:0])
		carriers[i].subjects = nil
		take(found)
	}
}

func (c carrier) appendTo(found []model.Sighting) []model.Sighting {
	for _, subject := range c.subjects {
		for _, one := range subject.said {
			s := one.Sighting
			s.Object, s.UID, s.First, s.At = subject.object, subject.uid, one.at+s.First, one.at
			found = append(found, s)
		}
	}
	return found
}

func (c carrier) size() int {
	size := mapOverhead + int(unsafe.Sizeof(c))
	for _, s := range c.subjects {
		size += int(unsafe.Sizeof(s)) + len(s.object.Namespace) + len(s.object.Name) + len(s.said)*int(unsafe.Sizeof(said{}))
	}
	return size
}

func (s *statement) size() int {
	return mapOverhead + int(unsafe.Sizeof(*s)) + len(s.Message) + len(s.User) + len(s.Policy) + len(s.Rule)
}
