package cluster

import (
	"encoding/binary"
	"iter"
	"maps"

	"github.com/cespare/xxhash/v2"

	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
)

// Outcome is what reports say of one object and rule. Of several, the greatest holds.
type Outcome uint8

// The outcomes.
const (
	// Unreported says that there is no report on the object.
	Unreported Outcome = iota
	// Unmentioned says that its reports have no result for the rule.
	Unmentioned
	Skipped
	Passed
	// Errored says that the engine could not tell.
	Errored
	Failed
)

// Report is what is kept of a PolicyReport.
type Report struct {
	UID Hash
	// Resource is the report's own, which tells the families apart.
	Resource string
	// Version tells an update from a replay.
	Version  Hash
	Subjects []Subject
}

// Subject is a report's results for one object.
type Subject struct {
	Key
	UID Hash
	// Checked is the time of the oldest result that is no failure.
	Checked schedule.Instant
	// Results packs a hash of each rule with its outcome. Most objects have the
	// same results, and so share the string.
	Results string
	next    *Subject
}

const (
	resultSize  = 8
	outcomeMask = 7
)

// AppendResult adds to what becomes a Subject's Results.
func AppendResult(results []byte, engine, policy, rule string, outcome Outcome) []byte {
	return binary.LittleEndian.AppendUint64(results, ruleHash(engine, policy, rule)|uint64(outcome))
}

func ruleHash(engine, policy, rule string) uint64 {
	const prime = 1099511628211
	return ((xxhash.Sum64String(engine)*prime+xxhash.Sum64String(policy))*prime + xxhash.Sum64String(rule)) &^ outcomeMask
}

type reports struct {
	byUID    map[Hash]*Report
	byObject map[Key]*Subject
}

// Report returns a report, or nil.
func (c *Cache) Report(uid Hash) *Report { return c.byUID[uid] }

// Reports yields every report. The caller may delete them.
func (c *Cache) Reports() iter.Seq[*Report] { return maps.Values(c.byUID) }

// AddReport takes ownership of r, which must not be cached.
func (c *Cache) AddReport(r *Report) {
	c.byUID[r.UID] = r
	for i := range r.Subjects {
		s := &r.Subjects[i]
		s.Namespace, s.Kind, s.Results = c.Intern(s.Namespace), c.Intern(s.Kind), c.Intern(s.Results)
		if o := c.Get(s.Namespace, s.Ref); o != nil {
			s.Name = o.Name
		}
		s.next, c.byObject[s.Key] = c.byObject[s.Key], s
	}
}

// DeleteReport removes a cached report.
func (c *Cache) DeleteReport(r *Report) {
	delete(c.byUID, r.UID)
	for i := range r.Subjects {
		s := &r.Subjects[i]
		switch first := c.byObject[s.Key]; {
		case first != s:
			for first.next != s {
				first = first.next
			}
			first.next = s.next
		case s.next != nil:
			c.byObject[s.Key] = s.next
		default:
			delete(c.byObject, s.Key)
		}
	}
}

// Reported returns what reports say of an object and a rule, and the subject that says it.
func (c *Cache) Reported(object Key, engine, policy, rule string) (Outcome, *Subject) {
	first := c.byObject[object]
	if first == nil {
		return Unreported, nil
	}
	want := ruleHash(engine, policy, rule)
	best, by := Unmentioned, first
	for s := first; s != nil; s = s.next {
		for i := 0; i < len(s.Results); i += resultSize {
			result := binary.LittleEndian.Uint64([]byte(s.Results[i : i+resultSize]))
			if outcome := Outcome(result & outcomeMask); result&^outcomeMask == want && outcome > best {
				best, by = outcome, s
			}
		}
	}
	return best, by
}
