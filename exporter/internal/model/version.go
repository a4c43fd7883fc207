package model

import (
	"github.com/cespare/xxhash/v2"

	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
)

// Hash stands for a UID, or for the content of something. Zero is unknown.
type Hash uint64

// Earlier stands for a version that was never seen, and that is known to have
// been replaced. It is even, so HashOf never returns it.
const Earlier Hash = 2

// HashOf is the same in every process, since the state stores its results.
func HashOf(s string) Hash {
	if s == "" {
		return 0
	}
	return Hash(xxhash.Sum64String(s) | 1)
}

// With returns a hash of h and another, in that order.
func (h Hash) With(other Hash) Hash { return (h*31 + other) | 1 }

// Version is one version of a spec or a policy. The API does not record when it
// was written, only times that bound that: not before Earliest, not after Latest.
type Version struct {
	Hash             Hash
	Earliest, Latest schedule.Instant
}
