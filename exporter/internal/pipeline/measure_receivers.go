package pipeline

import (
	"github.com/violation-exporter/violation-exporter/exporter/internal/metrics"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
	"github.com/violation-exporter/violation-exporter/exporter/internal/status"
)

// measureReceivers sets the gauges of the receivers. A standby has none.
func (p *Pipeline) measureReceivers(now schedule.Instant) {
	var receivers []status.Receiver
	if p.running() {
		receivers = p.term.ledger.Receivers(now)
	}
	var backlog, rejected, age, up, replicaUp []metrics.Sample
	for _, r := range receivers {
		labels := []string{r.Name}
		var waited float64
		if r.Backlog > 0 {
			waited = now.Time().Sub(r.OldestSince).Seconds()
		}
		backlog = append(backlog, metrics.Sample{Labels: labels, Value: float64(r.Backlog)})
		rejected = append(rejected, metrics.Sample{Labels: labels, Value: float64(r.Rejected)})
		age = append(age, metrics.Sample{Labels: labels, Value: waited})
		up = append(up, metrics.Sample{Labels: labels, Value: oneIf(r.Healthy)})
		for _, replica := range r.Replicas {
			replicaUp = append(replicaUp, metrics.Sample{Labels: []string{r.Name, replica.Address}, Value: oneIf(replica.Healthy)})
		}
	}
	p.metrics.Backlog.Set(backlog)
	p.metrics.Rejected.Set(rejected)
	p.metrics.BacklogAge.Set(age)
	p.metrics.ReceiverUp.Set(up)
	p.metrics.ReplicaUp.Set(replicaUp)
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
