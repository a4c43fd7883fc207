package catalog

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/violation-exporter/violation-exporter/exporter/internal/engine"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
)

// The objects whose Events quote a denial, as "APIVERSION KIND".
const (
	kustomization = "kustomize.toolkit.fluxcd.io/v1 Kustomization"
	helmRelease   = "helm.toolkit.fluxcd.io/v2 HelmRelease"
	application   = "argoproj.io/v1alpha1 Application"
	taskRun       = "tekton.dev/v1 TaskRun"
)

func quoting(about, namespace, message string) *corev1.Event {
	apiVersion, kind, _ := strings.Cut(about, " ")
	return &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace}, Type: corev1.EventTypeWarning, Reason: "Failed", Message: message,
		InvolvedObject: corev1.ObjectReference{APIVersion: apiVersion, Kind: kind, Namespace: namespace, Name: "app"},
	}
}

const (
	upgrade = "Helm upgrade failed for release shop/app with chart app@1.2.0: "
	install = "Helm install failed for release shop/app with chart app@1.2.0: "
	byVAP   = " is forbidden: ValidatingAdmissionPolicy 'v' with binding 'b' denied request: "
)

// quotes want "NAMESPACE OBJECT POLICY: MESSAGE". An object that only stands in has a question mark, and a stuck one an exclamation mark.
var quotes = []struct {
	name, about, namespace, message string
	want                            []string
}{
	{"Flux's dry run", kustomization, "flux-system", "Deployment/shop/cart dry-run failed (Forbidden): " + byGatekeeper + "[a] one\n[b] two\n", []string{
		"shop Deployment.apps/cart a: one", "shop Deployment.apps/cart b: two",
	}},
	{"an older Flux", kustomization, "shop", "Service/shop/edge dry-run failed, reason: Forbidden, error: " + byGatekeeper + "[a] m", []string{"shop Service/edge a: m"}},
	{"Flux's apply", kustomization, "flux-system", "ClusterRole/acme:reader apply failed: " + byGatekeeper + "[a] m", []string{" ClusterRole/acme:reader a: m"}},
	{"a Namespace", kustomization, "flux-system", "Namespace/search dry-run failed (Forbidden): " + byGatekeeper + "[a] m", []string{"search Namespace/search a: m"}},
	{"a tenant's Flux, on another namespace", kustomization, "shop", "Service/bank/edge dry-run failed (Forbidden): " + byGatekeeper + "[a] m", []string{
		"shop Kustomization.kustomize.toolkit.fluxcd.io/app? a: m",
	}},
	{"Flux and a webhook that is down", kustomization, "shop", `Service/shop/e dry-run failed (InternalError): failed calling webhook "a.b": EOF`, nil},
	{"Flux without permission", kustomization, "shop", `Service/shop/e dry-run failed (Forbidden): services "e" is forbidden: User "u" cannot patch`, nil},

	{"Helm's patches", helmRelease, "flux-system", upgrade + `cannot patch "a" with kind Deployment: ` + byGatekeeper + `[c] x && y && cannot patch "b" with kind Job: Job "b" is invalid: no` +
		` && cannot patch "r" with kind ClusterRole: ` + byGatekeeper + "[c] z\n\nLast Helm logs:\n\n" + byGatekeeper + "[c] again", []string{
		"shop Deployment.apps/a c: x && y", " ClusterRole/r c: z",
	}},
	{"Helm 4", helmRelease, "flux-system", upgrade + "failed to create resource: server-side apply failed for object bank/edge /v1, Kind=Service: " + byGatekeeper + "[c] x" +
		"\nserver-side apply failed for object shop/web example.com/v1, Kind=Site: " + byGatekeeper + "[c] y", []string{
		"bank Service/edge c: x", "shop Site.example.com/web c: y",
	}},
	{"Helm's list", helmRelease, "shop", install + "4 errors occurred:\n\t* " + byGatekeeper + "[c] x\n\t* " + `ingresses.networking.k8s.io "web"` + byVAP + "y\n\t* " +
		byKyverno + "p:\n  r: z\n\n\t* " + deniedBy("a.ignored.example.com") + "m\n\n", []string{
		"shop HelmRelease.helm.toolkit.fluxcd.io/app? c: x", "shop Ingress.networking.k8s.io/web v: y", "shop Pod/j-x7k2p p: z", "skipped: webhook",
	}},
	{"a tenant's Helm, on a cluster-scoped object", helmRelease, "shop", upgrade + `storageclasses.storage.k8s.io "fast"` + byVAP + "m", []string{
		"shop HelmRelease.helm.toolkit.fluxcd.io/app? v: m",
	}},
	{"an older Helm controller, which names no namespace", helmRelease, "flux-system", `Helm upgrade failed: cannot patch "a" with kind Deployment: ` + byGatekeeper + "[c] m", []string{
		"flux-system HelmRelease.helm.toolkit.fluxcd.io/app? c: m",
	}},

	{"Argo CD", application, "argocd", `Sync operation to 1a2b failed: one or more objects failed to apply, reason: error when patching "/dev/shm/1": ` +
		byGatekeeper + `[a] one, two,error when creating "/dev/shm/2": ` + byKyverno + "p:\n  r: m (retried 5 times).", []string{
		"argocd Application.argoproj.io/app? a: one, two", "shop Pod/j-x7k2p p: m",
	}},

	{"Tekton", taskRun, "shop", `failed to create task run pod "app": pods "app-pod" is forbidden: violates PodSecurity "restricted:latest": m`, []string{
		"shop TaskRun.tekton.dev/app! restricted: m",
	}},
	{"an operator's Pod", "example.com/v1 Database", "shop", "error creating replica: " + byKyverno + "p:\n  r: m", []string{"shop Database.example.com/app! p: m"}},
	{"an operator's other object", "example.com/v1 Database", "shop", "could not create app-pod-service: " + byGatekeeper + "[c] m", []string{"shop Database.example.com/app? c: m"}},
	{"an operator's quota", taskRun, "shop", `failed to create pod: pods "p" is forbidden: exceeded quota: q`, nil},
}

