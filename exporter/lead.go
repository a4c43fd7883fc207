package exporter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
	"github.com/violation-exporter/violation-exporter/exporter/internal/send"
	"github.com/violation-exporter/violation-exporter/exporter/internal/state"
	"github.com/violation-exporter/violation-exporter/exporter/internal/teams"
)

const pruneEvery = 5 * time.Minute

// lead runs one term. When stop ends it finishes in good order. When held ends
// it stops at once, since another replica may be sending by then.
func (d *daemon) lead(stop, held context.Context) error {
	held, depose := context.WithCancel(held)
	defer depose()
	active, deactivate := context.WithCancel(held)
	defer deactivate()
	defer context.AfterFunc(stop, deactivate)()
	d.metrics.Leader.Set(1)
	defer func() {
		// A standby does not use the state, so no fault of it may go on showing there.
		d.stateError.Store(nil)
		d.metrics.StateOK.Set(1)
		d.metrics.Leader.Set(0)
	}()

	if err := d.load(active); err != nil {
		if active.Err() != nil {
			return nil
		}
		return err
	}
	sending, abort := context.WithCancel(held)
	defer abort()
	workers, err := d.startWorkers(sending)
	if err != nil {
		return err
	}

	var inputs, saver sync.WaitGroup
	saving, stopSaving := context.WithCancel(held)
	defer stopSaving()
	inputs.Go(func() {
		if !d.engines.awaitSync(active) {
			return
		}
		// The logs come first, since their findings can be of kinds that are not watched yet.
		d.logs.Start(active, &inputs)
		d.watcher.AwaitKinds(active)
		d.pipeline.Start()
		saver.Go(func() { d.keepSaving(saving, depose) })
		d.leading.Store(true)
		d.Log.Info("in sync and delivering", "policy_resources", cmp.Or(strings.Join(d.engines.installed, ","), "none installed"))
	})
	inputs.Go(func() { d.tick(active) })
	inputs.Go(func() { d.reportFallbacks(active) })
	if !d.DryRun {
		inputs.Go(func() { teams.NewWriter(d.pipeline, d.core.RESTClient(), d.Log).Run(active) })
	}

	<-active.Done()
	// The last save gets the last quarter of the time.
	deadline := time.Now().Add(d.ShutdownTimeout)
	defer time.AfterFunc(d.ShutdownTimeout*3/4, abort).Stop()
	d.setWorkers(nil)
	inputs.Wait()
	d.engines.stop()
	d.leading.Store(false)
	workers.Drain()
	stopSaving()
	saver.Wait()
	if held.Err() != nil && stop.Err() == nil {
		d.Log.Warn("no longer leading")
		return nil
	}
	last, cancel := context.WithDeadline(held, deadline)
	defer cancel()
	if err := d.saveLast(last); err != nil {
		return fmt.Errorf("stopped without saving, so the next leader will repeat what was sent since the last save: %w", err)
	}
	d.Log.Info("stopped")
	return nil
}

// load tries until it can, unless the state is of a format that it never will.
func (d *daemon) load(ctx context.Context) error {
	for pause := 250 * time.Millisecond; ; pause = min(2*pause, 10*time.Second) {
		attempt, cancel := context.WithTimeout(ctx, 2*time.Minute)
		began := time.Now()
		err := d.takeOver(attempt)
		cancel()
		if _, newer := errors.AsType[*state.NewerFormatError](err); newer || err != nil && ctx.Err() != nil {
			return err
		}
		d.noteState("load", "cannot load the state, and delivers nothing until it can", err)
		if err == nil {
			if d.store != nil {
				d.Log.Info("state loaded", "took", time.Since(began).Round(time.Millisecond))
			}
			return nil
		}
		if !schedule.Sleep(ctx, pause) {
			return ctx.Err()
		}
	}
}

func (d *daemon) startWorkers(ctx context.Context) (*send.Workers, error) {
	allowed := func() bool { return d.election == nil || d.election.Held() }
	workers := send.New(ctx, d.pipeline, d.openSink, allowed, d.Log)
	d.configuring.Lock()
	defer d.configuring.Unlock()
	if err := workers.Configure(d.config); err != nil {
		return nil, err
	}
	d.workers = workers
	return workers, nil
}

func (d *daemon) setWorkers(workers *send.Workers) {
	d.configuring.Lock()
	defer d.configuring.Unlock()
	d.workers = workers
}

func (d *daemon) tick(ctx context.Context) {
	timer, prune := time.NewTimer(0), time.NewTicker(pruneEvery)
	defer timer.Stop()
	defer prune.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-prune.C:
			d.pipeline.Prune()
		case <-d.pipeline.Alarm:
		case <-timer.C:
		}
		next := d.pipeline.Tick()
		if next != schedule.Never {
			timer.Reset(time.Until(next.Time()))
		}
	}
}
