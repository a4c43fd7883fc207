package track

import (
	"cmp"
	"slices"

	"github.com/violation-exporter/violation-exporter/exporter/internal/attribute"
	"github.com/violation-exporter/violation-exporter/exporter/internal/cluster"
	"github.com/violation-exporter/violation-exporter/exporter/internal/decode"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

// maxUnlisted bounds the evidence about objects that no source lists now, such
// as the Pods that a controller keeps trying. What is listed is bounded by the cluster.
const maxUnlisted = 24

// evidence is what one class of sighting says about one object.
type evidence struct {
	object violation.Ref
	uid    cluster.Hash
	// at is the source's time of the latest sighting. heard is our own time of
	// the latest word for it or, once it is closed, against it.
	at, heard schedule.Instant
	// spec and policy are the versions of the workload and the policy that were
	// judged. Each is zero if its object was not seen to exist.
	spec, policy cluster.Hash
	class        decode.Class
	action       uint8
	verdict      verdict
	flags        evidenceFlags
}

type evidenceFlags uint8

const (
	// stuck marks the refusal of a controller's request.
	stuck evidenceFlags = 1 << iota
	// reporter says that object is that controller, and not what it asked for.
	reporter
	foreignObject
	// existed says that object was seen to exist.
	existed
	listed
	wasListed
)

func (e *evidence) has(flag evidenceFlags) bool { return e.flags&flag != 0 }

// verdict is the standing of one piece of evidence. Those from expired on close
// it, and hold until a newer sighting.
type verdict uint8

const (
	live verdict = iota
	// moot is about an object that is gone or superseded. It shows nothing either way.
	moot
	expired
	fixed
	exempted
	deleted
)

func (v verdict) closed() bool { return v >= expired }

var (
	verdicts   = []string{"live", "superseded", string(violation.Expired), string(violation.Fixed), string(violation.Exempted), string(violation.Deleted)}
	actions    = []violation.Action{"", violation.DryRun, violation.Audit, violation.Warn, violation.Deny}
	severities = []violation.Severity{"", violation.Info, violation.Warning, violation.Critical}
)

// code returns the index of value in one of the tables above, or zero.
func code[T comparable](table []T, value T) uint8 { return uint8(max(slices.Index(table, value), 0)) }

// record folds a sighting into the case's evidence, and reports whether the
// case must be judged again. A plain repeat only moves times, which is what
// makes it cheap.
func (t *Tracker) record(c *Case, s *decode.Sighting, p attribute.Placement, now schedule.Instant) bool {
	e := t.evidenceFor(c, s)
	before := *e
	fresh := e.at == 0
	// A list replays what was seen before, and a watch can be late.
	newer := s.At > e.at || s.Live && s.At.Second() >= e.at.Second()
	if !fresh && !newer {
		// An Event that was combined with others does not say its action.
		if e.action == 0 {
			e.action = code(actions, s.Action)
		}
		return e.action != before.action
	}
	e.at, e.heard, e.uid = max(e.at, s.At), now, s.UID
	if !s.Live && !s.Source.Listing() {
		e.heard = max(before.heard, s.At)
	}
	if s.Action != "" {
		e.action = code(actions, s.Action)
	}
	if s.Class == decode.Refusal && p.Controller.Kind != "" {
		e.flags |= stuck
	}
	if e.verdict.closed() {
		e.verdict, e.flags = live, e.flags&^wasListed
	}
	// The versions move on only for a sighting that is known to come after the edit.
	follow := func(version *cluster.Hash, spec cluster.Spec) {
		edited := spec.Latest.Second()
		if *version == 0 || s.At.Second() > edited || s.At.Second() == edited && s.Live && s.Class != decode.Finding {
			*version = spec.Hash
		}
	}
	if workload := t.Workload(c); workload != nil {
		follow(&e.spec, workload.Spec)
	} else if s.Class != decode.Finding {
		// A request for a workload that is gone is an attempt to create it again.
		e.spec = 0
	}
	follow(&e.policy, t.policySpec(c, t.Policy(c)))
	if e.class == decode.Finding && e.policy != before.policy {
		c.supersede(e)
	}

	return fresh || before.verdict != live || e.action != before.action || e.flags != before.flags ||
		e.spec != before.spec || e.policy != before.policy || e.uid != before.uid
}

// supersede brings what was said of an object at its admission up to date with
// a finding by a later version of the policy.
func (c *Case) supersede(finding *evidence) {
	for i := range c.evidence {
		if e := &c.evidence[i]; e.class == decode.Admission && e.object == finding.object && e.policy != finding.policy && e.at < finding.at {
			e.policy, e.action = finding.policy, finding.action
		}
	}
}

func (t *Tracker) evidenceFor(c *Case, s *decode.Sighting) *evidence {
	known := false
	for i := len(c.evidence) - 1; i >= 0; i-- {
		if e := &c.evidence[i]; e.object == s.Object.Ref {
			if e.class == s.Class && e.has(reporter) == (s.Source == decode.FailedCreate) {
				return e
			}
			known = known || !e.has(reporter)
		}
	}
	e := evidence{object: c.Workload, class: s.Class}
	if s.Object.Ref != c.Workload {
		e.object = t.internRef(s.Object)
	}
	if s.Foreign {
		e.flags |= foreignObject
	}
	if s.Source == decode.FailedCreate {
		e.flags |= reporter
	} else if !known {
		c.objects++
	}
	if n := len(c.evidence); n == cap(c.evidence) {
		// Evidence is a third of the heap, so it does not double as append would have it.
		c.evidence = append(make([]evidence, 0, n+n/4+1), c.evidence...)
	}
	c.evidence = append(c.evidence, e)
	return &c.evidence[len(c.evidence)-1]
}

// trim drops the unlisted evidence that says least: first what is no longer
// live, then the oldest. The newest of each class, and each controller's, stay.
func (c *Case) trim() {
	if len(c.evidence) <= maxUnlisted {
		return
	}
	var spare []*evidence
	var kept [decode.Refusal + 1]bool
	for i := len(c.evidence) - 1; i >= 0; i-- {
		switch e := &c.evidence[i]; {
		case e.has(listed):
		case e.verdict == live && !kept[e.class]:
			kept[e.class] = true
		default:
			spare = append(spare, e)
		}
	}
	worth := func(e *evidence) int {
		switch {
		case e.verdict != live:
			return 0
		case e.has(reporter):
			return 2
		default:
			return 1
		}
	}
	slices.SortStableFunc(spare, func(a, b *evidence) int { return cmp.Or(worth(b)-worth(a), cmp.Compare(b.at, a.at)) })
	for _, e := range spare[min(len(spare), maxUnlisted):] {
		e.at = 0
	}
	c.evidence = slices.DeleteFunc(c.evidence, func(e evidence) bool { return e.at == 0 })
}

// policySpec returns the version of the policy. That of a Pod Security level is
// the namespace's choice of it.
func (t *Tracker) policySpec(c *Case, policy *cluster.Policy) cluster.Spec {
	if policy != nil {
		return policy.Spec
	}
	if c.Engine != violation.PodSecurity {
		return cluster.Spec{}
	}
	namespace := t.cache.Namespace(c.Namespace)
	if namespace == nil {
		return cluster.Spec{}
	}
	const enforce = "pod-security.kubernetes.io/enforce"
	labels := t.cache.NamespaceMetadata(c.Namespace).Labels
	return cluster.Spec{Hash: cluster.HashOf(labels[enforce] + ":" + labels[enforce+"-version"]), Latest: namespace.Spec.Latest}
}
