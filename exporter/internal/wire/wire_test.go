package wire

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
)

// format encodes with the libraries that the API server uses.
type format struct {
	encode func(runtime.Object) ([]byte, error)
	event  func(metav1.WatchEvent) ([]byte, error)
}

var formats = map[string]format{
	"json": {
		func(o runtime.Object) ([]byte, error) { return json.Marshal(o) },
		func(e metav1.WatchEvent) ([]byte, error) { return json.Marshal(e) },
	},
	"indented json": {
		func(o runtime.Object) ([]byte, error) { return json.MarshalIndent(o, "\r", "\t ") },
		func(e metav1.WatchEvent) ([]byte, error) {
			data, err := json.MarshalIndent(e, "", " ")
			return append(data, '\n'), err
		},
	},
	"protobuf": {
		func(o runtime.Object) ([]byte, error) { return runtime.Encode(protobuf.NewSerializer(nil, nil), o) },
		func(e metav1.WatchEvent) ([]byte, error) {
			var framed bytes.Buffer
			frame, err := e.Marshal()
			if err == nil {
				_, err = protobuf.LengthDelimitedFramer.NewFrameWriter(&framed).Write(frame)
			}
			return framed.Bytes(), err
		},
	},
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (f format) list(events ...corev1.Event) []byte {
	return must(f.encode(&corev1.EventList{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "EventList"},
		ListMeta: metav1.ListMeta{ResourceVersion: "7", Continue: "next"}, Items: events,
	}))
}

func (f format) watch(events ...corev1.Event) []byte {
	var body []byte
	for i := range events {
		body = append(body, must(f.event(metav1.WatchEvent{Type: "MODIFIED", Object: runtime.RawExtension{Raw: must(f.encode(&events[i]))}}))...)
	}
	return body
}

