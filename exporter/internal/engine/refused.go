package engine

import (
	"regexp"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
)

// Refused is what a message says of the object that was refused.
type Refused struct {
	// Kind is zero if the message does not say.
	model.Key
	// GroupGuessed and NamespaceUnknown say what the message leaves out.
	GroupGuessed, NamespaceUnknown bool
}

// ObjectNamer is an engine whose answer names the object that it refuses.
type ObjectNamer interface {
	// RefusedObject reports false for another's denial.
	RefusedObject(d Denial) (Refused, bool)
}

var forbiddenObject = regexp.MustCompile(`([a-z0-9.-]+) "([^"]+)"$`)

// RefusedObject returns what a denial itself says of its object.
func (set Set) RefusedObject(d Denial) Refused {
	for _, e := range set {
		namer, names := e.(ObjectNamer)
		if !names {
			continue
		}
		if refused, mine := namer.RefusedObject(d); mine {
			return refused
		}
	}
	match := forbiddenObject.FindStringSubmatch(d.Preamble)
	if match == nil || d.Webhook != "" {
		return Refused{}
	}
	return Refused{Key: model.KeyOf("", kindsByResource()[match[1]], match[2]), NamespaceUnknown: true}
}

// kindsByResource has Kubernetes' own kinds, by names such as deployments.apps.
var kindsByResource = sync.OnceValue(func() map[string]model.Kind {
	kinds := map[string]model.Kind{}
	for gvk := range scheme.Scheme.AllKnownTypes() {
		plural, _ := meta.UnsafeGuessKindToResource(gvk)
		kinds[plural.GroupResource().String()] = model.KindOf(gvk.Group, gvk.Kind)
	}
	return kinds
})
