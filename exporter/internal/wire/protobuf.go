package wire

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
)

// protobufMagic comes before the envelope, a runtime.Unknown, of each list and object.
var protobufMagic = []byte("k8s\x00")

// The field numbers of apimachinery's generated.proto files. They never change.
const (
	envelopeType, envelopeRaw = 1, 2
	listMetadata, listItem    = 1, 2
	eventKind, eventObject    = 1, 2
	extensionRaw              = 1
	objectMetadata            = 1

	metaName, metaNamespace, metaUID, metaResourceVersion = 1, 3, 5, 6
)

func unmarshalProtobuf(data []byte, into any) error {
	message, ok := into.(interface{ Unmarshal([]byte) error })
	if !ok {
		return fmt.Errorf("%T has no protobuf form", into)
	}
	return message.Unmarshal(data)
}

// nextField splits a message after its first field. value is nil unless that is a string or a message.
func nextField(message []byte) (number protowire.Number, value, rest []byte, err error) {
	number, kind, tagSize := protowire.ConsumeTag(message)
	if tagSize < 0 {
		return 0, nil, nil, malformed("%v", protowire.ParseError(tagSize))
	}
	var size int
	if kind == protowire.BytesType {
		value, size = protowire.ConsumeBytes(message[tagSize:])
	} else {
		size = protowire.ConsumeFieldValue(number, kind, message[tagSize:])
	}
	if size < 0 {
		return 0, nil, nil, malformed("%v", protowire.ParseError(size))
	}
	return number, value, message[tagSize+size:], nil
}

// fieldAt follows a path of field numbers into a message. It is nil if there is no such field.
func fieldAt(message []byte, path ...protowire.Number) []byte {
	for len(path) > 0 {
		number, value, rest, err := nextField(message)
		switch {
		case err != nil:
			return nil
		case number == path[0]:
			message, path = value, path[1:]
		default:
			message = rest
		}
	}
	return message
}

func protobufObject(data []byte) Object {
	o := Object{data: data}
	for metadata := fieldAt(data, objectMetadata); len(metadata) > 0 && o.ResourceVersion == nil; {
		// Decoding reports a fault.
		number, value, rest, _ := nextField(metadata)
		metadata = rest
		switch number {
		case metaName:
			o.Name = value
		case metaNamespace:
			o.Namespace = value
		case metaUID:
			o.UID = value
		case metaResourceVersion:
			o.ResourceVersion = value
		}
	}
	return o
}

// pruneProtobuf appends a message without some fields.
func pruneProtobuf(pruned, message []byte, without []Field) ([]byte, error) {
	for len(message) > 0 {
		number, value, rest, err := nextField(message)
		if err != nil {
			return nil, err
		}
		i := slices.IndexFunc(without, func(f Field) bool { return f.Number == int32(number) })
		switch {
		case i < 0:
			pruned = append(pruned, message[:len(message)-len(rest)]...)
		case without[i].Within != nil:
			pruned = protowire.AppendTag(pruned, number, protowire.BytesType)
			start := len(pruned)
			pruned, err = pruneProtobuf(pruned, value, without[i].Within)
			if err != nil {
				return nil, err
			}
			var length [binary.MaxVarintLen64]byte
			pruned = slices.Insert(pruned, start, protowire.AppendVarint(length[:0], uint64(len(pruned)-start))...)
		}
		message = rest
	}
	return pruned, nil
}

// varint reads a number, and returns how many bytes it took.
func (s *stream) varint() (value, size uint64, err error) {
	for {
		value, n := binary.Uvarint(s.unread())
		if n < 0 {
			return 0, 0, malformed("a number is too long")
		}
		if n > 0 {
			s.position += n
			return value, uint64(n), nil
		}
		if err := s.fill(); err != nil {
			return 0, 0, err
		}
	}
}

// fieldHead reads what comes before a field's value. Envelopes and lists have only strings and messages.
func (s *stream) fieldHead() (number protowire.Number, length, headSize uint64, err error) {
	tag, tagSize, err := s.varint()
	if err != nil {
		return 0, 0, 0, err
	}
	number, kind := protowire.DecodeTag(tag)
	if kind != protowire.BytesType {
		return 0, 0, 0, malformed("field %d of a list is no message", number)
	}
	length, lengthSize, err := s.varint()
	return number, length, tagSize + lengthSize, err
}

func (s *stream) protobufList(each func(*Object)) (metav1.ListMeta, error) {
	s.position += len(protobufMagic)
	var isList bool
	for {
		number, length, _, err := s.fieldHead()
		if err != nil {
			return metav1.ListMeta{}, err
		}
		if number == envelopeRaw && !isList {
			// To take anything else for an empty list would delete every object.
			return metav1.ListMeta{}, malformed("it is no list")
		}
		if number == envelopeRaw {
			return s.protobufItems(length, each)
		}
		value, err := s.take(length)
		if err != nil {
			return metav1.ListMeta{}, err
		}
		// The kind is the last field of the type.
		isList = isList || number == envelopeType && bytes.HasSuffix(value, []byte("List"))
	}
}

// protobufItems reads a list of the given size.
func (s *stream) protobufItems(left uint64, each func(*Object)) (head metav1.ListMeta, err error) {
	var object Object
	for left > 0 {
		number, length, headSize, err := s.fieldHead()
		if err != nil {
			return head, err
		}
		value, err := s.take(length)
		if err != nil {
			return head, err
		}
		if headSize+length > left {
			return head, malformed("an item is longer than its list")
		}
		left -= headSize + length
		switch number {
		case listMetadata:
			if err := head.Unmarshal(value); err != nil {
				return head, malformed("%v", err)
			}
		case listItem:
			object = protobufObject(value)
			each(&object)
		}
	}
	return head, nil
}

func (s *stream) protobufEvent(object *Object) (watch.EventType, error) {
	length, err := s.take(4)
	if err != nil {
		return "", err
	}
	frame, err := s.take(uint64(binary.BigEndian.Uint32(length)))
	if err != nil {
		return "", err
	}
	envelope, ok := bytes.CutPrefix(fieldAt(frame, eventObject, extensionRaw), protobufMagic)
	if !ok {
		return "", malformed("a watch event has no object")
	}
	*object = protobufObject(fieldAt(envelope, envelopeRaw))
	return eventType(fieldAt(frame, eventKind))
}
