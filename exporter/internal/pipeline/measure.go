package pipeline

import (
	"cmp"
	"slices"

	"github.com/violation-exporter/violation-exporter/exporter/internal/metrics"
)

// Measure sets the gauges that take a walk over every violation. Call it for each scrape.
func (p *Pipeline) Measure() {
	now := p.lock()
	defer p.logs.flush()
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

// series is the namespace, policy and action of open violations.
type series [3]string

// openSeries folds the series that are past the limit into one for each action.
func (p *Pipeline) openSeries() []metrics.Sample {
	const other = "_other"
	counts := map[series]int{}
	for e := range p.current() {
		if c := e.Episode; c.Open() {
			counts[series{c.Namespace, c.Policy(), string(c.Facts().Action)}]++
		}
	}
	limit := p.config.Limits.MetricSeries
	folding := len(counts) > limit
	if folding {
		excess := inOrderOfKeeping(counts)[limit:]
		if !p.term.folding {
			p.warn("open_violations has too many series, so the namespaces with most have their smallest folded",
				"namespace", excess[len(excess)-1][0], "setting", "limits.metric_series")
		}
		for _, small := range excess {
			count := counts[small]
			delete(counts, small)
			counts[series{other, other, small[2]}] += count
		}
	}
	if p.running() {
		p.term.folding = folding
	}
	samples := make([]metrics.Sample, 0, len(counts))
	for labels, count := range counts {
		samples = append(samples, metrics.Sample{Labels: labels[:], Value: float64(count)})
	}
	return samples
}

// inOrderOfKeeping returns each namespace's largest series, then each one's second largest, and so on.
func inOrderOfKeeping(counts map[series]int) []series {
	type ranked struct {
		series
		count, rank int
	}
	all := make([]ranked, 0, len(counts))
	for s, count := range counts {
		all = append(all, ranked{series: s, count: count})
	}
	inOrder := func(a, b ranked) int {
		if a.rank != b.rank || a.count != b.count {
			return cmp.Or(a.rank-b.rank, b.count-a.count)
		}
		return slices.Compare(a.series[:], b.series[:])
	}
	slices.SortFunc(all, inOrder)
	seen := map[string]int{}
	for i := range all {
		namespace := all[i].series[0]
		all[i].rank = seen[namespace]
		seen[namespace]++
	}
	slices.SortFunc(all, inOrder)
	ordered := make([]series, len(all))
	for i := range all {
		ordered[i] = all[i].series
	}
	return ordered
}
