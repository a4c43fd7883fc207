// Package preflight_test runs `violation-exporter preflight` against a real API
// server with Pod Security, admission policies, webhooks and the real controllers.
package preflight_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/violation-exporter/violation-exporter/exporter/violation"
	"github.com/violation-exporter/violation-exporter/test/internal/daemon"
	"github.com/violation-exporter/violation-exporter/test/internal/kube"
	"github.com/violation-exporter/violation-exporter/test/internal/proc"
	"github.com/violation-exporter/violation-exporter/test/internal/tools"
)

const (
	accountNamespace = "violation-exporter-preflight"
	clusterName      = "test"
)

// world is a cluster with the policies of testdata/cluster.yaml, and what deploy/preflight installs.
type world struct {
	*kube.Cluster
	webhooks *webhooks
	// ci is the kubeconfig of the shipped account.
	ci string
}

func newWorld(tb testing.TB) *world {
	w := &world{Cluster: kube.StartWithControllers(tb, "--allow-privileged")}
	w.InstallCRDs(tb, append(kube.KyvernoPolicies(),
		kube.Constraint("RequiredOwner"), kube.CRD{Group: "example.com", Version: "v1", Kind: "Rollout", Namespaced: true})...)
	w.webhooks = startWebhooks(tb, w.Cluster)
	for _, path := range []string{"testdata/cluster.yaml", tools.Root(tb, "deploy/preflight/rbac.yaml"), tools.Root(tb, "deploy/preflight/policies.yaml")} {
		w.Apply(tb, readFile(tb, path))
	}
	w.ci = w.KubeconfigFor(tb, w.Token(tb, accountNamespace, "ci"))

	// Admission takes up policies a moment after they are stored, and this one was stored last.
	proc.Eventually(tb, func() error {
		pod := kube.Parse(tb, barePod("a--preflight", ""))[0]
		pod.SetNamespace("default")
		_, err := kube.Of(w.Dynamic, pod).Create(tb.Context(), pod, metav1.CreateOptions{})
		if err == nil {
			w.Delete(tb, pod)
		} else if strings.Contains(err.Error(), "reserved for dry runs") {
			return nil
		}
		return fmt.Errorf("the reserved name is not refused yet: %w", err)
	})
	return w
}

// namespace makes a namespace in which the shipped account has its role. Its
// label "policed" puts it under the policies and the webhooks.
func (w *world) namespace(tb testing.TB, name string, labels map[string]string) {
	tb.Helper()
	w.Namespace(tb, name, labels)
	w.bind(tb, name, "rollouts")
	w.bind(tb, name, "violation-exporter-preflight")
	w.awaitAllowed(tb, accountNamespace+":ci", "create", name)
	proc.Eventually(tb, func() error {
		probe := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "probe"}}
		_, err := w.Client.CoreV1().Pods(name).Create(tb.Context(), probe, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		// Admission has seen the default account once a Pod gets as far as validation.
		if err != nil && strings.Contains(err.Error(), "spec.containers: Required value") {
			return nil
		}
		return fmt.Errorf("namespace %s is not ready: %w", name, err)
	})
}

func policed() map[string]string {
	return map[string]string{"policed": "true", "pod-security.kubernetes.io/enforce": "baseline"}
}

func (w *world) bind(tb testing.TB, namespace, role string) {
	tb.Helper()
	_, err := w.Client.RbacV1().RoleBindings(namespace).Create(tb.Context(), &rbacv1.RoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: role},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: role},
		Subjects:   []rbacv1.Subject{{Kind: "ServiceAccount", Namespace: accountNamespace, Name: "ci"}},
	}, metav1.CreateOptions{})
	if err != nil {
		tb.Fatal(err)
	}
}

// awaitAllowed waits until the authorizer lets a ServiceAccount, given as NAMESPACE:NAME, act on Pods.
func (w *world) awaitAllowed(tb testing.TB, account, verb, namespace string) {
	tb.Helper()
	proc.Eventually(tb, func() error {
		review, err := w.Client.AuthorizationV1().SubjectAccessReviews().Create(tb.Context(), &authorizationv1.SubjectAccessReview{
			Spec: authorizationv1.SubjectAccessReviewSpec{
				User:               "system:serviceaccount:" + account,
				ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: verb, Namespace: namespace, Resource: "pods"},
			},
		}, metav1.CreateOptions{})
		if err == nil && !review.Status.Allowed {
			return fmt.Errorf("%s may not %s Pods in %s", account, verb, namespace)
		}
		return err
	})
}

func readFile(tb testing.TB, path string) string {
	tb.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		tb.Fatal(err)
	}
	return string(data)
}

