package decode

import (
	"cmp"
	"maps"
	"runtime/debug"
	"sync"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/violation-exporter/violation-exporter/exporter/internal/cluster"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
)

// HashScheme names the way in which this build hashes specs. Another version of
// the API's types can encode the same template differently, so hashes are
// compared only within one scheme. Change the prefix with any change to this file.
var HashScheme = sync.OnceValue(func() string {
	const prefix = "1"
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, module := range build.Deps {
			if module.Path == "k8s.io/api" {
				return prefix + "/" + module.Version
			}
		}
	}
	return prefix
})

// versions tells what a person has written of an object from what they wrote before.
// template is nil for an object that is no built-in controller.
func versions(kind model.Kind, meta *metav1.ObjectMeta, template *corev1.PodTemplateSpec, now schedule.Instant) *cluster.Details {
	metadata := hashMap(meta.Labels).With(hashMap(meta.Annotations))
	// The generation also counts scaling, so the time of the last write is the better sign of an edit.
	edits := model.Hash(cmp.Or(int64(lastWrite(meta)), meta.Generation))
	whole := metadata.With(edits)

	var spec model.Hash
	switch {
	case template != nil:
		spec = hashTemplate(template)
	case kind == model.Namespace:
		spec, whole = metadata, metadata
	case meta.Generation > 0:
		spec = uidOf(meta).With(model.Hash(meta.Generation))
	case len(meta.ManagedFields) > 0 || kind == model.Pod:
		spec = uidOf(meta).With(whole)
	default:
		// A saved object may have neither a generation nor a record of its writes.
		spec = uidOf(meta).With(model.HashOf(meta.ResourceVersion))
	}
	return &cluster.Details{Spec: specVersion(meta, spec, now), Whole: wholeVersion(meta, spec.With(whole), now)}
}

// hashTemplate is zero for a template that has been left out, as in a trimmed file.
func hashTemplate(template *corev1.PodTemplateSpec) model.Hash {
	if len(template.Spec.Containers) == 0 {
		return 0
	}
	// These differ between the runs of one CronJob.
	labels := maps.Clone(template.Labels)
	for _, generated := range [...]string{batchv1.ControllerUidLabel, batchv1.JobNameLabel, "controller-uid", "job-name"} {
		delete(labels, generated)
	}
	// Marshalling fails only for a buffer of the wrong size, and it sizes its own.
	encoded, _ := template.Spec.Marshal()
	return model.HashOf(string(encoded)).With(hashMap(labels)).With(hashMap(template.Annotations))
}

// hashMap adds up its entries, so that their order does not matter.
func hashMap(entries map[string]string) model.Hash {
	var sum model.Hash
	for name, value := range entries {
		// The Deployment controller writes the first, and kubectl the second, with no change by anyone.
		if name != "deployment.kubernetes.io/revision" && name != corev1.LastAppliedConfigAnnotation {
			sum += model.HashOf(name + "=" + value)
		}
	}
	return sum
}

// lastWrite leaves out writes to status and scale. It is zero if the object does not say.
func lastWrite(meta *metav1.ObjectMeta) schedule.Instant {
	var written schedule.Instant
	for _, manager := range meta.ManagedFields {
		if manager.Subresource == "" && manager.Time != nil {
			written = max(written, schedule.At(manager.Time.Time))
		}
	}
	return written
}

// wholeVersion bounds the time of the last edit by the object's creation and by its last write.
func wholeVersion(meta *metav1.ObjectMeta, hash model.Hash, now schedule.Instant) model.Version {
	created := min(schedule.At(meta.CreationTimestamp.Time), now)
	return model.Version{Hash: hash, Earliest: created, Latest: min(cmp.Or(lastWrite(meta), now), now)}
}

// specVersion knows, too, that a spec of the first generation is as it was created.
func specVersion(meta *metav1.ObjectMeta, hash model.Hash, now schedule.Instant) model.Version {
	version := wholeVersion(meta, hash, now)
	if meta.Generation == 1 && version.Earliest != 0 {
		version.Latest = version.Earliest
	}
	return version
}
