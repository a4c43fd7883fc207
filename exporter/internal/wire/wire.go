// Package wire reads the API server's lists and watches, in protobuf or JSON, one
// object at a time. client-go decodes a whole page at once, so its memory would
// grow with what tenants write, and it cannot pass over an object that has not changed.
package wire

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
)

// maxObject is ten times what etcd stores by default, since JSON's escapes can take six bytes for one.
const maxObject = 16 << 20

var (
	// ErrMalformed is for a stream that is no list or watch. Other errors are the connection's.
	ErrMalformed = errors.New("the API server's answer cannot be read")

	errTooLarge = fmt.Errorf("it is larger than %d MiB", maxObject>>20)
)

func malformed(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrMalformed, fmt.Sprintf(format, args...))
}

// Object is an object that has not been decoded. It is valid until the next is read.
type Object struct {
	Identity
	data []byte
	json bool
	// cut says that data is only the beginning of an object that is too large.
	cut bool
}

// Identity is the part of an object's metadata that is read without decoding.
type Identity struct{ Namespace, Name, UID, ResourceVersion []byte }

// Size returns how many bytes of the object were kept.
func (o *Object) Size() int { return len(o.data) }

// Field names a field in either format. With Within, it stands for those of its own fields.
type Field struct {
	Name   string
	Number int32
	Within []Field
}

// Decoder decodes objects. Its zero value is ready, and it is for one goroutine.
type Decoder struct{ scratch []byte }

// Decode fills in all but some fields of into. If o is protobuf, into must be one of the API's own types.
func (d *Decoder) Decode(o *Object, into any, without []Field) error {
	if o.cut {
		return errTooLarge
	}
	data, prune, unmarshal := o.data, pruneProtobuf, unmarshalProtobuf
	if o.json {
		prune, unmarshal = pruneJSON, UnmarshalJSON
	}
	if len(without) > 0 {
		var err error
		d.scratch, err = prune(d.scratch[:0], data, without)
		if err != nil {
			return err
		}
		data = d.scratch
	}
	err := unmarshal(data, into)
	if cap(d.scratch) > listBuffer {
		// A Decoder lasts as long as its watch, and one large object must not cost it for good.
		d.scratch = nil
	}
	return err
}

// ReadList hands over the objects of one page of a list. Unless the error is nil, there may have been more.
func ReadList(body io.Reader, each func(*Object)) (metav1.ListMeta, error) {
	s := newStream(body, listBuffer)
	read := s.jsonList
	if err := s.need(len(protobufMagic)); err != nil {
		return metav1.ListMeta{}, err
	}
	if bytes.HasPrefix(s.unread(), protobufMagic) {
		read = s.protobufList
	}
	head, err := read(each)
	if err == nil {
		// A connection is used again only if it was read to its end.
		_, _ = io.CopyN(io.Discard, body, listBuffer)
	}
	return head, err
}

// Watch reads the events of a watch.
type Watch struct {
	stream *stream
	object Object
}

// NewWatch returns the Watch of a response's body.
func NewWatch(body io.Reader) *Watch { return &Watch{stream: newStream(body, watchBuffer)} }

// Next waits for an event. At the end of the body, the error is io.ErrUnexpectedEOF.
func (w *Watch) Next() (watch.EventType, *Object, error) {
	if err := w.stream.need(1); err != nil {
		return "", nil, err
	}
	// A protobuf frame begins with the high byte of its length, which is no text.
	read := w.stream.jsonEvent
	if w.stream.unread()[0] < '\t' {
		read = w.stream.protobufEvent
	}
	change, err := read(&w.object)
	return change, &w.object, err
}

// eventType returns a constant, so that an event allocates nothing.
func eventType(name []byte) (watch.EventType, error) {
	for _, known := range [...]watch.EventType{watch.Added, watch.Modified, watch.Deleted, watch.Bookmark, watch.Error} {
		if string(name) == string(known) {
			return known, nil
		}
	}
	return "", malformed("a watch event of type %.40q", name)
}
