package exporter

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/violation-exporter/violation-exporter/exporter/internal/pipeline"
	"github.com/violation-exporter/violation-exporter/exporter/internal/watch"
)

// term stands by until this replica may lead, and then leads until stop ends or it is replaced.
func (d *daemon) term(stop context.Context) error {
	defer d.pipeline.StepDown()
	defer d.engines.stop()
	if d.election == nil {
		return d.lead(stop, context.WithoutCancel(stop))
	}
	d.engines.start()
	return d.election.Term(stop, func(held context.Context) error { return d.lead(stop, held) })
}

// takeOver loads the state, and goes on from what was read as a standby if that can be done.
func (d *daemon) takeOver(ctx context.Context) error {
	err := d.pipeline.Lead(ctx, d.store)
	if errors.Is(err, pipeline.ErrMustRelist) {
		d.Log.Warn("this takeover will be slower", "cause", err)
		d.engines.stop()
		d.pipeline.StepDown()
		err = d.pipeline.Lead(ctx, d.store)
	}
	if err == nil {
		d.engines.start()
	}
	return err
}

// engineWatches runs the watches of policies, reports and Events. They are made
// anew for each term, since a leader does not keep the sightings that a standby needs.
type engineWatches struct {
	watcher *watch.Watcher
	// cancel is nil while they are stopped.
	cancel  context.CancelFunc
	running sync.WaitGroup
	// synced is closed once all are listed. installed then has the resources of add-ons.
	synced    chan struct{}
	installed []string
	// inSync is the same for other goroutines.
	inSync atomic.Bool
}

// start does nothing if they are running.
func (e *engineWatches) start() {
	if e.cancel != nil {
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	e.cancel, e.synced = cancel, make(chan struct{})
	e.running.Go(func() {
		e.watcher.Engines(ctx, func(installed []string) {
			e.installed = installed
			e.inSync.Store(true)
			close(e.synced)
		})
	})
}

// awaitSync reports whether all were listed before ctx ended.
func (e *engineWatches) awaitSync(ctx context.Context) bool {
	select {
	case <-e.synced:
		return true
	case <-ctx.Done():
		return false
	}
}

// stop returns once they feed the pipeline no more.
func (e *engineWatches) stop() {
	if e.cancel == nil {
		return
	}
	e.cancel()
	e.running.Wait()
	e.cancel = nil
	e.inSync.Store(false)
}
