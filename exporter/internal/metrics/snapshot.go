package metrics

import (
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
)

// Sample is one series of a Snapshot.
type Sample struct {
	Labels []string
	Value  float64
}

// Snapshot is a gauge whose series are replaced all at once, so that a scrape
// never sees half of them and none outlives its subject.
type Snapshot struct {
	desc    *prometheus.Desc
	samples atomic.Pointer[[]Sample]
}

// Set replaces the series.
func (s *Snapshot) Set(samples []Sample) { s.samples.Store(&samples) }

// Describe implements prometheus.Collector.
func (s *Snapshot) Describe(ch chan<- *prometheus.Desc) { ch <- s.desc }

// Collect implements prometheus.Collector.
func (s *Snapshot) Collect(ch chan<- prometheus.Metric) {
	samples := s.samples.Load()
	if samples == nil {
		return
	}
	for _, sample := range *samples {
		metric, err := prometheus.NewConstMetric(s.desc, prometheus.GaugeValue, sample.Value, sample.Labels...)
		if err != nil {
			metric = prometheus.NewInvalidMetric(s.desc, err)
		}
		ch <- metric
	}
}
