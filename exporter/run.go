// Package exporter wires the pipeline to a cluster (Run), or to saved objects
// (Replay). docs/architecture.md has the picture.
package exporter

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/violation-exporter/violation-exporter/config"
	"github.com/violation-exporter/violation-exporter/exporter/internal/lease"
	"github.com/violation-exporter/violation-exporter/exporter/internal/logwatch"
	"github.com/violation-exporter/violation-exporter/exporter/internal/metrics"
	"github.com/violation-exporter/violation-exporter/exporter/internal/pipeline"
	"github.com/violation-exporter/violation-exporter/exporter/internal/send"
	"github.com/violation-exporter/violation-exporter/exporter/internal/state"
	"github.com/violation-exporter/violation-exporter/exporter/internal/watch"
)

// RunOptions are the arguments of Run. docs/commands.md describes the flags of the same names.
type RunOptions struct {
	// ConfigFile may be empty, which sends everything to Stdout.
	ConfigFile string
	// Reload asks for the config file to be read at once.
	Reload <-chan os.Signal
	// Kubernetes reaches the API server.
	Kubernetes *rest.Config
	// With neither StateDirectory nor StateNamespace, the state stays in memory.
	StateDirectory, StateNamespace string
	// Name is that of the Lease, and begins those of the state's ConfigMaps.
	// Identity is this replica's in the Lease.
	Name, Identity                               string
	LeaseDuration, WatchTimeout, ShutdownTimeout time.Duration
	// An empty address is not served.
	MetricsAddress, UIAddress string
	UIAllowedHosts            []string
	// UIKubernetesAuth makes the page ask for a bearer token, and show each caller only their namespaces.
	UIKubernetesAuth bool
	// UIPeerAddress is where standbys reach this replica's page. Empty means UIAddress's host and a free port.
	UIPeerAddress string
	// DryRun prints notifications, as records if JSON is set, and writes nothing else anywhere.
	DryRun, JSON bool
	Stdout       io.Writer
	Log          *slog.Logger
	Version      string
}

type daemon struct {
	RunOptions
	metrics  *metrics.Metrics
	pipeline *pipeline.Pipeline
	watcher  *watch.Watcher
	logs     *logwatch.Watcher
	core     *corev1.CoreV1Client
	// store is nil for state in memory, and election is nil without a Lease.
	store    state.Store
	election *lease.Election
	// unsaved is woken when a notification waits for a save.
	unsaved <-chan struct{}
	// warm is closed once Namespaces and workloads are cached.
	warm    chan struct{}
	engines *engineWatches
	// leading says that a term has begun and is delivering.
	leading atomic.Bool

	// configuring guards config and workers, which is nil outside a term.
	configuring sync.Mutex
	config      *config.Config
	workers     *send.Workers

	configError, stateError atomic.Pointer[error]
}

// Run watches a cluster and delivers its violations, until ctx ends. It then
// sends what it can, saves, and gives up the Lease.
func Run(ctx context.Context, o RunOptions) error {
	o.Stdout = &wholeWriter{out: o.Stdout}
	d := &daemon{RunOptions: o, warm: make(chan struct{})}
	loaded, err := d.loadConfig()
	if err != nil {
		return err
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	d.metrics = metrics.New(registry)
	d.metrics.Build.WithLabelValues(o.Version).Set(1)
	d.metrics.ReloadOK.Set(1)
	d.metrics.StateOK.Set(1)
	d.pipeline = pipeline.New(d.config, time.Now, d.metrics, d.Log)
	d.unsaved = d.pipeline.WriteAhead()
	closeStore, err := d.connect()
	if err != nil {
		return err
	}
	defer closeStore()

	stopMetrics, err := serve("metrics", o.MetricsAddress, d.probes(registry), d.Log)
	if err != nil {
		return err
	}
	defer stopMetrics()
	stopUI, err := d.servePage()
	if err != nil {
		return err
	}
	defer stopUI()

	var background sync.WaitGroup
	defer background.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	background.Go(func() { d.watcher.Objects(ctx, func() { close(d.warm) }) })
	background.Go(func() { d.followConfig(ctx, loaded) })
	// A replica with cold caches would only keep the Lease from one that is ready.
	select {
	case <-d.warm:
	case <-ctx.Done():
		return nil
	}
	for ctx.Err() == nil {
		if err := d.term(ctx); err != nil {
			return err
		}
	}
	return nil
}

// connect makes the clients and the store. It sends no request.
func (d *daemon) connect() (closeStore func(), err error) {
	cfg := d.clientConfig()
	var watchErr, coreErr error
	d.watcher, watchErr = watch.New(cfg, d.pipeline, d.WatchTimeout, d.metrics, d.Log)
	d.core, coreErr = corev1.NewForConfig(cfg)
	leases, leaseErr := coordinationv1.NewForConfig(cfg)
	if err := cmp.Or(watchErr, coreErr, leaseErr); err != nil {
		return nil, fmt.Errorf("Kubernetes client: %w", err)
	}
	d.engines = &engineWatches{watcher: d.watcher}
	d.logs = logwatch.New(d.core, d.pipeline, d.config.Sources, d.WatchTimeout, d.Log)
	log := d.Log.With("version", d.Version, "server", cfg.Host)
	switch {
	case d.DryRun:
		log.Info("starting a dry run: no receiver is contacted, nothing is written, and no state is read")
	case d.StateDirectory != "":
		directory, err := state.OpenDirectory(d.StateDirectory)
		if err != nil {
			return nil, err
		}
		d.store = directory
		log.Info("starting", "state", d.StateDirectory)
		return func() { _ = directory.Close() }, nil
	case d.StateNamespace != "":
		d.store, err = state.NewConfigMaps(cfg, d.StateNamespace, d.Name)
		if err != nil {
			return nil, fmt.Errorf("Kubernetes client: %w", err)
		}
		d.election = lease.New(leases, d.StateNamespace, d.Name, d.Identity, d.LeaseDuration, d.Log)
		log.Info("starting", "state_namespace", d.StateNamespace, "identity", d.Identity)
	default:
		log.Warn("starting with the state in memory only, so a restart will announce every open violation again; set --state or --state-namespace")
	}
	return func() {}, nil
}

func (d *daemon) clientConfig() *rest.Config {
	cfg := rest.CopyConfig(d.Kubernetes)
	cfg.UserAgent, cfg.WarningHandler = d.userAgent(), rest.NoWarnings{}
	// Lists are paged and writes are paced, so the server's own fairness is limit enough.
	cfg.QPS = -1
	return cfg
}

func (d *daemon) userAgent() string { return "violation-exporter/" + d.Version }

// wholeWriter keeps the lines of several receivers from interleaving.
type wholeWriter struct {
	mu  sync.Mutex
	out io.Writer
}

func (w *wholeWriter) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.out.Write(p)
}
