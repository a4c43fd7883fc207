package deliver

import (
	"maps"
	"slices"
)

// Routed reports whether the entry's FinalRoutes are routes of the present tree. Those
// of one that has ended keep only their ID, name and receiver.
func (e *Entry) Routed() bool { return e.routed }

// DeliveredLabels returns the route labels that the entry's destinations were to
// get. Where two differ, the first one's value counts. The caller must not change the map.
func (e *Entry) DeliveredLabels() map[string]string {
	var merged map[string]string
	for _, d := range slices.Backward(e.deliveries) {
		labels := d.labels
		if labels == nil {
			labels = d.ackedLabels
		}
		if len(merged) == 0 {
			merged = labels
		} else if len(labels) > 0 && !maps.Equal(merged, labels) {
			merged = maps.Clone(merged)
			maps.Copy(merged, labels)
		}
	}
	return merged
}

type labelsKey struct {
	namespace string
	dest      *destination
}

// maxSharedLabels bounds Ledger.lastLabels, since namespaces come and go.
const maxSharedLabels = 50_000

// sharedLabels returns the last labels of the same namespace and destination, if
// they are equal. A map for each violation would take more than its delivery.
func (l *Ledger) sharedLabels(d *delivery, labels map[string]string) map[string]string {
	if len(labels) == 0 {
		return labels
	}
	key := labelsKey{d.entry.Episode.Namespace, d.dest}
	if last := l.lastLabels[key]; maps.Equal(last, labels) {
		return last
	}
	if len(l.lastLabels) >= maxSharedLabels {
		clear(l.lastLabels)
	}
	l.lastLabels[key] = labels
	return labels
}
