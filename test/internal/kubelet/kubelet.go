// Package kubelet stands in for a kubelet behind a real API server, as far as
// pods/log needs one. It runs nothing: a test writes each container's log.
package kubelet

import (
	"crypto/rand"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/violation-exporter/violation-exporter/test/internal/kube"
	"github.com/violation-exporter/violation-exporter/test/internal/proc"
)

// Kubelet is one Node, on loopback.
type Kubelet struct {
	cluster *kube.Cluster
	node    string

	mu sync.Mutex
	// logs is keyed by namespace/pod/container.
	logs map[string]*Log
}

// Start serves logs until the test ends, and registers a Node that points the API server there.
func Start(tb proc.T, cluster *kube.Cluster) *Kubelet {
	tb.Helper()
	k := &Kubelet{cluster: cluster, node: "node-" + strings.ToLower(rand.Text()), logs: map[string]*Log{}}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /containerLogs/{path...}", k.serveLog)
	server := httptest.NewUnstartedServer(mux)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	tb.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})

	address := server.Listener.Addr().(*net.TCPAddr)
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: k.node},
		Status: corev1.NodeStatus{
			Addresses:       []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: address.IP.String()}},
			DaemonEndpoints: corev1.NodeDaemonEndpoints{KubeletEndpoint: corev1.DaemonEndpoint{Port: int32(address.Port)}},
		},
	}
	if _, err := cluster.Client.CoreV1().Nodes().Create(tb.Context(), node, metav1.CreateOptions{}); err != nil {
		tb.Fatalf("register the Node: %v", err)
	}
	return k
}

// Run creates a Pod of one container on the Node, reports it as running, and serves output as its log.
func (k *Kubelet) Run(tb proc.T, meta metav1.ObjectMeta, container string, output *Log) {
	tb.Helper()
	k.mu.Lock()
	k.logs[path.Join(meta.Namespace, meta.Name, container)] = output
	k.mu.Unlock()

	pods := k.cluster.Client.CoreV1().Pods(meta.Namespace)
	pod, err := pods.Create(tb.Context(), &corev1.Pod{
		ObjectMeta: meta,
		Spec:       corev1.PodSpec{NodeName: k.node, Containers: []corev1.Container{{Name: container, Image: "example.com/" + container}}},
	}, metav1.CreateOptions{})
	if err == nil {
		pod.Status.Phase = corev1.PodRunning
		_, err = pods.UpdateStatus(tb.Context(), pod, metav1.UpdateOptions{})
	}
	if err != nil {
		tb.Fatalf("run Pod %s/%s: %v", meta.Namespace, meta.Name, err)
	}
}

// Remove deletes a Pod at once.
func (k *Kubelet) Remove(tb proc.T, namespace, name string) {
	tb.Helper()
	now := metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))}
	if err := k.cluster.Client.CoreV1().Pods(namespace).Delete(tb.Context(), name, now); err != nil {
		tb.Fatalf("remove Pod %s/%s: %v", namespace, name, err)
	}
}

func (k *Kubelet) serveLog(w http.ResponseWriter, r *http.Request) {
	k.mu.Lock()
	output := k.logs[r.PathValue("path")]
	k.mu.Unlock()
	if output == nil {
		http.NotFound(w, r)
		return
	}
	output.ServeHTTP(w, r)
}
