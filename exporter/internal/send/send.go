// Package send runs a worker for each receiver, which takes batches from the
// pipeline and hands them to the receiver's sink. None can delay another.
package send

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"sync"
	"time"

	"github.com/violation-exporter/violation-exporter/config"
	"github.com/violation-exporter/violation-exporter/exporter/internal/deliver"
	"github.com/violation-exporter/violation-exporter/exporter/internal/pipeline"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
	"github.com/violation-exporter/violation-exporter/sinks"
)

// askAgainAfter is how long a worker that may not send waits before it asks again.
const askAgainAfter = 100 * time.Millisecond

var errNotAllowed = errors.New("this replica does not hold the Lease")

// Opener builds a receiver's sink.
type Opener func(config.Receiver) (sinks.Sink, error)

// Workers is the workers of one term. Its methods must not overlap.
type Workers struct {
	// ctx ends the sends that are in flight.
	ctx      context.Context
	pipeline *pipeline.Pipeline
	open     Opener
	// allowed is asked before each send.
	allowed func() bool
	log     *slog.Logger

	workers  map[*deliver.Receiver]*worker
	running  sync.WaitGroup
	draining chan struct{}
}

type worker struct {
	receiver *deliver.Receiver
	spec     config.Receiver
	// replacement has a sink with newer settings, which the worker takes between sends.
	replacement chan sinks.Sink
	stop        context.CancelFunc
}

// New returns Workers with none running.
func New(ctx context.Context, p *pipeline.Pipeline, open Opener, allowed func() bool, log *slog.Logger) *Workers {
	return &Workers{ctx: ctx, pipeline: p, open: open, allowed: allowed, log: log, workers: map[*deliver.Receiver]*worker{}, draining: make(chan struct{})}
}

// Configure gives cfg to the pipeline, and brings the workers into line with
// it. If a sink cannot be opened, nothing changes. A receiver whose settings
// are the same keeps its sink, and with it its connections and its pace.
func (w *Workers) Configure(cfg *config.Config) error {
	current := make(map[string]*worker, len(w.workers))
	for _, running := range w.workers {
		current[running.spec.Name] = running
	}
	opened := map[string]sinks.Sink{}
	for _, spec := range cfg.Receivers {
		if known := current[spec.Name]; known != nil && reflect.DeepEqual(known.spec, spec) {
			continue
		}
		sink, err := w.open(spec)
		if err != nil {
			for _, sink := range opened {
				w.close(sink)
			}
			return fmt.Errorf("receiver %s: %w", spec.Name, err)
		}
		opened[spec.Name] = sink
	}

	// A new route must not be served by an old sink, which may lack its redaction.
	w.pipeline.Reconfigure(cfg, func(receiver func(name string) *deliver.Receiver) {
		before := w.workers
		w.workers = make(map[*deliver.Receiver]*worker, len(cfg.Receivers))
		for _, spec := range cfg.Receivers {
			r := receiver(spec.Name)
			w.workers[r] = w.assign(before[r], r, spec, opened[spec.Name])
			delete(before, r)
		}
		for _, removed := range before {
			removed.stop()
		}
	})
	return nil
}

func (w *Workers) assign(known *worker, r *deliver.Receiver, spec config.Receiver, sink sinks.Sink) *worker {
	if sink != nil {
		r.SetSink(sink)
	}
	if known == nil {
		ctx, stop := context.WithCancel(w.ctx)
		started := &worker{receiver: r, spec: spec, replacement: make(chan sinks.Sink, 1), stop: stop}
		w.running.Go(func() { w.work(ctx, started, sink) })
		return started
	}
	known.spec = spec
	if sink != nil {
		select {
		case unused := <-known.replacement:
			w.running.Go(func() { w.close(unused) })
		default:
		}
		known.replacement <- sink
		r.Retry(schedule.At(time.Now()))
	}
	return known
}

func (w *Workers) work(ctx context.Context, me *worker, sink sinks.Sink) {
	replace := func() {
		select {
		case newer := <-me.replacement:
			w.close(sink)
			sink = newer
		default:
		}
	}
	defer func() {
		replace()
		w.close(sink)
	}()
	timer := time.NewTimer(time.Hour)
	defer timer.Stop()
	for ctx.Err() == nil {
		// Draining must be seen before the last Take, or that could miss what came just before it.
		var draining bool
		select {
		case <-w.draining:
			draining = true
		default:
		}
		next := schedule.At(time.Now().Add(askAgainAfter))
		if w.allowed() {
			var batch *deliver.Batch
			batch, next = w.pipeline.Take(me.receiver)
			if batch != nil {
				replace()
				w.pipeline.Done(batch, w.send(ctx, sink, batch))
				continue
			}
		}
		if draining {
			return
		}
		var due <-chan time.Time
		if next != schedule.Never {
			timer.Reset(time.Until(next.Time()))
			due = timer.C
		}
		select {
		case <-ctx.Done():
		case <-w.draining:
		case <-me.receiver.Wakeup:
		case <-due:
		}
	}
}

// send hands a batch to the sink, or gives it back for later if the Lease is gone.
// Taking the batch and closing an old sink can each last long enough to lose it.
func (w *Workers) send(ctx context.Context, sink sinks.Sink, batch *deliver.Batch) []sinks.Result {
	if !w.allowed() {
		return sinks.All(len(batch.Messages), &sinks.Error{Class: sinks.Later, Wait: askAgainAfter, Err: errNotAllowed})
	}
	ctx, cancel := context.WithTimeout(ctx, batch.Timeout)
	defer cancel()
	return sink.Send(ctx, batch.Target, batch.Messages)
}

func (w *Workers) close(sink sinks.Sink) {
	if err := sink.Close(); err != nil {
		w.log.Warn("could not close a sink", "error", err)
	}
}

// Drain returns once each worker has sent what can be sent now, or the context
// has ended. What is backing off, or being paced, stays for the next leader.
func (w *Workers) Drain() {
	w.pipeline.Hurry()
	close(w.draining)
	w.running.Wait()
	w.pipeline.Drained()
}
