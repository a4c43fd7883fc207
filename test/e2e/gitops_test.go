package e2e_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/violation-exporter/violation-exporter/test/internal/kube"
	"github.com/violation-exporter/violation-exporter/test/internal/proc"
)

var (
	kustomizations = kube.CRD{Group: "kustomize.toolkit.fluxcd.io", Version: "v1", Kind: "Kustomization", Namespaced: true, Status: true}
	applications   = kube.CRD{Group: "argoproj.io", Version: "v1alpha1", Kind: "Application", Namespaced: true, Status: true}
)

const pinnedImages = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: pinned}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [apps], apiVersions: [v1], resources: [deployments], operations: [CREATE, UPDATE]}]
  validations: [{expression: "object.spec.template.spec.containers.all(c, !c.image.endsWith(':latest'))", message: pin the image}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: pinned}
spec: {policyName: pinned, validationActions: [Deny]}
`

func deploymentOf(name, image string) string {
	return fmt.Sprintf(`
apiVersion: apps/v1
kind: Deployment
metadata: {namespace: shop, name: %s}
spec:
  selector: {matchLabels: {app: a}}
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: a, image: %q}]}}`, name, image)
}

// denial returns the API server's own refusal of a Deployment, once the policy is in force.
func (s scene) denial(name string) (text string) {
	object := kube.Parse(s.t, deploymentOf(name, "app:latest"))[0]
	proc.Eventually(s.t, func() error {
		_, err := kube.Of(s.Dynamic, object).Apply(s.t.Context(), name, object, metav1.ApplyOptions{FieldManager: "test", DryRun: []string{metav1.DryRunAll}})
		if err == nil {
			return errors.New("the policy is not in force")
		}
		text = err.Error()
		return nil
	})
	return text
}

// The test plays the controllers: it applies what they would, and writes the API server's answers as they do.
func TestARefusedSyncIsToldAndEndsAcrossARestart(t *testing.T) {
	s := fresh(t)
	for _, namespace := range []string{"shop", "flux-system", "argocd"} {
		s.Namespace(t, namespace, nil)
	}
	now := func() string { return time.Now().UTC().Format(time.RFC3339) }
	flux := func(revision, ready, message string) {
		s.Apply(t, fmt.Sprintf(`{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {namespace: flux-system, name: apps},
  status: {lastAttemptedRevision: %s, conditions: [{type: Ready, status: %q, lastTransitionTime: %q, message: %q}]}}`, revision, ready, now(), message))
	}
	argo := func(name, server, phase, result string) {
		s.Apply(t, fmt.Sprintf(`{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {namespace: argocd, name: %s}, spec: {destination: {server: %q}},
  status: {operationState: {phase: %s, finishedAt: %q, syncResult: {revision: r1, resources: [{group: apps, kind: Deployment, namespace: shop, name: %[1]s, %[5]s}]}}}}`,
			name, server, phase, now(), result))
	}
	const here = "https://kubernetes.default.svc"
	s.InstallCRDs(t, kustomizations)
	s.Apply(t, deploymentOf("cart", "app:1"))
	binding := s.Apply(t, pinnedImages)[1]
	nextSecond()

	state := t.TempDir()
	l := s.listen(toStdout, "--state", state)
	flux("r1", "False", "Deployment/shop/cart dry-run failed (Invalid): "+s.denial("cart"))
	r := l.hears("log new shop/cart")[0]
	if got := fmt.Sprint(r.Release, r.Blocked, r.Messages); got != "{Kustomization flux-system apps} true [pin the image]" || r.Policy != "pinned" {
		t.Errorf("%+v", r)
	}

	s.InstallCRDs(t, applications)
	refused := fmt.Sprintf("status: SyncFailed, message: %q", s.denial("search"))
	argo("edge", "https://edge.example.com", "Failed", refused)
	argo("search", here, "Failed", refused)
	l.hears("log new shop/search")
	l.AwaitMetric(t, 1, "ignored_total", "reason", "other_cluster")
	l.Stop(t)

	nextSecond()
	s.Apply(t, deploymentOf("cart", "app:2"))
	flux("r2", "True", "Applied revision: r2")
	l = s.listen(toStdout, "--state", state)
	if r := l.hears("log fixed shop/cart")[0]; r.Release.Name != "apps" {
		t.Errorf("the release was lost: %+v", r)
	}

	s.Delete(t, binding)
	unmended := kube.Parse(t, deploymentOf("search", "app:latest"))[0]
	proc.Eventually(t, func() error {
		_, err := kube.Of(s.Dynamic, unmended).Create(t.Context(), unmended, metav1.CreateOptions{})
		return err
	})
	argo("search", here, "Succeeded", "status: Synced")
	l.hears("log exempted shop/search")
}
