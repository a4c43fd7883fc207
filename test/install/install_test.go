package install_test

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/violation-exporter/violation-exporter/test/internal/daemon"
	"github.com/violation-exporter/violation-exporter/test/internal/kube"
	"github.com/violation-exporter/violation-exporter/test/internal/proc"
	"github.com/violation-exporter/violation-exporter/test/internal/recording"
	"github.com/violation-exporter/violation-exporter/test/internal/slackfake"
	"github.com/violation-exporter/violation-exporter/test/internal/tools"
)

// home differs from the default, so that a namespace that is written into a template fails.
const home = "policy-alerts"

// No namespace names a channel, so each falls back and is told so in an Event.
const installedConfig = `cluster: test
lifecycle: {resolve_delay: %s}
route:
  receiver: log
  routes:
    - {receiver: log, continue: true}
    - {receiver: teams}
receivers:
  - name: log
    stdout: {format: json}
  - name: teams
    slack:
      api_url: %s
      token_file: /secrets/slack/token
      channel_from: {allow: '#team-.*', fallback: '#platform'}
      group_wait: 1s
`

func TestChartRunsThroughARecordingAndAFailover(t *testing.T) {
	t.Parallel()
	cluster := kube.Start(t)
	slack := slackfake.New(t, slackfake.Options{Channels: []string{"platform"}})
	cluster.Namespace(t, home, map[string]string{"pod-security.kubernetes.io/enforce": "restricted"})
	cluster.Kubectl(t, "create", "secret", "generic", "slack", "--namespace", home, "--from-literal=token="+slackfake.Token+"\n")
	// With every kind installed, each rule of the ClusterRole is needed.
	cluster.InstallCRDs(t, slices.Concat(kube.KyvernoPolicies(), kube.Reports(), []kube.CRD{
		{Group: "monitoring.coreos.com", Version: "v1", Kind: "ServiceMonitor", Namespaced: true},
		{Group: "monitoring.coreos.com", Version: "v1", Kind: "PrometheusRule", Namespaced: true},
	})...)
	recorded := recording.Read(t, "gatekeeper-own-namespace")
	player := recorded.Player(t, cluster)

	install := func(resolveDelay string) *appsv1.Deployment {
		helm(t, "upgrade", "--install", name, chart(t), "--kubeconfig", cluster.Kubeconfig, "--namespace", home,
			"--values", "testdata/every-value.yaml",
			"--set-file", "config="+proc.WriteFile(t, "config.yaml", fmt.Sprintf(installedConfig, resolveDelay, slack.APIURL())))
		deployment, err := cluster.Client.AppsV1().Deployments(home).Get(t.Context(), name, metav1.GetOptions{})
		must(t, err)
		return deployment
	}
	deployment := install("1h")
	checkLeastPrivilege(t, cluster, home, deployment.Spec.Template.Spec.ServiceAccountName, "subjectaccessreviews", "tokenreviews")
	pods := admit(t, cluster, deployment)

	proxy := cluster.Proxy(t)
	first := runPod(t, cluster, proxy, pods[0])
	first.AwaitMetric(t, 1, "leader")
	second := runPod(t, cluster, proxy, pods[1])
	holder := cluster.Kubectl(t, "get", "lease", name, "--namespace", home, "-o", "jsonpath={.spec.holderIdentity}")
	if pod, _, _ := strings.Cut(holder, "_"); pod != pods[0].Name {
		t.Errorf("the Lease names %q, so the docs' command would not find the Pod %s", holder, pods[0].Name)
	}

	checkPageAnswers(t, second.Daemon, cluster.Config.BearerToken)

	// The failover comes when some violations have been told and others have yet to happen.
	for played := 0; len(first.Records(t)) == 0 && played < len(recorded.Timeline); played++ {
		player.Advance(t, 1)
	}
	first.Await(t, func() error { return expect(len(first.Records(t)) > 0, "the first leader has told nothing") })
	first.Stop(t)
	second.AwaitMetric(t, 1, "leader")
	player.Timeline(t)
	told := func(inTheEnd bool) func() error {
		return func() error {
			return daemon.Compare(slices.Concat(first.Records(t), second.Records(t)), recorded.Expected, inTheEnd)
		}
	}
	second.Await(t, told(false))

	// The endings come only if the new resolve_delay is taken up.
	if upgraded := install("1s"); upgraded.Generation != deployment.Generation {
		t.Error("a change of config replaces the Pods")
	}
	second.syncVolumes(t)
	second.AwaitMetric(t, 1, "config_reloads_total", "result", "success")
	player.ThenFixed(t)
	second.Await(t, told(true))

	second.Await(t, func() error {
		events, err := cluster.Client.CoreV1().Events("payments").List(t.Context(), metav1.ListOptions{FieldSelector: "reason=DestinationFallback"})
		must(t, err)
		return errors.Join(
			expect(len(events.Items) > 0, "payments was not told of its fallback"),
			expect(strings.Contains(slack.Transcript("platform"), "payments"), "Slack has heard nothing of payments"))
	})
	checkServedMetrics(t, second.Daemon)
	second.Stop(t)
	for _, request := range proxy.Requests() {
		if request.Status == http.StatusForbidden {
			t.Errorf("forbidden: %+v", request)
		}
	}

	helm(t, "uninstall", name, "--kubeconfig", cluster.Kubeconfig, "--namespace", home)
	if cluster.Kubectl(t, "get", "configmaps", "--namespace", home, "--selector", "violation-exporter/state="+name, "-o", "name") == "" {
		t.Error("no state is left for the next install")
	}
}

