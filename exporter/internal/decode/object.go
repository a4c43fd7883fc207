package decode

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/violation-exporter/violation-exporter/exporter/internal/cluster"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
)

// Meta returns the metadata of an object of any Kind.
func Meta(object runtime.Object) *metav1.ObjectMeta {
	return object.(metav1.ObjectMetaAccessor).GetObjectMeta().(*metav1.ObjectMeta)
}

// UID identifies an object of any Kind.
func UID(object runtime.Object) model.Hash { return uidOf(Meta(object)) }

// uidOf falls back on the name, for a file that was written without UIDs.
func uidOf(meta *metav1.ObjectMeta) model.Hash {
	if meta.UID == "" {
		return model.HashOf(meta.Namespace + "/" + meta.Name)
	}
	return model.HashOf(string(meta.UID))
}

// Object returns what is kept of an object whose Kind has the role Objects or Others.
func Object(kind model.Kind, object runtime.Object, now schedule.Instant) *cluster.Object {
	meta := Meta(object)
	o := &cluster.Object{
		Key: model.KeyOf(meta.Namespace, kind, meta.Name), UID: model.HashOf(string(meta.UID)),
		Created: schedule.At(meta.CreationTimestamp.Time), Deleting: meta.DeletionTimestamp != nil,
	}
	// A Namespace belongs to nothing but itself.
	if owner := controllerOf(meta); owner != nil && kind != model.Namespace {
		o.SetOwner(cluster.Owner{
			Ref: model.Ref{Kind: model.KindAt(owner.APIVersion, owner.Kind), Name: owner.Name},
			UID: model.HashOf(string(owner.UID)),
		})
	}
	template := readController(o, object)
	switch {
	case kind == model.Pod && o.Owner().Kind == model.StatefulSet:
		o.Revision = int64(model.HashOf(meta.Labels[appsv1.ControllerRevisionHashLabelKey]))
	case kind == model.Pod && o.Owner().Kind == model.DaemonSet:
		o.Revision = number(meta.Labels["pod-template-generation"])
	}
	if o.Owned() && (kind == model.Pod || kind == model.ReplicaSet) {
		return o
	}

	if kind.BuiltIn() {
		o.Details = versions(kind, meta, template, now)
	} else {
		o.Details = otherVersions(object, now)
	}
	if !o.Owned() {
		o.Details.Labels = make([]string, 0, 2*len(meta.Labels))
		for _, name := range slices.Sorted(maps.Keys(meta.Labels)) {
			o.Details.Labels = append(o.Details.Labels, name, meta.Labels[name])
		}
	}
	return o
}

// controllerOf passes over a Node: it controls its static Pods' mirrors, and is nothing that a team edits.
func controllerOf(meta *metav1.ObjectMeta) *metav1.OwnerReference {
	if owner := metav1.GetControllerOfNoCopy(meta); owner != nil && owner.Kind != "Node" {
		return owner
	}
	return nil
}

// readController fills in what o wants, and returns its Pod template. That is nil
// for an object that is no built-in controller.
func readController(o *cluster.Object, object runtime.Object) *corev1.PodTemplateSpec {
	wants := func(replicas *int32) {
		o.Wanted = *cmp.Or(replicas, new(int32(1)))
		o.Idle = o.Wanted == 0
	}
	switch w := object.(type) {
	case *appsv1.Deployment:
		wants(w.Spec.Replicas)
		return &w.Spec.Template
	case *appsv1.ReplicaSet:
		wants(w.Spec.Replicas)
		o.Revision = number(cmp.Or(w.Annotations["deployment.kubernetes.io/revision"], w.Annotations["rollout.argoproj.io/revision"]))
		return &w.Spec.Template
	case *appsv1.StatefulSet:
		wants(w.Spec.Replicas)
		o.Revision = int64(model.HashOf(w.Status.UpdateRevision))
		return &w.Spec.Template
	case *appsv1.DaemonSet:
		o.Wanted = w.Status.DesiredNumberScheduled
		o.Revision = number(w.Annotations[appsv1.DeprecatedTemplateGeneration])
		return &w.Spec.Template
	case *corev1.ReplicationController:
		wants(w.Spec.Replicas)
		return w.Spec.Template
	case *batchv1.Job:
		o.Idle = slices.ContainsFunc(w.Status.Conditions, finished)
		if !o.Idle && (w.Spec.Suspend == nil || !*w.Spec.Suspend) {
			o.Wanted = 1
		}
		return &w.Spec.Template
	case *batchv1.CronJob:
		return &w.Spec.JobTemplate.Spec.Template
	default:
		return nil
	}
}

// number is zero for what is no number.
func number(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}

func finished(c batchv1.JobCondition) bool {
	return (c.Type == batchv1.JobComplete || c.Type == batchv1.JobFailed) && c.Status == corev1.ConditionTrue
}

// maxAnnotation leaves out annotations that hold documents, such as the last
// applied configuration.
const maxAnnotation = 1024

// Metadata returns the labels and annotations that routes can match.
func Metadata(meta *metav1.ObjectMeta) model.Metadata {
	annotations := maps.Clone(meta.Annotations)
	maps.DeleteFunc(annotations, func(name, value string) bool {
		return len(value) > maxAnnotation || name == corev1.LastAppliedConfigAnnotation
	})
	return model.Metadata{Labels: meta.Labels, Annotations: annotations}
}
