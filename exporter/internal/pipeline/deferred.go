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
// calls these objects origins.
//
// A million findings say a few hundred different things, so each is kept as an
// object, a time and a statement that it shares with the others.
type deferred struct {
	origins map[model.Hash]origin
	// statements is by a hash of the content.
	statements map[uint64]*statement
	seed       maphash.Seed
	arrivals   int
	// bytes is about how much memory all of it takes.
	bytes, limit int
	// omitted has the origins whose sightings did not fit.
	omitted map[model.Hash]struct{}
}

type origin struct {
	arrival  int
	subjects []subject
}

// subject is a run of an origin's sightings that are about one object.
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
		origins: map[model.Hash]origin{}, statements: map[uint64]*statement{}, seed: maphash.MakeSeed(),
		limit: limit, omitted: map[model.Hash]struct{}{},
	}
}

// complete reports whether every origin's sightings are there.
func (d *deferred) complete() bool { return len(d.omitted) == 0 }

// set replaces an origin's sightings. It keeps their strings, but not the list.
func (d *deferred) set(uid model.Hash, found []model.Sighting) {
	d.delete(uid)
	if len(found) == 0 {
		return
	}
	d.arrivals++
	c := origin{arrival: d.arrivals}
	all := make([]said, len(found))
	var start int
	for i, s := range found {
		all[i] = said{d.share(s), s.At}
		if i+1 == len(found) || found[i+1].Object != s.Object || found[i+1].UID != s.UID {
			c.subjects = append(c.subjects, subject{s.Object, s.UID, all[start : i+1]})
			start = i + 1
		}
	}
	d.origins[uid] = c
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

// delete forgets an origin.
func (d *deferred) delete(uid model.Hash) {
	delete(d.omitted, uid)
	c, known := d.origins[uid]
	if !known {
		return
	}
	delete(d.origins, uid)
	d.bytes -= c.size()
	for _, subject := range c.subjects {
		for _, one := range subject.said {
			d.release(one.statement)
		}
	}
}

// drain hands each origin's sightings to take, in their order of arrival, and
// lets go of them as it does. d must not be used afterwards.
func (d *deferred) drain(take func([]model.Sighting)) {
	origins := slices.AppendSeq(make([]origin, 0, len(d.origins)), maps.Values(d.origins))
	slices.SortFunc(origins, func(a, b origin) int { return cmp.Compare(a.arrival, b.arrival) })
	d.origins, d.statements = nil, nil
	var found []model.Sighting
	for i := range origins {
		found = origins[i].appendTo(found[:0])
		origins[i].subjects = nil
		take(found)
	}
}

func (c origin) appendTo(found []model.Sighting) []model.Sighting {
	for _, subject := range c.subjects {
		for _, one := range subject.said {
			s := one.Sighting
			s.Object, s.UID, s.First, s.At = subject.object, subject.uid, one.at+s.First, one.at
			found = append(found, s)
		}
	}
	return found
}

func (c origin) size() int {
	size := mapOverhead + int(unsafe.Sizeof(c))
	for _, s := range c.subjects {
		size += int(unsafe.Sizeof(s)) + len(s.object.Namespace) + len(s.object.Name) + len(s.said)*int(unsafe.Sizeof(said{}))
	}
	return size
}

func (s *statement) size() int {
	return mapOverhead + int(unsafe.Sizeof(*s)) + len(s.Message) + len(s.User) + len(s.Policy) + len(s.Rule)
}
