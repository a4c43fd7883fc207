package install_test

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/violation-exporter/violation-exporter/test/internal/daemon"
	"github.com/violation-exporter/violation-exporter/test/internal/kube"
	"github.com/violation-exporter/violation-exporter/test/internal/proc"
)

// container is a Pod's container, run as a process. It gets the Pod's own arguments, environment,
// files and token. Only its mount paths, its listening addresses and its way to the API server differ.
type container struct {
	*daemon.Daemon
	cluster *kube.Cluster
	pod     *corev1.Pod
	root    string
}

// runPod does the kubelet's part, and returns once the Pod's probes pass.
func runPod(t *testing.T, cluster *kube.Cluster, proxy *kube.Proxy, pod *corev1.Pod) *container {
	t.Helper()
	c := &container{cluster: cluster, pod: pod, root: t.TempDir()}
	c.syncVolumes(t)
	spec := pod.Spec.Containers[0]

	var env, variables []string
	for _, v := range spec.Env {
		if v.ValueFrom != nil {
			v.Value = map[string]string{"metadata.name": pod.Name, "metadata.namespace": pod.Namespace}[v.ValueFrom.FieldRef.FieldPath]
		}
		env, variables = append(env, v.Name+"="+v.Value), append(variables, "$("+v.Name+")", v.Value)
	}
	var args []string
	for _, arg := range spec.Args {
		args = append(args, c.chroot(strings.NewReplacer(variables...).Replace(arg)))
	}
	kubeconfig := proxy.KubeconfigFor(t, cluster.Token(t, pod.Namespace, pod.Spec.ServiceAccountName))
	cmd := daemon.Command(t, append(args, "--kubeconfig", kubeconfig, "--metrics-address=127.0.0.1:0", "--ui-address=127.0.0.1:0", "--ui-peer-address=127.0.0.1:0")...)
	cmd.Env = append(cmd.Env, env...)
	c.Daemon = &daemon.Daemon{Process: proc.Spawn(t, cmd)}

	for _, probe := range []*corev1.Probe{spec.LivenessProbe, spec.ReadinessProbe} {
		if !slices.ContainsFunc(spec.Ports, func(port corev1.ContainerPort) bool {
			return port.Name == probe.HTTPGet.Port.String() && slices.Contains(spec.Args, fmt.Sprintf("--metrics-address=:%d", port.ContainerPort))
		}) {
			t.Fatalf("the probe of %s does not go to the metrics address", probe.HTTPGet.Path)
		}
		url := c.MetricsURL(t) + probe.HTTPGet.Path
		c.Await(t, func() error {
			_, err := proc.Get(url)
			return err
		})
	}
	return c
}

// chroot points each path that begins a value, and that lies in a volume, at the volume's folder.
func (c *container) chroot(text string) string {
	var pairs []string
	for _, mount := range c.pod.Spec.Containers[0].VolumeMounts {
		for _, before := range []string{"=", ": "} {
			pairs = append(pairs, before+mount.MountPath+"/", before+c.root+mount.MountPath+"/")
		}
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

// syncVolumes writes the current ConfigMaps and Secrets.
func (c *container) syncVolumes(t *testing.T) {
	t.Helper()
	core := c.cluster.Client.CoreV1()
	for _, mount := range c.pod.Spec.Containers[0].VolumeMounts {
		volume := c.pod.Spec.Volumes[slices.IndexFunc(c.pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })]
		if mount.SubPath != "" {
			t.Fatalf("%s is mounted by subPath, so it would never be updated", mount.Name)
		}
		files := map[string][]byte{}
		switch {
		case volume.ConfigMap != nil:
			stored, err := core.ConfigMaps(c.pod.Namespace).Get(t.Context(), volume.ConfigMap.Name, metav1.GetOptions{})
			must(t, err)
			for key, text := range stored.Data {
				files[key] = []byte(c.chroot(text))
			}
		case volume.Secret != nil:
			stored, err := core.Secrets(c.pod.Namespace).Get(t.Context(), volume.Secret.SecretName, metav1.GetOptions{})
			must(t, err)
			files = stored.Data
		}
		project(t, filepath.Join(c.root, mount.MountPath), files)
	}
}

// project replaces a volume's files all at once, by swapping the link ..data.
func project(t *testing.T, dir string, files map[string][]byte) {
	t.Helper()
	version := ".." + rand.Text()
	must(t, os.MkdirAll(filepath.Join(dir, version), 0o755))
	for key, data := range files {
		must(t, os.WriteFile(filepath.Join(dir, version, key), data, 0o444))
		if err := os.Symlink(filepath.Join("..data", key), filepath.Join(dir, key)); !os.IsExist(err) {
			must(t, err)
		}
	}
	must(t, os.Symlink(version, filepath.Join(dir, "..next")))
	must(t, os.Rename(filepath.Join(dir, "..next"), filepath.Join(dir, "..data")))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
