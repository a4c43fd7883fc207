package kube

import (
	"os/exec"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/violation-exporter/violation-exporter/test/internal/proc"
	"github.com/violation-exporter/violation-exporter/test/internal/tools"
)

// StartWithControllers also runs kube-controller-manager, with the controllers of
// workloads, ServiceAccounts and quotas, each under its own account as in a real
// cluster. No kubelet runs, so Pods stay pending.
func StartWithControllers(tb proc.T, flags ...string) *Cluster {
	tb.Helper()
	// With no kubelet, a Node would keep the taint that says that it is not ready.
	c := startServer(tb, append([]string{"--disable-admission-plugins=TaintNodesByCondition"}, flags...))
	manager := proc.Spawn(tb, exec.Command(tools.Path(tb, tools.Controllers),
		"--kubeconfig="+c.Kubeconfig, "--use-service-account-credentials",
		"--leader-elect=false", "--secure-port=0", "--kube-api-qps=200", "--kube-api-burst=200",
		"--controllers=deployment,replicaset,statefulset,daemonset,job,cronjob,replicationcontroller,serviceaccount,resourcequota"))
	manager.Await(tb, func() error {
		_, err := c.Client.CoreV1().ServiceAccounts("default").Get(tb.Context(), "default", metav1.GetOptions{})
		return err
	})
	return c
}
