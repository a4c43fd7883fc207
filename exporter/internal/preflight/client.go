package preflight

import (
	"context"
	"fmt"
	"path"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/flowcontrol"
)

const (
	// parallel is the most requests that are in flight at once.
	parallel = 16
	// requestTimeout outlasts the 30 s that a webhook may take, so that the API server names the one that hung.
	requestTimeout = 45 * time.Second
	// pageSize is the number of objects that one request lists.
	pageSize = 500
)

// client is the only way to the API server, and each of its writes is a dry run.
type client struct {
	rest *rest.RESTClient
	// groups are the API groups that the server has, the core group among them.
	groups []metav1.APIGroup
	// discovery has a function for each version of those, which fetches its resources once.
	discovery map[schema.GroupVersion]func() ([]metav1.APIResource, error)
}

// connect returns a client that makes at most rate requests a second.
func connect(ctx context.Context, cfg *rest.Config, rate int) (*client, error) {
	cfg = dynamic.ConfigFor(cfg)
	cfg.RateLimiter = flowcontrol.NewTokenBucketRateLimiter(float32(rate), 1)
	cfg.Timeout, cfg.WarningHandler = requestTimeout, rest.NoWarnings{}
	restClient, err := rest.UnversionedRESTClientFor(cfg)
	if err != nil {
		return nil, err
	}
	c := &client{rest: restClient, discovery: map[schema.GroupVersion]func() ([]metav1.APIResource, error){}}
	var list metav1.APIGroupList
	if err := fetch(ctx, c.rest.Get().AbsPath("/apis"), &list); err != nil {
		return nil, err
	}
	core := metav1.GroupVersionForDiscovery{Version: "v1"}
	list.Groups = append(list.Groups, metav1.APIGroup{Versions: []metav1.GroupVersionForDiscovery{core}, PreferredVersion: core})
	c.groups = list.Groups
	for _, group := range c.groups {
		for _, served := range group.Versions {
			version := schema.GroupVersion{Group: group.Name, Version: served.Version}
			c.discovery[version] = sync.OnceValues(func() ([]metav1.APIResource, error) {
				var list metav1.APIResourceList
				err := fetch(ctx, c.rest.Get().AbsPath(prefixOf(version)), &list)
				return list.APIResources, err
			})
		}
	}
	return c, nil
}

// versionsOf returns the served versions of an API group, the preferred one first.
func (c *client) versionsOf(name string) []string {
	var versions []string
	for _, group := range c.groups {
		if group.Name != name {
			continue
		}
		for _, served := range append([]metav1.GroupVersionForDiscovery{group.PreferredVersion}, group.Versions...) {
			versions = append(versions, served.Version)
		}
	}
	return versions
}

func prefixOf(version schema.GroupVersion) string {
	if version.Group == "" {
		return path.Join("/api", version.Version)
	}
	return path.Join("/apis", version.Group, version.Version)
}

func fetch[T any](ctx context.Context, request *rest.Request, into *T) error {
	return decodeResult(request.Do(ctx), into)
}

func decodeResult[T any](result rest.Result, into *T) error {
	// Error has the server's own words, which Raw's error lacks.
	if err := result.Error(); err != nil {
		return err
	}
	data, _ := result.Raw()
	return json.Unmarshal(data, into)
}

// resource is where the objects of a kind are served.
type resource struct {
	schema.GroupVersionResource
	kind       string
	namespaced bool
}

// resources returns those of one version of a group, without subresources.
func (c *client) resources(version schema.GroupVersion) ([]resource, error) {
	discover, served := c.discovery[version]
	if !served {
		return nil, nil
	}
	listed, err := discover()
	if err != nil {
		return nil, fmt.Errorf("discover %s: %w", version, err)
	}
	var found []resource
	for _, r := range listed {
		if !strings.Contains(r.Name, "/") {
			found = append(found, resource{version.WithResource(r.Name), r.Kind, r.Namespaced})
		}
	}
	return found, nil
}

// unknownKindError is a kind that the API server does not serve.
type unknownKindError struct{ schema.GroupVersionKind }

func (e unknownKindError) Error() string {
	return fmt.Sprintf("the cluster serves no kind %q in %q", e.Kind, e.GroupVersion())
}

