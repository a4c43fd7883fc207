package track

import (
	"encoding/hex"
	"iter"
	"slices"

	"github.com/violation-exporter/violation-exporter/exporter/internal/cluster"
	"github.com/violation-exporter/violation-exporter/exporter/internal/decode"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

// index finds the cases that a change in the cluster bears on.
type index struct {
	spaces map[string]*space
	// byPolicy has the first case, of those that have not ended, for each policy name.
	byPolicy map[string]*Case
	// active counts the cases that have not ended.
	active int
}

type space struct {
	// byWorkload has the first case of each workload.
	byWorkload    map[violation.Ref]*Case
	active, ended int
	// awaitedUntil ends the wait for a Namespace that is not cached.
	awaitedUntil schedule.Instant
}

func newIndex() index { return index{spaces: map[string]*space{}, byPolicy: map[string]*Case{}} }

func (c *Case) name() {
	// The text is hex, so it always decodes.
	_, _ = hex.Decode(c.fingerprint[:], []byte(c.Identity.Fingerprint(c.Cluster)))
}

func (x *index) first(namespace string, workload violation.Ref) *Case {
	if s := x.spaces[namespace]; s != nil {
		return s.byWorkload[workload]
	}
	return nil
}

// find returns the case of a sighting. Where either lacks the policy's kind,
// the name is enough.
func (x *index) find(s *decode.Sighting, workload violation.Ref) *Case {
	var loose *Case
	for c := x.first(s.Object.Namespace, workload); c != nil; c = c.sibling {
		switch {
		case c.Policy != s.Policy || c.Rule != s.Rule || c.Engine != s.Engine:
		case c.kind == s.PolicyKind:
			return c
		case (c.kind == "" || s.PolicyKind == "") && (loose == nil || loose.Ended != 0):
			loose = c
		}
	}
	return loose
}

func (x *index) insert(c *Case) {
	s := x.spaces[c.Namespace]
	if s == nil {
		s = &space{byWorkload: map[violation.Ref]*Case{}}
		x.spaces[c.Namespace] = s
	}
	c.sibling, s.byWorkload[c.Workload] = s.byWorkload[c.Workload], c
	if c.Ended != 0 {
		s.ended++
		return
	}
	s.active++
	x.active++
	if c.after = x.byPolicy[c.Policy]; c.after != nil {
		c.after.before = c
	}
	x.byPolicy[c.Policy] = c
}

func (x *index) unlinkPolicy(c *Case) {
	if c.after != nil {
		c.after.before = c.before
	}
	switch {
	case c.before != nil:
		c.before.after = c.after
	case c.after != nil:
		x.byPolicy[c.Policy] = c.after
	default:
		delete(x.byPolicy, c.Policy)
	}
	c.before, c.after = nil, nil
}

// forget removes a tombstone.
func (t *Tracker) forget(c *Case) {
	if c.has(forgotten) {
		return
	}
	c.flags |= forgotten
	t.tombstones.Set(c, schedule.Never)
	s := t.spaces[c.Namespace]
	s.ended--
	switch first := s.byWorkload[c.Workload]; {
	case first != c:
		for first.sibling != c {
			first = first.sibling
		}
		first.sibling = c.sibling
	case c.sibling != nil:
		s.byWorkload[c.Workload] = c.sibling
	default:
		delete(s.byWorkload, c.Workload)
	}
	if c.sibling = nil; len(s.byWorkload) == 0 {
		delete(t.spaces, c.Namespace)
	}
	t.observer.Forgotten(c)
}

func (s *space) cases(yield func(*Case) bool) bool {
	for _, c := range s.byWorkload {
		for ; c != nil; c = c.sibling {
			if !yield(c) {
				return false
			}
		}
	}
	return true
}

func (x *index) all() iter.Seq[*Case] {
	return func(yield func(*Case) bool) {
		for _, s := range x.spaces {
			if !s.cases(yield) {
				return
			}
		}
	}
}

// WorkloadChanged has a workload's cases judged again, and with relabelled, routed again.
func (t *Tracker) WorkloadChanged(workload cluster.Key, relabelled bool) {
	for c := t.first(workload.Namespace, workload.Ref); c != nil; c = c.sibling {
		t.touch(c, flagIf(relabelled, touched))
	}
}

// Rescanned is WorkloadChanged for a report that only has newer times. Those
// can clear nothing but evidence that no source lists.
func (t *Tracker) Rescanned(workload cluster.Key) {
	for c := t.first(workload.Namespace, workload.Ref); c != nil; c = c.sibling {
		if slices.ContainsFunc(c.evidence, func(e evidence) bool { return e.verdict == live && !e.has(listed) }) {
			t.touch(c, 0)
		}
	}
}

// NamespaceChanged has a namespace's cases judged and routed again.
func (t *Tracker) NamespaceChanged(namespace string) {
	if s := t.spaces[namespace]; s != nil {
		s.awaitedUntil = 0
		s.cases(func(c *Case) bool {
			t.touch(c, touched)
			return true
		})
	}
}

// PolicyChanged has a policy's cases judged again, and with relabelled, routed again.
func (t *Tracker) PolicyChanged(p *cluster.Policy, relabelled bool) {
	for c := t.byPolicy[p.Name]; c != nil; c = c.after {
		if c.kind == "" && c.Engine == p.Engine && (p.Namespace == "" || p.Namespace == c.Namespace) {
			c.kind = p.Kind
		}
		t.touch(c, flagIf(relabelled, touched))
	}
}

// AllChanged has every case judged and routed again.
func (t *Tracker) AllChanged() {
	for c := range t.all() {
		t.touch(c, touched)
	}
}

// Unnamed returns how many of the findings that a Constraint's list leaves out
// are not known from Events either.
func (t *Tracker) Unnamed(p *cluster.Policy) int {
	unnamed := p.Audit.Omitted
	for c := t.byPolicy[p.Name]; c != nil && unnamed > 0; c = c.after {
		for i := range c.evidence {
			if e := &c.evidence[i]; c.kind == p.Kind && e.class == decode.Finding && e.verdict == live && !e.has(listed) {
				unnamed--
			}
		}
	}
	return max(unnamed, 0)
}
