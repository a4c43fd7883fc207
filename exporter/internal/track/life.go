package track

import (
	"encoding/binary"
	"encoding/hex"
	"slices"
	"time"

	"github.com/violation-exporter/violation-exporter/exporter/internal/attribute"
	"github.com/violation-exporter/violation-exporter/exporter/internal/cluster"
	"github.com/violation-exporter/violation-exporter/exporter/internal/decode"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

// finding is what a case's evidence shows as a whole.
type finding struct {
	// verdict is live, moot, or the reason of an ending.
	verdict verdict
	facts   violation.Facts
	// expiry is when the next piece of evidence runs out.
	expiry schedule.Instant
}

func (t *Tracker) examine(c *Case, now schedule.Instant) finding {
	if c.Namespace != "" && t.cache.Namespace(c.Namespace) != nil {
		c.flags |= namespaceSeen
	}
	j := t.judge(c, now)
	var anyLive bool
	var lastCleared schedule.Instant
	for i := range c.evidence {
		e := &c.evidence[i]
		before := *e
		// Closed evidence comes back only by being listed again, or with what was deleted.
		if v := j.weigh(e); !before.verdict.closed() || e.has(listed) || before.verdict == deleted && v != deleted {
			e.settle(v, now)
		} else {
			e.heard = before.heard
		}
		if e.verdict != before.verdict || e.flags != before.flags || e.spec != before.spec || e.policy != before.policy {
			c.flags |= touched
		}
		if e.verdict > expired {
			lastCleared = max(lastCleared, e.heard)
		}
	}

	f := finding{expiry: schedule.Never}
	for i := range c.evidence {
		e := &c.evidence[i]
		if e.verdict.closed() || e.has(listed) {
			anyLive = anyLive || e.has(listed)
			continue
		}
		if expiry := t.expiry(e); expiry <= now && !t.blind {
			e.settle(expired, now)
			c.flags |= touched
		} else if anyLive = anyLive || e.verdict == live; !t.blind {
			f.expiry = min(f.expiry, expiry)
		}
	}
	if anyLive {
		f.facts = j.facts()
		return f
	}

	// The last word decides. Moot evidence blocks an ending only if it is newer
	// than all that was cleared, and nothing has taken its place.
	var last *evidence
	for i := range c.evidence {
		e := &c.evidence[i]
		if e.verdict == moot && e.at.Second() > lastCleared {
			if e.settle(j.witness(e), now); e.verdict == moot {
				f.verdict = moot
				return f
			}
		}
		if e.verdict.closed() && (last == nil || e.heard > last.heard || e.heard == last.heard && e.verdict > last.verdict) {
			last = e
		}
	}
	if f.verdict = expired; last != nil {
		f.verdict = last.verdict
	}
	return f
}

func (e *evidence) settle(v verdict, now schedule.Instant) {
	if e.verdict = v; v.closed() {
		e.heard = now
	}
}

func (t *Tracker) expiry(e *evidence) schedule.Instant {
	after := t.Lifecycle.ExpireFindingsAfter
	if e.class == decode.Refusal {
		after = t.Lifecycle.ExpireDenialsAfter
	}
	return max(e.heard, t.watchingSince).Add(after)
}

// advance moves a case along its life, and sets its next deadline.
func (t *Tracker) advance(c *Case, now schedule.Instant) {
	if t.awaitNamespace(c, now) {
		return
	}
	t.rehome(c, now)
	f := t.examine(c, now)
	c.trim()
	if c.Opened == 0 && !t.begin(c, f, now) {
		return
	}

	// Only what gets worse is told at once, so that a rollout does not flap.
	var reason violation.Reason
	if f.verdict.closed() {
		reason = violation.Reason(verdicts[f.verdict])
	}
	milder := f.verdict == live && milder(f.facts, c.Facts)
	switch {
	case reason == "" && !milder:
		c.weakSince = 0
	case c.weakSince == 0 || (reason == "") != (c.Reason == ""):
		c.weakSince = now
	}
	if (reason == "") != (c.Reason == "") {
		c.flags |= touched
	}
	c.Reason = reason
	settled := c.weakSince.Add(t.Lifecycle.ResolveDelay)
	switch {
	case c.weakSince != 0 && now < settled && f.verdict != expired:
		f.expiry = min(f.expiry, settled)
	case reason != "" && t.blind:
		// What would contradict the ending may not be reaching us.
	case reason != "":
		t.metrics.Ended.WithLabelValues(string(reason)).Inc()
		t.end(c, now)
		return
	case f.verdict == live && f.facts != c.Facts:
		t.tally.add(c.Facts, -1)
		t.tally.add(f.facts, 1)
		c.Facts, c.Changed, c.weakSince = f.facts, now, 0
		c.flags |= touched
	}
	t.deadlines.Set(c, f.expiry)
	if c.has(touched) {
		c.flags &^= touched
		t.observer.Changed(c, now)
	}
}

// namespaceWait is far longer than one watch trails another.
const namespaceWait = time.Second

// awaitNamespace holds a new case back while its Namespace may be yet to
// arrive, since without its labels the wrong team would be told.
func (t *Tracker) awaitNamespace(c *Case, now schedule.Instant) bool {
	if c.Opened != 0 || !t.started || c.Namespace == "" || c.Workload.Kind == cluster.Namespace ||
		!t.cache.Listed(cluster.Namespace) || t.cache.Namespace(c.Namespace) != nil {
		return false
	}
	space := t.spaces[c.Namespace]
	if space.awaitedUntil == 0 {
		space.awaitedUntil = now.Add(min(namespaceWait, t.Lifecycle.OwnerWait))
	}
	if now >= space.awaitedUntil {
		return false
	}
	t.deadlines.Set(c, space.awaitedUntil)
	return true
}

// rehome hands a case's evidence to its workload's owner, if one has appeared:
// it came too late for the sightings to wait, or it has adopted the workload.
// The case itself then has nothing left to go on, and expires.
func (t *Tracker) rehome(c *Case, now schedule.Instant) {
	workload := t.Workload(c)
	if workload == nil || workload.Owner.Kind == "" {
		return
	}
	top := t.cache.Top(workload)
	if top.Ref == c.Workload || !top.Foreign && t.cache.Get(c.Namespace, top.Ref) == nil {
		return
	}
	for _, e := range c.evidence {
		if e.verdict != live {
			continue
		}
		s := decode.Sighting{
			Class: e.class, Object: cluster.Key{Namespace: c.Namespace, Ref: e.object}, UID: e.uid, Foreign: e.has(foreignObject),
			Engine: c.Engine, PolicyKind: c.kind, Policy: c.Policy, Rule: c.Rule, Action: actions[e.action],
			Message: c.Message(), User: c.User(), First: e.at, At: e.at, Count: 1,
		}
		p := attribute.Placement{Workload: top.Ref, Foreign: top.Foreign}
		if e.has(reporter) {
			s.Source = decode.FailedCreate
		}
		if e.has(stuck) {
			p.Controller = c.Workload
		}
		t.Add(&s, p, now)
	}
	c.evidence = nil
}

// milder reports whether facts take back some of what was true, and add nothing.
func milder(facts, was violation.Facts) bool {
	if facts.Action.Stronger(was.Action) || facts.Blocked && !was.Blocked || facts.Stuck && !was.Stuck {
		return false
	}
	return was.Action.Stronger(facts.Action) || was.Blocked && !facts.Blocked || was.Stuck && !facts.Stuck
}

// begin opens a new case, unless it is over already. One that came and went
// while no replica was running is news all the same.
func (t *Tracker) begin(c *Case, f finding, now schedule.Instant) bool {
	var seed [16 + 8 + 8]byte
	copy(seed[:], c.fingerprint[:])
	binary.BigEndian.PutUint64(seed[16:], uint64(c.Episode))
	binary.BigEndian.PutUint64(seed[24:], uint64(c.FirstSeen))
	c.Episode = cluster.HashOf(string(seed[:]))

	if t.resuming && (f.verdict == fixed || f.verdict == exempted) {
		past := *c
		past.evidence = slices.Clone(c.evidence)
		for i := range past.evidence {
			past.evidence[i].verdict = live
		}
		j := t.judge(&past, now)
		f.facts = j.facts()
	} else if f.verdict != live {
		t.metrics.Ignored.WithLabelValues("history").Inc()
		c.Reason = violation.Expired
		t.end(c, now)
		return false
	}
	c.Facts, c.Opened, c.Changed = f.facts, now, now
	t.tally.add(c.Facts, 1)
	t.metrics.Opened.WithLabelValues(c.Engine).Inc()
	t.observer.Changed(c, now)
	c.flags &^= touched
	return true
}

// end leaves a tombstone, with enough evidence to say what it was about.
func (t *Tracker) end(c *Case, now schedule.Instant) {
	if c.Open() {
		t.tally.add(c.Facts, -1)
	}
	c.Ended = now
	c.evidence = slices.Clone(c.evidence[max(len(c.evidence)-maxObjects, 0):])
	space := t.spaces[c.Namespace]
	space.active, space.ended = space.active-1, space.ended+1
	t.active--
	t.unlinkPolicy(c)
	t.observer.Changed(c, now)
	t.deadlines.Set(c, schedule.Never)
	t.tombstones.Set(c, c.Ended)
	// One tenant's churn must not push out the others' tombstones.
	if space.ended > t.Limits.ViolationsPerNamespace {
		t.metrics.LimitHits.WithLabelValues("tombstones").Inc()
		t.forget(c)
	}
	for t.tombstones.Len() > t.Limits.Violations {
		oldest, _ := t.tombstones.Pop(schedule.Never)
		t.metrics.LimitHits.WithLabelValues("tombstones").Inc()
		t.forget(oldest)
	}
}

// reopens reports whether a sighting is newer than the end of c.
func (t *Tracker) reopens(c *Case, s *decode.Sighting) bool {
	switch {
	case c.Reason == violation.Deleted && c.Engine != violation.PodSecurity && t.Policy(c) == nil && t.cache.PoliciesListed(c.kind) &&
		slices.ContainsFunc(c.evidence, func(e evidence) bool { return e.policy != 0 }):
		// Reports and Events can outlive their policy.
		return false
	case s.Source.Listing():
		return true
	case s.Live:
		return s.At.Second() >= c.LastSeen.Second()
	default:
		return s.At > c.LastSeen && (c.Reason == violation.Expired || s.At.Second() >= c.weakSince.Second())
	}
}

func hashText(h cluster.Hash) string {
	return hex.EncodeToString(binary.BigEndian.AppendUint64(make([]byte, 0, 8), uint64(h)))
}
