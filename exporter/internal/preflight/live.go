package preflight

import (
	"cmp"
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/violation-exporter/violation-exporter/exporter/internal/preflight/controller"
)

func workloadResource(group, plural, kind string) resource {
	return resource{schema.GroupVersionResource{Group: group, Version: "v1", Resource: plural}, kind, true}
}

var (
	// controllers has each kind before the kind that owns it.
	controllers = []resource{
		workloadResource("apps", "replicasets", "ReplicaSet"),
		workloadResource("apps", "deployments", "Deployment"),
		workloadResource("apps", "statefulsets", "StatefulSet"),
		workloadResource("apps", "daemonsets", "DaemonSet"),
		workloadResource("batch", "jobs", "Job"),
		workloadResource("batch", "cronjobs", "CronJob"),
		workloadResource("", "replicationcontrollers", "ReplicationController"),
	}
	pods = workloadResource("", "pods", "Pod")
)

// liveTargets lists what would have to create a Pod if one were evicted today.
// A kind that cannot be listed is a finding in report.
func (c *checker) liveTargets(ctx context.Context, report *Report) []target {
	census := census{owners: map[types.UID]*unstructured.Unstructured{}, represented: map[types.UID]bool{}}
	listings := make([]listing, 0, len(controllers)+1)
	for _, r := range controllers {
		listings = append(listings, listing{resource: r, namespace: c.Namespace})
	}
	listings = append(listings, listing{resource: pods, namespace: c.Namespace, fieldSelector: "status.phase=Running", metadataOnly: true})
	for _, l := range listings {
		err := c.client.list(ctx, l, func(object *unstructured.Unstructured) error {
			object.SetGroupVersionKind(l.GroupVersion().WithKind(l.kind))
			census.add(object)
			return nil
		})
		if err != nil {
			report.Findings = append(report.Findings, unanswered(ctx, err))
		}
	}
	// A list in a namespace that does not exist is empty or forbidden, and a misspelt name must not pass.
	if len(census.active) == 0 && c.Namespace != "" {
		_, err := c.client.get(ctx, namespaces, "", c.Namespace)
		if apierrors.IsNotFound(err) {
			report.Findings = []Finding{c.change.missingNamespace(c.Namespace)}
		} else if err != nil && len(report.Findings) == 0 {
			report.Findings = []Finding{unanswered(ctx, err)}
		}
	}
	return census.targets()
}

// census picks the objects to check from those that are listed.
type census struct {
	active []*unstructured.Unstructured
	// owners has the Deployments and CronJobs, which own other controllers.
	owners map[types.UID]*unstructured.Unstructured
	// represented has the owners for which one of their objects is checked.
	represented map[types.UID]bool
}

func (s *census) add(object *unstructured.Unstructured) {
	owner := metav1.GetControllerOf(object)
	switch kind := object.GetKind(); {
	case object.GetDeletionTimestamp() != nil:
		return
	case kind == "Deployment" || kind == "CronJob":
		s.owners[object.GetUID()] = object
	case kind == podKind.Kind && (owner == nil || s.represented[owner.UID] || isBuiltIn(owner)):
		// Nothing replaces a bare Pod, and one Pod of each operator's workload is enough.
		return
	}
	// It is a Deployment's ReplicaSets that replace Pods, and an old one has an old template.
	if !wantsPods(object) || object.GetKind() == "Deployment" && s.represented[object.GetUID()] {
		return
	}
	if owner != nil {
		s.represented[owner.UID] = true
	}
	s.active = append(s.active, object)
}

// isBuiltIn reports whether an owner is one of Kubernetes's controllers, or a static Pod's Node.
func isBuiltIn(owner *metav1.OwnerReference) bool {
	return slices.Contains([]string{"v1", "apps/v1", "batch/v1"}, owner.APIVersion)
}

// wantsPods is false for what is scaled to zero, suspended or finished.
func wantsPods(object *unstructured.Unstructured) bool {
	replicas, scalable, _ := unstructured.NestedInt64(object.Object, "spec", "replicas")
	suspended, _, _ := unstructured.NestedBool(object.Object, "spec", "suspend")
	if scalable && replicas == 0 || suspended {
		return false
	}
	conditions, _, _ := unstructured.NestedSlice(object.Object, "status", "conditions")
	return !slices.ContainsFunc(conditions, func(item any) bool {
		condition, _ := item.(map[string]any)
		return (condition["type"] == "Complete" || condition["type"] == "Failed") && condition["status"] == "True"
	})
}

// targets returns the active objects in order of their workloads.
func (s *census) targets() []target {
	targets := make([]target, len(s.active))
	for i, object := range s.active {
		top := object
		if owner := metav1.GetControllerOf(object); owner != nil && s.owners[owner.UID] != nil {
			top = s.owners[owner.UID]
		}
		targets[i] = target{object: object, workload: workloadOf(top)}
	}
	slices.SortStableFunc(targets, func(a, b target) int {
		return cmp.Or(cmp.Compare(a.object.GetNamespace(), b.object.GetNamespace()), cmp.Compare(a.workload.String(), b.workload.String()))
	})
	return targets
}

// askForReplacement asks for the next Pod of an operator, whose present one is the target.
func (c *check) askForReplacement(ctx context.Context) {
	running, err := c.client.get(ctx, pods, c.object.GetNamespace(), c.object.GetName())
	if err != nil {
		c.record(c.object, unanswered(ctx, err))
		return
	}
	replacement, err := controller.Replacement(running)
	if err != nil {
		c.record(c.object, Finding{Verdict: Unknown, Cause: PartialTemplate, Message: "its Pod cannot be read: " + err.Error()})
		return
	}
	c.ask(ctx, replacement, c.createAsController)
}
