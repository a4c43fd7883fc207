package track

import (
	"time"

	"github.com/violation-exporter/violation-exporter/exporter/internal/cluster"
	"github.com/violation-exporter/violation-exporter/exporter/internal/lifecycle"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
)

// observeRequest is for the refusal of a person's or a tool's request. It looks
// for a version of the workload that was admitted later.
func (j judge) observeRequest(e *model.Evidence, o *observed) {
	refused := e.At.Second()
	switch w := j.requested(e); {
	case w != nil:
		spec := w.Spec()
		created := w.Created.Second() > refused || e.Spec == 0 && w.Created.Second() == refused
		o.Spec = compare(e.Spec, spec.Hash)
		o.Admitted = created || o.Spec == lifecycle.Changed && spec.Latest.Second() >= refused
		if o.Admitted {
			o.noteAdmitted(j.check(w.Ref, w), max(refused, spec.Earliest.Second()))
		}
	case !j.cache.Listed(j.v.Workload.Kind):
		j.observeUnwatched(e, o)
	}

	// A warning in place of a refusal shows that the policy has given way. One about
	// another object does not: an engine can warn of a Deployment and refuse its Pods.
	for i := range j.v.Evidence {
		later := &j.v.Evidence[i]
		if later.Class == model.Admission && later.Object() == e.Object() && later.At.Second() > refused && !o.Admitted {
			o.Admitted, o.PolicyChanged = true, true
		}
	}
}

// requested returns the object whose next version would show that a refused request
// got through, or nil. An edit to an operator's own resource shows nothing of what it makes.
func (j judge) requested(e *model.Evidence) *cluster.Object {
	if j.v.Workload.Kind.BuiltIn() || e.Object() == j.v.Workload {
		return j.workload
	}
	if object := j.cache.Get(j.v.Namespace, e.Object()); object != nil && !immutable(object) {
		return object
	}
	return nil
}

// observeUnwatched looks for traces of a workload that is not cached, and may exist all the same.
func (j judge) observeUnwatched(e *model.Evidence, o *observed) {
	refused := e.At.Second()
	for range j.cache.MembersSince(j.key(j.v.Workload), model.ReplicaSet, lastMoment(refused)) {
		o.Admitted, o.Spec = true, lifecycle.Changed
		return
	}
	// A report on an object of this name that is not the refused one shows that it was created.
	check := j.check(e.Object(), nil)
	if e.UID != 0 && check.UID != 0 && check.UID != e.UID && check.At.Second() > refused {
		o.Admitted = true
		o.noteAdmitted(check, refused)
	}
}

// lastMoment returns the end of a second.
func lastMoment(second schedule.Instant) schedule.Instant { return second.Add(time.Second - 1) }

// noteAdmitted takes the engine's check of what was admitted, unless it is from before since.
func (o *observed) noteAdmitted(check model.Check, since schedule.Instant) {
	o.Object = lifecycle.Present
	switch {
	case check.At.Second() < since || check.Outcome == model.AuditClean && check.At.Second() == since:
	case check.Outcome.Clears():
		o.setCheck(check)
	case check.Outcome == model.Failed:
		// It got in and still fails, so the policy has stopped refusing.
		o.PolicyChanged = true
	}
}

// maxAdmitted bounds how many of the Pods that were admitted are asked for a check.
const maxAdmitted = 10

// observeController is for the refusal of a controller's request. Only what the
// controller then gets admitted counts. An edit shows nothing: the new Pods may be
// refused too, by this policy or by one that comes before it.
func (j judge) observeController(e *model.Evidence, o *observed) {
	controller := j.cache.Get(j.v.Namespace, e.Object())
	o.givenUp = j.workload != nil && j.workload.Idle
	o.Stuck = j.lacksPods(controller, e.Object().Kind)
	if j.jobKeepsTrying(e) {
		return
	}

	refused := e.At.Second()
	since := lastMoment(refused)
	replaced := controller != nil && controller.Kind == model.ReplicaSet && controller.Idle && j.cache.Superseded(controller)
	switch {
	case replaced:
		// A ReplicaSet can try once more after the fix, before it is scaled down.
		// And after a rollback, the Pods are the old ones, which this policy may have admitted.
		since = min(since, controller.Created)
		if j.policy.Version.Hash != 0 {
			since = min(lastMoment(refused), j.policy.Version.Latest)
		}
	case controller != nil && controller.Wanted > 0 && !o.Stuck && makerKind(controller.Kind) == model.Pod:
		// It has all that it wants, so a Pod from the same second came after the refusal.
		since = refused - 1
	}
	j.findAdmitted(e, controller, since, o)
	if replaced && !o.Admitted {
		j.observeRollback(e, o)
	}
}

