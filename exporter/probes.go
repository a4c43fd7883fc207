package exporter

import (
	"fmt"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/violation-exporter/violation-exporter/exporter/internal/pipeline"
	"github.com/violation-exporter/violation-exporter/exporter/internal/status"
)

const starting, standby = "starting", "standby"

// mode returns leading, standby or starting, and the Pod that holds the Lease.
func (d *daemon) mode() (mode, leader string) {
	var other bool
	if d.election != nil {
		leader, other = d.election.Leader()
	}
	switch {
	case other:
		return standby, leader
	case d.leading.Load():
		return "leading", leader
	default:
		return starting, leader
	}
}

func (d *daemon) probes(registry *prometheus.Registry) http.Handler {
	scrape := promhttp.HandlerFor(registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError})
	mux := http.NewServeMux()
	mux.HandleFunc("GET /metrics", func(w http.ResponseWriter, r *http.Request) {
		d.pipeline.Measure()
		scrape.ServeHTTP(w, r)
	})
	// A restart mends no outage of the API server or of a receiver, so they do not fail this.
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		mode, _ := d.mode()
		if mode == standby && !d.engines.inSync.Load() {
			// A rollout must not stop the leader before its successor can take over at once.
			mode = starting
		}
		if mode == starting {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		fmt.Fprintln(w, mode)
	})
	return mux
}

// running is the daemon as the page sees it.
type running struct {
	*pipeline.Pipeline
	d *daemon
}

// withDaemon adds what the pipeline does not know of itself.
func (r running) withDaemon(o status.Overview) status.Overview {
	o.Version, o.DryRun = r.d.Version, r.d.DryRun
	o.Sources = append(r.d.watcher.Sources(), r.d.logs.Sources()...)
	o.Mode, o.Leader = r.d.mode()
	return o
}

func (r running) Brief() status.Overview { return r.withDaemon(r.Pipeline.Brief()) }

func (r running) Overview() status.Overview {
	o := r.withDaemon(r.Pipeline.Overview())
	o.Notices = append(o.Notices, r.AuditGaps(r.d.logs.Cure)...)
	o.Notices = append(o.Notices, r.d.watcher.Notices()...)
	if err := r.d.configError.Load(); err != nil {
		o.ConfigError = (*err).Error()
	}
	if err := r.d.stateError.Load(); err != nil {
		o.StateError = (*err).Error()
	}
	return o
}
