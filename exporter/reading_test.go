package exporter_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

const (
	classicPolicy = `{apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {name: hygiene, generation: %d, managedFields: [{time: NOW}]}, spec: {rules: [%s]}}`
	constraint    = `{apiVersion: constraints.gatekeeper.sh/v1beta1, kind: Limits, metadata: {name: limits, generation: %d, managedFields: [{time: NOW}]}, spec: {%s}}`
	onPolicy      = "kind: ClusterPolicy, name: hygiene"
	onDeployment  = "apiVersion: apps/v1, kind: Deployment, namespace: shop, name: cart"
)

func TestOnlyTheEnforcedRuleOfARefusalIsStuck(t *testing.T) {
	answer := deniedBy("validate.kyverno.svc-fail") + "\n\nresource Pod/shop/ was blocked due to the following policies\n\nhygiene:\n  hard: a\n  soft: b\n"
	const hard = "{name: hard, validate: {failureAction: Enforce}}, "
	for rules, soft := range map[string]string{
		hard + "{name: soft, validate: {failureAction: Audit}}":                                                                  "",
		hard + "{name: soft, validate: {failureAction: Enforce, failureActionOverrides: [{action: Audit, namespaces: [shop]}]}}": "",
		hard + "{name: soft, validate: {failureAction: Audit, failureActionOverrides: [{action: Enforce, namespaces: [shop]}]}}": " stuck",
		// It cannot have refused anything as it is now, so it says nothing of what it did.
		"{name: hard}, {name: soft}": " stuck",
	} {
		s := newStory(t)
		s.put(classicPolicy, 1, rules)
		s.rollout("")
		s.warn("shop", replicaSet, "FailedCreate", answer)
		s.tells("new shop Deployment/cart hygiene/hard stuck", "new shop Deployment/cart hygiene/soft"+soft)
	}
}

func TestAnEventWithoutItsRuleJoinsTheOneWithIt(t *testing.T) {
	withoutRule := func(s *story) { s.warn("default", onPolicy, "PolicyViolation", "Deployment shop/cart: fail; no tag") }
	withRule := func(s *story) {
		s.warn("shop", onDeployment, "PolicyViolation", "policy hygiene/autogen-tag fail: no tag")
	}
	for _, order := range [][]func(*story){{withoutRule, withRule}, {withRule, withoutRule}} {
		s := newStory(t)
		for _, write := range order {
			write(s)
			s.wait(time.Second)
		}
		s.tells("new shop Deployment/cart hygiene/tag")
	}

	s := newStory(t)
	s.put(classicPolicy, 1, "{name: tag}")
	withoutRule(s)
	s.tells("new shop Deployment/cart hygiene/tag")
}

func TestABracketInAMessageIsNoConstraint(t *testing.T) {
	s := newStory(t)
	s.put(constraint, 1, "")
	s.put(`{apiVersion: constraints.gatekeeper.sh/v1beta1, kind: Probes, metadata: {name: probes}}`)
	s.rollout("")
	s.warn("shop", replicaSet, "FailedCreate", byGatekeeper+"[limits] set one\n[hint] see the wiki\n[probes] add one")
	told := s.tells("new shop Deployment/cart limits stuck", "new shop Deployment/cart probes stuck")
	if want := []string{"set one\n[hint] see the wiki"}; !slices.Equal(told[0].Messages, want) {
		t.Errorf("messages %q, want %q", told[0].Messages, want)
	}
}

func TestAGeneratedAdmissionPolicyIsItsKyvernoPolicy(t *testing.T) {
	s := newStory(t)
	s.put(`{apiVersion: policies.kyverno.io/v1, kind: ValidatingPolicy, metadata: {name: owner, managedFields: [{time: NOW}]}, spec: {validationActions: [Audit]}}`)
	s.deployment("v1")
	s.wait(time.Minute)
	s.report("source: ValidatingAdmissionPolicy, policy: vpol-owner, result: fail")
	s.warn("shop", onDeployment, "PolicyViolation", "policy owner/ fail: m")
	s.warn("shop", onDeployment, "PolicyViolation", "policy vpol-owner/ fail: m")
	s.wait(10 * time.Hour)
	s.deployment("v2")
	s.wait(time.Minute)
	s.report("source: ValidatingAdmissionPolicy, policy: vpol-owner, result: pass")
	s.tells("new shop Deployment/cart owner", "fixed shop Deployment/cart owner by passed")
}

