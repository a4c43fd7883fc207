package track

import (
	"time"

	"github.com/violation-exporter/violation-exporter/exporter/internal/engine"
	"github.com/violation-exporter/violation-exporter/exporter/internal/lifecycle"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

// advance judges an episode's dirty evidence, moves the episode along its life,
// and sets its next deadline.
func (t *Tracker) advance(v *tracked, now schedule.Instant) {
	if t.awaitNamespace(v, now) {
		return
	}
	if !v.NamespaceSeen && v.Namespace != "" && t.cache.Namespace(v.Namespace) != nil {
		v.NamespaceSeen, v.modified = true, true
	}
	j := t.judge(v, now)
	if v.hasOtherKinds() || j.workload != nil && j.workload.Owned() {
		t.needKinds(v, now)
	}
	t.refreshPolicyInfo(v, j.policy)
	if owner, ok := j.owner(); ok {
		t.handOver(v, owner, now)
	}
	for i := range v.Evidence {
		if e := &v.Evidence[i]; e.Dirty {
			t.decide(j, e)
		}
	}
	v.Basis = lifecycle.Combine(v.Evidence)
	if v.Opened != 0 || t.begin(j) {
		t.follow(j)
	}
}

// decide has the rules judge one piece of evidence, and notes their verdict on it.
func (t *Tracker) decide(j judge, e *model.Evidence) {
	before := *e
	if e.Listed() || e.Basis == lifecycle.Stuck || e.Basis == lifecycle.StillRefused {
		// A source has confirmed it until this moment.
		e.Renewed = j.now
	}
	j.catchUpVersions(e)
	o := j.observe(e, t.expiry(j, e))
	decided := lifecycle.Decide(o.Observation)
	e.Basis = lifecycle.Keep(e, decided, o.Observation)
	e.Holder, e.SomePass, e.GivenUp, e.Dirty = o.holder, o.somePass, o.givenUp, false

	switch {
	case e.Listed():
		e.WasListed, e.Renewed, e.FirstClean = true, j.now, 0
		j.catchUpVersions(e)
	case o.Check == model.AuditClean && e.FirstClean == 0 && !o.Refusal:
		e.FirstClean = o.checked
	}
	switch {
	case e.Ending() == "":
		e.Closed = 0
	case e.Closed == 0 || e.Ending() == violation.Deleted && before.Ending() != violation.Deleted:
		e.Closed = j.now
	}
	if o.exception != "" && (decided == lifecycle.Exception || decided == lifecycle.PossibleException) {
		j.v.Edit(func(c *model.Common) { c.Exception, _ = model.Shorten(o.exception, maxName) })
	}
	if steady(before) != steady(*e) || e.Closed != 0 && e.Basis != before.Basis {
		j.v.modified = true
	}
}

// expiry returns when evidence has been silent for too long. Our own downtime,
// and that of a watch, is no silence.
func (t *Tracker) expiry(j judge, e *model.Evidence) schedule.Instant {
	after := t.Lifecycle.ExpireFindingsAfter
	if e.Class == model.Refusal {
		after = t.Lifecycle.ExpireDenialsAfter
	}
	return max(e.Renewed, t.startedAt, j.upSince(e)).Add(after)
}

// follow brings an open episode's facts and reason up to date with its evidence.
// Only what gets worse is told at once. An ending, or a change for the better,
// must hold for resolve_delay, so that a rollout does not flap.
func (t *Tracker) follow(j judge) {
	v, now := j.v, j.now
	reason, facts := v.Basis.Ending, v.Facts()
	if reason == "" {
		facts = j.facts(standing)
	}
	endingBeginsOrStops := (reason == "") != (v.Reason() == "")
	switch {
	case reason == "" && !milder(facts, v.Facts()):
		v.Improved = 0
	case v.Improved == 0 || endingBeginsOrStops:
		v.Improved = now
	}
	v.SetReason(reason)
	v.modified = v.modified || endingBeginsOrStops

	deadline, upSince := t.nextLook(j)
	if upSince == schedule.Never {
		t.suspended[v] = struct{}{}
	}
	// What would contradict an improvement may not have been reaching us, so the wait starts afresh after an outage.
	settled := max(v.Improved, upSince).Add(t.Lifecycle.ResolveDelay)
	// A release's status can be ahead of the object that would show a fix.
	if reason == violation.Expired && v.Basis != lifecycle.Synced {
		settled = upSince
	}
	switch {
	case v.Improved != 0 && now < settled:
		deadline = min(deadline, settled)
	case reason != "":
		t.metrics.Ended.WithLabelValues(string(reason)).Inc()
		t.end(v, now)
		return
	case facts != v.Facts():
		t.tally.add(v.Facts(), -1)
		t.tally.add(facts, 1)
		v.SetFacts(facts)
		v.Changed, v.Improved, v.modified = now, 0, true
	}
	t.deadlines.Set(v, deadline)
	if v.modified {
		v.modified = false
		t.observer.Changed(&v.Episode, now)
	}
}

// staleCheck is how often a result from before a change is looked at, to see whether scans have passed it by.
const staleCheck = 10 * time.Minute

// nextLook returns when time alone may change a verdict, and since when all the episode's watches have been up.
func (t *Tracker) nextLook(j judge) (deadline, upSince schedule.Instant) {
	deadline = schedule.Never
	for i := range j.v.Evidence {
		e := &j.v.Evidence[i]
		upSince = max(upSince, j.upSince(e))
		switch {
		case e.Listed() && compare(e.Policy, j.policy.Version.Hash) == lifecycle.Changed:
			deadline = min(deadline, j.now.Add(staleCheck))
		case !e.Listed() && e.Ending() == "":
			// Evidence that is stuck outlasts its expiry.
			if expiry := t.expiry(j, e); expiry > j.now {
				deadline = min(deadline, expiry)
			}
		}
	}
	return deadline, upSince
}

// refreshPolicyInfo keeps the last that was known of a policy that is gone.
func (t *Tracker) refreshPolicyInfo(v *tracked, policy engine.PolicyState) {
	if policy.Policy != nil && policy.Info != v.Common().PolicyInfo {
		v.Edit(func(c *model.Common) { c.PolicyInfo = policy.Info })
		v.modified = true
	}
	if policy.Template != nil && policy.Template != v.Common().TemplateInfo {
		v.Edit(func(c *model.Common) { c.TemplateInfo = policy.Template })
	}
}

// handOver gives an episode's open evidence to the owner that its workload has
// turned out to have. The episode itself then expires.
func (t *Tracker) handOver(v *tracked, owner model.Ref, now schedule.Instant) {
	for i := range v.Evidence {
		e := &v.Evidence[i]
		e.Dirty = true
		if e.Ending() != "" {
			continue
		}
		s := model.Sighting{
			Class: e.Class, Indirect: e.Indirect(), Object: model.Key{Namespace: v.Namespace, Ref: e.Object()}, UID: e.UID,
			Engine: v.Engine(), PolicyKind: v.LearntKind(), Policy: v.Policy(), Rule: v.Rule(), Action: e.Action.Public(),
			Severity: v.Common().ReportedSeverity, Message: v.Message(), User: v.User(), First: e.At, At: e.At, Count: 1,
		}
		if v.Release != nil {
			s.Release = *v.Release
		}
		p := model.Placement{Workload: owner}
		if e.Stuck() {
			s.Source, p.Controller = model.FailedCreate, e.Object()
		}
		t.Add(&s, p, now)
	}
}
