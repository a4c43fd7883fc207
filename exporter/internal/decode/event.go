package decode

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"

	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
)

// Occurrences returns how often an Event has happened, and when it last did.
func Occurrences(e *corev1.Event) (int, schedule.Instant) {
	count, last := e.Count, max(schedule.At(e.LastTimestamp.Time), schedule.At(e.EventTime.Time))
	if e.Series != nil {
		count, last = max(count, e.Series.Count), max(last, schedule.At(e.Series.LastObservedTime.Time))
	}
	return max(int(count), 1), cmp.Or(last, schedule.At(e.FirstTimestamp.Time), schedule.At(e.CreationTimestamp.Time))
}

// About starts a sighting of the object that ref names.
func About(ref *corev1.ObjectReference, namespace string) model.Sighting {
	return model.Sighting{
		Object:       model.KeyOf(namespace, model.KindAt(ref.APIVersion, ref.Kind), ref.Name),
		UID:          model.HashOf(string(ref.UID)),
		GroupGuessed: ref.APIVersion == "",
	}
}