func TestQuotedDenials(t *testing.T) {
	for _, c := range quotes {
		found, err := trusted.ReadEvent(nil, quoting(c.about, c.namespace, c.message), noon)
		var got []string
		for _, s := range found {
			mark := ""
			if s.Indirect {
				mark = "?"
			} else if s.Source == model.FailedCreate {
				mark = "!"
			}
			got = append(got, fmt.Sprintf("%s %s/%s%s %s: %s", s.Object.Namespace, s.Object.Kind, s.Object.Name, mark, s.Policy, s.Message))
		}
		if diff := cmp.Diff(c.want, withError(got, err)); diff != "" {
			t.Errorf("%s: %s", c.name, diff)
		}
	}
}

func TestOurOwnEventsAreNotRead(t *testing.T) {
	e := quoting(taskRun, "shop", "Why: "+byGatekeeper+"[c] m")
	e.Source.Component = "violation-exporter"
	if Relevant(e) {
		t.Error("the exporter would hear itself")
	}
}

func TestAnEventOfAnApplicationForAnotherCluster(t *testing.T) {
	e := quoting(application, "argocd", byGatekeeper+"[c] m")
	e.Annotations = map[string]string{"dest-server": "https://edge.example.com"}
	if diff := cmp.Diff([]string{"skipped: other_cluster"}, outcome(e)); diff != "" {
		t.Error(diff)
	}
}

func checkTenantQuote(t *testing.T, message string) {
	t.Helper()
	for _, about := range []string{kustomization, helmRelease, application, taskRun} {
		found, _ := trusted.ReadEvent(nil, quoting(about, "bank", message), noon)
		if len(found) > engine.MaxPerDenial {
			t.Fatalf("%d sightings", len(found))
		}
		checkSightings(t, found, "bank")
		for _, s := range found {
			if s.Release.Target != "" && s.Release.Target != "bank" {
				t.Fatalf("a tenant's release could join a violation in %s", s.Release.Target)
			}
		}
	}
}

func TestSplicedQuotesStayInTheirNamespace(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 6))
	for range 2000 {
		a, b := quotes[r.IntN(len(quotes))].message, quotes[r.IntN(len(quotes))].message
		checkTenantQuote(t, a[:r.IntN(len(a)+1)]+b[r.IntN(len(b)):])
	}
	checkTenantQuote(t, install+strings.Repeat("\n\t* "+byGatekeeper+"[a] m\n[b] m", 100_000))
}

func FuzzQuotedDenial(f *testing.F) {
	for _, c := range quotes {
		f.Add(c.message)
	}
	f.Fuzz(checkTenantQuote)
}
