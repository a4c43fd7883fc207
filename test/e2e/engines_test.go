package e2e_test

import (
	"cmp"
	"fmt"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/violation-exporter/violation-exporter/test/internal/kube"
)

// refusal is Gatekeeper turning a request away. Unless it says otherwise, a
// person applied a Deployment, and the Event is in that Deployment's namespace.
type refusal struct {
	namespace, name         string
	kind, user, message, in string
}

// event has the form of those in the gatekeeper-* recordings.
func (r refusal) event() *corev1.Event {
	kind, in, now := cmp.Or(r.kind, "Deployment"), cmp.Or(r.in, r.namespace), metav1.Now()
	place := ""
	if in != r.namespace {
		place = " Resource Namespace: " + r.namespace + ","
	}
	return &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{Namespace: in, GenerateName: r.name + ".", Annotations: map[string]string{
			"process": "admission", "event_type": "violation", "request_username": cmp.Or(r.user, "dev@example.com"),
			"constraint_action": "deny", "constraint_kind": "TrustedRegistry", "constraint_name": "trusted-registry",
			"resource_kind": kind, "resource_name": r.name, "resource_namespace": r.namespace,
		}},
		InvolvedObject: corev1.ObjectReference{Kind: kind, Namespace: in, Name: r.name},
		Type:           corev1.EventTypeWarning, Reason: "FailedAdmission", Source: corev1.EventSource{Component: "gatekeeper-webhook"},
		Message: `Admission webhook "validation.gatekeeper.sh" denied request,` + place + " Constraint: trusted-registry, Message: " +
			cmp.Or(r.message, "container <web> pulls <docker.io/library/nginx:1.27> from outside registry.example.com"),
		Count: 1, FirstTimestamp: now, LastTimestamp: now,
	}
}

func (s scene) emit(event *corev1.Event) *corev1.Event {
	s.t.Helper()
	stored, err := s.Client.CoreV1().Events(event.Namespace).Create(s.t.Context(), event, metav1.CreateOptions{})
	s.must(err)
	return stored
}

func (s scene) refuse(namespace, name string) *corev1.Event {
	s.t.Helper()
	return s.emit(refusal{namespace: namespace, name: name}.event())
}

// refuseMany refuses app-0 and so on, as fast as the server takes the Events.
func (s scene) refuseMany(namespace string, n int, at time.Time) {
	const writers = 8
	var wg sync.WaitGroup
	for first := range writers {
		wg.Go(func() {
			for i := first; i < n; i += writers {
				event := refusal{namespace: namespace, name: fmt.Sprint("app-", i)}.event()
				event.FirstTimestamp.Time, event.LastTimestamp.Time = at, at
				if _, err := s.Client.CoreV1().Events(namespace).Create(s.t.Context(), event, metav1.CreateOptions{}); err != nil {
					s.t.Error(err)
					return
				}
			}
		})
	}
	wg.Wait()
}

// report writes Kyverno's result for some Services, all in one report. A report
// of a cluster-scoped kind is about StorageClasses instead.
func (s scene) report(crd kube.CRD, namespace, name, result string, objects ...string) {
	s.t.Helper()
	kind := "Service"
	if !crd.Namespaced {
		kind, namespace = "StorageClass", ""
	}
	var manifest strings.Builder
	fmt.Fprintf(&manifest, "apiVersion: %s/%s\nkind: %s\nmetadata: {name: %s, namespace: %q}\nresults:\n", crd.Group, crd.Version, crd.Kind, name, namespace)
	for _, object := range objects {
		fmt.Fprintf(&manifest, "  - {source: kyverno, policy: owner, rule: owner-label, result: %s, message: the owner label is missing, timestamp: {seconds: %d}, resources: [{kind: %s, namespace: %q, name: %s}]}\n",
			result, time.Now().Unix(), kind, namespace, object)
	}
	s.Apply(s.t, manifest.String())
}

var requiredOwner = kube.Constraint("RequiredOwner")

// audit writes the status of a Constraint that counts total findings, and lists some Services.
func (s scene) audit(total int, namespace string, services ...string) {
	s.t.Helper()
	var listed []string
	for _, name := range services {
		listed = append(listed, fmt.Sprintf("{kind: Service, namespace: %s, name: %s, enforcementAction: warn, message: the owner label is missing}", namespace, name))
	}
	s.Apply(s.t, fmt.Sprintf(`apiVersion: constraints.gatekeeper.sh/v1beta1
kind: RequiredOwner
metadata: {name: owner}
spec: {enforcementAction: warn}
status: {auditTimestamp: %q, totalViolations: %d, violations: [%s]}
`, time.Now().UTC().Format(time.RFC3339), total, strings.Join(listed, ", ")))
}

// nextSecond waits until what happens next has a later timestamp, since
// Kubernetes keeps whole seconds.
func nextSecond() { time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(time.Second))) }
