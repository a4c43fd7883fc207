package state

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"
)

// Loaded is a store's content.
type Loaded struct {
	shards []*loadedShard
	// recordsOf counts the records of each violation.
	recordsOf map[violationHash]int32
}

type loadedShard struct {
	name string
	data []byte
	// damage is set by Restore.
	damage error
}

// Load reads the store and hands it to use, which calls Restore. Meanwhile it claims
// the store, so after an error nothing that was restored may be used. It sets damaged
// shards aside, and changes nothing if any has a newer format.
//
// resumed says that a leader has run before, and that all it knew is known.
func (k *Keeper) Load(ctx context.Context, use func(*Loaded) error) (resumed bool, err error) {
	loaded, err := k.read(ctx)
	if err != nil {
		return false, err
	}
	// The claim mostly waits for the API server.
	var claim errgroup.Group
	claim.Go(func() error { return k.Store.Claim(ctx) })
	loaded.countRecords()
	if err := cmp.Or(use(loaded), claim.Wait()); err != nil {
		return false, err
	}

	resumed = len(loaded.shards) > 0
	for _, sh := range loaded.shards {
		if sh.damage == nil {
			continue
		}
		where, err := k.Store.SetAside(ctx, sh.name, sh.data)
		if err != nil {
			return false, fmt.Errorf("set damaged shard %s aside: %w", sh.name, err)
		}
		k.Metrics.StateDamage.Inc()
		k.Log.Error("a shard of the state is damaged, and its open violations will be announced again", "shard", sh.name, "error", sh.damage, "kept_as", where)
		// What that shard knew to be over must not be taken for news.
		resumed = false
	}
	return resumed, nil
}

func (k *Keeper) read(ctx context.Context) (*Loaded, error) {
	shards, err := k.Store.Load(ctx)
	if err != nil {
		return nil, err
	}
	loaded := &Loaded{}
	for _, name := range slices.Sorted(maps.Keys(shards)) {
		_, err := unwrap(name, shards[name])
		if _, newer := errors.AsType[*NewerFormatError](err); newer {
			return nil, err
		}
		loaded.shards = append(loaded.shards, &loadedShard{name: name, data: shards[name]})
	}
	return loaded, nil
}
