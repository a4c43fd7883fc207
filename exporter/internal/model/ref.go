// Package model holds the plain values that the stages hand to each other: a
// reference to an object, a sighting, evidence, and an episode.
package model

import (
	"hash/maphash"
	"strings"
	"unique"

	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

// Kind is a kind of object with its API group. It takes one word of memory, and
// can be compared with ==. The zero Kind stands for none.
type Kind struct{ handle unique.Handle[groupKind] }

type groupKind struct{ group, name string }

// The kinds that every cluster has, and that are always watched.
var (
	Namespace             = KindOf("", "Namespace")
	Pod                   = KindOf("", "Pod")
	ReplicationController = KindOf("", "ReplicationController")
	Event                 = KindOf("", "Event")
	ReplicaSet            = KindOf("apps", "ReplicaSet")
	Deployment            = KindOf("apps", "Deployment")
	StatefulSet           = KindOf("apps", "StatefulSet")
	DaemonSet             = KindOf("apps", "DaemonSet")
	Job                   = KindOf("batch", "Job")
	CronJob               = KindOf("batch", "CronJob")
)

// KindOf returns the kind of this name in an API group.
func KindOf(group, name string) Kind {
	if name == "" {
		return Kind{}
	}
	return Kind{unique.Make(groupKind{group, name})}
}

// GuessKind is for a source that gives no API group. It takes a workload's kind
// to be Kubernetes' own, and any other to be in the core group.
func GuessKind(name string) Kind {
	for _, kind := range [...]Kind{Pod, ReplicaSet, Deployment, StatefulSet, DaemonSet, Job, CronJob} {
		if kind.Name() == name {
			return kind
		}
	}
	return KindOf("", name)
}

// ClusterScoped is for a source that does not say whether an object has a
// namespace. It knows Kubernetes' own kinds, and the custom of naming the others.
func ClusterScoped(kind string) bool {
	switch kind {
	case "Node", "PersistentVolume", "CustomResourceDefinition", "APIService", "CSIDriver",
		"MutatingWebhookConfiguration", "ValidatingWebhookConfiguration",
		"StorageClass", "PriorityClass", "IngressClass", "RuntimeClass", "GatewayClass":
		return true
	default:
		return strings.HasPrefix(kind, "Cluster") && kind != "Cluster"
	}
}

// KindAt returns the kind that an apiVersion and a name stand for. It guesses
// the group if the apiVersion is empty.
func KindAt(apiVersion, name string) Kind {
	if apiVersion == "" {
		return GuessKind(name)
	}
	group, _, grouped := strings.Cut(apiVersion, "/")
	if !grouped {
		group = ""
	}
	return KindOf(group, name)
}

// IsZero reports whether k stands for no kind.
func (k Kind) IsZero() bool { return k == Kind{} }

// BuiltIn reports whether k is one of the kinds that are always watched.
func (k Kind) BuiltIn() bool {
	switch k {
	case Pod, Deployment, ReplicaSet, StatefulSet, DaemonSet, Job, CronJob, ReplicationController, Namespace, Event:
		return true
	default:
		return false
	}
}

// Name is such as Deployment.
func (k Kind) Name() string { return k.value().name }

// Group is empty for the core group.
func (k Kind) Group() string { return k.value().group }

// String is such as Deployment.apps.
func (k Kind) String() string { return strings.TrimSuffix(k.Name()+"."+k.Group(), ".") }

func (k Kind) value() groupKind {
	if k.IsZero() {
		return groupKind{}
	}
	return k.handle.Value()
}

// Ref names an object within a namespace.
type Ref struct {
	Kind Kind
	Name string
}

// RefOf is the reverse of Ref.Public.
func RefOf(r violation.Ref) Ref { return Ref{KindOf(r.Group, r.Kind), r.Name} }

// Public returns the reference as the record has it.
func (r Ref) Public() violation.Ref {
	return violation.Ref{Group: r.Kind.Group(), Kind: r.Kind.Name(), Name: r.Name}
}

var refSeed = maphash.MakeSeed()

// Hash is never zero. It differs between processes, so no tenant can choose two names that share one.
func (r Ref) Hash() Hash {
	return Hash(maphash.String(refSeed, r.Name)+maphash.Comparable(refSeed, r.Kind)) | 1
}

// String is such as Deployment/api.
func (r Ref) String() string { return r.Public().String() }

// Key names an object within a cluster.
type Key struct {
	Namespace string
	Ref
}

// KeyOf returns an object's key. A Namespace is in itself, so that its
// violations go to its own team.
func KeyOf(namespace string, kind Kind, name string) Key {
	if kind == Namespace {
		namespace = name
	}
	return Key{namespace, Ref{kind, name}}
}

// Guessed returns the key as a source that gives no API group would have it.
func (k Key) Guessed() Key {
	k.Kind = GuessKind(k.Kind.Name())
	return k
}
