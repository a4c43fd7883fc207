package decode

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/violation-exporter/violation-exporter/exporter/internal/wire"
)

// The fields that nothing reads, and that are much of an object. The numbers are those of the API's generated.proto.
var (
	annotations     = wire.Field{Name: "annotations", Number: 12}
	ownerReferences = wire.Field{Name: "ownerReferences", Number: 13}
	managedFields   = wire.Field{Name: "managedFields", Number: 17}
	// Without this list of fields, an entry of managedFields still has the time of a write.
	fieldLists = wire.Field{Number: managedFields.Number, Within: []wire.Field{{Number: 7}}}

	unreadOfEvents      = []wire.Field{metadataWithout(managedFields)}
	unreadOfReports     = []wire.Field{metadataWithout(managedFields, annotations, ownerReferences)}
	unreadOfObjects     = []wire.Field{metadataWithout(fieldLists)}
	unreadOfOwnedPods   = []wire.Field{metadataWithout(managedFields, annotations)}
	unreadOfOwnedSets   = []wire.Field{metadataWithout(managedFields), {Name: "spec", Number: 2, Within: selectorAndTemplate}}
	selectorAndTemplate = []wire.Field{{Name: "selector", Number: 2}, {Name: "template", Number: 3}}
)

func metadataWithout(fields ...wire.Field) wire.Field {
	return wire.Field{Name: "metadata", Number: 1, Within: fields}
}

// Reader decodes what the API server sends of one Kind, without the fields that are not read.
type Reader struct {
	Kind    Kind
	decoder wire.Decoder
	// spent is the last object, if the next can be decoded into its memory.
	spent runtime.Object
}

// Recyclable is a decoded object that can take the next one, which spares the garbage collector.
type Recyclable interface {
	// Recycle empties the object, and keeps the room of its lists.
	Recycle()
}

// maxRecycled keeps a Reader from holding on to a large object.
const maxRecycled = 16 << 10

// Read returns an object, or the reason why it cannot be read. An Event, or a
// Recyclable object, is valid until the next. Its strings stay valid.
func (r *Reader) Read(raw *wire.Object) (runtime.Object, error) {
	switch r.Kind.Role {
	case Events:
		return r.without(raw, unreadOfEvents)
	case Reports:
		return r.without(raw, unreadOfReports)
	case Objects:
		return r.readObject(raw)
	default:
		return r.without(raw, nil)
	}
}

// readObject takes a Pod or a ReplicaSet to have a controller, as most do, and reads it again if not.
func (r *Reader) readObject(raw *wire.Object) (runtime.Object, error) {
	var unread []wire.Field
	switch r.Kind.Name {
	case "Pod":
		unread = unreadOfOwnedPods
	case "ReplicaSet":
		unread = unreadOfOwnedSets
	default:
		return r.without(raw, unreadOfObjects)
	}
	object, err := r.without(raw, unread)
	if err != nil || controllerOf(Meta(object)) != nil {
		return object, err
	}
	return r.without(raw, unreadOfObjects)
}

func (r *Reader) without(raw *wire.Object, unread []wire.Field) (runtime.Object, error) {
	object := r.empty()
	r.spent = nil
	if raw.Size() <= maxRecycled {
		r.spent = object
	}
	return object, r.decoder.Decode(raw, object, unread)
}

// empty returns an object to decode into.
func (r *Reader) empty() runtime.Object {
	switch spent := r.spent.(type) {
	case *corev1.Event:
		clear(spent.Annotations)
		*spent = corev1.Event{ObjectMeta: metav1.ObjectMeta{Annotations: spent.Annotations}}
	case Recyclable:
		spent.Recycle()
	default:
		return r.Kind.New()
	}
	return r.spent
}

// Head returns an object that has only its identity, which is enough to name it or to delete it.
func (r *Reader) Head(raw *wire.Object) runtime.Object {
	object := r.Kind.New()
	*Meta(object) = metav1.ObjectMeta{
		Namespace: string(raw.Namespace), Name: string(raw.Name), UID: types.UID(raw.UID), ResourceVersion: string(raw.ResourceVersion),
	}
	return object
}
