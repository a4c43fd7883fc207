package engine

import (
	"path"
	"slices"

	"github.com/violation-exporter/violation-exporter/exporter/internal/cluster"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
)

// CachedException returns the most that the cached exceptions of a rule's engine
// say of an object, and names the one that says it. counts passes over those
// that the engine would ignore.
func CachedException(cache *cluster.Cache, rule model.Rule, key model.Key, class model.Class, counts func(*cluster.Exception) bool) (model.Coverage, string) {
	best, name := model.NotCovered, ""
	for _, e := range cache.ExceptionsIn(key.Namespace) {
		if e.Engine != rule.Engine || len(e.Policies) > 0 && !slices.Contains(e.Policies, rule.Policy) || !counts(e) {
			continue
		}
		coverage := e.Covers(key, class)
		if coverage == model.NotCovered {
			continue
		}
		qualified := path.Join(e.Namespace, e.Name)
		// The cache has no order, so the first name breaks a tie.
		if coverage > best || coverage == best && qualified < name {
			best, name = coverage, qualified
		}
	}
	return best, name
}

// MatchesAny reports whether a name fits one of some patterns with * and ?.
func MatchesAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		// A malformed pattern matches nothing.
		matches, _ := path.Match(pattern, name)
		return matches
	})
}
