// Package decode turns API objects into what the cache keeps of them. It knows
// Kubernetes' own kinds, and has the parts that every engine's kinds share.
package decode

import (
	"path"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
)

// Role is what the objects of a kind are to the pipeline.
type Role uint8

// The roles, in the order in which they are best loaded.
const (
	Objects Role = iota
	// Others are Objects of a kind that is not built in, and is watched on demand.
	Others
	Policies
	Exceptions
	// Attachments add to a policy, as a binding or a template does.
	Attachments
	TeamRoutes
	// Releases are those of GitOps controllers.
	Releases
	Reports
	Events
)

// Kind is a kind of API object that the pipeline reads.
type Kind struct {
	Group, Name string
	// Resource is the plural name with its group, such as deployments.apps.
	Resource string
	Role     Role
	// New returns a value to decode an object into.
	New func() runtime.Object
}

// Model returns the kind as references have it.
func (k Kind) Model() model.Kind { return model.KindOf(k.Group, k.Name) }

// New is a Kind's New for the type T.
func New[T any, P interface {
	*T
	runtime.Object
}]() runtime.Object {
	return P(new(T))
}

// NewKind returns a Kind.
func NewKind(role Role, group, name, plural string, newObject func() runtime.Object) Kind {
	return Kind{Group: group, Name: name, Resource: strings.TrimSuffix(plural+"."+group, "."), Role: role, New: newObject}
}

// BuiltIn returns the kinds that every cluster serves, all at version v1.
func BuiltIn() []Kind {
	objects := func(kind model.Kind, plural string, newObject func() runtime.Object) Kind {
		return NewKind(Objects, kind.Group(), kind.Name(), plural, newObject)
	}
	return []Kind{
		objects(model.Namespace, "namespaces", New[metav1.PartialObjectMetadata]),
		objects(model.Pod, "pods", New[metav1.PartialObjectMetadata]),
		objects(model.ReplicationController, "replicationcontrollers", New[corev1.ReplicationController]),
		objects(model.Deployment, "deployments", New[appsv1.Deployment]),
		objects(model.ReplicaSet, "replicasets", New[appsv1.ReplicaSet]),
		objects(model.StatefulSet, "statefulsets", New[appsv1.StatefulSet]),
		objects(model.DaemonSet, "daemonsets", New[appsv1.DaemonSet]),
		objects(model.Job, "jobs", New[batchv1.Job]),
		objects(model.CronJob, "cronjobs", New[batchv1.CronJob]),
		NewKind(Events, "", "Event", "events", New[corev1.Event]),
	}
}

// Watch declares kinds that an add-on may have installed. The declarations drive
// discovery, replay, and a test of the chart's RBAC.
type Watch struct {
	Group string
	// Kinds is a pattern for path.Match, since some engines keep adding kinds.
	Kinds string
	// Resources are the plural names that the ClusterRole must grant.
	Resources []string
	Role      Role
	New       func() runtime.Object
}

// Matches reports whether the Watch declares a kind.
func (w Watch) Matches(group, name string) bool {
	// The patterns are constants, and a test would show one that is malformed.
	matches, _ := path.Match(w.Kinds, name)
	return matches && group == w.Group
}

// Document is the head of an object that is decoded from JSON into only the
// fields that are read.
type Document struct {
	metav1.TypeMeta
	metav1.ObjectMeta `json:"metadata"`
}

// DeepCopyObject copies the head. Decoded objects are read once and dropped,
// so nothing needs a copy of the rest.
func (d *Document) DeepCopyObject() runtime.Object {
	return &Document{TypeMeta: d.TypeMeta, ObjectMeta: *d.ObjectMeta.DeepCopy()}
}
