// Package preflight asks a cluster whether it would admit some manifests, and the
// Pods that their controllers would create. It sends only server-side dry runs.
package preflight

import (
	"context"
	"io"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/violation-exporter/violation-exporter/exporter/internal/manifest"
	"github.com/violation-exporter/violation-exporter/exporter/internal/preflight/controller"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

// Options are the arguments of Run.
type Options struct {
	Kubernetes *rest.Config
	// Paths are files and folders. "-" stands for Stdin.
	Paths []string
	Stdin io.Reader
	// Live checks the workloads in the cluster, in place of Paths.
	Live bool
	// PodsOnly sends no object under its own name: only Pods, and what makes them for a workload.
	PodsOnly bool
	// Namespace is for objects that name none. With Live it is the one to check, and empty for all.
	Namespace string
	// Cluster is the daemon's name for the cluster, which is part of each fingerprint.
	Cluster string
	// StandIn is the ServiceAccount to check a Pod with when its own does not exist yet.
	StandIn string
	// Rate is the most requests to make in a second.
	Rate int
	// Progress, if set, is called after each object, by one goroutine at a time.
	Progress func(done, total int)
}

// target is an object to check.
type target struct {
	manifest.Place
	object *unstructured.Unstructured
	// workload is what the daemon would report the object's violations on.
	workload violation.Ref
}

// workloadOf returns an object's controller, or the object itself if it has none.
func workloadOf(object *unstructured.Unstructured) violation.Ref {
	if owner := metav1.GetControllerOf(object); owner != nil {
		return violation.Ref{Group: schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).Group, Kind: owner.Kind, Name: owner.Name}
	}
	return violation.Ref{Group: object.GroupVersionKind().Group, Kind: object.GetKind(), Name: object.GetName()}
}

// checker holds what the checks of all targets share.
type checker struct {
	Options
	client   *client
	policies *policies
	change   change
}

// Run checks the files or the live workloads. Whatever keeps it from a verdict,
// the end of ctx included, is a finding with the verdict Unknown.
func Run(ctx context.Context, o Options) *Report {
	in := &input{}
	if !o.Live {
		in = readInput(o.Paths, o.Stdin)
		if len(in.targets) == 0 {
			return &in.Report
		}
	}
	report := &in.Report
	client, err := connect(ctx, o.Kubernetes, o.Rate)
	if err != nil {
		report.Findings = append(report.Findings, unanswered(ctx, err))
		return report
	}
	c := &checker{Options: o, client: client, policies: newPolicies(ctx, client)}
	if o.Live {
		in.targets = c.liveTargets(ctx, report)
	} else {
		c.setNamespaces(in.targets)
		c.change = c.readChange(ctx, in.targets)
	}
	if o.PodsOnly && !o.Live {
		in.targets = slices.DeleteFunc(in.targets, func(t target) bool { return !makesPods(t.object) })
		report.addNotes("Only the workloads' Pods were checked, and not the objects in the files themselves.")
	}
	report.collect(c.checkAll(ctx, in.targets), o.Live)
	report.addNotes(c.policies.notes()...)
	return report
}

func makesPods(object *unstructured.Unstructured) bool {
	children, err := controller.Children(object)
	return err != nil || len(children) > 0 || object.GroupVersionKind() == podKind
}

// setNamespaces gives the default namespace to each object that lacks one, and
// takes it from each cluster-scoped object. A kind that is not served counts as namespaced.
func (c *checker) setNamespaces(targets []target) {
	for _, t := range targets {
		r, err := c.client.resourceOf(t.object.GroupVersionKind())
		if err == nil && !r.namespaced {
			t.object.SetNamespace("")
		} else if t.object.GetNamespace() == "" {
			t.object.SetNamespace(c.Namespace)
		}
	}
}

// checkAll returns the finished checks in the order of their targets.
func (c *checker) checkAll(ctx context.Context, targets []target) []*check {
	checks := make([]*check, len(targets))
	queue := make(chan *check, len(targets))
	for i, t := range targets {
		checks[i] = &check{checker: c, target: t}
		queue <- checks[i]
	}
	close(queue)

	finished := make(chan struct{})
	var workers sync.WaitGroup
	for range parallel {
		workers.Go(func() {
			for next := range queue {
				next.run(ctx)
				finished <- struct{}{}
			}
		})
	}
	for done := range len(checks) {
		<-finished
		if c.Progress != nil {
			c.Progress(done+1, len(checks))
		}
	}
	workers.Wait()
	return checks
}

// collect adds the checks' results. A live workload can have several targets, such
// as two ReplicaSets, and is still one workload with one finding for each policy.
func (r *Report) collect(checks []*check, live bool) {
	type workload struct {
		namespace string
		violation.Ref
	}
	var groups []*findings
	byWorkload := map[workload]*findings{}
	for _, c := range checks {
		key := workload{c.object.GetNamespace(), c.workload}
		if first := byWorkload[key]; live && first != nil {
			first.add(c.findings...)
		} else {
			byWorkload[key] = &c.findings
			groups = append(groups, &c.findings)
		}
		r.addNotes(c.notes...)
	}
	r.Objects = len(groups)
	for _, group := range groups {
		r.Findings = append(r.Findings, *group...)
	}
}