// lacksPods reports whether a controller, which may be gone, or any revision or run beside it still wants Pods.
func (j judge) lacksPods(controller *cluster.Object, kind model.Kind) bool {
	if kind == model.ReplicaSet || kind == model.Job {
		for sibling := range j.cache.Members(j.key(j.v.Workload), kind) {
			if j.cache.LacksPods(sibling) {
				return true
			}
		}
	}
	return j.cache.LacksPods(controller)
}

// jobKeepsTrying reports whether a run from before the refusal has had no Pod
// since. A Job keeps its template, whatever becomes of its CronJob.
func (j judge) jobKeepsTrying(e *model.Evidence) bool {
	if e.Object().Kind != model.Job {
		return false
	}
	for job := range j.cache.Members(j.key(j.v.Workload), model.Job) {
		if job.Created.Second() <= e.At.Second() && j.cache.LacksPods(job) {
			return true
		}
	}
	return false
}

// findAdmitted looks for what the controller, or a later revision, made after a time.
func (j judge) findAdmitted(e *model.Evidence, controller *cluster.Object, since schedule.Instant, o *observed) {
	// An operator may have several controllers, and the others' Pods show nothing.
	under := j.key(j.v.Workload)
	if controller != nil {
		under.Ref = controller.Ref
		if controller.OneOfMany() {
			under.Ref = controller.Owner().Ref
		}
	}
	var asked int
	for made := range j.cache.MembersSince(under, makerKind(e.Object().Kind), since) {
		if !j.succeeds(made, e, controller) {
			continue
		}
		// The Pod's own ReplicaSet or Job has the template that was admitted.
		if change := compare(e.Spec, j.cache.Template(j.cache.Parent(made)).Hash); o.Spec != lifecycle.Unchanged {
			o.Spec = change
		}
		o.Admitted = true
		if o.Check != model.Exempt {
			o.noteAdmitted(j.check(made.Ref, made), made.Created.Second())
		}
		asked++
		if asked == maxAdmitted {
			return
		}
	}
}

// lastTry is how long a replaced ReplicaSet may go on trying.
const lastTry = time.Second

// succeeds reports whether an object is of the refused revision, or of a later one.
func (j judge) succeeds(made *cluster.Object, e *model.Evidence, controller *cluster.Object) bool {
	if made.Owner().Ref == e.Object() && e.Object().Kind == model.Job {
		return true
	}
	// With the refused revision deleted, an older one can look current.
	if parent := j.cache.Parent(made); controller == nil && parent != nil && parent.Kind == e.Object().Kind && parent.Created.Add(lastTry) < e.At {
		return false
	}
	return j.cache.Current(made)
}

// observeRollback is for a workload that has gone back to Pods that are older than
// the policy. Nothing is stuck, but only a check shows whether those Pods pass.
func (j judge) observeRollback(e *model.Evidence, o *observed) {
	for pod := range j.cache.Members(j.key(j.v.Workload), model.Pod) {
		if !j.cache.Current(pod) {
			continue
		}
		o.givenUp = o.givenUp || !o.Stuck
		if check := j.check(pod.Ref, pod); check.Outcome.Clears() {
			o.setCheck(check)
			o.Object, o.Spec, o.Successor = lifecycle.Present, compare(e.Spec, j.cache.MadeFrom(pod)), true
		}
		return
	}
}
