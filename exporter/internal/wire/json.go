package wire

import (
	"bytes"
	"errors"
	"slices"

	jsonv2 "github.com/go-json-experiment/json"
	jsonv1 "github.com/go-json-experiment/json/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
)

// decoding reads as the standard library does. The library that is to replace that one
// takes half the time and makes less garbage, since it shares the strings that repeat.
var decoding = jsonv2.JoinOptions(jsonv1.DefaultOptionsV1(), jsonv1.ReportErrorsWithLegacySemantics(false))

// UnmarshalJSON is the standard library's, but faster. It stops at the first error.
func UnmarshalJSON(data []byte, into any) error { return jsonv2.Unmarshal(data, into, decoding) }

// errEnough ends a scan that has found what it looks for.
var errEnough = errors.New("enough")

// jsonObject takes the next value as an object.
func (s *stream) jsonObject() (Object, error) {
	data, cut, err := s.value()
	if err != nil {
		return Object{}, err
	}
	return identified(data, cut), nil
}

// identified returns the Object that data is, or with cut, is the beginning of.
func identified(data []byte, cut bool) Object {
	o := Object{data: data, json: true, cut: cut}
	inner := stream{buffer: data}
	// Decoding reports a fault.
	_ = inner.members(func(name []byte) error {
		if string(name) != "metadata" {
			return inner.skipValue()
		}
		_ = inner.identity(&o.Identity)
		return errEnough
	})
	return o
}

// identity reads an object's metadata, from a stream that is all in memory.
func (s *stream) identity(id *Identity) error {
	return s.members(func(name []byte) error {
		value, _, err := s.value()
		switch string(name) {
		case "name":
			id.Name = unquoted(value)
		case "namespace":
			id.Namespace = unquoted(value)
		case "uid":
			id.UID = unquoted(value)
		case "resourceVersion":
			id.ResourceVersion = unquoted(value)
		}
		return err
	})
}

// pruneJSON appends an object without some members. It leaves any other value as it is.
func pruneJSON(pruned, object []byte, without []Field) ([]byte, error) {
	if !bytes.HasPrefix(object, []byte("{")) {
		return append(pruned, object...), nil
	}
	s := stream{buffer: object}
	pruned = append(pruned, '{')
	err := s.members(func(name []byte) error {
		value, _, err := s.value()
		i := slices.IndexFunc(without, func(f Field) bool { return f.Name == string(name) })
		if err != nil || i >= 0 && without[i].Within == nil {
			return err
		}
		if pruned[len(pruned)-1] != '{' {
			pruned = append(pruned, ',')
		}
		pruned = append(pruned, '"')
		pruned = append(pruned, name...)
		pruned = append(pruned, '"', ':')
		if i < 0 {
			pruned = append(pruned, value...)
			return nil
		}
		pruned, err = pruneJSON(pruned, value, without[i].Within)
		return err
	})
	return append(pruned, '}'), err
}

func (s *stream) jsonList(each func(*Object)) (head metav1.ListMeta, err error) {
	var hasItems bool
	err = s.members(func(name []byte) error {
		switch string(name) {
		case "items":
			hasItems = true
			return s.jsonItems(each)
		case "metadata":
			data, _, err := s.value()
			if err == nil && UnmarshalJSON(data, &head) != nil {
				return malformed("a list's metadata is %.80q", data)
			}
			return err
		default:
			return s.skipValue()
		}
	})
	if err == nil && !hasItems {
		// To take anything else for an empty list would delete every object.
		err = malformed("it is no list")
	}
	return head, err
}

func (s *stream) jsonItems(each func(*Object)) error {
	next, err := s.peek()
	if err != nil {
		return err
	}
	if next == 'n' {
		// An aggregated server may write null for none.
		return s.skipValue()
	}
	var object Object
	return s.sequence('[', ']', func() error {
		object, err = s.jsonObject()
		if err == nil {
			each(&object)
		}
		return err
	})
}

// jsonEvent takes an event whole before it looks into it, since reading on could overwrite the object.
func (s *stream) jsonEvent(object *Object) (watch.EventType, error) {
	data, cut, err := s.value()
	if err != nil {
		return "", err
	}
	var change []byte
	*object = Object{}
	event := stream{buffer: data}
	err = event.members(func(name []byte) error {
		var err error
		switch {
		case string(name) == "type":
			change, _, err = event.value()
		case string(name) == "object" && cut:
			*object, err = identified(event.unread(), true), errEnough
		case string(name) == "object":
			*object, err = event.jsonObject()
		default:
			err = event.skipValue()
		}
		return err
	})
	if err != nil && !cut || object.data == nil {
		return "", malformed("a watch event is %.80q", data)
	}
	return eventType(unquoted(change))
}
