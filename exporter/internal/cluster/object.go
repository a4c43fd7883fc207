package cluster

import (
	"github.com/cespare/xxhash/v2"

	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

// The kinds of object that are cached.
const (
	Namespace             = "Namespace"
	Pod                   = "Pod"
	ReplicaSet            = "ReplicaSet"
	ReplicationController = "ReplicationController"
	Deployment            = "Deployment"
	StatefulSet           = "StatefulSet"
	DaemonSet             = "DaemonSet"
	Job                   = "Job"
	CronJob               = "CronJob"
)

// Foreign reports whether kind, in the given API group, only shares its name
// with a cached kind, as another project's StatefulSet does.
func Foreign(group, kind string) bool {
	switch kind {
	case Namespace, Pod, ReplicationController:
		return group != ""
	case ReplicaSet, Deployment, StatefulSet, DaemonSet:
		return group != "apps"
	case Job, CronJob:
		return group != "batch"
	default:
		return false
	}
}

// Hash stands for a UID or a spec. Zero is unknown.
type Hash uint64

// HashOf is the same in every process, since the state stores its results.
func HashOf(s string) Hash {
	if s == "" {
		return 0
	}
	return Hash(xxhash.Sum64String(s) | 1)
}

// Key names an object. A Namespace is in itself.
type Key struct {
	Namespace string
	violation.Ref
}

// Owner is an object's controller.
type Owner struct {
	violation.Ref
	UID     Hash
	Foreign bool
}

// Spec identifies one version of what a person wrote. The API does not record
// when a spec was admitted, only times that bound it.
type Spec struct {
	Hash             Hash
	Earliest, Latest schedule.Instant
}

// Object is what is kept of a Namespace, a Pod or a controller.
type Object struct {
	Key
	UID     Hash
	Created schedule.Instant
	Owner   Owner
	// Spec leaves out the number of replicas.
	Spec Spec
	// Revision orders a Deployment's ReplicaSets. For a StatefulSet and its Pods
	// it is a hash of the controller revision.
	Revision int64
	// Idle says that a controller wants no Pods: it is scaled to zero, or finished.
	Idle     bool
	Deleting bool
	// Labels are names and values in turn, and are kept only without an Owner.
	Labels []string
}

// LabelMap returns the labels of o, which may be nil.
func (o *Object) LabelMap() map[string]string {
	if o == nil || len(o.Labels) == 0 {
		return nil
	}
	labels := make(map[string]string, len(o.Labels)/2)
	for i := 0; i < len(o.Labels); i += 2 {
		labels[o.Labels[i]] = o.Labels[i+1]
	}
	return labels
}

// Is reports whether o, which may be nil, can be the object with this UID.
func (o *Object) Is(uid Hash) bool {
	return o != nil && (uid == 0 || o.UID == 0 || o.UID == uid)
}

// Metadata is the labels and annotations that routes can match.
type Metadata struct {
	Labels, Annotations map[string]string
}
