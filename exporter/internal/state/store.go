package state

import (
	"context"
	"errors"
)

// Store holds shards by name. It is used by one goroutine at a time.
type Store interface {
	// Load returns every shard, and changes nothing.
	Load(ctx context.Context) (map[string][]byte, error)
	// Claim makes this process the only writer of what Load last returned. It
	// fails if anything was written in between.
	Claim(ctx context.Context) error
	// Names lists the shards without reading them. A store that has itself been deleted is made again.
	Names(ctx context.Context) ([]string, error)
	Put(ctx context.Context, name string, data []byte) error
	Delete(ctx context.Context, name string) error
	// SetAside moves a damaged shard to where a person can find it, and says where.
	SetAside(ctx context.Context, name string, data []byte) (string, error)
}

// ErrDeposed is from a Store that another process has claimed since this one did.
var ErrDeposed = errors.New("another replica has taken over the state")

// errDeleted is from a Put that finds that something else has deleted the shard, or the whole store. The next Put works.
var errDeleted = errors.New("it was deleted")

// headShard is always stored, even when it is empty. It shows that a leader has
// run before, and carries that leader's term.
const headShard = "0000"
