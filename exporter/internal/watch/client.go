package watch

import (
	"context"
	"encoding/json"
	"io"
	"path"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"

	"github.com/violation-exporter/violation-exporter/exporter/internal/decode"
	"github.com/violation-exporter/violation-exporter/exporter/internal/wire"
)

// client lists and watches each kind in its cheapest form: metadata alone where
// that is enough, protobuf for the other built-in kinds, and for the rest, JSON
// decoded into only the fields that are read.
type client struct {
	rest *rest.RESTClient
	// alone gives a request a connection of its own. It is for Events, so that a violation
	// waits behind nothing, and for long lists, since HTTP/2 costs more to read.
	alone *rest.RESTClient
}

func newClient(cfg *rest.Config) (client, error) {
	// client-go decodes only the Status of an error.
	scheme := runtime.NewScheme()
	metav1.AddToGroupVersion(scheme, corev1.SchemeGroupVersion)
	cfg = rest.CopyConfig(cfg)
	// To inflate a list costs more than all else that is done with an unchanged object.
	cfg.DisableCompression = true
	cfg.GroupVersion, cfg.NegotiatedSerializer = &corev1.SchemeGroupVersion, serializer.NewCodecFactory(scheme).WithoutConversion()
	shared, err := rest.RESTClientFor(cfg)
	if err != nil {
		return client{}, err
	}
	cfg.NextProtos = []string{"http/1.1"}
	alone, err := rest.RESTClientFor(cfg)
	return client{shared, alone}, err
}

// endpoint is a kind at the version that the server serves.
type endpoint struct {
	decode.Kind
	version string
}

func (e endpoint) isJSON() bool {
	return e.Role != decode.Objects && e.Role != decode.Others && e.Role != decode.Events
}

func (e endpoint) isMetadata() bool {
	_, partial := e.New().(*metav1.PartialObjectMetadata)
	return partial
}

// metadata returns the endpoint of the same objects' metadata.
func (e endpoint) metadata() endpoint {
	e.New = decode.New[metav1.PartialObjectMetadata]
	return e
}

func groupPath(group, version string) string {
	if group == "" {
		return path.Join("/api", version)
	}
	return path.Join("/apis", group, version)
}

func (c client) get(ctx context.Context, location string, into runtime.Object) error {
	result := c.rest.Get().AbsPath(location).Do(ctx)
	// Error has the server's own words, which Raw's error lacks.
	if err := result.Error(); err != nil {
		return err
	}
	data, _ := result.Raw()
	return json.Unmarshal(data, into)
}

func (c client) request(e endpoint, options metav1.ListOptions) *rest.Request {
	plural, _, _ := strings.Cut(e.Resource, ".")
	location := path.Join(groupPath(e.Group, e.version), plural)
	through := c.rest
	if e.Role == decode.Events || options.Continue != "" {
		through = c.alone
	}
	if e.Role == decode.Events {
		options.FieldSelector = "type=" + corev1.EventTypeWarning
	}
	accept := runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	if e.isMetadata() {
		as := ";as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
		if options.Watch {
			as = ";as=PartialObjectMetadata;g=meta.k8s.io;v=v1"
		}
		// An aggregated server may have only whole objects.
		accept = runtime.ContentTypeProtobuf + as + "," + runtime.ContentTypeJSON + as + "," + runtime.ContentTypeJSON
	} else if e.isJSON() {
		accept = runtime.ContentTypeJSON
	}
	return through.Get().AbsPath(location).SetHeader("Accept", accept).
		SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion)
}

// page hands over the objects of one page of a list.
func (c client) page(ctx context.Context, e endpoint, options metav1.ListOptions, each func(*wire.Object)) (metav1.ListMeta, error) {
	body, err := c.request(e, options).Stream(ctx)
	if err != nil {
		return metav1.ListMeta{}, err
	}
	defer body.Close()
	return wire.ReadList(body, each)
}

// watch opens a watch of what has happened since a resource version.
func (c client) watch(ctx context.Context, e endpoint, version string, seconds int64) (io.ReadCloser, error) {
	options := metav1.ListOptions{Watch: true, ResourceVersion: version, TimeoutSeconds: &seconds, AllowWatchBookmarks: true}
	return c.request(e, options).Stream(ctx)
}
