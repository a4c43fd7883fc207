package exporter_test

import (
	"fmt"
	"testing"
	"time"
)

const (
	admissionPolicy = `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: pinned, generation: 1, creationTimestamp: NOW}}`
	binding         = `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding,
  metadata: {name: all, generation: %d, managedFields: [{time: NOW}]}, spec: {policyName: pinned, %s}}`
	audited = `{apiVersion: constraints.gatekeeper.sh/v1beta1, kind: Limits, metadata: {name: limits, generation: %d, managedFields: [{time: NOW}], annotations: {%s}},
  spec: {enforcementAction: %s}, status: {byPod: [{enforced: %t}], auditTimestamp: NOW, totalViolations: 1,
    violations: [{group: apps, kind: Deployment, namespace: shop, name: cart}]}}`
)

func TestEnforcingAPolicyIsToldOfItsFindings(t *testing.T) {
	for name, c := range map[string]struct {
		policy string
		// write has versions that do not enforce, and then one that does.
		write []func(s *story)
	}{
		"Kyverno": {"hygiene/tag", []func(*story){
			func(s *story) {
				s.put(classicPolicy, 1, "{name: tag}")
				s.report("source: kyverno, policy: hygiene, rule: autogen-tag, result: fail")
			},
			func(s *story) { s.put(classicPolicy, 2, "{name: tag, validate: {failureAction: Enforce}}") },
		}},
		"an admission policy": {"pinned", []func(*story){
			func(s *story) {
				s.put(admissionPolicy)
				s.put(binding, 1, "validationActions: [Audit]")
				s.report("source: ValidatingAdmissionPolicy, policy: pinned, result: fail")
			},
			func(s *story) {
				s.put(binding, 2, "validationActions: [Deny], matchResources: {namespaceSelector: {matchLabels: {env: prod}}}")
			},
			func(s *story) { s.put(binding, 3, "validationActions: [Deny]") },
		}},
		"Gatekeeper": {"limits", []func(*story){
			func(s *story) { s.put(audited, 1, "", "dryrun", true) },
			func(s *story) { s.put(audited, 2, "", "deny", true) },
		}},
		"a Constraint that no Pod had loaded": {"limits", []func(*story){
			func(s *story) { s.put(audited, 1, "", "deny", false) },
			func(s *story) { s.put(audited, 1, "", "deny", true) },
		}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStory(t)
			s.deployment("v1")
			for _, write := range c.write {
				s.wait(10 * time.Minute)
				write(s)
			}
			told := s.tells("new shop Deployment/cart "+c.policy, "changed shop Deployment/cart "+c.policy+" enforced")
			if !told[1].Time.Equal(s.now) {
				t.Errorf("told at %s, want %s", told[1].Time, s.now)
			}
		})
	}
}

func TestAWeakenedBindingIsNoFix(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*story)
		want   string
	}{
		"left alone": {func(*story) {}, "fixed shop Deployment/cart pinned by admitted"},
		"edited":     {func(s *story) { s.put(binding, 2, "validationActions: [Deny]") }, "exempted shop Deployment/cart pinned by policy-changed"},
		"deleted":    {func(s *story) { s.delete(fmt.Sprintf(binding, 1, "")) }, "exempted shop Deployment/cart pinned by policy-changed"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStory(t)
			s.put(admissionPolicy)
			s.put(binding, 1, "validationActions: [Deny]")
			s.deployment("v1")
			s.wait(time.Minute)
			s.warn("shop", onDeployment, "ReplicaSetCreateError", `replicasets.apps "cart-1" is forbidden: ValidatingAdmissionPolicy 'pinned' with binding 'all' denied request: m`)
			s.wait(time.Minute)
			c.change(s)
			s.deployment("v2")
			s.put(`{apiVersion: apps/v1, kind: ReplicaSet, metadata: {namespace: shop, name: cart-2, uid: r, creationTimestamp: NOW,
  ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: cart, uid: d, controller: true}]}}`)
			s.tells("new shop Deployment/cart pinned stuck", c.want)
		})
	}
}

func TestAPolicysTitleAndDescriptionAreCarried(t *testing.T) {
	check := func(s *story, policy, want string) {
		t.Helper()
		n := s.tells("new shop Deployment/cart " + policy)[0]
		if got := n.PolicyTitle + "|" + n.PolicyDescription; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	s := newStory(t)
	s.put(`{apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {name: hygiene, annotations:
  {policies.kyverno.io/title: Pin tags, policies.kyverno.io/description: "Tags\n  move.\n"}}, spec: {rules: [{name: tag}]}}`)
	s.report("source: kyverno, policy: hygiene, rule: tag, result: fail")
	check(s, "hygiene/tag", "Pin tags|Tags move.")

	s = newStory(t)
	s.put(`{apiVersion: templates.gatekeeper.sh/v1, kind: ConstraintTemplate, metadata: {name: limits, annotations:
  {metadata.gatekeeper.sh/title: Container limits, description: Any limits.}}, spec: {crd: {spec: {names: {kind: Limits}}}}}`)
	s.put(audited, 1, "description: Our limits.", "warn", true)
	check(s, "limits", "Container limits|Our limits.")
}
