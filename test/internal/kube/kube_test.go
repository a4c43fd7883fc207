package kube_test

import (
	"context"
	"errors"
	"net/http"
	"os"
	"syscall"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/violation-exporter/violation-exporter/test/internal/kube"
	"github.com/violation-exporter/violation-exporter/test/internal/proc"
)

var cluster *kube.Cluster

func TestMain(m *testing.M) {
	os.Exit(proc.Main(func(tb proc.T) int {
		cluster = kube.Start(tb)
		return m.Run()
	}))
}

func clientOf(t *testing.T, kubeconfig string) kubernetes.Interface {
	t.Helper()
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		t.Fatal(err)
	}
	return kubernetes.NewForConfigOrDie(config)
}

func TestServiceAccountIsBoundByRBAC(t *testing.T) {
	cluster.Apply(t, "{apiVersion: v1, kind: ServiceAccount, metadata: {name: nobody, namespace: default}}")
	proxy := cluster.Proxy(t)
	client := clientOf(t, proxy.KubeconfigFor(t, cluster.Token(t, "default", "nobody")))
	if _, err := client.CoreV1().Pods("").List(t.Context(), metav1.ListOptions{}); !apierrors.IsForbidden(err) {
		t.Fatalf("list: %v, want forbidden", err)
	}
	want := kube.Request{Method: http.MethodGet, Path: "/api/v1/pods", Status: http.StatusForbidden}
	if got := proxy.Requests(); len(got) != 1 || got[0] != want {
		t.Fatalf("requests = %v, want %v", got, want)
	}
}

func TestDeleteTakesEffect(t *testing.T) {
	objects := cluster.Apply(t, `
{apiVersion: v1, kind: Namespace, metadata: {name: doomed}}
---
apiVersion: v1
kind: Pod
metadata: {name: held, namespace: default, finalizers: [example.com/hold]}
spec: {nodeName: node, containers: [{name: a, image: a}]}
`)
	cluster.Delete(t, objects...)
	for _, object := range objects {
		if _, err := kube.Of(cluster.Dynamic, object).Get(t.Context(), object.GetName(), metav1.GetOptions{}); !apierrors.IsNotFound(err) {
			t.Errorf("%s after Delete: %v", object.GetKind(), err)
		}
	}
}

func TestConstraintKindComesAndGoes(t *testing.T) {
	crd := kube.Constraint("NoLatest")
	cluster.InstallCRDs(t, append(kube.Reports(), crd)...)
	stored := cluster.Apply(t, "{apiVersion: constraints.gatekeeper.sh/v1beta1, kind: NoLatest, metadata: {name: a}, status: {totalViolations: 2}}")[0]
	if stored.Object["status"] == nil || stored.GetGeneration() != 1 {
		t.Errorf("stored = %v, want a status at generation 1", stored)
	}
	cluster.RemoveCRD(t, crd)
}

func TestProxyFaults(t *testing.T) {
	proxy := cluster.Proxy(t)
	namespaces := clientOf(t, proxy.Kubeconfig).CoreV1().Namespaces()
	list, err := namespaces.List(t.Context(), metav1.ListOptions{})
	if err != nil {
		t.Fatal(err)
	}
	resume := metav1.ListOptions{ResourceVersion: list.ResourceVersion}
	watch, err := namespaces.Watch(t.Context(), resume)
	if err != nil {
		t.Fatal(err)
	}
	defer watch.Stop()

	proxy.Hang()
	cluster.Namespace(t, "during-the-hang", nil)
	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	if _, err := namespaces.List(ctx, metav1.ListOptions{}); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("list during a hang: %v", err)
	}
	select {
	case event := <-watch.ResultChan():
		t.Fatalf("a hung watch gave %v", event)
	default:
	}
	proxy.Heal()
	if event := <-watch.ResultChan(); event.Type != "ADDED" {
		t.Fatalf("after the hang: %v", event)
	}

	proxy.ExpireWatches()
	if event, open := <-watch.ResultChan(); open {
		t.Fatalf("an expired watch gave %v", event)
	}
	if _, err := namespaces.Watch(t.Context(), resume); !apierrors.IsResourceExpired(err) {
		t.Fatalf("resuming an expired watch: %v", err)
	}

	proxy.Fail(func(kube.Request) int { return http.StatusInternalServerError })
	if err := namespaces.Delete(t.Context(), "during-the-hang", metav1.DeleteOptions{}); !apierrors.IsInternalError(err) {
		t.Fatalf("a failed write: %v", err)
	}
	if n := proxy.Count(kube.Request.Writes); n != 1 {
		t.Fatalf("%d writes, want 1", n)
	}

	proxy.Refuse()
	proc.Eventually(t, func() error {
		if _, err := namespaces.List(t.Context(), metav1.ListOptions{}); !errors.Is(err, syscall.ECONNREFUSED) {
			return errors.Join(errors.New("not refused"), err)
		}
		return nil
	})
	proxy.Heal()
	if _, err := namespaces.List(t.Context(), metav1.ListOptions{}); err != nil {
		t.Fatal(err)
	}
}

func TestRestartKeepsObjects(t *testing.T) {
	own := kube.Start(t)
	own.Namespace(t, "kept", nil)
	own.Restart(t)
	if got := own.Kubectl(t, "get", "namespace", "kept", "-o", "name"); got != "namespace/kept\n" {
		t.Fatalf("after a restart: %q", got)
	}
}
