// Package producer reads the results of any tool that writes PolicyReports, and
// that the config names. Each such tool is an engine of its own name.
package producer

import (
	"slices"
	"strings"

	"github.com/violation-exporter/violation-exporter/exporter/internal/cluster"
	"github.com/violation-exporter/violation-exporter/exporter/internal/decode"
	"github.com/violation-exporter/violation-exporter/exporter/internal/engine"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
)

// Engine is all such tools. It must be the last of an engine.Set.
type Engine struct {
	engine.Base
	// Producers are the sources of the results to read.
	Producers []string
}

// Name is empty, since a violation's engine is its producer.
func (Engine) Name() string { return "" }

// ReadResult implements engine.Engine.
func (e Engine) ReadResult(s *model.Sighting, r *engine.Result) (engine.Reading, bool) {
	i := slices.IndexFunc(e.Producers, func(producer string) bool { return strings.EqualFold(producer, r.Source) })
	if i < 0 {
		i = slices.IndexFunc(e.Producers, func(producer string) bool { return beginsWithWords(r.Source, producer) })
	}
	if i < 0 {
		return engine.Reading{}, false
	}
	s.Engine, s.Policy, s.Rule, s.Severity = e.Producers[i], r.Policy, r.Rule, decode.Severity(r.Severity)
	return engine.Reading{Outcome: r.Outcome()}, true
}

// beginsWithWords lets the producer Trivy stand for the source "Trivy Vulnerability".
func beginsWithWords(source, words string) bool {
	end := len(words)
	return len(source) > end && source[end] == ' ' && strings.EqualFold(source[:end], words)
}

// Policy knows nothing but whether reports are arriving.
func (Engine) Policy(cache *cluster.Cache, _ model.Rule) engine.PolicyState {
	return engine.PolicyState{UpSince: cache.ReportsUpSince()}
}

// Check says nothing for a producer that is no longer read, since its results are missing only for that reason.
func (e Engine) Check(cache *cluster.Cache, rule model.Rule, key model.Key, cached *cluster.Object) model.Check {
	if !slices.Contains(e.Producers, rule.Engine) {
		return model.Check{}
	}
	check, _ := engine.Reported(cache, rule, key, cached)
	return check
}
