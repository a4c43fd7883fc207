package state

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/violation-exporter/violation-exporter/exporter/internal/deliver"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
)

// A state that does not fit its limit leaves out violations of the namespaces
// that have most, so that one noisy namespace cannot stop the others' saves.

var errOverLimit = errors.New("the state would pass limits.state_bytes")

// writeWithin writes the shards that are out of date, and leaves entries out until
// they fit. It fails while any is left out, since a restart would repeat those.
func (k *Keeper) writeWithin(ctx context.Context, limit int) error {
	for {
		before := k.size()
		err := k.writeOutOfDate(ctx, limit)
		if err == nil {
			break
		}
		if !errors.Is(err, errOverLimit) {
			return err
		}
		if k.size() < before {
			// A later shard has made room for an earlier one.
			continue
		}
		k.Metrics.LimitHits.WithLabelValues("state_bytes").Inc()
		var namespace string
		var count int
		k.locked(func() { namespace, count = k.Shards.omitTenth() })
		if count == 0 {
			return fmt.Errorf("%w (%d)", err, limit)
		}
		k.Log.Warn("the state is too large, so the namespaces with most violations have their newest left out of it",
			"namespace", namespace, "violations", count, "setting", "limits.state_bytes")
	}
	var omitted int
	k.locked(func() { omitted = len(k.Shards.omitted) })
	if omitted > 0 {
		return fmt.Errorf("%w (%d), so it lacks some violations of the largest namespaces", errOverLimit, limit)
	}
	return nil
}

func (k *Keeper) size() (bytes int) {
	k.locked(func() { bytes = k.Shards.size() })
	return bytes
}

// namespaceShare is the entries of one namespace that have a place in a shard.
type namespaceShare struct {
	schedule.Slot
	entries []*deliver.Entry
	weight  int
}

// omitTenth leaves out a tenth of the state's weight, each time the newest entry
// of the heaviest namespace. It returns the first such namespace, and the number of entries.
func (s *Shards) omitTenth() (heaviest string, count int) {
	shares := map[string]*namespaceShare{}
	var total int
	for e, p := range s.places {
		share := shares[e.Episode.Namespace]
		if share == nil {
			share = &namespaceShare{}
			shares[e.Episode.Namespace] = share
		}
		share.entries = append(share.entries, e)
		share.weight += int(p.weight)
		total += int(p.weight)
	}
	var byWeight schedule.Largest[*namespaceShare]
	for _, share := range shares {
		slices.SortFunc(share.entries, func(a, b *deliver.Entry) int { return cmp.Compare(a.Episode.Opened, b.Episode.Opened) })
		byWeight.Set(share, share.weight)
	}
	for freed := 0; 10*freed < total; count++ {
		share := byWeight.First()
		last := len(share.entries) - 1
		newest := share.entries[last]
		if count == 0 {
			heaviest = newest.Episode.Namespace
		}
		weight := int(s.places[newest].weight)
		share.entries, share.weight = share.entries[:last], share.weight-weight
		byWeight.Set(share, share.weight)
		freed += weight
		s.Dropped(newest)
		s.omitted[newest] = struct{}{}
	}
	return heaviest, count
}

// readmit gives the entries that were left out another try, once a quarter of the limit is free.
func (s *Shards) readmit(limit int) {
	if len(s.omitted) > 0 && s.size() <= limit-limit/4 {
		for e := range s.omitted {
			s.touched.push(e)
		}
		s.omitted = entrySet{}
	}
}