func expect(ok bool, otherwise string) error {
	if ok {
		return nil
	}
	return errors.New(otherwise)
}

// admit creates a Deployment's Pods, as its controllers would.
func admit(t *testing.T, cluster *kube.Cluster, deployment *appsv1.Deployment) (pods []*corev1.Pod) {
	t.Helper()
	client := cluster.Client.CoreV1().Pods(deployment.Namespace)
	pod := &corev1.Pod{ObjectMeta: deployment.Spec.Template.ObjectMeta, Spec: *deployment.Spec.Template.Spec.DeepCopy()}
	pod.GenerateName = deployment.Name + "-"
	for range *deployment.Spec.Replicas {
		admitted, err := client.Create(t.Context(), pod, metav1.CreateOptions{})
		must(t, err)
		pods = append(pods, admitted)
	}
	pod.Spec.SecurityContext = nil
	if _, err := client.Create(t.Context(), pod, metav1.CreateOptions{}); !apierrors.IsForbidden(err) {
		t.Fatalf("%s does not enforce the restricted level: %v", deployment.Namespace, err)
	}
	return pods
}

// checkLeastPrivilege asks the API server what the account may do, in its own namespace and in another.
func checkLeastPrivilege(t *testing.T, cluster *kube.Cluster, own, account string, alsoWritable ...string) {
	t.Helper()
	config := rest.CopyConfig(cluster.Config)
	config.BearerToken = cluster.Token(t, own, account)
	reviews := kubernetes.NewForConfigOrDie(config).AuthorizationV1().SelfSubjectRulesReviews()
	for namespace, want := range map[string][]string{own: {"configmaps", "events", "leases", "violationroutes/status"}, "default": {"events", "violationroutes/status"}} {
		want = slices.Sorted(slices.Values(append(want, alsoWritable...)))
		request := &authorizationv1.SelfSubjectRulesReview{Spec: authorizationv1.SelfSubjectRulesReviewSpec{Namespace: namespace}}
		proc.Eventually(t, func() error {
			review, err := reviews.Create(t.Context(), request, metav1.CreateOptions{})
			must(t, err)
			var writable []string
			for _, rule := range review.Status.ResourceRules {
				writes := slices.ContainsFunc(rule.Verbs, func(verb string) bool { return !slices.Contains([]string{"get", "list", "watch"}, verb) })
				for _, resource := range rule.Resources {
					if resource == "secrets" || resource == "*" && !slices.Equal(rule.APIGroups, []string{kube.ConstraintGroup}) {
						t.Fatalf("in %s the account has %v", namespace, rule)
					}
					if writes && !strings.HasPrefix(resource, "selfsubject") { // Every user has those.
						writable = append(writable, resource)
					}
				}
			}
			slices.Sort(writable)
			return expect(slices.Equal(slices.Compact(writable), want), fmt.Sprintf("in %s the account may write %v, want %v", namespace, writable, want))
		})
	}
}

// TestKustomize applies the plain manifests as they are, and then through the overlay that the docs give.
func TestKustomize(t *testing.T) {
	t.Parallel()
	cluster := kube.Start(t)
	base := tools.Root(t, "deploy", "kustomize")
	applied := func(dir, namespace string) corev1.PodSpec {
		cluster.Kubectl(t, "apply", "-k", dir)
		deployment, err := cluster.Client.AppsV1().Deployments(namespace).Get(t.Context(), name, metav1.GetOptions{})
		must(t, err)
		checkLeastPrivilege(t, cluster, namespace, name)
		return admit(t, cluster, deployment)[0].Spec
	}
	applied(base, name)

	overlay := regexp.MustCompile("(?s)```yaml\n(# kustomization.yaml\n.*?)```").FindStringSubmatch(read(t, tools.Root(t, "docs", "install.md")))
	if overlay == nil {
		t.Fatal("docs/install.md has no kustomization.yaml")
	}
	dir := t.TempDir()
	example := read(t, tools.Root(t, "deploy", "examples", "config.yaml"))
	must(t, os.CopyFS(filepath.Join(dir, "violation-exporter", "deploy", "kustomize"), os.DirFS(base)))
	must(t, os.WriteFile(filepath.Join(dir, "kustomization.yaml"), []byte(overlay[1]), 0o600))
	must(t, os.WriteFile(filepath.Join(dir, "config.yaml"), []byte(example), 0o600))
	pod := applied(dir, home)
	stored, err := cluster.Client.CoreV1().ConfigMaps(home).Get(t.Context(), name+"-config", metav1.GetOptions{})
	must(t, err)
	if stored.Data["config.yaml"] != example {
		t.Errorf("the overlay's config became %q", stored.Data)
	}
	container := pod.Containers[0]
	if !strings.Contains(container.Image, "example.com/") || !slices.ContainsFunc(container.VolumeMounts, func(m corev1.VolumeMount) bool { return m.MountPath == "/secrets/slack" }) {
		t.Errorf("the overlay did not set the image and the Secret: %+v", container)
	}
}
