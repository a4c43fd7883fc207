package decode

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
)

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
	case *constraint:
		last = max(last, o.began())
	case *report:
		for i := range o.Results {
			last = max(last, schedule.At(time.Unix(o.Results[i].Timestamp.Seconds, 0)))
		}
	}
	return last
}
