package alertmanager

import (
	"errors"

	"github.com/violation-exporter/violation-exporter/sinks"
)

// Open implements sinks.Settings.
func (c *Config) Open(sinks.Env) (sinks.Sink, error) { return nil, errors.ErrUnsupported }
