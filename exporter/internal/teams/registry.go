// Package teams keeps the cluster's ViolationRoutes, gives each namespace its
// tree of routes, and works out the objects' statuses. A Registry does no I/O,
// and is not safe for concurrent use; a Writer sends the statuses.
package teams

import (
	"iter"
	"time"

	"github.com/violation-exporter/violation-exporter/config"
	"github.com/violation-exporter/violation-exporter/config/teamroutes"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
	"github.com/violation-exporter/violation-exporter/routes"
)

const (
	// applyEvery is the least time between two applications of a namespace's
	// edits. However fast a tenant edits, it gets a bounded share of the lock.
	applyEvery = 250 * time.Millisecond
	// A namespace's violations are routed again in steps of about stepBudget, with
	// stepPause between them for everybody else's work.
	stepBudget = 4 * time.Millisecond
	stepPause  = 20 * time.Millisecond
)

// Pipeline is what a Registry needs of the stages around it.
type Pipeline interface {
	// Reroute returns a function that routes up to n more of a namespace's
	// violations again, and reports whether any are left.
	Reroute(namespace string) func(n int, now schedule.Instant) (more bool)
	// Subjects returns what matchers see of a namespace's violations.
	Subjects(namespace string) []routes.Subject
	// NotReady takes a sentence about an object that has just been found at fault.
	NotReady(fault string)
}

// Registry has the ViolationRoutes of every namespace.
type Registry struct {
	pipeline   Pipeline
	config     *config.Config
	namespaces map[string]*namespace
	// work has the namespaces with edits to apply or violations to route again.
	work schedule.Queue[*namespace]
	// reports has those whose statuses may be out of date.
	reports schedule.Queue[*reportTimer]
	started bool
}

// namespace is one that has ViolationRoutes, or has just lost its last.
type namespace struct {
	schedule.Slot
	name string
	// objects are in order of age.
	objects []*object

	// applied is nil until the objects are first applied. applyAt is when they will be again.
	applied            *teamroutes.Namespace
	appliedAt, applyAt schedule.Instant
	// fault is the last that was passed to NotReady.
	fault string
	// edited names the objects that have changed since they were applied.
	edited map[string]bool
	// reroute is nil unless some violations still go by an earlier tree.
	reroute  func(n int, now schedule.Instant) bool
	stepAt   schedule.Instant
	stepSize int

	report reportTimer
}

// New returns an empty Registry. It must be configured before it is used.
func New(pipeline Pipeline) *Registry {
	return &Registry{pipeline: pipeline, namespaces: map[string]*namespace{}}
}

// Configure takes a new config. The caller then routes every violation again.
func (r *Registry) Configure(cfg *config.Config, now schedule.Instant) {
	r.config = cfg
	if r.started {
		r.applyAll(now)
	}
}

// Start applies the objects, which have all been listed. The caller then routes every violation.
func (r *Registry) Start(now schedule.Instant) {
	r.started = true
	r.applyAll(now)
}

func (r *Registry) applyAll(now schedule.Instant) {
	for _, n := range r.namespaces {
		r.apply(n, now)
		n.reroute = nil
		r.schedule(n)
	}
}

// Tree returns the routes and mutes of a namespace.
func (r *Registry) Tree(namespace string) *routes.Tree {
	if n := r.namespaces[namespace]; n != nil && n.applied != nil {
		return n.applied.Tree
	}
	return r.config.Tree
}

// Applied yields each namespace that has ViolationRoutes, in no order.
func (r *Registry) Applied() iter.Seq2[string, *teamroutes.Namespace] {
	return func(yield func(string, *teamroutes.Namespace) bool) {
		for name, n := range r.namespaces {
			if n.applied != nil && !yield(name, n.applied) {
				return
			}
		}
	}
}

// Next returns when Tick has work.
func (r *Registry) Next() schedule.Instant { return r.work.Next() }

// Tick does one step of the work that is due, for the namespace that has waited longest.
func (r *Registry) Tick(now schedule.Instant) {
	n, due := r.work.Pop(now)
	if !due {
		return
	}
	if n.applyAt <= now {
		r.apply(n, now)
		n.reroute = r.pipeline.Reroute(n.name)
	}
	n.stepAt = now.Add(stepPause)
	if n.reroute != nil && !n.reroute(n.stepSize, now) {
		n.reroute = nil
	}
	r.schedule(n)
}

func (r *Registry) apply(n *namespace, now schedule.Instant) {
	n.applied = teamroutes.Apply(r.config, n.name, n.usable(), now.Time())
	// One is enough to send a reader to the statuses, and a namespace may have thousands.
	if faults := n.applied.Faults(); len(faults) > 0 && faults[0] != n.fault {
		n.fault = faults[0]
		r.pipeline.NotReady(n.fault)
	}
	n.appliedAt, n.applyAt = now, schedule.Never
	clear(n.edited)
	if recheck := n.applied.Recheck; !recheck.IsZero() {
		n.applyAt = schedule.At(recheck)
	}
	n.stepSize = stepSize(n.applied.Rules)
	r.reportBy(n, now)
}

// applyBy has the namespace's objects applied again, as near to at as its pace allows.
func (r *Registry) applyBy(n *namespace, at schedule.Instant) {
	n.applyAt = min(n.applyAt, max(at, n.appliedAt.Add(applyEvery)))
	if r.started {
		r.schedule(n)
	}
}

// schedule queues the namespace for its next step, or drops it if nothing of it is left.
func (r *Registry) schedule(n *namespace) {
	next := n.applyAt
	if n.reroute != nil {
		next = min(next, n.stepAt)
	}
	r.work.Set(n, next)
	if next == schedule.Never && len(n.objects) == 0 {
		r.reports.Set(&n.report, schedule.Never)
		delete(r.namespaces, n.name)
	}
}

// stepSize estimates how many violations can be routed in stepBudget. The
// pipeline's clock may be a replay's, so the time cannot be measured.
func stepSize(rules []routes.TeamRules) int {
	each := 4 * time.Microsecond
	add := func(matchers []routes.Matcher) {
		for _, matcher := range matchers {
			// A unit of cost is one instruction for each character of the longest name.
			each += time.Microsecond/4 + time.Duration(matcher.Cost())*3*time.Microsecond
		}
	}
	for _, own := range rules {
		for _, route := range own.Routes {
			add(route.Matchers)
		}
		for _, mute := range own.Mutes {
			add(mute.Matchers)
		}
	}
	return max(int(stepBudget/each), 1)
}
