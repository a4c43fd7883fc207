// Package watch keeps a pipeline's feeds in step with an API server, and knows
// the health of each watch.
package watch

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/violation-exporter/violation-exporter/exporter/internal/decode"
	"github.com/violation-exporter/violation-exporter/exporter/internal/metrics"
	"github.com/violation-exporter/violation-exporter/exporter/internal/pipeline"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
	"github.com/violation-exporter/violation-exporter/exporter/internal/status"
)

// The states of a watch.
const (
	starting  = "starting"
	watching  = "watching"
	failing   = "failing"
	forbidden = "forbidden"
)

// Watcher runs the informers.
type Watcher struct {
	client   client
	pipeline *pipeline.Pipeline
	timeout  time.Duration
	metrics  *metrics.Metrics
	log      *slog.Logger
	// rediscover has a value when the installed kinds may have changed.
	rediscover schedule.Wakeup
	// catchUps has the requests of AwaitKinds. Each is closed when it is met.
	catchUps chan chan struct{}

	mu        sync.Mutex
	informers map[*informer]struct{}
}

// New returns a Watcher that takes a request which lasts longer than timeout to have stalled.
func New(cfg *rest.Config, p *pipeline.Pipeline, timeout time.Duration, m *metrics.Metrics, log *slog.Logger) (*Watcher, error) {
	c, err := newClient(cfg)
	return &Watcher{
		client: c, pipeline: p, timeout: timeout, metrics: m, log: log,
		rediscover: schedule.NewWakeup(), catchUps: make(chan chan struct{}), informers: map[*informer]struct{}{},
	}, err
}

// Objects watches Namespaces, Pods and controllers until ctx ends. It calls
// synced once they are listed.
func (w *Watcher) Objects(ctx context.Context, synced func()) {
	var running sync.WaitGroup
	defer running.Wait()
	if settled(ctx, w.startBuiltIn(ctx, decode.Objects, &running)) {
		synced()
	}
}

// Engines watches policies, reports and Events until ctx ends. It calls synced
// once they are listed, with the resources that add-ons have installed. Policies
// come first, since they give meaning to the rest.
func (w *Watcher) Engines(ctx context.Context, synced func(installed []string)) {
	var running sync.WaitGroup
	defer running.Wait()
	d := newDiscovery(ctx, w, &running)
	others := newOnDemand(w, d.defined)
	running.Go(func() { others.follow(ctx) })
	if !settled(ctx, []*informer{d.definitions}) || !d.first() || !settled(ctx, d.start(decode.Policies, decode.Exceptions, decode.Attachments, decode.TeamRoutes)) {
		return
	}
	// A release says how its Events are to be read.
	if !settled(ctx, d.start(decode.Releases)) {
		return
	}
	rest := append(d.start(decode.Reports), w.startBuiltIn(ctx, decode.Events, &running)...)
	if settled(ctx, rest) {
		synced(d.installed())
		d.follow()
	}
}

func (w *Watcher) startBuiltIn(ctx context.Context, role decode.Role, running *sync.WaitGroup) []*informer {
	var started []*informer
	for _, kind := range decode.BuiltIn() {
		if kind.Role == role {
			i := w.newInformer(endpoint{kind, "v1"}, w.pipeline.Feed(kind))
			running.Go(func() { i.run(ctx) })
			started = append(started, i)
		}
	}
	return started
}

func settled(ctx context.Context, informers []*informer) bool {
	for _, i := range informers {
		select {
		case <-i.settled:
		case <-ctx.Done():
			return false
		}
	}
	return true
}

// Reread lists the Events, reports and releases again, for a config that trusts other sources.
func (w *Watcher) Reread() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for i := range w.informers {
		if i.Role == decode.Events || i.Role == decode.Reports || i.Role == decode.Releases {
			i.reread()
		}
	}
}

func (w *Watcher) register(i *informer) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.informers[i] = struct{}{}
	w.metrics.WatchUp.WithLabelValues(i.Resource).Set(0)
}

func (w *Watcher) unregister(i *informer) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.informers, i)
	w.metrics.WatchUp.DeleteLabelValues(i.Resource)
	w.metrics.WatchContact.DeleteLabelValues(i.Resource)
}

// recordHealth notes an informer's health, and returns how often in a row it has failed.
func (w *Watcher) recordHealth(i *informer, err error) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	state, cause, up := failing, "other", 0.0
	switch {
	case err == nil:
		state, up, i.failures = watching, 1, 0
	case apierrors.IsForbidden(err):
		state, cause = forbidden, "forbidden"
	case errors.Is(err, errStalled):
		cause = "stalled"
	case apierrors.IsNotFound(err):
		w.rediscover.Wake()
	}
	if err != nil {
		i.failures++
		w.metrics.WatchErrors.WithLabelValues(i.Resource, cause).Inc()
	}
	switch {
	case state == i.state || apierrors.IsNotFound(err) && !i.essential():
	case state == forbidden && i.Role == decode.Others:
		w.log.Warn("may not watch a kind that has a violation, so cannot see it edited or deleted; grant list and watch", "resource", i.Resource)
	case state == forbidden:
		w.log.Error("may not list and watch a resource, and goes on without it; grant both verbs in the ClusterRole", "resource", i.Resource, "error", err)
	case apierrors.IsUnauthorized(err):
		w.log.Error("the API server refuses the credentials; check the kubeconfig or the ServiceAccount's token", "resource", i.Resource)
	case state == failing:
		w.log.Warn("watch failed, and will be tried again", "resource", i.Resource, "error", err)
	case i.state != starting:
		w.log.Info("watch is back", "resource", i.Resource)
	}
	changed := state != i.state
	i.state, i.err = state, err
	if changed {
		w.metrics.WatchUp.WithLabelValues(i.Resource).Set(up)
		i.tellFeed()
	}
	if state == forbidden && i.Role == decode.Others {
		// To leave a kind out is a choice, and a tenant could raise the alert at will.
		w.metrics.WatchUp.DeleteLabelValues(i.Resource)
	}
	return i.failures
}

// tellFeed passes the informer's state on.
func (i *informer) tellFeed() {
	switch i.state {
	case watching:
		i.feed.Watching()
	case failing:
		i.feed.Failing()
	case forbidden:
		i.feed.Forbidden()
	}
}

// Sources returns the health of each watch, by name.
func (w *Watcher) Sources() []status.Source {
	w.mu.Lock()
	defer w.mu.Unlock()
	sources := make([]status.Source, 0, len(w.informers))
	for _, i := range w.sorted() {
		s := status.Source{Resource: i.Resource, State: i.state, LastContact: schedule.At(time.Unix(i.lastContact.Load(), 0)).Time()}
		if i.err != nil {
			s.Error = i.err.Error()
		}
		sources = append(sources, s)
	}
	return sources
}

// sorted returns the informers by name. The caller holds the lock.
func (w *Watcher) sorted() []*informer {
	return slices.SortedFunc(maps.Keys(w.informers), func(a, b *informer) int { return cmp.Compare(a.Resource, b.Resource) })
}

func (w *Watcher) health(i *informer) (string, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return i.state, i.err
}
