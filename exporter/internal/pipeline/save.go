package pipeline

import (
	"context"
	"errors"

	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
	"github.com/violation-exporter/violation-exporter/exporter/internal/state"
)

// WriteAhead makes notifications wait until they are saved as due, so that a crash
// loses none. Its result is woken when one waits for Save. Call it before any term.
func (p *Pipeline) WriteAhead() schedule.Wakeup {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.saver = schedule.NewWakeup()
	return p.saver
}

// storedTerm returns the term if it has started and has a store, and otherwise nil.
func (p *Pipeline) storedTerm() *term {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.running() || p.term.keeper == nil {
		return nil
	}
	return p.term
}

// Save writes the state where it has changed. Calls must not overlap.
func (p *Pipeline) Save(ctx context.Context) error {
	t := p.storedTerm()
	if t == nil {
		return nil
	}
	p.mu.Lock()
	limit := p.config.Limits.StateBytes
	t.ledger.SaveBegins()
	p.mu.Unlock()

	err := t.keeper.Save(ctx, limit)

	now := p.lock()
	defer p.unlock(now)
	// After a takeover, what waits is for the new leader to send.
	if !errors.Is(err, state.ErrDeposed) {
		t.ledger.SaveEnded(err == nil, now)
	}
	return err
}

// VerifyState has the next Save write what has been deleted from the store. It must not overlap with Save.
func (p *Pipeline) VerifyState(ctx context.Context) error {
	t := p.storedTerm()
	if t == nil {
		return nil
	}
	return t.keeper.Verify(ctx)
}
