package watch

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"path"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"

	"github.com/violation-exporter/violation-exporter/exporter/internal/decode"
)

// client lists and watches each kind in its cheapest form: metadata alone where
// that is enough, protobuf for the other built-in kinds, and for the rest, JSON
// decoded into only the fields that are read.
type client struct {
	rest *rest.RESTClient
	// events has a connection of its own, so that a violation never waits behind
	// a long list. One stream gains nothing from HTTP/2, which costs more to read.
	events *rest.RESTClient
}

func newClient(cfg *rest.Config) (client, error) {
	scheme := runtime.NewScheme()
	kinds := runtime.NewSchemeBuilder(corev1.AddToScheme, appsv1.AddToScheme, batchv1.AddToScheme, metav1.AddMetaToScheme)
	if err := kinds.AddToScheme(scheme); err != nil {
		return client{}, err
	}
	cfg = rest.CopyConfig(cfg)
	cfg.GroupVersion, cfg.NegotiatedSerializer = &corev1.SchemeGroupVersion, serializer.NewCodecFactory(scheme).WithoutConversion()
	shared, err := rest.RESTClientFor(cfg)
	if err != nil {
		return client{}, err
	}
	cfg.NextProtos = []string{"http/1.1"}
	events, err := rest.RESTClientFor(cfg)
	return client{shared, events}, err
}

// endpoint is a kind at the version that the server serves.
type endpoint struct {
	decode.Kind
	version string
}

func (e endpoint) isJSON() bool {
	return e.Role != decode.Objects && e.Role != decode.Others && e.Role != decode.Events
}

func groupPath(group, version string) string {
	if group == "" {
		return path.Join("/api", version)
	}
	return path.Join("/apis", group, version)
}

func (c client) get(ctx context.Context, location string, into runtime.Object) error {
	return unmarshalResult(c.rest.Get().AbsPath(location).Do(ctx), &into)
}

func (c client) request(e endpoint, options metav1.ListOptions) *rest.Request {
	plural, _, _ := strings.Cut(e.Resource, ".")
	location := path.Join(groupPath(e.Group, e.version), plural)
	through := c.rest
	if e.Role == decode.Events {
		through, options.FieldSelector = c.events, "type="+corev1.EventTypeWarning
	}
	accept := runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	if _, partial := e.New().(*metav1.PartialObjectMetadata); partial {
		as := ";as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
		if options.Watch {
			as = ";as=PartialObjectMetadata;g=meta.k8s.io;v=v1"
		}
		accept = runtime.ContentTypeProtobuf + as + "," + runtime.ContentTypeJSON + as
	} else if e.isJSON() {
		accept = runtime.ContentTypeJSON
	}
	return through.Get().AbsPath(location).SetHeader("Accept", accept).
		SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion)
}

// unreadable is an object with a field of a shape that was not expected.
type unreadable struct {
	metav1.PartialObjectMetadata
	err error
}

func (e endpoint) unmarshal(data []byte) runtime.Object {
	object := e.New()
	// An error of this kind does not keep the other fields from being read.
	if err := json.Unmarshal(data, object); err != nil {
		return &unreadable{metav1.PartialObjectMetadata{ObjectMeta: *decode.Meta(object)}, err}
	}
	return object
}

// page hands over the objects of one page of a list.
func (c client) page(ctx context.Context, e endpoint, options metav1.ListOptions, each func(runtime.Object)) (metav1.ListMeta, error) {
	result := c.request(e, options).Do(ctx)
	if e.isJSON() {
		var list struct {
			Metadata metav1.ListMeta
			Items    []json.RawMessage
		}
		err := unmarshalResult(result, &list)
		for _, item := range list.Items {
			each(e.unmarshal(item))
		}
		return list.Metadata, err
	}
	list, err := result.Get()
	if err != nil {
		return metav1.ListMeta{}, err
	}
	head, err := meta.ListAccessor(list)
	if err != nil {
		return metav1.ListMeta{}, err
	}
	return metav1.ListMeta{ResourceVersion: head.GetResourceVersion(), Continue: head.GetContinue()},
		meta.EachListItem(list, func(object runtime.Object) error {
			each(object)
			return nil
		})
}

func unmarshalResult[T any](result rest.Result, into *T) error {
	// Error has the server's own words, which Raw's error lacks.
	if err := result.Error(); err != nil {
		return err
	}
	data, _ := result.Raw()
	return json.Unmarshal(data, into)
}

func (c client) watch(ctx context.Context, e endpoint, options metav1.ListOptions) (watch.Interface, error) {
	options.Watch = true
	if !e.isJSON() {
		return c.request(e, options).Watch(ctx)
	}
	body, err := c.request(e, options).Stream(ctx)
	if err != nil {
		return nil, err
	}
	events := &jsonEvents{endpoint: e, body: body, values: json.NewDecoder(body)}
	return watch.NewStreamWatcherWithLogger(quiet, events, events), nil
}

// jsonEvents decodes a watch's stream.
type jsonEvents struct {
	endpoint
	body   io.Closer
	values *json.Decoder
}

func (j *jsonEvents) Decode() (watch.EventType, runtime.Object, error) {
	var event struct {
		Type   watch.EventType
		Object json.RawMessage
	}
	if err := j.values.Decode(&event); err != nil {
		return "", nil, err
	}
	if event.Type == watch.Error {
		status := &metav1.Status{}
		return event.Type, status, json.Unmarshal(event.Object, status)
	}
	return event.Type, j.unmarshal(event.Object), nil
}

func (j *jsonEvents) Close() { _ = j.body.Close() }

// AsObject implements watch.Reporter.
func (j *jsonEvents) AsObject(err error) runtime.Object {
	return &metav1.Status{Status: metav1.StatusFailure, Message: fmt.Sprintf("read the watch of %s: %v", j.Resource, err)}
}
