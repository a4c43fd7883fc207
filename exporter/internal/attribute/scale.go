package attribute

import "github.com/violation-exporter/violation-exporter/exporter/internal/model"

var scalable = []model.Kind{model.Deployment, model.StatefulSet, model.ReplicaSet, model.ReplicationController}

// isScale reports whether a sighting is of a request to a workload's scale subresource.
func isScale(s *model.Sighting) bool {
	return s.Object.Kind.Name() == "Scale" && (s.GroupGuessed || s.Object.Kind.Group() == "autoscaling")
}

// toScaled makes the sighting of a Scale one of the workload that it is a view
// of. The two have the same name and UID.
func (a *Attributor) toScaled(s *model.Sighting) {
	for _, kind := range scalable {
		if o := a.cache.Get(s.Object.Namespace, model.Ref{Kind: kind, Name: s.Object.Name}); o.Is(s.UID) {
			s.Object, s.GroupGuessed, s.Indirect = o.Key, false, true
			return
		}
	}
}
