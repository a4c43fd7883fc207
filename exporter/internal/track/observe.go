package track

import (
	"github.com/violation-exporter/violation-exporter/exporter/internal/cluster"
	"github.com/violation-exporter/violation-exporter/exporter/internal/engine"
	"github.com/violation-exporter/violation-exporter/exporter/internal/lifecycle"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
)

// judge has what all of one episode's evidence is judged by, looked up once.
type judge struct {
	v      *tracked
	cache  *cluster.Cache
	engine engine.Engine
	rule   model.Rule
	policy engine.PolicyState
	// workload is nil if it is not cached.
	workload *cluster.Object
	now      schedule.Instant
}

func (v *tracked) rule() model.Rule {
	return model.Rule{Engine: v.Engine(), PolicyKind: v.LearntKind(), Policy: v.Policy(), Name: v.Rule(), Namespace: v.Namespace}
}

func (t *Tracker) judge(v *tracked, now schedule.Instant) judge {
	j := judge{v: v, cache: t.cache, engine: t.Engines.Named(v.Engine()), rule: v.rule(), workload: t.cache.Get(v.Namespace, v.Workload), now: now}
	j.policy = j.engine.Policy(t.cache, j.rule)
	return j
}

// observed is an observation, with what tracking keeps from making it.
type observed struct {
	lifecycle.Observation
	// checked is the time of Check, and exception what the engine names.
	checked   schedule.Instant
	exception string
	// These go into the evidence's fields of the same names.
	holder            model.Hash
	somePass, givenUp bool
}

func (o *observed) setCheck(check model.Check) {
	o.Check, o.checked, o.exception = check.Outcome, check.At, check.Exception
}

// observe looks up all that the verdict on a piece of evidence depends on. It changes nothing.
func (j judge) observe(e *model.Evidence, expiry schedule.Instant) observed {
	v := j.v
	_, hasOwner := j.owner()
	o := observed{Observation: lifecycle.Observation{
		Refusal: e.Class == model.Refusal, WasListed: e.WasListed, HasOwner: hasOwner,
		SourceDown: j.upSince(e) == schedule.Never, Silent: expiry <= j.now,

		NamespaceGone: v.NamespaceSeen && j.cache.Listed(model.Namespace) && j.cache.Namespace(v.Namespace) == nil,
		WorkloadGone:  e.WorkloadSeen && j.workloadAbsent(),
		PolicyGone:    e.Policy != 0 && j.policy.Absent,

		PolicyChanged: compare(e.Policy, j.policy.Version.Hash) == lifecycle.Changed,
		Relabelled:    compare(e.NamespaceLabels, j.namespaceLabels().Hash) == lifecycle.Changed,
	}}
	if o.Refusal && j.policy.Lifted && !o.Relabelled {
		o.PolicyChanged = true
	}
	switch {
	case e.Stuck():
		j.observeController(e, &o)
	case e.Indirect():
		// Nothing that becomes of the workload shows what became of the request.
	case e.Class == model.Refusal:
		j.observeRequest(e, &o)
	case e.Object() == v.Workload:
		j.observeWorkload(e, &o)
	default:
		j.observeMembers(e, &o)
	}
	if j.carried(e) {
		j.observeRelease(e, &o)
	}
	// The policy may have gone before its refusal arrived. An admission is then no fix.
	o.PolicyGone = o.PolicyGone || o.Admitted && j.policy.Absent
	o.SecondAudit = o.Check == model.AuditClean && e.FirstClean != 0 && o.checked > e.FirstClean

	// No rule asks about the exceptions of what is listed, or still refused.
	if o.Check != model.Failed && (!o.Refusal || o.Admitted) {
		var name string
		o.Exception, name = j.engine.Exception(j.cache, j.rule, j.exceptionKey(e), e.Class)
		if o.exception == "" && o.Check != model.Exempt {
			o.exception = name
		}
	}
	return o
}

// observeWorkload is for a finding or a warning about the workload itself.
func (j judge) observeWorkload(e *model.Evidence, o *observed) {
	if j.workload == nil && j.cache.Listed(e.Object().Kind) {
		// It is gone, or was never admitted.
		return
	}
	if j.workload != nil {
		o.Object = lifecycle.Present
	}
	whole := j.workload.Whole()
	o.Spec = compare(e.Spec, whole.Hash)

	check := j.check(e.Object(), j.workload)
	if check.Outcome == model.AuditClean {
		neverAdmitted := j.workload == nil && e.Class != model.Finding && !e.WasListed
		if neverAdmitted || whole.Earliest.Second() > check.At.Second() {
			return
		}
	}
	if !check.Outcome.Clears() || follows(check, e) {
		o.setCheck(check)
	}
}

// follows reports whether a check came after the evidence's last sighting. A report
// can lag behind an Event. One that has listed the violation is known not to.
func follows(check model.Check, e *model.Evidence) bool {
	checked, seen := check.At.Second(), e.At.Second()
	return checked > seen || checked == seen && e.WasListed && check.Outcome != model.AuditClean
}

func (j judge) check(ref model.Ref, cached *cluster.Object) model.Check {
	return j.engine.Check(j.cache, j.rule, j.key(ref), cached)
}

// stale reports whether an object's failure is one that the engine has left behind.
func (j judge) stale(object model.Key) bool {
	return j.check(object.Ref, j.cache.Get(object.Namespace, object.Ref)).Outcome == model.Stale
}

// owner returns the workload that this one has turned out to belong to, if any:
// it came too late for the sightings to wait, or it has adopted the workload.
func (j judge) owner() (model.Ref, bool) {
	if j.workload == nil || !j.workload.Owned() {
		return model.Ref{}, false
	}
	top := j.cache.Top(j.workload).Ref
	// An owner whose kind is yet to be listed may have an owner too.
	return top, top != j.v.Workload && !j.cache.Pending(top.Kind)
}

// upSince returns since when all the watches that evidence depends on have been
// up. It is Never while one is down.
func (j judge) upSince(e *model.Evidence) schedule.Instant {
	since := max(j.policy.UpSince, j.releaseUpSince(e), j.cache.UpSince(j.v.Workload.Kind, e.Object().Kind))
	if !j.v.Workload.Kind.BuiltIn() {
		// While a link in the chain of owners is not listed, the chain ends there.
		if object := j.cache.Get(j.v.Namespace, e.Object()); object != nil {
			since = max(since, j.cache.UpSince(j.cache.Top(object).Kind))
		}
	}
	if !e.WasListed {
		// Only another Event would say that it goes on.
		since = max(since, j.cache.UpSince(model.Event))
	}
	if e.Stuck() || e.Object().Kind == model.Pod && e.Object() != j.v.Workload {
		since = max(since, j.cache.UpSince(model.Pod, makerKind(j.v.Workload.Kind)))
	}
	return since
}

// makerKind returns the kind that stands between a workload and its Pods, or Pod if none does.
func makerKind(workload model.Kind) model.Kind {
	switch workload {
	case model.Deployment:
		return model.ReplicaSet
	case model.CronJob:
		return model.Job
	default:
		return model.Pod
	}
}

func (j judge) key(ref model.Ref) model.Key { return model.Key{Namespace: j.v.Namespace, Ref: ref} }

// compare tells whether the version that was at fault is still the current one.
func compare(faulty, current model.Hash) lifecycle.Change {
	switch {
	case faulty == 0 || current == 0:
		return lifecycle.ChangeUnknown
	case faulty == current:
		return lifecycle.Unchanged
	default:
		return lifecycle.Changed
	}
}
