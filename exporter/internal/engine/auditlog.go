package engine

import "github.com/violation-exporter/violation-exporter/exporter/internal/cluster"

// AuditLogger is an Engine that logs every finding of its audits.
type AuditLogger interface {
	AuditLog() AuditLog
}

// AuditLog says where an engine's audits are logged, and how to read them.
type AuditLog struct {
	Engine string
	// Enabled is the value of the config key Setting.
	Enabled bool
	Setting string
	// Selector finds the Pods that audit. Only those in the namespaces of Trust are read.
	Selector, Container string
	Trust               Trust

	// Recognize reports whether a line of a file is one of this log's.
	Recognize func(line []byte) bool
	// NewReader returns a reader for one Pod's log, which hands each audit to done.
	NewReader func(done func(*cluster.LoggedAudit)) AuditLogReader

	// Needs says what the engine's settings must be for the log to have its audits.
	// Alternative says how to hear of every finding without the log. Both are for people.
	Needs, Alternative string
}

// AuditLogReader puts audits together from the lines of one Pod's log.
type AuditLogReader interface {
	// Line keeps no reference to text. An error means that a line of an audit was lost.
	Line(text []byte) error
	// Flush hands over the audit that the log ends in, if any.
	Flush()
}

// AuditLogs returns the logs of the engines that have one, enabled or not.
func (set Set) AuditLogs() []AuditLog {
	var logs []AuditLog
	for _, e := range set {
		if logger, ok := e.(AuditLogger); ok {
			logs = append(logs, logger.AuditLog())
		}
	}
	return logs
}
