package decode

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
)

// Timed is a decoded object whose body has times, as an audit's or a report's does.
type Timed interface {
	// Latest returns the last of them, or zero.
	Latest() schedule.Instant
}

// Latest returns the last time that an object mentions, or zero. It is the
// clock of a file that has no other.
func Latest(object runtime.Object) schedule.Instant {
	meta := Meta(object)
	last := schedule.At(meta.CreationTimestamp.Time)
	for _, manager := range meta.ManagedFields {
		if manager.Time != nil {
			last = max(last, schedule.At(manager.Time.Time))
		}
	}
	switch o := object.(type) {
	case *corev1.Event:
		_, at := Occurrences(o)
		last = max(last, at)
	case Timed:
		last = max(last, o.Latest())
	}
	return last
}