// randomEvents have text that looks like JSON's own syntax.
func randomEvents(random *rand.Rand, n int) []corev1.Event {
	text := func(parts int) string {
		words := []string{`"`, `\`, `\\`, "{", "}", "[", "]", ",", ":", " ", "\n", "<", "é", "a", `"uid":"x"`, "metadata"}
		var b strings.Builder
		for range random.IntN(parts) {
			b.WriteString(words[random.IntN(len(words))])
		}
		return b.String()
	}
	var events []corev1.Event
	for i := range n {
		events = append(events, corev1.Event{
			ObjectMeta: metav1.ObjectMeta{
				Namespace: "shop", Name: fmt.Sprint("e", i), UID: types.UID(fmt.Sprint("u", i)), ResourceVersion: fmt.Sprint(100 + i),
				Annotations:   map[string]string{"uid": text(9), text(5) + "k": text(9)},
				ManagedFields: []metav1.ManagedFieldsEntry{{Manager: text(200), Subresource: "status"}},
			},
			InvolvedObject: corev1.ObjectReference{Name: "other", UID: "other"},
			Message:        text(1 << random.IntN(14)), Count: random.Int32(),
		})
	}
	return events
}

// ragged returns its data in pieces of any size.
type ragged struct {
	io.Reader
	random *rand.Rand
}

func (r ragged) Read(p []byte) (int, error) {
	return r.Reader.Read(p[:min(len(p), 1+r.random.IntN(1<<r.random.IntN(13)))])
}

func identity(o *Object) string {
	return fmt.Sprintf("%s/%s %s %s", o.Namespace, o.Name, o.UID, o.ResourceVersion)
}

func TestObjectsArriveAsTheyWereEncoded(t *testing.T) {
	without := []Field{
		{Name: "metadata", Number: 1, Within: []Field{{Name: "managedFields", Number: 17}}},
		{Name: "involvedObject", Number: 2, Within: []Field{{Name: "name", Number: 3}}},
	}
	for name, f := range formats {
		for seed := range uint64(15) {
			random := rand.New(rand.NewPCG(seed, 0))
			events := randomEvents(random, random.IntN(12))
			var decoder Decoder
			var read int
			check := func(o *Object) {
				want := events[read%len(events)]
				read++
				var whole, pruned corev1.Event
				if err := errors.Join(decoder.Decode(o, &whole, nil), decoder.Decode(o, &pruned, without)); err != nil {
					t.Fatalf("%s, seed %d: %v", name, seed, err)
				}
				diff := cmp.Diff(want, whole) + cmp.Diff(fmt.Sprintf("shop/%s %s %s", want.Name, want.UID, want.ResourceVersion), identity(o))
				want.ManagedFields, want.InvolvedObject.Name = nil, ""
				diff += cmp.Diff(want, pruned)
				if diff != "" {
					t.Fatalf("%s, seed %d:\n%s", name, seed, diff)
				}
			}

			head, err := ReadList(ragged{bytes.NewReader(f.list(events...)), random}, check)
			if err != nil || head.Continue != "next" || head.ResourceVersion != "7" || read != len(events) {
				t.Fatalf("%s, seed %d: %d of %d objects, %+v, %v", name, seed, read, len(events), head, err)
			}
			w := NewWatch(ragged{bytes.NewReader(f.watch(events...)), random})
			for range events {
				change, object, err := w.Next()
				if change != watch.Modified || err != nil {
					t.Fatalf("%s, seed %d: %q, %v", name, seed, change, err)
				}
				check(object)
			}
			if _, _, err := w.Next(); !errors.Is(err, io.ErrUnexpectedEOF) {
				t.Fatalf("%s, seed %d: the end is %v", name, seed, err)
			}
		}
	}
}

// A list that is taken for whole deletes what it lacks.
func TestListThatIsCutShortIsAnError(t *testing.T) {
	events := []corev1.Event{{Message: "first"}, {Message: "second"}}
	for name, f := range formats {
		body := f.list(events...)
		for size := range body {
			var read int
			head, err := ReadList(bytes.NewReader(body[:size]), func(*Object) { read++ })
			if err == nil && (read != len(events) || head.Continue != "next") {
				t.Errorf("%s: %d of %d bytes pass for a list of %d", name, size, len(body), read)
			}
		}
	}
}

func TestWhatIsNoListIsRefused(t *testing.T) {
	status := &metav1.Status{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}}
	for _, body := range []string{
		"<html>Sign in</html>", `{"items":[{},]}`, `{"items":[{} {}]}`, `{"items":{}}`, `{"items":[],"metadata":3}`,
		string(must(formats["json"].encode(status))), string(must(formats["protobuf"].encode(status))),
	} {
		if _, err := ReadList(strings.NewReader(body), func(*Object) {}); !errors.Is(err, ErrMalformed) {
			t.Errorf("%q: the error is %v", body, err)
		}
	}
	for _, body := range []string{"<html>\n", `{"type":"ADDED"}`, `{"type":"MOVED","object":{}}`, "\x00\x00\x00\x02\x0a\x00", "\x08\x00\x00\x00"} {
		if _, _, err := NewWatch(strings.NewReader(body)).Next(); !errors.Is(err, ErrMalformed) {
			t.Errorf("the watch %q: the error is %v", body, err)
		}
	}
}

func TestDamagedInputCausesNoPanic(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	events := []corev1.Event{{ObjectMeta: metav1.ObjectMeta{Name: "a", UID: "b", Labels: map[string]string{"c": `"`}}, Message: "d"}, {}}
	var decoder Decoder
	decode := func(o *Object) {
		_ = decoder.Decode(o, &corev1.Event{}, []Field{{Name: "metadata", Number: 1, Within: []Field{{Name: "uid", Number: 5}}}})
	}
	for _, name := range []string{"json", "protobuf"} {
		for _, whole := range [][]byte{formats[name].list(events...), formats[name].watch(events...)} {
			for range 2000 {
				body := bytes.Clone(whole)
				body[random.IntN(len(body))] = byte(random.IntN(256))
				body[random.IntN(len(body))] = `"\{}[],`[random.IntN(7)]
				_, _ = ReadList(bytes.NewReader(body), decode)
				if _, object, err := NewWatch(bytes.NewReader(body)).Next(); err == nil {
					decode(object)
				}
			}
		}
	}
}

func TestListIsReadOneObjectAtATime(t *testing.T) {
	const size = 200 << 10
	events := make([]corev1.Event, 40)
	for i := range events {
		events[i].Message = strings.Repeat("x", size)
	}
	for name, f := range formats {
		body := bytes.NewReader(f.list(events...))
		var handled int
		_, err := ReadList(body, func(o *Object) {
			handled += o.Size()
			if ahead := int(body.Size()) - body.Len() - handled; ahead > 2*size {
				t.Fatalf("%s: %d bytes are read ahead", name, ahead)
			}
		})
		if err != nil || handled < len(events)*size {
			t.Errorf("%s: %d bytes, %v", name, handled, err)
		}
	}
}

func TestObjectThatIsTooLargeHidesNoOther(t *testing.T) {
	large := `{"metadata":{"name":"large","uid":"1"},"message":"` + strings.Repeat("x", maxObject) + `"}`
	small := `{"metadata":{"name":"small","uid":"2"}}`
	var got []string
	note := func(o *Object) {
		got = append(got, fmt.Sprint(identity(o), new(Decoder).Decode(o, &corev1.Event{}, nil)))
	}
	if _, err := ReadList(strings.NewReader(`{"items":[`+large+","+small+"]}"), note); err != nil {
		t.Fatal(err)
	}
	w := NewWatch(iotest.DataErrReader(strings.NewReader(`{"type":"ADDED","object":` + large + `}{"type":"ADDED","object":` + small + "}")))
	for range 2 {
		_, object, err := w.Next()
		if err != nil {
			t.Fatal(err)
		}
		note(object)
	}
	want := []string{"/large 1 it is larger than 16 MiB", "/small 2 <nil>"}
	if diff := cmp.Diff(append(want, want...), got); diff != "" {
		t.Error(diff)
	}
}
