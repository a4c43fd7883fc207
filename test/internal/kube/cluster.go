// Package kube runs etcd and a real kube-apiserver on loopback, with RBAC and Pod Security.
// No controller runs unless a test asks: nothing makes Pods, collects garbage or empties a deleted namespace.
package kube

import (
	"crypto/rand"
	"fmt"
	"net"
	"os/exec"
	"path/filepath"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/violation-exporter/violation-exporter/test/internal/proc"
	"github.com/violation-exporter/violation-exporter/test/internal/tools"
)

const admissionConfig = `apiVersion: apiserver.config.k8s.io/v1
kind: AdmissionConfiguration
plugins:
  - name: PodSecurity
    configuration:
      apiVersion: pod-security.admission.config.k8s.io/v1
      kind: PodSecurityConfiguration
      exemptions: {usernames: [exempt]}
`

// Cluster is one API server and its etcd.
type Cluster struct {
	// Config, Client and Dynamic are an administrator's, with no client-side rate limit.
	Config  *rest.Config
	Client  kubernetes.Interface
	Dynamic dynamic.Interface
	// Kubeconfig is the path of the administrator's kubeconfig.
	Kubeconfig string
	// Exempt is an administrator whose Pods Pod Security does not judge.
	Exempt *rest.Config

	keys   keys
	args   []string
	server *proc.Process
}

// Start returns once the API server is ready. Flags are added to the API server's own.
func Start(tb proc.T, flags ...string) *Cluster {
	tb.Helper()
	// The plugin would refuse every Pod, since no controller makes a namespace's default account.
	return startServer(tb, append([]string{"--disable-admission-plugins=ServiceAccount"}, flags...))
}

func startServer(tb proc.T, flags []string) *Cluster {
	tb.Helper()
	etcd := startEtcd(tb)
	address := proc.FreeAddress(tb)
	host, port, _ := net.SplitHostPort(address)
	c := &Cluster{keys: newKeys(tb)}
	admin, exempt := rand.Text(), rand.Text()
	tokens := fmt.Sprintf("%s,admin,1,system:masters\n%s,exempt,2,system:masters\n", admin, exempt)
	key := proc.WriteFile(tb, "key.pem", string(c.keys.key))
	c.args = append([]string{
		"--etcd-servers=" + etcd,
		"--bind-address=" + host, "--secure-port=" + port,
		"--advertise-address=" + host, "--endpoint-reconciler-type=none",
		"--tls-cert-file=" + proc.WriteFile(tb, "cert.pem", string(c.keys.cert)), "--tls-private-key-file=" + key,
		"--token-auth-file=" + proc.WriteFile(tb, "tokens.csv", tokens), "--authorization-mode=RBAC",
		"--service-account-issuer=https://" + address,
		"--service-account-key-file=" + key, "--service-account-signing-key-file=" + key,
		"--service-cluster-ip-range=10.0.0.0/24",
		"--admission-control-config-file=" + proc.WriteFile(tb, "admission.yaml", admissionConfig),
	}, flags...)

	c.Config = &rest.Config{
		Host: "https://" + address, BearerToken: admin, TLSClientConfig: rest.TLSClientConfig{CAData: c.keys.cert},
		QPS: -1, WarningHandler: rest.NoWarnings{},
	}
	c.Exempt = rest.CopyConfig(c.Config)
	c.Exempt.BearerToken = exempt
	c.Client = kubernetes.NewForConfigOrDie(c.Config)
	c.Dynamic = dynamic.NewForConfigOrDie(c.Config)
	c.Kubeconfig = c.KubeconfigFor(tb, admin)
	c.start(tb)
	return c
}

func startEtcd(tb proc.T) (url string) {
	tb.Helper()
	url, peer := "http://"+proc.FreeAddress(tb), "http://"+proc.FreeAddress(tb)
	etcd := proc.Spawn(tb, exec.Command(tools.Path(tb, tools.Etcd),
		"--data-dir="+filepath.Join(tb.TempDir(), "etcd"), "--unsafe-no-fsync", "--log-level=error",
		"--listen-client-urls="+url, "--advertise-client-urls="+url,
		"--listen-peer-urls="+peer, "--initial-advertise-peer-urls="+peer, "--initial-cluster=default="+peer))
	etcd.Await(tb, func() error {
		_, err := proc.Get(url + "/health")
		return err
	})
	return url
}

func (c *Cluster) start(tb proc.T) {
	tb.Helper()
	cmd := exec.Command(tools.Path(tb, tools.APIServer), c.args...)
	c.server = proc.Spawn(tb, cmd)
	c.server.Await(tb, func() error {
		for _, path := range []string{"/readyz", "/api/v1/namespaces/default"} {
			if err := c.Client.Discovery().RESTClient().Get().AbsPath(path).MaxRetries(0).Do(tb.Context()).Error(); err != nil {
				return fmt.Errorf("%s: %w", path, err)
			}
		}
		return nil
	})
}

// Stop kills the API server. Its address stays reserved, and etcd keeps the objects.
func (c *Cluster) Stop() { c.server.Kill() }

// Restart stops the API server if it runs, and starts it again on the same address.
// The new process ends with tb.
func (c *Cluster) Restart(tb proc.T) {
	tb.Helper()
	c.Stop()
	c.start(tb)
}

// Kubectl runs kubectl as the administrator and returns its stdout.
func (c *Cluster) Kubectl(tb proc.T, args ...string) string {
	tb.Helper()
	own := []string{"--kubeconfig", c.Kubeconfig, "--cache-dir", tb.TempDir()}
	return proc.Output(tb, tools.Path(tb, tools.Kubectl), append(own, args...)...)
}
