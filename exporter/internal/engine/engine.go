// Package engine says what the core asks of a policy engine. Each subpackage is
// one engine, and package catalog lists them.
package engine

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/violation-exporter/violation-exporter/exporter/internal/cluster"
	"github.com/violation-exporter/violation-exporter/exporter/internal/decode"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

// Engine reads one policy engine's objects, and answers for its policies. It
// has no state but its settings. Embed Base, and write only what the engine has.
type Engine interface {
	// Name is the record's engine.
	Name() string
	// Watches declares the kinds of its policies and exceptions.
	Watches() []decode.Watch
	EventReader

	// ReadDenial appends a copy of s for each rule that an API server's refusal
	// names. It returns ErrNotMine for another engine's.
	ReadDenial(found []model.Sighting, s model.Sighting, d Denial) ([]model.Sighting, error)
	// ReadResult fills in the engine, policy and rule of a report's result, and
	// says what the result is. It reports false for another engine's.
	ReadResult(s *model.Sighting, r *Result) (Reading, bool)
	// Claim renames a sighting of an admission policy that this engine generated.
	Claim(s *model.Sighting, cache *cluster.Cache)
	// Complete fills in, and corrects, what one of its cached policies knows better than a sighting.
	Complete(s *model.Sighting, policy *cluster.Policy)

	// SameMessage reports whether two of its messages differ only in the form of the object that they are about.
	SameMessage(a, b string) bool

	// Policy returns what is known of a rule's policy now.
	Policy(cache *cluster.Cache, rule model.Rule) PolicyState
	// Check returns what the engine last said of an object and a rule. cached is
	// nil if the object's kind is not watched.
	Check(cache *cluster.Cache, rule model.Rule, key model.Key, cached *cluster.Object) model.Check
	// Exception says whether one lets an object past a rule, and names it.
	Exception(cache *cluster.Cache, rule model.Rule, key model.Key, class model.Class) (model.Coverage, string)
}

// EventReader reads Warning Events: an engine its own, and a source those in
// which others quote a refusal.
type EventReader interface {
	// Takes reports whether an Event is one for ReadEvent. It is asked of every
	// Warning Event in the cluster, so it must be quick.
	Takes(e *corev1.Event) bool
	// ReadEvent appends the sightings in an Event, without their times. text is its
	// message. It returns a *SkipError for one that only looks like a violation.
	ReadEvent(found []model.Sighting, e *corev1.Event, text string) ([]model.Sighting, error)
	// Trust says which namespaces' Events may speak for others.
	Trust() Trust
}

// PolicyState is a policy as it is now.
type PolicyState struct {
	// Policy is nil if it is not cached, or is no object.
	*cluster.Policy
	// Version is zero if it is unknown.
	Version model.Version
	// Absent says that it is known not to exist.
	Absent bool
	// Enforced says that the rule refuses what breaks it in the rule's namespace.
	Enforced bool
	// Lifted says that the policy is known to refuse nothing there, for a reason that its Version may not show.
	Lifted bool
	// Template describes the policy, where that does not describe itself. It may be nil.
	Template *model.PolicyInfo
	// Action is what the policy does about a finding, if the policy itself says.
	Action violation.Action
	// TenantOwned says that a team may have written it, so that its severity does not count.
	TenantOwned bool
	// UpSince is the latest cluster.Watch.UpSince of all that the engine's answers about it rest on.
	UpSince schedule.Instant
}

// CachedPolicy returns the state of a policy that is an object of the given engine.
func CachedPolicy(cache *cluster.Cache, engine string, rule model.Rule) PolicyState {
	state := PolicyState{UpSince: cache.PoliciesUpSince(rule.PolicyKind)}
	state.Policy = cache.Policy(engine, rule.PolicyKind, rule.Policy, rule.Namespace)
	if state.Policy == nil {
		state.Absent = cache.PoliciesListed(rule.PolicyKind)
		return state
	}
	state.Version, state.TenantOwned = state.Policy.Version, state.Namespace != ""
	if state.Spec != nil {
		state.Enforced = state.Spec.Enforces(rule.Name, rule.Namespace, cache.NamespaceMetadata(rule.Namespace).Labels)
	}
	return state
}

// Base is an engine that watches nothing, trusts nobody, reads nothing and knows nothing.
type Base struct{}

func (Base) Watches() []decode.Watch  { return nil }
func (Base) Trust() Trust             { return Trust{} }
func (Base) Takes(*corev1.Event) bool { return false }

func (Base) ReadEvent(found []model.Sighting, _ *corev1.Event, _ string) ([]model.Sighting, error) {
	return found, nil
}

func (Base) ReadDenial(found []model.Sighting, _ model.Sighting, _ Denial) ([]model.Sighting, error) {
	return found, ErrNotMine
}

func (Base) ReadResult(*model.Sighting, *Result) (Reading, bool) { return Reading{}, false }
func (Base) Claim(*model.Sighting, *cluster.Cache)               {}
func (Base) Complete(*model.Sighting, *cluster.Policy)           {}
func (Base) SameMessage(a, b string) bool                        { return a == b }
func (Base) Policy(*cluster.Cache, model.Rule) PolicyState       { return PolicyState{} }

func (Base) Check(*cluster.Cache, model.Rule, model.Key, *cluster.Object) model.Check {
	return model.Check{}
}

func (Base) Exception(*cluster.Cache, model.Rule, model.Key, model.Class) (model.Coverage, string) {
	return model.NotCovered, ""
}
