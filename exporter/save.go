package exporter

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
	"github.com/violation-exporter/violation-exporter/exporter/internal/state"
)

const (
	// saveEvery bounds what a crash makes the next leader repeat.
	saveEvery = time.Second
	// minSavePause bounds the writes when notifications wait for them.
	minSavePause = 250 * time.Millisecond
	saveTimeout  = 30 * time.Second
	// verifyEvery bounds how long a deleted shard goes unnoticed.
	verifyEvery = 10 * time.Second
)

// keepSaving saves until ctx ends. It calls depose if another replica has taken over the state.
func (d *daemon) keepSaving(ctx context.Context, depose func()) {
	verified := time.Now()
	pause := minSavePause
	// The first save is at once. A term begins by catching up, which a crash loop would otherwise repeat for ever.
	for ctx.Err() == nil {
		verify := time.Since(verified) >= verifyEvery
		attempt, cancel := context.WithTimeout(ctx, saveTimeout)
		err := d.save(attempt, verify)
		cancel()
		switch {
		case errors.Is(err, state.ErrDeposed):
			d.Log.Warn("another replica has taken over the state")
			depose()
			return
		case err != nil:
			pause = min(max(2*pause, saveEvery), 8*saveEvery)
		default:
			pause = minSavePause
			if verify {
				verified = time.Now()
			}
		}
		schedule.Sleep(ctx, pause)
		select {
		case <-ctx.Done():
		case <-d.unsaved:
		case <-time.After(saveEvery - pause):
		}
	}
}

// saveLast rides out a short fault. A lasting one must not keep the standby waiting.
func (d *daemon) saveLast(ctx context.Context) error {
	for pause := 250 * time.Millisecond; ; pause *= 2 {
		err := d.save(ctx, true)
		if err == nil || errors.Is(err, state.ErrDeposed) || pause > 2*time.Second {
			return err
		}
		if !schedule.Sleep(ctx, pause) {
			return err
		}
	}
}

// save writes what has changed and, with verify, what has been deleted from the store.
func (d *daemon) save(ctx context.Context, verify bool) error {
	var verifyErr error
	if verify {
		verifyErr = d.pipeline.VerifyState(ctx)
	}
	err := cmp.Or(d.pipeline.Save(ctx), verifyErr)
	if !errors.Is(err, context.Canceled) && !errors.Is(err, state.ErrDeposed) {
		d.noteState("save", "cannot save the state; delivery goes on, and a restart now would repeat some of it", err)
	}
	return err
}

// noteState logs a fault when it begins or changes.
func (d *daemon) noteState(operation, message string, err error) {
	if err == nil {
		d.metrics.StateOK.Set(1)
		before := d.stateError.Swap(nil)
		if before != nil {
			d.Log.Info("the state works again")
		}
		return
	}
	d.metrics.StateOK.Set(0)
	d.metrics.StateErrors.WithLabelValues(operation).Inc()
	before := d.stateError.Swap(&err)
	if before == nil || (*before).Error() != err.Error() {
		d.Log.Error(message, "error", err)
	}
}
