package logwatch

import (
	"github.com/violation-exporter/violation-exporter/exporter/internal/cluster"
	"github.com/violation-exporter/violation-exporter/exporter/internal/engine"
	"github.com/violation-exporter/violation-exporter/exporter/internal/pipeline"
	"github.com/violation-exporter/violation-exporter/exporter/internal/podlog"
)

// reader hands the audits of one Pod's log to the pipeline. Of those that were
// in the log already it hands over the last alone: the others are history, and
// would open again what has ended since.
type reader struct {
	pipeline *pipeline.Pipeline
	pod      string
	audits   engine.AuditLogReader
	caughtUp bool
	// last is the audit to hand over on catching up, or nil.
	last *cluster.LoggedAudit
}

func newReader(p *pipeline.Pipeline, log engine.AuditLog, pod podlog.Pod) *reader {
	r := &reader{pipeline: p, pod: pod.String()}
	r.audits = log.NewReader(r.take)
	return r
}

func (r *reader) take(audit *cluster.LoggedAudit) {
	if r.caughtUp {
		r.pipeline.PutAudit(r.pod, audit)
	} else {
		r.last = audit
	}
}

// Line implements podlog.Reader.
func (r *reader) Line(text []byte) {
	if err := r.audits.Line(text); err != nil {
		r.pipeline.UnreadableAuditLine(r.pod, err)
	}
}

// CaughtUp implements podlog.Reader.
func (r *reader) CaughtUp() {
	r.caughtUp = true
	if r.last != nil {
		r.take(r.last)
		r.last = nil
	}
}

// Close implements podlog.Reader. An audit that was cut short still has findings to add.
func (r *reader) Close() { r.audits.Flush() }
