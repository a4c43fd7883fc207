package track

import (
	"cmp"
	"strings"
	"time"

	"github.com/violation-exporter/violation-exporter/exporter/internal/cluster"
	"github.com/violation-exporter/violation-exporter/exporter/internal/decode"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

// rescan is longer than an engine takes to apply an edited policy. A finding
// that is still listed after it did not vanish because of the edit.
const rescan = 2 * time.Hour

// judge weighs one case's evidence against the caches. These are the rules of
// evidence that docs/guarantees.md states.
type judge struct {
	*Case
	cache      *cluster.Cache
	workload   *cluster.Object
	policy     *cluster.Policy
	policySpec cluster.Spec
	now        schedule.Instant
}

func (t *Tracker) judge(c *Case, now schedule.Instant) judge {
	policy := t.Policy(c)
	return judge{Case: c, cache: t.cache, workload: t.Workload(c), policy: policy, policySpec: t.policySpec(c, policy), now: now}
}

// weigh returns the standing of e, apart from expiry, and notes on e what the
// caches show now and will not show later.
func (j *judge) weigh(e *evidence) verdict {
	object := j.object(e)
	if object != nil {
		e.flags |= existed
	}
	if j.has(namespaceSeen) && j.cache.Listed(cluster.Namespace) && j.cache.Namespace(j.Namespace) == nil ||
		e.spec != 0 && j.workload == nil && j.cache.Listed(j.Workload.Kind) ||
		e.policy != 0 && j.policySpec.Hash == 0 && j.Engine != violation.PodSecurity && j.cache.PoliciesListed(j.kind) {
		e.flags &^= listed
		return deleted
	}
	e.policy = cmp.Or(e.policy, j.policySpec.Hash)
	if e.class == decode.Refusal {
		return j.weighRefusal(e)
	}
	if j.workload != nil {
		e.spec = cmp.Or(e.spec, j.workload.Spec.Hash)
	}

	cached := j.cached(e)
	gone := cached && j.gone(e, object)
	outcome, report := j.reported(e.object, e.uid)
	was := e.has(listed)
	if e.flags &^= listed; was {
		e.heard = j.now
	}
	switch {
	case gone:
		return moot
	case outcome == cluster.Failed || j.policy != nil && j.policy.Audit.Listed[j.key(e.object)]:
		e.flags |= listed | wasListed
		e.heard = j.now
		return live
	case was && j.policySpec.Hash != 0 && j.now.Sub(j.policySpec.Latest) > rescan:
		e.policy = j.policySpec.Hash
	}

	// An audit says nothing about what was never admitted.
	admitted := object != nil || !cached && (e.class == decode.Finding || e.has(wasListed))
	// A report that lags can be older than the Event.
	current := report != nil && (e.has(wasListed) || report.Checked.Second() > e.at.Second())
	switch {
	case outcome == cluster.Skipped && current:
		return exempted
	case outcome == cluster.Passed && current,
		outcome == cluster.Unmentioned && e.has(wasListed),
		admitted && j.audited(e, object):
		return j.cleared(e)
	case outcome == cluster.Unreported && e.has(wasListed) && j.Engine != violation.Gatekeeper && j.cleared(e) == exempted:
		// Kyverno deletes a report that has no result left.
		return exempted
	default:
		return live
	}
}

// gone reports whether e is about an object that no longer stands for its
// workload. One that was never seen to exist does so until the workload is edited.
func (j *judge) gone(e *evidence, object *cluster.Object) bool {
	if object != nil {
		return j.cache.Historic(object)
	}
	return e.has(existed) || e.class == decode.Finding || j.workload != nil && j.workload.Spec.Latest.Second() > e.at.Second()
}

// weighRefusal looks for something of the workload that was admitted later.
func (j *judge) weighRefusal(e *evidence) verdict {
	refused := e.at.Second()
	// A Job keeps its template, and goes on trying whatever becomes of its CronJob.
	if job := j.object(e); e.has(reporter) && job != nil && job.Kind == cluster.Job && !job.Idle {
		for pod := range j.cache.Children(j.Namespace, job.Ref, job.UID) {
			if pod.Created.Second() > refused {
				return j.cleared(e)
			}
		}
		return live
	}
	if w := j.workload; w != nil {
		if w.Spec.Earliest.Second() > refused || w.Spec.Hash != e.spec && w.Spec.Latest.Second() >= refused && j.couldFix(e) {
			return j.clearedBy(e, w.Spec.Hash != e.spec && j.edited(e))
		}
		e.spec = cmp.Or(e.spec, w.Spec.Hash)
	}
	for set := range j.cache.Current(j.Namespace, j.Workload, cluster.ReplicaSet) {
		if set.Created.Second() > refused {
			return j.clearedBy(e, true)
		}
	}
	if e.has(stuck) {
		// A ReplicaSet can try once more after the fix, before it is scaled down.
		for set := range j.cache.Children(j.Namespace, j.Workload, 0) {
			if set.Kind == cluster.ReplicaSet && set.Idle && (e.object == set.Ref || strings.HasPrefix(e.object.Name, set.Name+"-")) && j.cache.Superseded(set) {
				return fixed
			}
		}
		for pod := range j.cache.Current(j.Namespace, j.Workload, cluster.Pod) {
			if pod.Created.Second() > refused {
				return j.cleared(e)
			}
		}
	} else if !j.cached(e) {
		// Of a kind that is not cached, a report shows an object by this name that is not the refused one.
		if _, report := j.reported(e.object, 0); report != nil && e.uid != 0 && report.UID != 0 && report.UID != e.uid &&
			report.Checked.Second() > refused {
			return j.cleared(e)
		}
	}
	for i := range j.evidence {
		if later := &j.evidence[i]; later.class == decode.Admission && later.at.Second() > refused {
			return exempted
		}
	}
	return live
}

// couldFix is false for a workload that was unknown at the refusal, and is older than it.
func (j *judge) couldFix(e *evidence) bool {
	return e.spec != 0 || j.workload.Created.Second() >= e.at.Second()
}

// edited is false for a workload that was first created after its refusal,
// since nothing shows whether it differs from what was refused.
func (j *judge) edited(e *evidence) bool {
	return e.spec != 0 && j.workload != nil && j.workload.Spec.Hash != e.spec
}

func (j *judge) cleared(e *evidence) verdict { return j.clearedBy(e, j.edited(e)) }

// clearedBy gives no credit to a workload that did not change, if the policy
// did, or the namespace's labels, by which a policy can pass it over.
func (j *judge) clearedBy(e *evidence, edited bool) verdict {
	if !edited && (j.policySpec.Hash != 0 && e.policy != j.policySpec.Hash || j.optedOut(e)) {
		return exempted
	}
	return fixed
}

func (j *judge) optedOut(e *evidence) bool {
	namespace := j.cache.Namespace(j.Namespace)
	if namespace == nil || e.spec == 0 || j.Workload.Kind == cluster.Namespace {
		return false
	}
	relabelled := namespace.Spec.Earliest
	return relabelled > namespace.Created && relabelled.Second() > e.at.Second() && j.now.Sub(relabelled) < rescan
}

// audited reports whether a complete audit, newer than e, passed object. A nil
// object is one of a kind that is not cached.
func (j *judge) audited(e *evidence, object *cluster.Object) bool {
	if j.policy == nil || !j.policy.Audit.Complete {
		return false
	}
	began := j.policy.Audit.Began.Second()
	return began > e.at.Second() && (object == nil || object.Created.Second() < began && !j.policy.Audit.Listed[object.Key])
}

// witness settles moot evidence by what has taken its object's place. Without
// one, as for a CronJob between runs, it stays moot.
func (j *judge) witness(e *evidence) verdict {
	found := moot
	consider := func(o *cluster.Object) bool {
		switch outcome, _ := j.reported(o.Ref, o.UID); {
		case outcome == cluster.Skipped:
			found = exempted
		case outcome == cluster.Passed || j.audited(e, o):
			found = j.cleared(e)
		}
		return found != moot
	}
	if e.object == j.Workload && j.workload != nil && consider(j.workload) {
		return found
	}
	for o := range j.cache.Current(j.Namespace, j.Workload, e.object.Kind) {
		// Nothing but its age tells which revision a DaemonSet's Pod is of.
		if j.Workload.Kind == cluster.DaemonSet && j.workload != nil && o.Created.Second() < j.workload.Spec.Latest.Second() {
			continue
		}
		if consider(o) {
			break
		}
	}
	return found
}

func (j *judge) key(ref violation.Ref) cluster.Key {
	return cluster.Key{Namespace: j.Namespace, Ref: ref}
}

func (j *judge) cached(e *evidence) bool {
	return !e.has(foreignObject) && j.cache.Listed(e.object.Kind)
}

func (j *judge) object(e *evidence) *cluster.Object {
	if o := j.cache.Get(j.Namespace, e.object); !e.has(foreignObject) && o.Is(e.uid) {
		return o
	}
	return nil
}

// reported ignores a report on an earlier object of the same name.
func (j *judge) reported(ref violation.Ref, uid cluster.Hash) (cluster.Outcome, *cluster.Subject) {
	if j.Engine == violation.Gatekeeper {
		return cluster.Unreported, nil
	}
	outcome, subject := j.cache.Reported(j.key(ref), j.Engine, j.Policy, j.Rule)
	if subject != nil && uid != 0 && subject.UID != 0 && subject.UID != uid && j.cache.Listed(ref.Kind) {
		return cluster.Unreported, nil
	}
	return outcome, subject
}

// facts sums up the live evidence. What was said of an earlier version of the
// policy gives way to what was said of a later one.
func (j *judge) facts() violation.Facts {
	var f violation.Facts
	var newest *evidence
	for i := range j.evidence {
		switch e := &j.evidence[i]; {
		case e.verdict != live:
		case e.class == decode.Refusal:
			f.Blocked, f.Stuck = true, f.Stuck || e.has(stuck) && (j.workload == nil || !j.workload.Idle)
		case newest == nil || e.at > newest.at:
			newest = e
		}
	}
	var action uint8
	for i := range j.evidence {
		if e := &j.evidence[i]; e.verdict == live && e.class != decode.Refusal && e.policy == newest.policy {
			action = max(action, e.action)
		}
	}
	if f.Action = cmp.Or(actions[action], j.Action, violation.Audit); f.Blocked {
		f.Action = violation.Deny
	}
	f.Severity = j.severity(f)
	return f
}

func (j *judge) severity(f violation.Facts) violation.Severity {
	var annotated, engines violation.Severity
	switch {
	case j.policy != nil && j.policy.Namespace == "":
		annotated, engines = j.policy.Severity, cmp.Or(j.policy.EngineSeverity, severities[j.reportedSeverity])
	case j.policy == nil && !namespacedKind(j.kind):
		engines = severities[j.reportedSeverity]
	}
	switch {
	case annotated != "":
		return annotated
	case f.Stuck:
		return violation.Critical
	case engines != "":
		return engines
	case f.Action == violation.DryRun:
		return violation.Info
	default:
		return violation.Warning
	}
}

func namespacedKind(kind string) bool {
	return kind == "Policy" || strings.HasPrefix(kind, "Namespaced")
}
