// Package kyverno reads Kyverno: its Events, its webhooks' refusals, its results
// in reports, its policies and its PolicyExceptions.
package kyverno

import (
	"strings"
	"time"

	"github.com/violation-exporter/violation-exporter/exporter/internal/cluster"
	"github.com/violation-exporter/violation-exporter/exporter/internal/decode"
	"github.com/violation-exporter/violation-exporter/exporter/internal/engine"
	"github.com/violation-exporter/violation-exporter/exporter/internal/engine/admissionpolicy"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

// Engine is Kyverno.
type Engine struct {
	engine.Base
	// Namespaces are those in which Kyverno writes the Events of cluster-wide policies.
	Namespaces []string
}

// Name implements engine.Engine.
func (Engine) Name() string { return violation.Kyverno }

// Watches implements engine.Engine.
func (Engine) Watches() []decode.Watch {
	const classic, cel = "kyverno.io", "policies.kyverno.io"
	newPolicy, newException := decode.New[policyDocument], decode.New[exceptionDocument]
	return []decode.Watch{
		{Group: classic, Kinds: "ClusterPolicy", Resources: []string{"clusterpolicies"}, Role: decode.Policies, New: newPolicy},
		{Group: classic, Kinds: "Policy", Resources: []string{"policies"}, Role: decode.Policies, New: newPolicy},
		{Group: cel, Kinds: "*ValidatingPolicy", Role: decode.Policies, New: newPolicy, Resources: []string{
			"imagevalidatingpolicies", "namespacedimagevalidatingpolicies", "namespacedvalidatingpolicies", "validatingpolicies",
		}},
		{Group: classic, Kinds: "PolicyException", Resources: []string{"policyexceptions"}, Role: decode.Exceptions, New: newException},
		{Group: cel, Kinds: "PolicyException", Resources: []string{"policyexceptions"}, Role: decode.Exceptions, New: newException},
	}
}

// Trust implements engine.Engine.
func (k Engine) Trust() engine.Trust {
	return engine.Trust{Namespaces: k.Namespaces, Setting: "sources.kyverno.namespaces"}
}

// Policy implements engine.Engine.
func (Engine) Policy(cache *cluster.Cache, rule model.Rule) engine.PolicyState {
	state := engine.CachedPolicy(cache, violation.Kyverno, rule)
	if rule.PolicyKind == admissionpolicy.Kind {
		// Kyverno reports on Kubernetes' own policies too.
		state = admissionpolicy.Engine{}.Policy(cache, rule)
	}
	state.TenantOwned = rule.PolicyKind == "Policy" || strings.HasPrefix(rule.PolicyKind, "Namespaced")
	state.UpSince = max(state.UpSince, cache.ReportsUpSince())
	return state
}

// Check asks the reports.
func (Engine) Check(cache *cluster.Cache, rule model.Rule, key model.Key, cached *cluster.Object) model.Check {
	check, newest := engine.Reported(cache, rule, key, cached)
	for _, alias := range generatedRules(cache, rule) {
		if other, at := engine.Reported(cache, alias, key, cached); other.Outcome > check.Outcome {
			check, newest = other, at
		}
	}
	if check.Outcome == model.Failed && stale(cache, rule, check.At, newest) {
		check.Outcome = model.Stale
	}
	return check
}

const (
	// applyTime is longer than Kyverno takes to load a changed policy.
	applyTime = time.Minute
	// scanTime is two of Kyverno's hourly scans, the first of which may have been under way.
	scanTime = 2 * time.Hour
)

// stale reports whether a failure is from before a change, and later scans have
// passed it by. Kyverno keeps such a result, with its time frozen, when a policy
// stops matching the object. newest is the latest result in the same report.
func stale(cache *cluster.Cache, rule model.Rule, failed, newest schedule.Instant) bool {
	policy := cache.Policy(violation.Kyverno, rule.PolicyKind, rule.Policy, rule.Namespace)
	if policy == nil || !specOf(policy).scanned {
		return false
	}
	passedBy := func(change schedule.Instant) bool { return failed < change.Second() && newest > change.Add(applyTime) }
	edited := policy.Version.Latest
	return passedBy(edited) || failed < edited.Second() && cache.LastScan() > edited.Add(scanTime) ||
		// A scan for one changed policy renews only that policy's results, so this needs a whole scan's time.
		passedBy(cache.Namespace(rule.Namespace).Spec().Latest) && newest > failed.Add(scanTime)
}

// Exception never knows for sure: only a report says that a PolicyException applied.
func (Engine) Exception(cache *cluster.Cache, rule model.Rule, key model.Key, class model.Class) (model.Coverage, string) {
	return engine.CachedException(cache, rule, key, class, func(*cluster.Exception) bool { return true })
}

// isClassic reports whether a kind of policy has rules.
func isClassic(kind string) bool { return kind == "ClusterPolicy" || kind == "Policy" }

// policyName drops the namespace that precedes a namespaced policy's name.
func policyName(qualified string) (name string, namespaced bool) {
	slash := strings.LastIndexByte(qualified, '/')
	return qualified[slash+1:], slash >= 0
}
