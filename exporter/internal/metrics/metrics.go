// Package metrics declares every metric of the exporter. Their names and labels
// are public, and docs/metrics.md lists them.
package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

const prefix = "violation_exporter_"

// Metrics is the exporter's instruments.
type Metrics struct {
	Sightings, Unreadable, Untrusted, Ignored *prometheus.CounterVec
	Folded                                    prometheus.Counter
	Opened, Ended, LimitHits                  *prometheus.CounterVec
	Open, Stuck, Unnamed                      *Snapshot
	AuditComplete                             *Snapshot

	Dropped, Muted, Fallbacks, Delivered, Failed *prometheus.CounterVec
	Delay                                        *prometheus.HistogramVec
	GivenUp                                      *prometheus.CounterVec
	Rejected, ReplicaUp                          *Snapshot
	Backlog, BacklogAge, ReceiverUp              *Snapshot

	WatchUp, WatchContact *prometheus.GaugeVec
	WatchErrors, Lists    *prometheus.CounterVec

	Reloads                  *prometheus.CounterVec
	ReloadOK                 prometheus.Gauge
	StateWrites, StateDamage prometheus.Counter
	StateErrors              *prometheus.CounterVec
	StateBytes, StateOK      prometheus.Gauge
	Leader                   prometheus.Gauge
	Build                    *prometheus.GaugeVec
}

// New registers the metrics.
func New(registry prometheus.Registerer) *Metrics {
	with := promauto.With(registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return with.NewCounterVec(prometheus.CounterOpts{Name: prefix + name, Help: help}, labels)
	}
	gauge := func(name, help string, labels ...string) *prometheus.GaugeVec {
		return with.NewGaugeVec(prometheus.GaugeOpts{Name: prefix + name, Help: help}, labels)
	}
	snapshot := func(name, help string, labels ...string) *Snapshot {
		s := &Snapshot{desc: prometheus.NewDesc(prefix+name, help, labels, nil)}
		registry.MustRegister(s)
		return s
	}
	return &Metrics{
		Sightings:  counter("sightings_total", "Sightings read, by engine and source (event, failed_create, constraint, audit_log, report, quoted).", "engine", "source"),
		Unreadable: counter("unreadable_total", "Objects that look like a violation or a policy and could not be read.", "kind"),
		Untrusted:  counter("untrusted_total", "Sightings dropped because they spoke for another namespace from an untrusted one.", "engine"),
		Ignored:    counter("ignored_total", "What opened nothing: history (the object is gone or superseded), ended (older than the violation's end), preflight (a dry run), producer, webhook, other_cluster, mutation or broken_policy.", "reason"),
		Folded:     counter("folded_total", "Sightings folded into a violation that was already known.").WithLabelValues(),
		Opened:     counter("opened_total", "Episodes that began.", "engine"),
		Ended:      counter("ended_total", "Episodes that ended.", "reason"),
		LimitHits:  counter("limit_hits_total", "Times that a limit refused or cut something.", "limit"),
		Open:       snapshot("open_violations", "Open violations. Past limits.metric_series, the smallest series of the namespaces with most fold into _other.", "namespace", "policy", "action"),
		Stuck:      snapshot("stuck_violations", "Open violations that are refusing a controller's Pods."),
		Unnamed:    snapshot("unnamed_violations", "Findings that a Constraint counts and that neither its list, the audit log nor an Event names.", "policy_kind", "policy"),

		AuditComplete: snapshot("audit_complete", "1 if a Constraint's last audit was read in full, so that it can end violations, else 0.", "policy_kind", "policy"),

		Dropped:   counter("dropped_total", "Violations that a drop route took.", "route"),
		Muted:     counter("muted_total", "Notifications held back, by cause (for, min_count, time_interval, mute).", "receiver", "cause"),
		Fallbacks: counter("fallbacks_total", "Violations sent to a self-service fallback, by cause (missing, refused, no_target).", "receiver", "cause"),
		Delivered: counter("delivered_total", "Notifications that a receiver acknowledged.", "receiver", "reason"),
		Failed:    counter("failed_total", "Failed attempts at a notification, by class (retry, needs_person, no_target, bad_message).", "receiver", "class"),
		Delay: with.NewHistogramVec(prometheus.HistogramOpts{
			Name: prefix + "delivery_delay_seconds", Help: "Histogram of the time from a notification being due to its acknowledgement.",
			Buckets: []float64{.01, .1, 1, 5, 15, 60, 300, 1800},
		}, []string{"receiver"}),
		Backlog:    snapshot("backlog", "Notifications that are due and not yet acknowledged.", "receiver"),
		BacklogAge: snapshot("backlog_age_seconds", "Age of the oldest notification of the backlog.", "receiver"),
		ReceiverUp: snapshot("receiver_up", "0 while any of a receiver's targets is failing or rejecting, else 1.", "receiver"),
		ReplicaUp:  snapshot("receiver_replica_up", "0 while the last request to one Alertmanager of a receiver failed, else 1.", "receiver", "replica"),
		Rejected:   snapshot("backlog_rejected", "Notifications of the backlog that the receiver rejected, and that are tried again slowly.", "receiver"),
		GivenUp:    counter("given_up_total", "Notifications that did not arrive and will not be tried again, by cause (rejected, no_target, limit).", "receiver", "cause"),

		WatchUp:      gauge("watch_up", "1 while a resource is listed and watched; 0 while it is starting, failing or forbidden.", "resource"),
		WatchContact: gauge("watch_last_contact_timestamp_seconds", "When the API server last answered about a resource.", "resource"),
		WatchErrors:  counter("watch_errors_total", "Failed lists and watches, by cause (forbidden, stalled, other).", "resource", "cause"),
		Lists:        counter("lists_total", "Completed lists of a resource: one at the start, and one for each lost watch.", "resource"),

		Reloads:     counter("config_reloads_total", "Reloads of the config, by result (success, failure).", "result"),
		ReloadOK:    gauge("config_last_reload_successful", "1 if the config file is the one in use, 0 if it was refused.").WithLabelValues(),
		StateWrites: counter("state_writes_total", "Shards of state written.").WithLabelValues(),
		StateDamage: counter("state_damaged_shards_total", "Shards that could not be read, or that something else deleted.").WithLabelValues(),
		StateErrors: counter("state_errors_total", "Failures to load or save state, by operation (load, save).", "operation"),
		StateBytes:  gauge("state_bytes", "Size of the stored state.").WithLabelValues(),
		StateOK:     gauge("state_up", "0 while the last load or save of state failed, else 1.").WithLabelValues(),
		Leader:      gauge("leader", "1 on the replica that delivers, 0 on a standby.").WithLabelValues(),
		Build:       gauge("build_info", "Always 1.", "version"),
	}
}
