package decode

import (
	"bytes"
	"encoding/json"
	"reflect"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"

	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
	"github.com/violation-exporter/violation-exporter/exporter/internal/wire"
)

// everyField fits each built-in kind, which ignores the parts that it does not have.
const everyField = `{
  "metadata": {
    "namespace": "shop", "name": "api", "uid": "1", "resourceVersion": "9", "generation": 3, "creationTimestamp": "2030-01-01T00:00:00Z",
    "labels": {"pod-template-generation": "4"}, "annotations": {"deployment.kubernetes.io/revision": "2"},
    "managedFields": [{"time": "2030-01-02T00:00:00Z", "fieldsV1": {"f:spec": {}}}, {"time": "2030-01-03T00:00:00Z", "subresource": "status"}]
  },
  "spec": {"replicas": 5, "template": {"spec": {"containers": [{"name": "main"}]}}},
  "status": {"conditions": [{"type": "ReplicaFailure", "status": "True", "message": "denied"}]},
  "message": "denied", "count": 2
}`

// overTheWire returns an object as a Reader has it from a protobuf watch.
func overTheWire(t *testing.T, reader *Reader, object runtime.Object) runtime.Object {
	t.Helper()
	raw, err := runtime.Encode(protobuf.NewSerializer(nil, nil), object)
	if err != nil {
		t.Fatal(err)
	}
	frame, err := (&metav1.WatchEvent{Type: "ADDED", Object: runtime.RawExtension{Raw: raw}}).Marshal()
	if err != nil {
		t.Fatal(err)
	}
	var body bytes.Buffer
	if _, err := protobuf.LengthDelimitedFramer.NewFrameWriter(&body).Write(frame); err != nil {
		t.Fatal(err)
	}
	_, sent, err := wire.NewWatch(&body).Next()
	if err != nil {
		t.Fatal(err)
	}
	read, err := reader.Read(sent)
	if err != nil {
		t.Fatal(err)
	}
	return read
}

func TestFieldsThatAreLeftOutChangeNothingThatIsKept(t *testing.T) {
	now := schedule.At(time.Date(2031, time.January, 1, 0, 0, 0, 0, time.UTC))
	for _, kind := range BuiltIn() {
		for _, owner := range []string{"", "Node", "DaemonSet"} {
			whole := kind.New()
			if err := json.Unmarshal([]byte(everyField), whole); err != nil {
				t.Fatal(err)
			}
			if owner != "" {
				Meta(whole).OwnerReferences = []metav1.OwnerReference{{Kind: owner, Name: "owner", UID: "2", Controller: new(true)}}
			}
			read := overTheWire(t, &Reader{Kind: kind}, whole)
			if managers := Meta(read).ManagedFields; len(managers) > 0 && managers[0].FieldsV1 != nil {
				t.Errorf("%s under %q: the list of managed fields was decoded", kind.Name, owner)
			}
			if event, ok := whole.(*corev1.Event); ok {
				event.ManagedFields = nil
				if !equality.Semantic.DeepEqual(whole, read) {
					t.Error(cmp.Diff(whole, read))
				}
				continue
			}
			if want, got := Object(kind.Model(), whole, now), Object(kind.Model(), read, now); !reflect.DeepEqual(want, got) {
				t.Errorf("%s under %q: got %+v, want %+v", kind.Name, owner, got, want)
			}
		}
	}
}

func TestNothingOfOneEventShowsInTheNext(t *testing.T) {
	reader := &Reader{Kind: NewKind(Events, "", "Event", "events", New[corev1.Event])}
	overTheWire(t, reader, &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{Name: "first", Annotations: map[string]string{"resource_namespace": "shop"}},
		Related:    &corev1.ObjectReference{Name: "api"},
		Series:     &corev1.EventSeries{Count: 7},
	})
	want := &corev1.Event{ObjectMeta: metav1.ObjectMeta{Name: "second"}}
	if got := overTheWire(t, reader, want); !equality.Semantic.DeepEqual(want, got) {
		t.Error(cmp.Diff(want, got))
	}
}
