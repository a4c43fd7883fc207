package attribute

import (
	"fmt"
	"testing"

	"github.com/violation-exporter/violation-exporter/exporter/internal/cluster"
	"github.com/violation-exporter/violation-exporter/exporter/internal/decode"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

func TestCachedPoliciesCompleteASighting(t *testing.T) {
	const gatekeeper, kyverno, admission = violation.Gatekeeper, violation.Kyverno, violation.AdmissionPolicy
	w := newWorld(t)
	for _, p := range []cluster.Policy{
		{Engine: gatekeeper, Kind: "MemoryLimit", Name: "limits", Action: violation.Warn},
		{Engine: gatekeeper, Kind: "Labels", Name: "twin"},
		{Engine: gatekeeper, Kind: "Probes", Name: "twin"},
		{Engine: gatekeeper, Kind: "Probes", Name: "probes-all"},
		{Engine: kyverno, Kind: "ClusterPolicy", Name: "mixed", Denies: true, AuditRules: []string{"soft"}},
		{Engine: kyverno, Kind: "ClusterPolicy", Name: "host-path", Denies: true, Rules: []string{"volumes"}},
		{Engine: kyverno, Kind: "Policy", Namespace: "other", Name: "theirs"},
		{Engine: kyverno, Kind: "ValidatingPolicy", Name: "owner"},
		{Engine: kyverno, Kind: "ValidatingPolicy", Name: "replaced", Spec: cluster.Spec{Earliest: w.now.Add(wait)}},
		{Engine: admission, Kind: cluster.AdmissionPolicyKind, Name: "gatekeeper-lookalike"},
	} {
		w.cache.PutPolicy(&p)
	}
	refusal := func(engine, policy, rule string) decode.Sighting {
		return decode.Sighting{Class: decode.Refusal, Action: violation.Deny, Engine: engine, Policy: policy, Rule: rule}
	}
	bound := func(policy, binding string) decode.Sighting {
		s := refusal(admission, policy, "")
		s.PolicyKind, s.Binding = cluster.AdmissionPolicyKind, binding
		return s
	}
	for _, c := range []struct {
		name string
		seen decode.Sighting
		want string
	}{
		{"an Event with no annotations", decode.Sighting{Engine: gatekeeper, Policy: "limits"}, "finding warn gatekeeper MemoryLimit/limits/"},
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
		c.seen.Object, c.seen.At = keyOf("Service/edge"), w.now
		if c.seen.Binding != "" {
			c.seen.Source = decode.FailedCreate
		}
		w.Add(&c.seen, w.now)
		s := w.last
		if got := fmt.Sprintf("%s %s %s %s/%s/%s", s.Class, s.Action, s.Engine, s.PolicyKind, s.Policy, s.Rule); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}
