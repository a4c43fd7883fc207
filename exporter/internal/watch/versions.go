package watch

import (
	"github.com/cespare/xxhash/v2"

	"github.com/violation-exporter/violation-exporter/exporter/internal/wire"
)

// versions has the resource version at which each object was last read, so that a
// list can pass over what has not changed. It keeps eight bytes of each: half of
// the UID's hash finds a hash of UID and version. Two objects that share a key only
// cause one of them to be read again.
type versions map[uint32]uint32

// stamp returns an object's entry. ok is false for one that has no UID or no version.
func stamp(o *wire.Object) (key, version uint32, ok bool) {
	uid := xxhash.Sum64(o.UID)
	return uint32(uid), uint32((uid ^ xxhash.Sum64(o.ResourceVersion)) >> 32), len(o.UID) > 0 && len(o.ResourceVersion) > 0
}

func (v versions) has(o *wire.Object) bool {
	key, version, ok := stamp(o)
	known, found := v[key]
	return ok && found && known == version
}

func (v versions) add(o *wire.Object) {
	if key, version, ok := stamp(o); ok {
		v[key] = version
	}
}

func (v versions) remove(o *wire.Object) {
	key, _, _ := stamp(o)
	delete(v, key)
}
