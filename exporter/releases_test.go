package exporter_test

import (
	"fmt"
	"testing"
	"time"
)

const (
	kustomization   = `{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {namespace: flux-system, name: apps}%s}`
	onKustomization = "apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, namespace: flux-system, name: apps"
	helmRelease     = `{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {namespace: shop, name: web}%s}`
	application     = `{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {namespace: argocd, name: cart}, spec: {destination: {%s}}, status: {%s}}`
	onApplication   = "apiVersion: argoproj.io/v1alpha1, kind: Application, namespace: argocd, name: cart"
	inCluster       = "server: 'https://kubernetes.default.svc', namespace: shop"
)

var (
	noLimits      = byGatekeeper + "[limits] set one"
	dryRunFailed  = "Deployment/shop/cart dry-run failed (Forbidden): " + noLimits
	installFailed = "Helm install failed for release shop/web with chart web@1.0.0: 1 error occurred:\n\t* " + noLimits
)

func condition(kind, status, message string) string {
	return fmt.Sprintf("{type: %s, status: %q, lastTransitionTime: NOW, message: %q}", kind, status, message)
}

func (s *story) kustomization(revision, ready, message string) {
	s.put(kustomization, fmt.Sprintf(", status: {lastAttemptedRevision: %s, conditions: [%s]}", revision, condition("Ready", ready, message)))
}

// helm writes a HelmRelease that last tried some values. more is the rest of its status.
func (s *story) helm(values, ready, released, message, more string) {
	s.put(helmRelease, fmt.Sprintf(", status: {lastAttemptedRevision: 1.0.0, lastAttemptedConfigDigest: %s, conditions: [%s, %s], %s}",
		values, condition("Ready", ready, ""), condition("Released", released, message), more))
}

// operation returns the part of an Application's status that tells of a sync.
func operation(phase, revision, results string) string {
	return fmt.Sprintf("operationState: {phase: %s, finishedAt: NOW, syncResult: {revision: %s, resources: [%s]}}", phase, revision, results)
}

func refusedResult(object string) string {
	return fmt.Sprintf("{%s, status: SyncFailed, message: %q}", object, `error when patching "/dev/shm/1": `+noLimits)
}

var cartRefused = refusedResult("group: apps, kind: Deployment, namespace: shop, name: cart")

// gatekeeperRefuses writes Gatekeeper's own Event for the Deployment cart.
func (s *story) gatekeeperRefuses(message string) {
	s.warn("gatekeeper-system", "kind: Deployment, name: cart", "FailedAdmission", "Resource Namespace: shop, Constraint: limits, Message: "+message)
}

// running begins with a Constraint, and a Deployment that it has admitted.
func running(t *testing.T) *story {
	s := newStory(t)
	s.put(constraint, 1, "")
	s.deployment("v1")
	s.wait(time.Hour)
	return s
}

// endings are what can follow a refusal, and the ending that each must give, if any.
type endings map[string]struct {
	then func(*story)
	want string
}

// check plays each ending after a refusal, which has been left alone for longer than an Event lasts.
func (all endings) check(t *testing.T, refuse func(*story), subject, release string) {
	for name, c := range all {
		t.Run(name, func(t *testing.T) {
			s := running(t)
			refuse(s)
			s.wait(9 * time.Hour)
			c.then(s)
			s.wait(9 * time.Hour)
			want := []string{"new " + subject + " blocked in " + release}
			if c.want != "" {
				want = append(want, fmt.Sprintf(c.want, subject))
			}
			s.tells(want...)
		})
	}
}

func TestHowAKustomizationsRefusalEnds(t *testing.T) {
	refuse := func(s *story) {
		s.kustomization("r1", "False", dryRunFailed)
		s.warn("flux-system", onKustomization, "ReconciliationFailed", dryRunFailed)
		s.gatekeeperRefuses("set one")
	}
	applied := func(revision string) func(*story) {
		return func(s *story) {
			s.kustomization(revision, "Unknown", "")
			s.deployment("v2")
			s.wait(5 * time.Minute)
			s.kustomization(revision, "True", "")
		}
	}
	endings{
		"nothing":                  {func(*story) {}, ""},
		"an edit by hand":          {func(s *story) { s.deployment("v2") }, ""},
		"a mended revision":        {applied("r2"), "fixed %s by admitted"},
		"the same revision passes": {applied("r1"), "exempted %s by workload-unchanged"},
		"the status comes first": {func(s *story) {
			s.kustomization("r2", "True", "")
			s.wait(2 * time.Second)
			s.deployment("v2")
		}, "fixed %s by admitted"},
		"the policy gives way": {func(s *story) {
			s.put(constraint, 2, "")
			applied("r2")(s)
		}, "exempted %s by policy-changed"},
		"a revert":        {func(s *story) { s.kustomization("r2", "True", "") }, "expired %s by release-synced"},
		"another failure": {func(s *story) { s.kustomization("r2", "False", "kustomize build failed") }, "expired %s by silent"},
		"a deletion":      {func(s *story) { s.delete(fmt.Sprintf(kustomization, "")) }, "deleted %s by release-deleted"},
	}.check(t, refuse, "shop Deployment/cart limits", "Kustomization flux-system/apps")
}

