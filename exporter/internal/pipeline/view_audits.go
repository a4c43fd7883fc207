package pipeline

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/violation-exporter/violation-exporter/exporter/internal/cluster"
	"github.com/violation-exporter/violation-exporter/exporter/internal/metrics"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/internal/status"
)

// AuditGaps returns a notice for each policy that has more findings than are
// known, and for each audit that cannot end all that it should. cure says how to
// hear of all of an engine's findings.
func (p *Pipeline) AuditGaps(cure func(engine string) string) []status.Notice {
	var notices []status.Notice
	for _, gap := range p.auditGaps() {
		text := fmt.Sprintf("%s %s has %d findings, %d known.", gap.Kind, gap.Name, gap.total, gap.known)
		notices = append(notices, status.Notice{Text: text, Cure: cure(gap.engine)})
	}
	return append(notices, p.logNotices()...)
}

// maxCause bounds an engine's error in a notice.
const maxCause = 200

func (p *Pipeline) logNotices() []status.Notice {
	p.mu.Lock()
	defer p.mu.Unlock()
	var notices []status.Notice
	for _, engine := range slices.Sorted(maps.Keys(p.term.audits.logs)) {
		log := p.term.audits.logs[engine]
		if !log.alone {
			notices = append(notices, status.Notice{
				Text: fmt.Sprintf("Two Pods of %s were auditing, so the last audit's log ends no violation.", engine),
				Cure: "This passes after a rollout. If it lasts, run one audit Pod.",
			})
		}
		if cause, _ := model.Shorten(log.latest.SkipCause, maxCause); cause != "" {
			notices = append(notices, status.Notice{
				Text: fmt.Sprintf("The last audit of %s skipped some objects, and ends none of their violations.", engine),
				Cure: fmt.Sprintf("Mend what the log of %s complains of: %q.", log.pod, cause),
			})
		}
	}
	return notices
}

type auditGap struct {
	cluster.PolicyName
	engine       string
	total, known int
}

// auditGaps returns the widest first.
func (p *Pipeline) auditGaps() []auditGap {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.running() {
		return nil
	}
	var gaps []auditGap
	for _, policy := range p.cache.Policies() {
		if policy.Audit == nil {
			continue
		}
		if unnamed := p.term.tracker.Unnamed(policy); unnamed > 0 {
			name, total := cluster.PolicyName{Kind: policy.Kind, Name: policy.Name}, policy.Audit.Total
			gaps = append(gaps, auditGap{name, policy.Engine, total, total - unnamed})
		}
	}
	slices.SortFunc(gaps, func(a, b auditGap) int {
		return cmp.Or(cmp.Compare(b.total-b.known, a.total-a.known), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
	})
	return gaps
}

// measureAudits says of each policy whether its last audit was read in full.
func (p *Pipeline) measureAudits() {
	var unnamed, complete []metrics.Sample
	for _, policy := range p.cache.Policies() {
		if policy.Audit == nil || !p.running() {
			continue
		}
		labels := []string{policy.Kind, policy.Name}
		unnamed = append(unnamed, metrics.Sample{Labels: labels, Value: float64(p.term.tracker.Unnamed(policy))})
		sample := metrics.Sample{Labels: labels}
		if policy.Audit.Complete {
			sample.Value = 1
		}
		complete = append(complete, sample)
	}
	p.metrics.Unnamed.Set(unnamed)
	p.metrics.AuditComplete.Set(complete)
}
