package redact

import (
	"errors"

	"github.com/violation-exporter/violation-exporter/exporter/violation"
	"github.com/violation-exporter/violation-exporter/sinks"
)

// Redactor hides what its Config names.
type Redactor struct{}

// New returns a Redactor. It reads no file.
func New(Config) (*Redactor, error) { return nil, errors.ErrUnsupported }

// Apply returns a redacted copy of n.
func (r *Redactor) Apply(violation.Notification) (violation.Notification, error) {
	return violation.Notification{}, errors.ErrUnsupported
}

// Wrap returns a sink that redacts what it passes to next.
func Wrap(sinks.Sink, *Redactor) sinks.Sink { return nil }
