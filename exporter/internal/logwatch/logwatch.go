// Package logwatch follows the logs in which engines record their audits, hands
// each audit to the pipeline, and knows what to do when a log cannot be read.
package logwatch

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/violation-exporter/violation-exporter/config"
	"github.com/violation-exporter/violation-exporter/exporter/internal/catalog"
	"github.com/violation-exporter/violation-exporter/exporter/internal/engine"
	"github.com/violation-exporter/violation-exporter/exporter/internal/pipeline"
	"github.com/violation-exporter/violation-exporter/exporter/internal/podlog"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
)

// catchUpWait keeps a kubelet that does not answer from delaying a new leader for long.
const catchUpWait = 5 * time.Second

// Watcher runs a podlog.Follower for each engine's log.
type Watcher struct {
	client   corev1.PodsGetter
	pipeline *pipeline.Pipeline
	timeout  time.Duration
	log      *slog.Logger
	// reconfigured has a value when the settings have changed.
	reconfigured schedule.Wakeup

	mu      sync.Mutex
	sources config.Sources
	// logs is empty outside a term.
	logs []followed
}

// followed is one engine's log. Its Follower is nil if it is not enabled.
type followed struct {
	engine.AuditLog
	follower *podlog.Follower
}

// New returns a Watcher that makes a request again once it has been silent for timeout.
func New(client corev1.PodsGetter, p *pipeline.Pipeline, sources config.Sources, timeout time.Duration, log *slog.Logger) *Watcher {
	return &Watcher{client: client, pipeline: p, sources: sources, timeout: timeout, log: log, reconfigured: schedule.NewWakeup()}
}

// Configure takes new settings, and reads the logs again by them.
func (w *Watcher) Configure(sources config.Sources) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.sources = sources
	w.reconfigured.Wake()
}

// Start follows the logs until ctx ends, which must be while the pipeline
// leads. It returns once their last audits have been read, or after catchUpWait.
func (w *Watcher) Start(ctx context.Context, running *sync.WaitGroup) {
	caughtUp := make(chan struct{})
	running.Go(func() {
		settled := sync.OnceFunc(func() { close(caughtUp) })
		for ctx.Err() == nil {
			w.follow(ctx, settled)
		}
		w.mu.Lock()
		defer w.mu.Unlock()
		w.logs = nil
	})
	select {
	case <-caughtUp:
	case <-ctx.Done():
	case <-time.After(catchUpWait):
	}
}

// follow runs the Followers until ctx ends or the settings change.
func (w *Watcher) follow(ctx context.Context, settled func()) {
	var running, catchingUp sync.WaitGroup
	defer running.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for _, l := range w.newFollowers() {
		if l.follower == nil {
			continue
		}
		catchingUp.Add(1)
		done := sync.OnceFunc(catchingUp.Done)
		running.Go(func() {
			defer done()
			l.follower.Run(ctx, done)
		})
	}
	running.Go(func() {
		catchingUp.Wait()
		settled()
	})
	select {
	case <-ctx.Done():
	case <-w.reconfigured:
	}
}

func (w *Watcher) newFollowers() []followed {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.logs = nil
	for _, log := range catalog.New(w.sources).Engines.AuditLogs() {
		l := followed{AuditLog: log}
		if log.Enabled {
			l.follower = podlog.NewFollower(podlog.Options{
				Client: w.client, Selector: log.Selector, Container: log.Container, Timeout: w.timeout, Log: w.log,
				Trusted: func(namespace string) bool { return slices.Contains(log.Trust.Namespaces, namespace) },
				Open:    func(pod podlog.Pod) podlog.Reader { return newReader(w.pipeline, log, pod) },
			})
		}
		w.logs = append(w.logs, l)
	}
	return w.logs
}
