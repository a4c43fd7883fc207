package decode

import (
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/violation-exporter/violation-exporter/exporter/internal/cluster"
)

// Role is what the objects of a kind are to the pipeline.
type Role uint8

// The roles, in the order in which they are best loaded.
const (
	Objects Role = iota
	Policies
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

func kindOf[T any, P interface {
	*T
	runtime.Object
}](role Role, group, name, plural string) Kind {
	return Kind{
		Group: group, Name: name, Resource: strings.TrimSuffix(plural+"."+group, "."), Role: role,
		New: func() runtime.Object { return P(new(T)) },
	}
}

// BuiltIn returns the kinds that every cluster serves, all at version v1.
func BuiltIn() []Kind {
	return []Kind{
		kindOf[metav1.PartialObjectMetadata](Objects, "", cluster.Namespace, "namespaces"),
		kindOf[metav1.PartialObjectMetadata](Objects, "", cluster.Pod, "pods"),
		kindOf[corev1.ReplicationController](Objects, "", cluster.ReplicationController, "replicationcontrollers"),
		kindOf[appsv1.Deployment](Objects, "apps", cluster.Deployment, "deployments"),
		kindOf[appsv1.ReplicaSet](Objects, "apps", cluster.ReplicaSet, "replicasets"),
		kindOf[appsv1.StatefulSet](Objects, "apps", cluster.StatefulSet, "statefulsets"),
		kindOf[appsv1.DaemonSet](Objects, "apps", cluster.DaemonSet, "daemonsets"),
		kindOf[batchv1.Job](Objects, "batch", cluster.Job, "jobs"),
		kindOf[batchv1.CronJob](Objects, "batch", cluster.CronJob, "cronjobs"),
		kindOf[corev1.Event](Events, "", "Event", "events"),
	}
}

// OptionalGroups returns the API groups in which Optional finds kinds.
func OptionalGroups() []string {
	return []string{
		"constraints.gatekeeper.sh", "kyverno.io", "policies.kyverno.io", "admissionregistration.k8s.io",
		"wgpolicyk8s.io", "openreports.io",
	}
}

// Optional returns a kind of policy or report, if it is one that is read.
func Optional(group, name, plural string) (Kind, bool) {
	switch {
	case group == "constraints.gatekeeper.sh":
		return kindOf[constraint](Policies, group, name, plural), true
	case group == "kyverno.io" && (name == "ClusterPolicy" || name == "Policy"),
		group == "policies.kyverno.io" && strings.HasSuffix(name, "ValidatingPolicy"):
		return kindOf[kyvernoPolicy](Policies, group, name, plural), true
	case group == "admissionregistration.k8s.io" && name == cluster.AdmissionPolicyKind:
		return kindOf[admissionPolicy](Policies, group, name, plural), true
	case (group == "wgpolicyk8s.io" || group == "openreports.io") && strings.HasSuffix(name, "Report"):
		return kindOf[report](Reports, group, name, plural), true
	default:
		return Kind{}, false
	}
}

// document is the head of an object that is decoded from JSON into only the
// fields that are read.
type document struct {
	metav1.TypeMeta
	metav1.ObjectMeta `json:"metadata"`
}

// DeepCopyObject copies the head. Decoded objects are read once and dropped,
// so nothing needs a copy of the rest.
func (d *document) DeepCopyObject() runtime.Object {
	return &document{TypeMeta: d.TypeMeta, ObjectMeta: *d.ObjectMeta.DeepCopy()}
}
