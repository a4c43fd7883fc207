package decode

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/violation-exporter/violation-exporter/exporter/internal/cluster"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

// Meta returns the metadata of an object of any Kind.
func Meta(object runtime.Object) *metav1.ObjectMeta {
	return object.(metav1.ObjectMetaAccessor).GetObjectMeta().(*metav1.ObjectMeta)
}

// UID identifies an object of any Kind.
func UID(object runtime.Object) cluster.Hash { return uidOf(Meta(object)) }

// uidOf falls back on the name, for a file that was written without UIDs.
func uidOf(meta *metav1.ObjectMeta) cluster.Hash {
	if meta.UID == "" {
		return cluster.HashOf(meta.Namespace + "/" + meta.Name)
	}
	return cluster.HashOf(string(meta.UID))
}

// Object returns what is kept of an object whose Kind has the role Objects.
func Object(kind Kind, object runtime.Object, now schedule.Instant) *cluster.Object {
	meta := Meta(object)
	o := &cluster.Object{
		Key: key(meta.Namespace, kind.Name, meta.Name), UID: cluster.HashOf(string(meta.UID)),
		Created: schedule.At(meta.CreationTimestamp.Time), Deleting: meta.DeletionTimestamp != nil,
	}
	// A Node controls its static Pods' mirrors, and is nothing that a team edits.
	// Nor does a Namespace belong to anything but itself.
	if owner := metav1.GetControllerOfNoCopy(meta); owner != nil && owner.Kind != "Node" && kind.Name != cluster.Namespace {
		o.Owner = cluster.Owner{
			Ref: violation.Ref{Kind: owner.Kind, Name: owner.Name},
			UID: cluster.HashOf(string(owner.UID)), Foreign: foreign(owner.APIVersion, owner.Kind),
		}
	} else {
		o.Labels = make([]string, 0, 2*len(meta.Labels))
		for _, name := range slices.Sorted(maps.Keys(meta.Labels)) {
			o.Labels = append(o.Labels, name, meta.Labels[name])
		}
	}

	var template *corev1.PodTemplateSpec
	switch w := object.(type) {
	case *appsv1.Deployment:
		template, o.Idle = &w.Spec.Template, scaledDown(w.Spec.Replicas)
	case *appsv1.ReplicaSet:
		template, o.Idle = &w.Spec.Template, scaledDown(w.Spec.Replicas)
		o.Revision, _ = strconv.ParseInt(cmp.Or(w.Annotations["deployment.kubernetes.io/revision"], w.Annotations["rollout.argoproj.io/revision"]), 10, 64)
	case *appsv1.StatefulSet:
		template, o.Idle = &w.Spec.Template, scaledDown(w.Spec.Replicas)
		o.Revision = int64(cluster.HashOf(w.Status.UpdateRevision))
	case *appsv1.DaemonSet:
		template = &w.Spec.Template
	case *corev1.ReplicationController:
		template, o.Idle = w.Spec.Template, scaledDown(w.Spec.Replicas)
	case *batchv1.Job:
		template, o.Idle = &w.Spec.Template, slices.ContainsFunc(w.Status.Conditions, finished)
	case *batchv1.CronJob:
		template = &w.Spec.JobTemplate.Spec.Template
	}
	var content cluster.Hash
	switch {
	case template != nil:
		// Marshalling fails only for a buffer of the wrong size, and it sizes its own.
		encoded, _ := template.Marshal()
		content = cluster.HashOf(string(encoded))
	case kind.Name == cluster.Namespace:
		m := Metadata(meta)
		content = cluster.HashOf(fmt.Sprint(m.Labels, m.Annotations))
	case o.Owner.Kind == cluster.StatefulSet:
		o.Revision = int64(cluster.HashOf(meta.Labels[appsv1.ControllerRevisionHashLabelKey]))
	}
	o.Spec = spec(meta, content, now)
	return o
}

func scaledDown(replicas *int32) bool { return replicas != nil && *replicas == 0 }

func finished(c batchv1.JobCondition) bool {
	return (c.Type == batchv1.JobComplete || c.Type == batchv1.JobFailed) && c.Status == corev1.ConditionTrue
}

// spec bounds the time of the last edit by the object's creation and by its
// last write, leaving out writes to status and scale.
func spec(meta *metav1.ObjectMeta, content cluster.Hash, now schedule.Instant) cluster.Spec {
	created := min(schedule.At(meta.CreationTimestamp.Time), now)
	var written schedule.Instant
	for _, manager := range meta.ManagedFields {
		if manager.Subresource == "" && manager.Time != nil {
			written = max(written, schedule.At(manager.Time.Time))
		}
	}
	if meta.Generation == 1 {
		written = created
	}
	return cluster.Spec{Hash: (uidOf(meta)*31 + content) | 1, Earliest: created, Latest: min(cmp.Or(written, now), now)}
}

// maxAnnotation leaves out annotations that hold documents, such as the last
// applied configuration.
const maxAnnotation = 1024

// Metadata returns the labels and annotations that routes can match.
func Metadata(meta *metav1.ObjectMeta) cluster.Metadata {
	annotations := maps.Clone(meta.Annotations)
	maps.DeleteFunc(annotations, func(name, value string) bool {
		return len(value) > maxAnnotation || name == corev1.LastAppliedConfigAnnotation
	})
	return cluster.Metadata{Labels: meta.Labels, Annotations: annotations}
}
