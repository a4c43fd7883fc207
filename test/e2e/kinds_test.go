package e2e_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/violation-exporter/violation-exporter/test/internal/kube"
)

var (
	services = kube.CRD{Version: "v1", Kind: "Service"}
	widgets  = kube.CRD{Group: "example.com", Version: "v1", Kind: "Widget", Namespaced: true}
)

func knative(kind string) kube.CRD {
	return kube.CRD{Group: "serving.knative.dev", Version: "v1", Kind: kind, Namespaced: true, Status: true}
}

// object applies one to the namespace shop. rest is YAML for its other top-level fields.
func (s scene) object(apiVersion, kind, name, rest string, owners ...*unstructured.Unstructured) *unstructured.Unstructured {
	s.t.Helper()
	var references []string
	for _, o := range owners {
		references = append(references, fmt.Sprintf("{apiVersion: %s, kind: %s, name: %s, uid: %q, controller: true}", o.GetAPIVersion(), o.GetKind(), o.GetName(), o.GetUID()))
	}
	return s.Apply(s.t, fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata: {name: %s, namespace: shop, ownerReferences: [%s]}\n%s",
		apiVersion, kind, name, strings.Join(references, ", "), rest))[0]
}

func (s scene) service(name string, port int) *unstructured.Unstructured {
	s.t.Helper()
	return s.object("v1", "Service", name, fmt.Sprintf("spec: {clusterIP: None, ports: [{port: %d}]}", port))
}

// auditOf writes a complete audit that lists some objects. It begins after all that came before.
func (s scene) auditOf(objects ...*unstructured.Unstructured) {
	s.t.Helper()
	var listed []string
	for _, o := range objects {
		listed = append(listed, fmt.Sprintf("{group: %q, kind: %s, namespace: shop, name: %s, enforcementAction: warn, message: no owner}",
			o.GroupVersionKind().Group, o.GetKind(), o.GetName()))
	}
	nextSecond()
	s.Apply(s.t, fmt.Sprintf(`apiVersion: constraints.gatekeeper.sh/v1beta1
kind: RequiredOwner
metadata: {name: owner}
spec: {enforcementAction: warn}
status: {auditTimestamp: %q, totalViolations: %d, violations: [%s]}
`, time.Now().UTC().Format(time.RFC3339), len(listed), strings.Join(listed, ", ")))
}

func TestAnyKindEndsTruthfullyWithTheShippedPermissions(t *testing.T) {
	s := fresh(t)
	s.Namespace(t, exporterHome, nil)
	s.Namespace(t, "shop", nil)
	s.installManifests("ServiceAccount", "ClusterRole", "ClusterRoleBinding")
	s.InstallCRDs(t, requiredOwner, widgets, knative("Service"), knative("Configuration"), knative("Revision"))
	s.auditOf()
	const serving = "serving.knative.dev/v1"
	hello := s.object(serving, "Service", "hello", "spec: {image: v1}")
	revision := s.object(serving, "Revision", "hello-1", "", s.object(serving, "Configuration", "hello", "", hello))
	pod := s.object("v1", "Pod", "hello-1-x", "spec: {containers: [{name: c, image: v1}]}", revision)
	edited, removed, offline := s.service("edited", 80), s.service("removed", 80), s.service("offline", 80)
	widget, secret := s.object("example.com/v1", "Widget", "widget", ""), s.object("v1", "Secret", "secret", "")

	args := []string{"--kubeconfig", s.KubeconfigFor(t, s.Token(t, exporterHome, exporterHome)), "--state", t.TempDir()}
	l := s.listen(toStdout, args...)
	awaitSource(t, l.Daemon, services, "")
	s.auditOf(pod, edited, removed, offline, widget, secret)
	l.hears("log new shop/hello", "log new shop/edited", "log new shop/removed", "log new shop/offline", "log new shop/widget", "log new shop/secret")
	awaitSource(t, l.Daemon, services, "watching")
	awaitSource(t, l.Daemon, widgets, "forbidden")
	health := get(t, l.UIURL(t)+"/api/v1/overview")
	contains(t, "Health", health, "Grant list and watch on widgets.example.com")
	lacks(t, "Health", health, "secrets")
	lacks(t, "the metrics", get(t, l.MetricsURL(t)+"/metrics"), `watch_up{resource="widgets.example.com"}`)

	nextSecond()
	s.service("edited", 443)
	s.Delete(t, removed, widget, secret)
	l.hears("log deleted shop/removed")
	s.auditOf(pod, offline)
	l.hears("log fixed shop/edited")
	s.auditOf(pod, offline)
	l.hears("log expired shop/widget", "log expired shop/secret")

	// The audit still lists the Service, and the chain above the Pod must be found again.
	l.Stop(t)
	s.Delete(t, offline)
	l = s.listen(toStdout, args...)
	l.hears("log deleted shop/offline")
	s.Delete(t, hello)
	if r := l.hears("log deleted shop/hello")[0]; r.Workload.Kind != "Service" {
		t.Errorf("the workload is %v", r.Workload)
	}
	awaitSource(t, l.Daemon, services, "")
	awaitSource(t, l.Daemon, knative("Revision"), "")
}