func TestHowARefusalThatNamesNoObjectEnds(t *testing.T) {
	refuse := func(s *story) { s.helm("v1", "False", "False", installFailed, "") }
	released := func(values string) func(*story) {
		return func(s *story) {
			// Released tells of the last attempt until this one is over.
			s.helm(values, "Unknown", "False", installFailed, "")
			s.wait(time.Minute)
			s.helm(values, "True", "True", "", "history: [{chartVersion: 1.0.0, configDigest: "+values+"}]")
		}
	}
	after := func(change func(*story)) func(*story) {
		return func(s *story) {
			change(s)
			released("v2")(s)
		}
	}
	endings{
		"nothing":              {func(*story) {}, ""},
		"other values":         {released("v2"), "fixed %s by admitted"},
		"the same values pass": {released("v1"), "exempted %s by workload-unchanged"},
		"a revert": {func(s *story) {
			s.helm("v1", "True", "True", "", "history: [{chartVersion: 1.0.0, configDigest: v0}]")
		}, "expired %s by release-synced"},
		"the namespace is excluded": {after(func(s *story) {
			s.put(`{apiVersion: config.gatekeeper.sh/v1alpha1, kind: Config, metadata: {namespace: gatekeeper-system, name: config},
  spec: {match: [{excludedNamespaces: [shop], processes: [webhook]}]}}`)
		}), "exempted %s by exception"},
		"the namespace is relabelled": {after(func(s *story) {
			s.put(`{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {policies: "off"}}}`)
		}), "expired %s by release-synced"},
	}.check(t, refuse, "shop HelmRelease/web limits", "HelmRelease shop/web")
}

func TestHowAnApplicationsRefusalEnds(t *testing.T) {
	refuse := func(s *story) {
		s.put(application, inCluster, "operationState: {phase: Running}")
		s.warn("argocd", onApplication, "OperationCompleted", "Sync operation to r1 failed: one or more objects failed to apply, reason: "+noLimits)
		s.put(application, inCluster, "sync: {status: OutOfSync}, "+operation("Failed", "r1", cartRefused))
	}
	endings{
		"nothing": {func(*story) {}, ""},
		"a mended revision": {func(s *story) {
			s.deployment("v2")
			s.put(application, inCluster, operation("Succeeded", "r2", ""))
		}, "fixed %s by admitted"},
		"a revert, which needs no sync": {func(s *story) {
			s.put(application, inCluster, "sync: {status: Synced, revision: r2}, reconciledAt: NOW, "+operation("Failed", "r1", cartRefused))
		}, "expired %s by release-synced"},
		"a dry run": {func(s *story) {
			s.put(application, inCluster, "operationState: {phase: Succeeded, finishedAt: NOW, operation: {sync: {dryRun: true}}, syncResult: {revision: r1}}")
		}, "expired %s by silent"},
		"a sync of other resources": {func(s *story) {
			s.put(application, inCluster, "operationState: {phase: Succeeded, finishedAt: NOW, operation: {sync: {resources: [{}]}}, syncResult: {revision: r1}}")
		}, "expired %s by silent"},
	}.check(t, refuse, "shop Deployment/cart limits", "Application argocd/cart")
}

func TestWhoseAnApplicationsRefusalIs(t *testing.T) {
	s := running(t)
	s.put(application, "name: prod, namespace: shop", "sync: {status: Synced, revision: r1}, reconciledAt: NOW, resources: [{group: example.com, kind: Zone, name: eu}], "+
		operation("Failed", "r1", refusedResult("group: batch, kind: Job, namespace: shop, name: migrate, hookType: PreSync")+", "+
			refusedResult("group: example.com, kind: Zone, namespace: shop, name: eu")))
	s.warn("argocd", onApplication, "OperationCompleted", noLimits)
	s.tells()
	s.shows(`the cluster "prod", which is taken to be another.`, "sources.argocd.clusters")

	const in = " limits blocked in Application argocd/cart"
	s.sources = "{argocd: {clusters: [prod]}}"
	s.tells("new  Zone/eu"+in, "new shop Job/migrate"+in)
	s.sources = "{argocd: {clusters: [prod], namespaces: []}}"
	s.tells("new argocd Application/cart" + in)
}

