package sinks_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/violation-exporter/violation-exporter/exporter/violation"
	"github.com/violation-exporter/violation-exporter/sinks"
	"github.com/violation-exporter/violation-exporter/test/internal/kube"
)

// eventsWorld has a Deployment, a Service, and an account with the rights that the chart gives.
const eventsWorld = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: api, namespace: payments}
spec:
  selector: {matchLabels: {app: api}}
  template: {metadata: {labels: {app: api}}, spec: {containers: [{name: web, image: nginx}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: api, namespace: payments}, spec: {ports: [{port: 80}]}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: exporter, namespace: default}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: exporter}
rules:
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
  - {apiGroups: ["", apps], resources: [namespaces, deployments], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: exporter}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: exporter}
subjects: [{kind: ServiceAccount, name: exporter, namespace: default}]
`

// eventsRig is an API server, and a way to it that can be made to fail.
type eventsRig struct {
	*kube.Cluster
	proxy   *kube.Proxy
	account *rest.Config
}

func (e eventsRig) open(t *testing.T, now func() time.Time, settings string) *rig {
	return openIn(t, e.account, now, "events: {"+settings+"}")
}

func (e eventsRig) list(t *testing.T, namespace, selector string) []corev1.Event {
	t.Helper()
	list, err := e.Client.CoreV1().Events(namespace).List(t.Context(), metav1.ListOptions{FieldSelector: "source=violation-exporter," + selector})
	if err != nil {
		t.Fatal(err)
	}
	return list.Items
}

func TestEvents(t *testing.T) {
	t.Parallel()
	e := eventsRig{Cluster: kube.Start(t)}
	e.Namespace(t, "payments", nil)
	e.Apply(t, eventsWorld)
	e.proxy = e.Proxy(t)
	var err error
	e.account, err = clientcmd.BuildConfigFromFlags("", e.proxy.KubeconfigFor(t, e.Token(t, "default", "exporter")))
	if err != nil {
		t.Fatal(err)
	}
	t.Run("kubectl describe shows one Warning, and then its end", e.testDescribe)
	t.Run("whatever has no UID is still told of", e.testOtherObjects)
	t.Run("failures have their classes", e.testFailures)
	t.Run("the contract", func(t *testing.T) {
		testContract(t, contract{service: service{
			keys: func(string) string { return "events: {requests_per_second: 1000}" }, cluster: e.account, shortens: true, brief: true,
			received: func(*rig) string {
				var all strings.Builder
				for _, event := range e.list(t, "payments", "") {
					fmt.Fprintln(&all, event.Name, event.InvolvedObject.Name, event.Message)
				}
				return all.String()
			},
		}})
	})
}

func (e eventsRig) testDescribe(t *testing.T) {
	clock, m := newClock(time.Now().Add(-time.Hour)), firing("api")
	m.Messages, m.URL = []string{"wrong registry"}, "https://vx.example.com/1"
	r := e.open(t, clock.now, "")
	r.deliver(t, m)
	m = after(m, violation.Changed)
	m.Stuck = true
	// After a restart, nothing but the episode names the Event.
	e.open(t, clock.now, "").deliver(t, m)
	m.Refresh = true
	clock.advance(r.traits.Refresh)
	r.deliver(t, m)
	const selector = "involvedObject.kind=Deployment,involvedObject.name=api"
	events := e.list(t, "payments", selector)
	if len(events) != 1 || events[0].LastTimestamp.Unix() != clock.now().Unix() || events[0].InvolvedObject.APIVersion != "apps/v1" {
		t.Fatalf("events = %+v, want one that was last written at the refresh", events)
	}

	// A refresh also brings back one that has expired.
	if err := e.Client.CoreV1().Events("payments").Delete(t.Context(), events[0].Name, metav1.DeleteOptions{}); err != nil {
		t.Fatal(err)
	}
	r.deliver(t, m)
	m.Refresh = false
	clock.advance(time.Minute)
	r.deliver(t, fixed(m))
	_, shown, _ := strings.Cut(e.Kubectl(t, "-n", "payments", "describe", "deployment", "api"), "\nEvents:")
	shown = strings.Join(strings.Fields(shown), " ")
	for _, want := range []string{
		"Warning ViolatesPolicy", "violation-exporter Rollout stuck: Deployment/api in prod-eu/payments is blocked by policy trusted-registry.",
		"Why: wrong registry https://vx.example.com/1 Normal ViolationEnded", "Fixed: Deployment/api",
	} {
		if !strings.Contains(shown, want) {
			t.Errorf("kubectl describe lacks %q: %s", want, shown)
		}
	}
}

func (e eventsRig) testOtherObjects(t *testing.T) {
	r := e.open(t, time.Now, "requests_per_second: 1000")
	for _, c := range []struct {
		namespace, keptIn string
		workload          violation.Ref
		hasUID            bool
	}{
		{"payments", "payments", violation.Ref{Kind: "Namespace", Name: "payments"}, true},
		{"payments", "payments", violation.Ref{Kind: "StatefulSet", Name: "never-made", Group: "apps"}, false},
		{"payments", "payments", violation.Ref{Kind: "Service", Name: "api"}, false},
		{"payments", "payments", violation.Ref{Kind: "Pod"}, false},
		{"payments", "payments", violation.Ref{Kind: "Widget", Name: "a,b=c", Group: "example.com"}, false},
		{"", "default", violation.Ref{Kind: "ClusterRole", Name: "system:node"}, false},
	} {
		m := firing(c.workload.Kind)
		m.Namespace, m.Workload = c.namespace, c.workload
		r.deliver(t, m)
		events := e.list(t, c.keptIn, "involvedObject.kind="+c.workload.Kind)
		if len(events) != 1 || (events[0].InvolvedObject.UID != "") != c.hasUID {
			t.Errorf("%s: events = %+v, want one; with a UID: %t", c.workload, events, c.hasUID)
		}
	}
	if !strings.Contains(r.log.String(), "resource=services") {
		t.Errorf("the log does not say that Services may not be listed: %s", r.log)
	}
}

func (e eventsRig) testFailures(t *testing.T) {
	r, homeless := e.open(t, time.Now, "requests_per_second: 1000"), firing("homeless")
	homeless.Namespace = "deleted"
	errs := r.send(t, homeless, firing("neighbour"))
	wantClass(t, errs[0], sinks.BadMessage, "not found")
	if errs[1] != nil {
		t.Errorf("its neighbour failed: %v", errs[1])
	}
	r.deliver(t, fixed(homeless))

	for status, class := range map[int]sinks.Class{http.StatusForbidden: sinks.NeedsPerson, http.StatusBadGateway: sinks.Retry} {
		e.proxy.Fail(func(request kube.Request) int {
			if request.Writes() {
				return status
			}
			return 0
		})
		wantClass(t, r.send(t, firing("refused"))[0], class)
	}
	e.proxy.Heal()
	r.deliver(t, firing("refused"))

	// At one request a second, the limiter refuses what could not be sent in time.
	before := e.proxy.Count(kube.Request.Writes)
	errs = e.open(t, time.Now, "requests_per_second: 1").sendTo(t, 500*time.Millisecond, "", firing("slow-1"), firing("slow-2"))
	wantClass(t, errs[1], sinks.Retry)
	if written := e.proxy.Count(kube.Request.Writes) - before; written > 1 {
		t.Errorf("%d Events were written in half a second", written)
	}
}