func (c *client) resourceOf(kind schema.GroupVersionKind) (resource, error) {
	served, err := c.resources(kind.GroupVersion())
	if err != nil {
		return resource{}, err
	}
	for _, r := range served {
		if r.kind == kind.Kind {
			return r, nil
		}
	}
	return resource{}, unknownKindError{kind}
}

// at points a request at a resource, in one namespace or, with the empty one, in all.
func at(request *rest.Request, r resource, namespace string) *rest.Request {
	return request.AbsPath(prefixOf(r.GroupVersion())).NamespaceIfScoped(namespace, r.namespaced && namespace != "").Resource(r.Resource)
}

func (c *client) get(ctx context.Context, r resource, namespace, name string) (*unstructured.Unstructured, error) {
	object := &unstructured.Unstructured{}
	return object, fetch(ctx, at(c.rest.Get(), r, namespace).Name(name), &object.Object)
}

// listing says which objects to list.
type listing struct {
	resource
	namespace, fieldSelector string
	metadataOnly             bool
}

// list hands over the objects a page at a time.
func (c *client) list(ctx context.Context, l listing, each func(*unstructured.Unstructured) error) error {
	options := metav1.ListOptions{Limit: pageSize, FieldSelector: l.fieldSelector}
	for {
		request := at(c.rest.Get(), l.resource, l.namespace).SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion)
		if l.metadataOnly {
			request.SetHeader("Accept", "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1")
		}
		var page unstructured.UnstructuredList
		if err := fetch(ctx, request, &page); err != nil {
			return fmt.Errorf("list %s: %w", l.GroupResource(), err)
		}
		for _, item := range page.Items {
			item.SetManagedFields(nil)
			if err := each(&item); err != nil {
				return err
			}
		}
		options.Continue = page.GetContinue()
		if options.Continue == "" {
			return nil
		}
	}
}

// answer is the API server's reply to a dry run.
type answer struct {
	// admitted is the object as it would be stored, with defaults and mutations. It is nil after an error.
	admitted *unstructured.Unstructured
	warnings []string
	err      error
}

func (c *client) create(ctx context.Context, r resource, object *unstructured.Unstructured) answer {
	return dryRun(ctx, at(c.rest.Post(), r, object.GetNamespace()).SetHeader("Content-Type", "application/json"), object.Object)
}

// merge is a server-side apply, which keeps each stored field that object does not name.
func (c *client) merge(ctx context.Context, r resource, object *unstructured.Unstructured) answer {
	request := at(c.rest.Patch(types.ApplyPatchType), r, object.GetNamespace()).Name(object.GetName())
	return dryRun(ctx, request.Param("force", "true"), object.Object)
}

// replace updates the stored object to have the labels, annotations and top-level
// fields of object. Unlike an update, a patch needs no right to read.
func (c *client) replace(ctx context.Context, r resource, object *unstructured.Unstructured) answer {
	type operation struct {
		Op    string `json:"op"`
		Path  string `json:"path"`
		Value any    `json:"value"`
	}
	patch := []operation{{"add", "/metadata/labels", object.GetLabels()}, {"add", "/metadata/annotations", object.GetAnnotations()}}
	for field, value := range object.Object {
		if field != "metadata" {
			patch = append(patch, operation{"add", "/" + pointerEscaper.Replace(field), value})
		}
	}
	return dryRun(ctx, at(c.rest.Patch(types.JSONPatchType), r, object.GetNamespace()).Name(object.GetName()), patch)
}

var pointerEscaper = strings.NewReplacer("~", "~0", "/", "~1")

func dryRun[T any](ctx context.Context, request *rest.Request, body T) answer {
	data, err := json.Marshal(body)
	if err != nil {
		return answer{err: err}
	}
	result := request.Param("dryRun", metav1.DryRunAll).Param("fieldManager", "violation-exporter").Body(data).Do(ctx)
	var a answer
	for _, warning := range result.Warnings() {
		a.warnings = append(a.warnings, warning.Text)
	}
	admitted := &unstructured.Unstructured{}
	a.err = decodeResult(result, &admitted.Object)
	if a.err == nil {
		a.admitted = admitted
	}
	return a
}
