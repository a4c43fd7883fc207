// Package check collects the problems of a sink's settings.
package check

import (
	"fmt"
	"slices"
	"time"

	"github.com/violation-exporter/violation-exporter/sinks"
)

// Problems is a list that settings add to.
type Problems []sinks.Problem

// Add records a problem at key, or of the settings as a whole if key is empty.
func (p *Problems) Add(key, format string, args ...any) {
	var path []string
	if key != "" {
		path = []string{key}
	}
	p.AddAt(path, format, args...)
}

// AddAt records a problem at path.
func (p *Problems) AddAt(path []string, format string, args ...any) {
	*p = append(*p, sinks.Problem{Path: path, Message: fmt.Sprintf(format, args...)})
}

// Nest records the problems of the settings under key.
func (p *Problems) Nest(key string, nested []sinks.Problem) {
	for _, problem := range nested {
		p.AddAt(slices.Concat([]string{key}, problem.Path), "%s", problem.Message)
	}
}

// Secret checks that at most one of key and key_file is set, and reports
// whether either is.
func (p *Problems) Secret(key string, inline sinks.Secret, file string) bool {
	if inline != "" && file != "" {
		p.Add(key+"_file", "set either %s or %s_file, not both", key, key)
	}
	return inline != "" || file != ""
}

// RequiredSecret checks that exactly one of key and key_file is set.
func (p *Problems) RequiredSecret(key string, inline sinks.Secret, file string) {
	if !p.Secret(key, inline, file) {
		p.Add("", "%s or %s_file is required", key, key)
	}
}

// NotNegative checks a number or duration whose zero means the default.
func NotNegative[T int | time.Duration](p *Problems, key string, value T) {
	if value < 0 {
		p.Add(key, "%s must not be negative", key)
	}
}
