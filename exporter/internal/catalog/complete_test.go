package catalog

import (
	"fmt"
	"testing"
	"time"

	"github.com/violation-exporter/violation-exporter/exporter/internal/cluster"
	"github.com/violation-exporter/violation-exporter/exporter/internal/decode"
	"github.com/violation-exporter/violation-exporter/exporter/internal/engine/admissionpolicy"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

func TestCachedPoliciesCompleteASighting(t *testing.T) {
	const gatekeeper, kyverno, admission = violation.Gatekeeper, violation.Kyverno, violation.AdmissionPolicy
	cache := cluster.New()
	for _, p := range [][3]string{
		{constraints, "MemoryLimit", "{metadata: {name: limits}, spec: {enforcementAction: warn}}"},
		{constraints, "Labels", "metadata: {name: twin}"},
		{constraints, "Probes", "metadata: {name: twin}"},
		{constraints, "Probes", "metadata: {name: probes-all}"},
		{"kyverno.io", "ClusterPolicy", "{metadata: {name: mixed}, spec: {rules: [{name: hard, validate: {failureAction: Enforce}}, {name: soft}]}}"},
		{"kyverno.io", "ClusterPolicy", "{metadata: {name: host-path}, spec: {validationFailureAction: Enforce, rules: [{name: volumes}]}}"},
		{"kyverno.io", "Policy", "metadata: {namespace: other, name: theirs}"},
		{"policies.kyverno.io", "ValidatingPolicy", "{metadata: {name: owner}, spec: {validationActions: [Audit]}}"},
		{"policies.kyverno.io", "ValidatingPolicy", "{metadata: {name: replaced, creationTimestamp: '2026-01-02T12:00:05Z'}, spec: {validationActions: [Audit]}}"},
		{"admissionregistration.k8s.io", admissionpolicy.Kind, "metadata: {name: gatekeeper-lookalike}"},
	} {
		kind, object := load(t, p[0], p[1], p[2])
		policy, _ := decode.Policy(kind, object, noon.Add(time.Minute))
		cache.PutPolicy(policy)
	}
	refusal := func(engine, policy, rule string) model.Sighting {
		return model.Sighting{Class: model.Refusal, Action: violation.Deny, Engine: engine, Policy: policy, Rule: rule}
	}
	bound := func(policy, binding string) model.Sighting {
		s := refusal(admission, policy, "")
		s.PolicyKind, s.Binding = admissionpolicy.Kind, binding
		return s
	}
	for _, c := range []struct {
		name string
		seen model.Sighting
		want string
	}{
		{"an Event with no annotations", model.Sighting{Engine: gatekeeper, Policy: "limits"}, "finding warn gatekeeper MemoryLimit/limits/"},
		{"two Constraints of one name", refusal(gatekeeper, "twin", ""), "refusal deny gatekeeper /twin/"},
		{"another namespace's policy", refusal(kyverno, "theirs", "r"), "refusal deny kyverno /theirs/r"},
		{"a rule that can deny", refusal(kyverno, "mixed", "hard"), "refusal deny kyverno ClusterPolicy/mixed/hard"},
		{"a rule that cannot", refusal(kyverno, "mixed", "soft"), "admission audit kyverno ClusterPolicy/mixed/soft"},
		{"a policy that cannot", refusal(kyverno, "owner", ""), "admission audit kyverno ValidatingPolicy/owner/"},
		{"a refusal from before that policy", refusal(kyverno, "replaced", ""), "refusal deny kyverno ValidatingPolicy/replaced/"},
		{"Gatekeeper's admission policy", bound("gatekeeper-labels", "gatekeeper-labels-twin"), "refusal deny gatekeeper Labels/twin/"},
		{"its older binding", bound("gatekeeper-probes", "gatekeeper-twin"), "refusal deny gatekeeper Probes/twin/"},
		{"an older binding that looks newer", bound("gatekeeper-probes", "gatekeeper-probes-all"), "refusal deny gatekeeper Probes/probes-all/"},
		{"its Constraint unknown", bound("gatekeeper-ports", "gatekeeper-ports-none"), "refusal deny gatekeeper /none/"},
		{"a look-alike", bound("gatekeeper-lookalike", "gatekeeper-x"), "refusal deny admission-policy ValidatingAdmissionPolicy/gatekeeper-lookalike/"},
		{"Kyverno's admission policy", bound("vpol-owner", "vpol-owner-binding"), "refusal deny kyverno ValidatingPolicy/owner/"},
		{"one from a ClusterPolicy", bound("cpol-host-path", "cpol-host-path-binding"), "refusal deny kyverno ClusterPolicy/host-path/volumes"},
		{"a look-alike of that", bound("vpol-none", "vpol-none-binding"), "refusal deny admission-policy ValidatingAdmissionPolicy/vpol-none/"},
	} {
		c.seen.Object, c.seen.At = model.KeyOf("shop", model.KindOf("", "Service"), "edge"), noon
		if c.seen.Binding != "" {
			c.seen.Source = model.FailedCreate
		}
		s := c.seen
		trusted.Engines.Complete(&s, cache)
		if got := fmt.Sprintf("%s %s %s %s/%s/%s", s.Class, s.Action, s.Engine, s.PolicyKind, s.Policy, s.Rule); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}
