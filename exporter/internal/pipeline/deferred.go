package pipeline

import (
	"cmp"
	"hash/maphash"
	"maps"
	"slices"
	"unsafe"

	"github.com/violation-exporter/violation-exporter/exporter/internal/cluster"
	"github.com/violation-exporter/violation-exporter/exporter/internal/intern"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
)

// deferred keeps, for a standby, the sightings that listing the cluster would
// give now: those of the latest version of each Event, report and policy. It
// calls these objects origins.
//
// A million findings say a few hundred different things, so each object's are kept
// as its name, a time and a list of statements that it shares with the others.
type deferred struct {
	cache   *cluster.Cache
	origins map[model.Hash]*subject
	// statements is by a hash of the content.
	statements map[uint64]*statement
	seed       maphash.Seed
	lists      intern.Lists[said]
	arrivals   int
	// bytes is about how much memory all of it would take if no list were shared.
	bytes, limit int
	// omitted has the origins whose sightings did not fit.
	omitted map[model.Hash]struct{}
}

// subject is a run of an origin's sightings that are about one object.
type subject struct {
	object *model.Key
	uid    model.Hash
	at     schedule.Instant
	said   *intern.List[said]
	// arrival orders the origins, and next is the origin's next subject.
	arrival int
	next    *subject
}

type said struct {
	*statement
	// offset is from the subject's time.
	offset schedule.Instant
}

// statement is a sighting without its object and its time. First counts from that time.
type statement struct {
	model.Sighting
	users int
}

// mapOverhead is about what a map spends on an entry, beside its value.
const mapOverhead = 32

func newDeferred(cache *cluster.Cache, limit int) *deferred {
	return &deferred{
		cache: cache, origins: map[model.Hash]*subject{}, statements: map[uint64]*statement{}, seed: maphash.MakeSeed(),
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
	var first *subject
	for _, s := range slices.Backward(found) {
		if first == nil || *first.object != s.Object || first.uid != s.UID {
			first = &subject{object: d.cache.InternKey(s.Object), uid: s.UID, at: s.At, arrival: d.arrivals, next: first}
		}
		first.said = d.lists.Prepend(said{d.share(s), s.At - first.at}, first.said)
	}
	d.origins[uid] = first
	d.bytes += first.size()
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
	first, known := d.origins[uid]
	if !known {
		return
	}
	delete(d.origins, uid)
	d.bytes -= first.size()
	for s := first; s != nil; s = s.next {
		for one := range s.said.All() {
			d.release(one.statement)
		}
	}
}

// drain hands each origin's sightings to take, in their order of arrival, and
// lets go of them as it does. d must not be used afterwards.
func (d *deferred) drain(take func([]model.Sighting)) {
	origins := slices.AppendSeq(make([]*subject, 0, len(d.origins)), maps.Values(d.origins))
	slices.SortFunc(origins, func(a, b *subject) int { return cmp.Compare(a.arrival, b.arrival) })
	d.origins, d.statements = nil, nil
	var found []model.Sighting
	for i, first := range origins {
		origins[i] = nil
		found = first.appendTo(found[:0])
		take(found)
	}
}

// appendTo appends the sightings of a subject and of those after it.
func (s *subject) appendTo(found []model.Sighting) []model.Sighting {
	for ; s != nil; s = s.next {
		for one := range s.said.All() {
			found = append(found, one.Sighting)
			added, at := &found[len(found)-1], s.at+one.offset
			added.Object, added.UID, added.First, added.At = *s.object, s.uid, at+added.First, at
		}
	}
	return found
}

// size is that of a subject and of those after it.
func (s *subject) size() int {
	size := mapOverhead
	for ; s != nil; s = s.next {
		size += int(unsafe.Sizeof(*s)+unsafe.Sizeof(*s.object)) + len(s.object.Name) + s.said.Len()*int(unsafe.Sizeof(*s.said))
	}
	return size
}

func (s *statement) size() int {
	return mapOverhead + int(unsafe.Sizeof(*s)) + len(s.Message) + len(s.User) + len(s.Policy) + len(s.Rule)
}