func TestAKustomizationForAnotherClusterOpensNothing(t *testing.T) {
	s := running(t)
	s.put(kustomization, ", spec: {kubeConfig: {secretRef: {name: edge}}}, status: {conditions: ["+condition("Ready", "False", dryRunFailed)+"]}")
	s.warn("flux-system", onKustomization, "ReconciliationFailed", dryRunFailed)
	s.tells()
	s.shows("with a kubeConfig were refused")
}

func TestAReleasesEventAloneIsToldAndExpires(t *testing.T) {
	s := running(t)
	s.warn("argocd", onApplication, "OperationCompleted", "Sync operation to r1 failed: "+noLimits)
	s.wait(3 * time.Hour)
	s.tells("new argocd Application/cart limits blocked in Application argocd/cart", "expired argocd Application/cart limits by silent")
}

func TestARefusalThatNamesNoObjectJoinsTheEnginesOwn(t *testing.T) {
	const onDeployment, onRelease = "new shop Deployment/cart limits blocked", "new shop HelmRelease/web limits blocked in HelmRelease shop/web"
	for name, c := range map[string]struct {
		message string
		gap     time.Duration
		want    []string
	}{
		"the same refusal": {"set one", time.Second, []string{onDeployment}},
		"another message":  {"set two", time.Second, []string{onDeployment, onRelease}},
		"an earlier one":   {"set one", 10 * time.Minute, []string{onDeployment, onRelease}},
	} {
		t.Run(name, func(t *testing.T) {
			s := running(t)
			s.gatekeeperRefuses(c.message)
			s.wait(c.gap)
			s.helm("v1", "False", "False", installFailed, "")
			s.tells(c.want...)
		})
	}

	s := running(t)
	s.helm("v1", "False", "False", installFailed, "")
	s.wait(time.Second)
	s.gatekeeperRefuses("set one")
	s.wait(9 * time.Hour)
	s.delete(fmt.Sprintf(helmRelease, ""))
	s.tells(onDeployment, "deleted shop Deployment/cart limits by release-deleted")
}

func TestAnOperatorsEditIsNoFixOfWhatItMakes(t *testing.T) {
	const database = `{apiVersion: example.com/v1, kind: Database, metadata: {namespace: shop, name: orders, creationTimestamp: "2031-01-01T00:00:00Z"}, spec: {size: %d}}`
	s := running(t)
	s.put(database, 1)
	s.wait(time.Minute)
	s.warn("shop", "apiVersion: example.com/v1, kind: Database, namespace: shop, name: orders", "ReconcileError", "apply Service: "+noLimits)
	s.wait(time.Minute)
	s.put(database, 2)
	s.wait(3 * time.Hour)
	s.tells("new shop Database/orders limits blocked", "expired shop Database/orders limits by silent")
}

func TestTheFirstNotificationNamesTheReleaseAfterTheEnginesEvent(t *testing.T) {
	s := running(t)
	s.kustomization("r1", "Unknown", "")
	s.gatekeeperRefuses("set one")
	s.wait(time.Second)
	s.kustomization("r1", "False", dryRunFailed)
	s.tells("new shop Deployment/cart limits blocked in Kustomization flux-system/apps")
}

func TestAnOlderHelmControllersEventAndStatusAreOneViolation(t *testing.T) {
	message := `Helm upgrade failed: cannot patch "cart" with kind Deployment: ` + noLimits
	const status = ", spec: {targetNamespace: shop}, status: {lastAttemptedValuesChecksum: a1, conditions: [%s]}"
	const older = `{apiVersion: helm.toolkit.fluxcd.io/v2beta1, kind: HelmRelease, metadata: {namespace: flux-system, name: web}` + status + "}"
	s := running(t)
	s.put(older, condition("Ready", "Unknown", ""))
	s.warn("flux-system", "apiVersion: helm.toolkit.fluxcd.io/v2beta1, kind: HelmRelease, namespace: flux-system, name: web", "error", message)
	s.put(older, condition("Released", "False", message))
	s.tells("new shop Deployment/cart limits blocked in HelmRelease flux-system/web")
}
