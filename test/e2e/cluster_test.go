// Package e2e_test runs the built binary as a user would: against a real API
// server and Alertmanager, Kafka's wire protocol and the Slack fake. Crashes,
// failover and outages are in test/faults.
package e2e_test

import (
	"context"
	"flag"
	"os"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/violation-exporter/violation-exporter/test/internal/daemon"
	"github.com/violation-exporter/violation-exporter/test/internal/kube"
	"github.com/violation-exporter/violation-exporter/test/internal/proc"
)

// shared saves each small test the start of an API server.
var shared struct {
	sync.Mutex
	*kube.Cluster
}

func TestMain(m *testing.M) {
	os.Exit(proc.Main(func(tb proc.T) int {
		// Tests mostly wait, for the shared cluster or a recording's clock, so the
		// number of cores is no useful limit. The command line still overrides this.
		if err := flag.Set("test.parallel", "64"); err != nil {
			tb.Fatal(err)
		}
		daemon.Binary(tb)
		shared.Cluster = kube.Start(tb)
		return m.Run()
	}))
}

// scene is a cluster that one test has to itself.
type scene struct {
	*kube.Cluster
	t *testing.T
}

// borrow waits for the shared cluster. What the scene's methods make is removed afterwards.
func borrow(t *testing.T) scene {
	t.Parallel()
	shared.Lock()
	t.Cleanup(shared.Unlock)
	return scene{shared.Cluster, t}
}

// fresh starts a cluster, for a test that leaves too much behind.
func fresh(t *testing.T) scene {
	t.Parallel()
	return scene{kube.Start(t), t}
}

// afterwards stands in for a test in its cleanups, when its own context has ended.
type afterwards struct{ *testing.T }

func (afterwards) Context() context.Context { return context.Background() }

func (s scene) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// namespace creates a Namespace, or replaces its labels and annotations. Each
// of metadata is a YAML entry, such as "labels: {team: a}".
func (s scene) namespace(name string, metadata ...string) {
	s.t.Helper()
	manifest := "apiVersion: v1\nkind: Namespace\nmetadata:\n  name: " + name + "\n"
	for _, entry := range metadata {
		manifest += "  " + entry + "\n"
	}
	object := s.Apply(s.t, manifest)[0]
	s.t.Cleanup(func() {
		ctx, core := context.Background(), s.Client.CoreV1()
		s.must(core.Events(name).DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{}))
		s.must(core.ConfigMaps(name).DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{}))
		s.must(s.Client.CoordinationV1().Leases(name).DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{}))
		if _, err := core.Namespaces().Get(ctx, name, metav1.GetOptions{}); err == nil {
			s.Delete(afterwards{s.t}, object)
		}
	})
}

// deleteNamespace ends the namespace's violations.
func (s scene) deleteNamespace(name string) {
	s.t.Helper()
	s.Delete(s.t, kube.Parse(s.t, "apiVersion: v1\nkind: Namespace\nmetadata: {name: "+name+"}")...)
}

func (s scene) install(crds ...kube.CRD) {
	s.t.Helper()
	s.InstallCRDs(s.t, crds...)
	s.t.Cleanup(func() {
		for _, crd := range crds {
			if _, err := s.Dynamic.Resource(crd.Resource()).List(context.Background(), metav1.ListOptions{Limit: 1}); err == nil {
				s.RemoveCRD(afterwards{s.t}, crd)
			}
		}
	})
}

// events returns a namespace's Events with a reason.
func (s scene) events(namespace, reason string) []corev1.Event {
	s.t.Helper()
	list, err := s.Client.CoreV1().Events(namespace).List(s.t.Context(), metav1.ListOptions{FieldSelector: "reason=" + reason})
	s.must(err)
	return list.Items
}

// run starts the exporter, and waits until it delivers.
func (s scene) run(config string, args ...string) *daemon.Daemon {
	s.t.Helper()
	return daemon.Start(s.t, daemon.Options{Kubeconfig: s.Kubeconfig, Config: config, Args: args}).Ready(s.t)
}