// template returns a Pod template that passes each policy, with more for its container and its spec.
func template(name, container, spec string) string {
	return fmt.Sprintf(`{metadata: {labels: {app: %s, owner: me}}, spec: {containers: [{name: c, image: "registry.example.com/a:1", %s}], %s}}`,
		name, container, spec)
}

func deployment(name, container, spec string) string {
	return fmt.Sprintf("---\napiVersion: apps/v1\nkind: Deployment\nmetadata: {name: %s}\nspec: {selector: {matchLabels: {app: %[1]s}}, template: %s}\n",
		name, template(name, container, spec))
}

func barePod(name, spec string) string {
	return fmt.Sprintf("---\napiVersion: v1\nkind: Pod\nmetadata: {name: %s, labels: {owner: me}}\nspec: {containers: [{name: c, image: \"registry.example.com/a:1\"}], %s}\n",
		name, spec)
}

// apply really applies manifests, as the administrator.
func (w *world) apply(tb testing.TB, namespace, manifests string) {
	tb.Helper()
	w.Kubectl(tb, "apply", "--validate=false", "--namespace", namespace, "--filename", proc.WriteFile(tb, "manifests.yaml", manifests))
}

type finding struct {
	violation.Identity
	Verdict, Cause, File, Fingerprint, Request, Message string
	Line                                                int
}

// String is such as "Deployment/web Pod denied pod-security/PodSecurity/baseline".
func (f finding) String() string {
	what := f.Cause
	if f.Engine != "" {
		what = strings.TrimSuffix(strings.Join([]string{f.Engine, f.PolicyKind, f.Policy, f.Rule}, "/"), "/")
	}
	return strings.TrimSpace(strings.Join([]string{f.Workload.String(), f.Request, f.Verdict, what}, " "))
}

type report struct {
	ExitCode int `json:"exit_code"`
	Objects  int
	Findings []finding
	Notes    []string
}

// run runs the command, and returns what it printed and its exit code.
func run(tb testing.TB, stdin string, args ...string) (stdout string, code int) {
	tb.Helper()
	cmd := daemon.Command(tb, append([]string{"preflight"}, args...)...)
	// The race detector would otherwise wait a second before each exit.
	cmd.Env = append(cmd.Env, "GORACE=atexit_sleep_ms=0")
	var stderr bytes.Buffer
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), &stderr
	printed, err := cmd.Output()
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited || stderr.Len() > 0 {
		tb.Fatalf("%v: %s", err, stderr.String())
	}
	return string(printed), cmd.ProcessState.ExitCode()
}

// preflight runs the command as the holder of a kubeconfig, for JSON.
func preflight(tb testing.TB, kubeconfig, stdin string, args ...string) report {
	tb.Helper()
	printed, code := run(tb, stdin, append(args, "--kubeconfig", kubeconfig, "--cluster-name", clusterName, "--output", "json")...)
	var r report
	if err := json.Unmarshal([]byte(printed), &r); err != nil || r.ExitCode != code {
		tb.Fatalf("exit code %d, %v:\n%s", code, err, printed)
	}
	return r
}

func (r report) expect(tb testing.TB, code int, want ...string) {
	tb.Helper()
	var got []string
	for _, f := range r.Findings {
		got = append(got, f.String())
	}
	if diff := cmp.Diff(want, got); diff != "" || r.ExitCode != code {
		for _, f := range r.Findings {
			tb.Logf("%s: %s", f, f.Message)
		}
		tb.Fatalf("exit code %d, want %d; findings (-want +got):\n%s", r.ExitCode, code, diff)
	}
}

// says wants each text in a message or a note.
func (r report) says(tb testing.TB, texts ...string) {
	tb.Helper()
	said := slices.Clone(r.Notes)
	for _, f := range r.Findings {
		said = append(said, f.Message)
	}
	for _, text := range texts {
		if !strings.Contains(strings.Join(said, "\n"), text) {
			tb.Errorf("no %q in:\n%s", text, strings.Join(said, "\n"))
		}
	}
}

// TestPreflight shares one cluster between its parts, each in namespaces of its own.
func TestPreflight(t *testing.T) {
	w := newWorld(t)
	for name, part := range map[string]func(*testing.T, *world){
		"controllers":     testVerdictsMatchTheControllers,
		"update":          testAnUpdateIsJudgedAsItWouldEndUp,
		"warnings":        testWarnings,
		"could not tell":  testCouldNotTell,
		"dependencies":    testDependenciesOfTheSameChange,
		"custom kinds":    testCustomKinds,
		"names":           testNames,
		"quota":           testQuota,
		"pods only":       testPodsOnly,
		"paging":          testADryRunPagesNobodyAndHidesNothing,
		"live":            testLive,
		"confinement":     testTheAccountIsConfinedToDryRuns,
		"files and forms": testFilesAndForms,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			part(t, w)
		})
	}
}
