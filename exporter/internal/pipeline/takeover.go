package pipeline

import (
	"context"
	"fmt"

	"github.com/violation-exporter/violation-exporter/exporter/internal/deliver"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/internal/state"
)

// Lead makes a standby the leader. It loads the store, which may be nil, and
// fails if it cannot: going on without the state would announce everything again.
// Start must not follow an error.
func (p *Pipeline) Lead(ctx context.Context, store state.Store) error {
	if err := p.mayLead(); err != nil {
		return err
	}
	if store == nil {
		return p.takeOver(nil, nil)
	}
	keeper := &state.Keeper{Store: store, Shards: state.NewShards(), Lock: &p.mu, Metrics: p.metrics, Log: p.directLog}
	resumed, err := keeper.Load(ctx, func(loaded *state.Loaded) error { return p.takeOver(keeper, loaded) })

	p.mu.Lock()
	defer p.mu.Unlock()
	p.term.resumed = resumed
	return err
}

// mayLead spares a standby the loading of the state, where that would be in vain.
func (p *Pipeline) mayLead() error {
	now := p.lock()
	defer p.unlock(now)
	if p.term.standby == nil {
		return fmt.Errorf("%w: they went into an attempt to load the state that failed", ErrMustRelist)
	}
	return p.term.standby.usable(now)
}

// takeOver restores the state, if there is a keeper, and then takes the standby's sightings as a list.
func (p *Pipeline) takeOver(keeper *state.Keeper, loaded *state.Loaded) error {
	now := p.lock()
	defer p.unlock(now)
	t, read := p.term, p.term.standby
	if err := read.usable(now); err != nil {
		return err
	}
	if keeper != nil {
		t.keeper = keeper
		keeper.Restore(loaded, func(record *state.Record) *deliver.Entry {
			return t.ledger.Restore(t.tracker.Restore(record.ToEpisode(), now), &record.Saved)
		})
	}
	t.standby = nil
	read.drain(func(found []model.Sighting) { p.attribute(found, false, now) })
	return nil
}
