package events

import (
	"context"
	"log/slog"
	"maps"
	"net/http"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"

	"github.com/violation-exporter/violation-exporter/exporter/violation"
	"github.com/violation-exporter/violation-exporter/sinks"
	"github.com/violation-exporter/violation-exporter/sinks/internal/text"
)

// recheckAfter is how long it is believed that a kind is unknown or forbidden.
const recheckAfter = 10 * time.Minute

// finder looks up a workload's UID, by which kubectl describe and Argo CD
// select its Events.
type finder struct {
	discovery *discovery.DiscoveryClient
	objects   metadata.Interface
	now       func() time.Time
	log       *slog.Logger

	kinds      meta.RESTMapper
	discovered time.Time
	// forbidden holds when each resource was last refused in a namespace.
	forbidden map[place]time.Time
	// logged holds the resources whose refusal has been logged.
	logged map[schema.GroupResource]bool
}

type place struct {
	resource  schema.GroupResource
	namespace string
}

func newFinder(config *rest.Config, client *http.Client, env sinks.Env) (*finder, error) {
	kinds, err := discovery.NewDiscoveryClientForConfigAndClient(config, client)
	if err != nil {
		return nil, err
	}
	objects, err := metadata.NewForConfigAndClient(config, client)
	if err != nil {
		return nil, err
	}
	return &finder{
		discovery: kinds, objects: objects, now: env.Now, log: env.Log,
		forbidden: map[place]time.Time{}, logged: map[schema.GroupResource]bool{},
	}, nil
}

// find returns a reference to the workload of m. It has no UID if the workload
// does not exist, as when its creation was refused, or may not be listed.
func (f *finder) find(ctx context.Context, m *sinks.Message) (corev1.ObjectReference, error) {
	ref := corev1.ObjectReference{Kind: text.Line(m.Workload.Kind), Namespace: m.Namespace, Name: text.Line(m.Workload.Name)}
	mapping, err := f.mapping(ctx, m.Workload)
	if mapping == nil {
		return ref, err
	}
	ref.APIVersion = mapping.GroupVersionKind.GroupVersion().String()
	at := place{resource: mapping.Resource.GroupResource()}
	if mapping.Scope.Name() == meta.RESTScopeNameNamespace {
		at.namespace = m.Namespace
	}
	if ref.Name == "" || f.now().Sub(f.forbidden[at]) < recheckAfter {
		return ref, nil
	}
	// The exporter may list workloads, but not get them.
	options := metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector(metav1.ObjectNameField, ref.Name).String(), Limit: 1}
	list, err := f.objects.Resource(mapping.Resource).Namespace(at.namespace).List(ctx, options)
	switch {
	case apierrors.IsForbidden(err):
		f.forbid(at)
	case apierrors.IsNotFound(err), apierrors.IsMethodNotSupported(err), apierrors.IsBadRequest(err):
	case err != nil:
		return ref, err
	case len(list.Items) > 0:
		ref.UID = list.Items[0].UID
	}
	return ref, nil
}

func (f *finder) forbid(at place) {
	maps.DeleteFunc(f.forbidden, func(_ place, when time.Time) bool { return f.now().Sub(when) >= recheckAfter })
	f.forbidden[at] = f.now()
	if !f.logged[at.resource] {
		f.logged[at.resource] = true
		f.log.Warn("Events on this kind show in kubectl get events, but not in describe until the exporter may list it", "resource", at.resource)
	}
}

// mapping returns nil for a kind that the server does not have.
func (f *finder) mapping(ctx context.Context, workload violation.Ref) (*meta.RESTMapping, error) {
	mapping := f.known(workload)
	if mapping != nil || f.now().Sub(f.discovered) < recheckAfter {
		return mapping, nil
	}
	groups, err := restmapper.GetAPIGroupResourcesWithContext(ctx, f.discovery)
	if err != nil {
		return nil, err
	}
	f.kinds, f.discovered = restmapper.NewDiscoveryRESTMapper(groups), f.now()
	return f.known(workload), nil
}

// known asks by singular name, as kubectl does, so that it also finds a kind
// whose group no source gave.
func (f *finder) known(workload violation.Ref) *meta.RESTMapping {
	if f.kinds == nil {
		return nil
	}
	kind, err := f.kinds.KindFor(schema.GroupVersionResource{Group: workload.Group, Resource: strings.ToLower(workload.Kind)})
	if err != nil {
		return nil
	}
	mapping, _ := f.kinds.RESTMapping(kind.GroupKind(), kind.Version)
	return mapping
}
