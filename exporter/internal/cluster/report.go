package cluster

import (
	"cmp"
	"encoding/binary"
	"iter"
	"maps"
	"slices"
	"sort"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/internal/multimap"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
)

// Report is what is kept of a PolicyReport.
type Report struct {
	UID model.Hash
	// Kind is the report's own, which tells the families apart.
	Kind model.Kind
	// Version tells an update from a replay.
	Version  model.Hash
	Subjects []Subject
}

// Subject is a report's results for one object.
type Subject struct {
	// Key is that of the cached object, if there is one. Nobody may change it.
	*model.Key
	UID model.Hash
	// results has, for each result, a hash of the rule with the outcome in its low
	// bits, sorted. Most objects have the same results, and so share the string.
	results string
	// newest is the time of the newest result, in seconds since 1970.
	newest uint32
	// GroupGuessed says that the report did not give the object's API group.
	GroupGuessed bool
	// HasAlias says that a result may speak for a rule with another name.
	HasAlias bool
	// extra is nil if all results have one time, and none names an exception.
	extra *subjectExtra
}

type subjectExtra struct {
	// times is in the order of the results. exceptions is by a result's index.
	times      []uint32
	exceptions map[int]string
}

// Result is one result on its way into a Subject.
type Result struct {
	Engine, Policy, Rule string
	Outcome              model.Outcome
	At                   schedule.Instant
	Exception            string
}

const (
	resultSize  = 8
	outcomeMask = 7
	// usualResults is how many of one object's results are packed without an allocation.
	usualResults = 32
)

// RuleHash stands for a rule in what is kept of reports.
func RuleHash(engine, policy, rule string) uint64 {
	const prime = 1099511628211
	return ((xxhash.Sum64String(engine)*prime+xxhash.Sum64String(policy))*prime + xxhash.Sum64String(rule)) &^ outcomeMask
}

// SetResults gives a new Subject its results.
func (s *Subject) SetResults(results []Result) {
	type packed struct {
		code      uint64
		second    uint32
		exception string
	}
	all := make([]packed, 0, usualResults)
	for i, r := range results {
		all = append(all, packed{RuleHash(r.Engine, r.Policy, r.Rule) | uint64(r.Outcome), uint32(r.At / schedule.Instant(time.Second)), r.Exception})
		s.newest = max(s.newest, all[i].second)
	}
	slices.SortFunc(all, func(a, b packed) int { return cmp.Or(cmp.Compare(a.code, b.code), cmp.Compare(a.second, b.second)) })
	codes := make([]byte, 0, usualResults*resultSize)
	for _, r := range all {
		codes = binary.LittleEndian.AppendUint64(codes, r.code)
	}
	s.results = string(codes)

	if !slices.ContainsFunc(all, func(r packed) bool { return r.second != s.newest || r.exception != "" }) {
		return
	}
	s.extra = &subjectExtra{times: make([]uint32, len(all))}
	for i, r := range all {
		s.extra.times[i] = r.second
		if r.exception == "" {
			continue
		}
		if s.extra.exceptions == nil {
			s.extra.exceptions = map[int]string{}
		}
		s.extra.exceptions[i] = r.exception
	}
}

func (s *Subject) code(i int) uint64 {
	return binary.LittleEndian.Uint64([]byte(s.results[i*resultSize : (i+1)*resultSize]))
}

func instant(second uint32) schedule.Instant {
	return schedule.Instant(second) * schedule.Instant(time.Second)
}

// Rules yields the RuleHash of each of the subject's results.
func (s *Subject) Rules() iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		for i := range len(s.results) / resultSize {
			if !yield(s.code(i) &^ outcomeMask) {
				return
			}
		}
	}
}

// check returns the greatest of the subject's results for a rule.
func (s *Subject) check(rule uint64) model.Check {
	last := sort.Search(len(s.results)/resultSize, func(i int) bool { return s.code(i) > rule|outcomeMask }) - 1
	if last < 0 || s.code(last)&^outcomeMask != rule {
		return model.Check{Outcome: model.NoResult}
	}
	check := model.Check{Outcome: model.Outcome(s.code(last) & outcomeMask), At: instant(s.newest), UID: s.UID}
	if s.extra != nil {
		check.At, check.Exception = instant(s.extra.times[last]), s.extra.exceptions[last]
	}
	return check
}

type reports struct {
	byUID map[model.Hash]*Report
	// byObject is by a hash of the object's namespace and name, which is far smaller than its key.
	byObject multimap.Sparse[uint64, *Subject]
	lastScan schedule.Instant
}

func newReports() reports {
	return reports{byUID: map[model.Hash]*Report{}, byObject: multimap.NewSparse[uint64, *Subject]()}
}

func objectHash(key model.Key) uint64 {
	return xxhash.Sum64String(key.Namespace)*31 + xxhash.Sum64String(key.Name)
}

// Report returns a report, or nil.
func (c *Cache) Report(uid model.Hash) *Report { return c.byUID[uid] }

// Reports yields every report. The caller may delete them.
func (c *Cache) Reports() iter.Seq[*Report] { return maps.Values(c.byUID) }

// LastScan returns the time of the newest result so far that a background scan made.
func (c *Cache) LastScan() schedule.Instant { return c.lastScan }

// NoteScan takes the time of such a result.
func (c *Cache) NoteScan(at schedule.Instant) { c.lastScan = max(c.lastScan, at) }

// AddReport takes ownership of r, which must not be cached.
func (c *Cache) AddReport(r *Report) {
	c.byUID[r.UID] = r
	for i := range r.Subjects {
		s := &r.Subjects[i]
		s.Key, s.results = c.InternKey(*s.Key), c.Intern(s.results)
		c.byObject.Add(objectHash(*s.Key), s)
	}
}

// DeleteReport removes a cached report.
func (c *Cache) DeleteReport(r *Report) {
	delete(c.byUID, r.UID)
	for i := range r.Subjects {
		s := &r.Subjects[i]
		c.byObject.Remove(objectHash(*s.Key), s)
	}
}

// Reported returns what the reports say of an object and a rule, and the time of
// the newest result beside that one. Unless uid is zero, it passes over the
// reports on an earlier object of the same name.
func (c *Cache) Reported(object model.Key, uid model.Hash, rule model.Rule) (check model.Check, newest schedule.Instant) {
	check.Outcome = model.NoResult
	want := RuleHash(rule.Engine, rule.Policy, rule.Name)
	for s := range c.byObject.Get(objectHash(object)) {
		sameName := *s.Key == object || s.GroupGuessed && *s.Key == object.Guessed()
		if !sameName || uid != 0 && s.UID != 0 && s.UID != uid {
			continue
		}
		if found := s.check(want); found.Outcome > check.Outcome {
			check, newest = found, instant(s.newest)
		}
	}
	return check, newest
}