func TestARefusedScaleIsItsWorkloads(t *testing.T) {
	s := newStory(t)
	s.deployment("v1")
	s.wait(time.Minute)
	s.warn("default", onPolicy, "PolicyViolation", "Scale shop/cart: [replicas] fail (blocked); too many")
	s.wait(time.Minute)
	// A new image does not show that the policy would allow the replicas.
	s.deployment("v2")
	s.wait(3 * time.Hour)
	s.tells("new shop Deployment/cart hygiene/replicas blocked", "expired shop Deployment/cart hygiene/replicas by silent")
}

func TestAGeneratedRulesMessageIsGivenOnce(t *testing.T) {
	s := newStory(t)
	s.put(classicPolicy, 1, "{name: tag}")
	for _, text := range []string{
		"no tag. rule autogen-tag failed at path /spec/template/spec/containers/0/image/",
		"no tag. rule tag failed at path /spec/containers/0/image/",
		"no tag. rule autogen-cronjob-tag failed at path /spec/jobTemplate/spec/template/spec/containers/0/image/",
		"no tag. rule tag failed at path /spec/containers/1/image/",
	} {
		s.warn("shop", onDeployment, "PolicyViolation", "policy hygiene/tag fail: "+text)
	}
	s.delete(fmt.Sprintf(classicPolicy, 1, ""))
	s.wait(time.Hour)
	told := s.tells("new shop Deployment/cart hygiene/tag", "deleted shop Deployment/cart hygiene/tag by policy-deleted")
	if got := told[1].Messages; len(got) != 2 {
		t.Errorf("messages: %q", got)
	}
}

func TestWhatIsLeftOutIsShownWithItsReason(t *testing.T) {
	s := newStory(t)
	s.report("source: Falco, policy: shell, result: fail")
	s.report("source: Falco, policy: shell, result: fail")
	s.warn("shop", replicaSet, "FailedCreate", `pods "p" is forbidden: ValidatingAdmissionPolicy 'v' denied request: failed to configure policy: no kind`)
	s.warn("shop", replicaSet, "FailedCreate", byGatekeeper+"not ready")
	s.warn("opa", "kind: Pod, name: p", "FailedAdmission", "Resource Namespace: shop, Constraint: c, Message: m")
	s.tells()
	s.shows(
		`the producer "Falco", which is not read. Left out 2 times, last in PolicyReport shop/cart. To be told of them, name it in sources.reports.producers.`,
		"Policy v or its binding cannot be configured", "Not every Event could be read.", "add it to sources.gatekeeper.namespaces.",
	)
}

func TestTheReasonsThatAreShownAreBounded(t *testing.T) {
	s := newStory(t)
	for i := range 200 {
		s.report(fmt.Sprintf("source: tool%d, policy: p, result: fail", i))
	}
	s.shows("further reasons. Left out 150 times")
	if lines := strings.Count(s.replay(false), "\n"); lines > 60 {
		t.Errorf("%d lines", lines)
	}
}

func TestAnyWebhookCanLeaveARolloutStuck(t *testing.T) {
	s := newStory(t)
	s.rollout("")
	s.wait(time.Minute)
	s.warn("shop", replicaSet, "FailedCreate", deniedBy("policy.sigstore.dev")+"no signature")
	s.wait(5 * time.Hour)
	s.put(`{apiVersion: v1, kind: Pod, metadata: {namespace: shop, name: cart-7c9d-x, creationTimestamp: NOW,
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: cart-7c9d, uid: r, controller: true}]}}`)
	s.tells("new shop Deployment/cart policy.sigstore.dev stuck", "exempted shop Deployment/cart policy.sigstore.dev by workload-unchanged")

	s.sources = "{webhooks: {ignore: ['*.sigstore.dev']}}"
	s.tells()
	s.shows("The webhook policy.sigstore.dev denied requests, and is ignored.")
}
