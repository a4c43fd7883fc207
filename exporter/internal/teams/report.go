package teams

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/violation-exporter/violation-exporter/config/teamroutes"
	"github.com/violation-exporter/violation-exporter/config/v1alpha1"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
	"github.com/violation-exporter/violation-exporter/routes"
)

const (
	// reportEvery is the least time between two reports of a namespace, and
	// recountEvery the least when only its violations have changed.
	reportEvery  = time.Second
	recountEvery = 5 * time.Second
)

// reportTimer is a namespace's place in the queue of reports.
type reportTimer struct {
	schedule.Slot
	namespace *namespace
	due, last schedule.Instant
}

// Report is all that the statuses of one namespace depend on. It shares nothing
// that changes, so the counting is done outside the lock.
type Report struct {
	Namespace string
	applied   *teamroutes.Namespace
	objects   []*object
	edited    map[string]bool
	open      []routes.Subject
	now       time.Time
}

// reportBy has the namespace reported, as near to at as its pace allows.
func (r *Registry) reportBy(n *namespace, at schedule.Instant) {
	timer := &n.report
	timer.due = min(timer.due, max(at, timer.last.Add(reportEvery)))
	r.reports.Set(timer, timer.due)
}

// ViolationChanged says that a namespace's counts may be out of date.
func (r *Registry) ViolationChanged(namespace string, now schedule.Instant) {
	if n := r.namespaces[namespace]; n != nil && n.applied != nil {
		r.reportBy(n, max(now, n.report.last.Add(recountEvery)))
	}
}

// ReportAgain says that some of a report's statuses are still to be written.
func (r *Registry) ReportAgain(namespace string, at schedule.Instant) {
	if n := r.namespaces[namespace]; n != nil && n.applied != nil {
		r.reportBy(n, at)
	}
}

// NextReport returns the report that has been due the longest, or nil.
func (r *Registry) NextReport(now schedule.Instant) *Report {
	timer, due := r.reports.Pop(now)
	if !due {
		return nil
	}
	n := timer.namespace
	timer.due, timer.last = schedule.Never, now
	// The end of a snooze changes its status too.
	for _, rules := range n.applied.Rules {
		for _, snooze := range rules.Mutes {
			if end := schedule.At(snooze.Expires); end > now {
				r.reportBy(n, end)
			}
		}
	}
	report := &Report{Namespace: n.name, applied: n.applied, objects: slices.Clone(n.objects), edited: maps.Clone(n.edited), now: now.Time()}
	if len(n.applied.Rules) > 0 {
		report.open = r.pipeline.Subjects(n.name)
	}
	return report
}

// update is a status to write, or with fetch, an object whose spec is needed.
type update struct {
	object *v1alpha1.ViolationRoute
	status v1alpha1.Status
	fetch  bool
}

// updates leaves out each object whose status is right as it is.
func (r *Report) updates() []update {
	statuses := r.applied.Statuses(r.open, r.now)
	var updates []update
	for i, o := range r.objects {
		if o.needsSpec(i) {
			updates = append(updates, update{object: o.ViolationRoute, fetch: true})
			continue
		}
		status, known := statuses[o.Name]
		if !known || r.edited[o.Name] {
			// It is still to be applied, and another report follows that.
			continue
		}
		// The conditions are set on the old ones, which keeps the time of a transition.
		conditions := slices.Clone(o.Status.Conditions)
		for _, condition := range status.Conditions {
			meta.SetStatusCondition(&conditions, condition)
		}
		status.Conditions = conditions
		if !equality.Semantic.DeepEqual(status, o.Status) {
			updates = append(updates, update{object: o.ViolationRoute, status: status})
		}
	}
	return updates
}
