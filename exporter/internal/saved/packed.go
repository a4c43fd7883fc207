package saved

import (
	"encoding/json"
	"slices"

	"github.com/klauspost/compress/s2"
)

// packed is an object's JSON, compressed. Every object waits in memory until all
// the files have been read, since the order of playing depends on all of them.
type packed []byte

func pack(object json.RawMessage) packed {
	// The encoder's result has room for the worst case.
	return slices.Clone(s2.Encode(nil, object))
}

func unpack[T any](p packed, into T) error {
	object, err := s2.Decode(nil, p)
	if err != nil {
		return err
	}
	return json.Unmarshal(object, into)
}
