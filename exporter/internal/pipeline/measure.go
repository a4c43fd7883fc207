package pipeline

import (
	"cmp"
	"maps"
	"slices"

	"github.com/violation-exporter/violation-exporter/exporter/internal/metrics"
)

// Measure sets the gauges that take a walk over every violation. Call it for each scrape.
func (p *Pipeline) Measure() {
	now := p.lock()
	defer p.mu.Unlock()
	var stuck []metrics.Sample
	if p.running() {
		stuck = []metrics.Sample{{Value: float64(p.term.tracker.Tally().Stuck)}}
	}
	p.measureReceivers(now)
	p.metrics.Stuck.Set(stuck)
	p.measureAudits()
	p.metrics.Open.Set(p.openSeries())
}

// openSeries keeps the largest series, and folds the rest into one for each action.
func (p *Pipeline) openSeries() []metrics.Sample {
	const other = "_other"
	type series [3]string
	counts := map[series]int{}
	for e := range p.current() {
		if c := e.Episode; c.Open() {
			counts[series{c.Namespace, c.Policy, string(c.Action)}]++
		}
	}
	if limit := p.config.Limits.MetricSeries; len(counts) > limit {
		bySize := slices.SortedFunc(maps.Keys(counts), func(a, b series) int {
			return cmp.Or(counts[b]-counts[a], slices.Compare(a[:], b[:]))
		})
		for _, small := range bySize[limit:] {
			count := counts[small]
			delete(counts, small)
			counts[series{other, other, small[2]}] += count
		}
	}
	samples := make([]metrics.Sample, 0, len(counts))
	for labels, count := range counts {
		samples = append(samples, metrics.Sample{Labels: labels[:], Value: float64(count)})
	}
	return samples
}
