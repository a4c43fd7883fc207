package preflight_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/violation-exporter/violation-exporter/test/internal/proc"
)

func object(apiVersion, kind, metadata, fields string) string {
	return fmt.Sprintf("---\napiVersion: %s\nkind: %s\nmetadata: {%s}\n%s\n", apiVersion, kind, metadata, fields)
}

// A merge with the stored object would keep what the change removes, and so miss
// both a fault that is new and a fault that is mended.
func testAnUpdateIsJudgedAsItWouldEndUp(t *testing.T, w *world) {
	w.namespace(t, "update", policed())
	unchanged := workload("batch/v1", "Job", "job", jobSpec("job", "", "")) + barePod("pod", "") +
		object("v1", "Service", "name: service", "spec: {type: NodePort, ports: [{port: 80, nodePort: 30123}]}") +
		object("v1", "Secret", "name: secret", "stringData: {a: b}")
	w.apply(t, "update", unchanged+deployment("fixed", privileged, "")+deployment("broken", "", "")+
		strings.Replace(deployment("labelled", "", ""), "{name: labelled}", "{name: labelled, labels: {tier: a}}", 1))

	changedJob := workload("batch/v1", "Job", "job", jobSpec("job", "args: [x]", ""))
	hook := strings.Replace(changedJob, "{name: job}", "{name: job, annotations: {helm.sh/hook: pre-upgrade}}", 1)
	r := preflight(t, w.ci, unchanged+hook+changedJob+deployment("fixed", "", "")+deployment("labelled", "", "")+
		strings.Replace(deployment("broken", "", ""), ", owner: me", "", 1), "-n", "update", "-")
	r.expect(t, 1,
		"Job/job Job denied invalid",
		"Deployment/labelled Deployment denied admission-policy/ValidatingAdmissionPolicy/keep-tier",
		"Deployment/broken Pod denied gatekeeper/RequiredOwner/must-have-owner")
	r.says(t, "field is immutable")

	saved := w.Kubectl(t, "get", "deployment/broken", "service/service", "job/job", "-n", "update", "-o", "yaml")
	preflight(t, w.ci, saved, "-").expect(t, 0)
}

func testWarnings(t *testing.T, w *world) {
	w.namespace(t, "warned", map[string]string{"policed": "true", "pod-security.kubernetes.io/warn": "baseline"})
	manifests := deployment("root", privileged, "") + deployment("shell", "tty: true", "") + deployment("typo", "comand: [x]", "") +
		strings.Replace(deployment("unowned", "", ""), "owner: me", "owner: nobody", 1) +
		strings.Replace(deployment("beta", "", ""), "a:1", "a:beta", 1)
	want := []string{
		"Deployment/root Deployment warned pod-security/PodSecurity/baseline",
		"Deployment/shell Pod warned admission-policy/ValidatingAdmissionPolicy/no-shell",
		"Deployment/typo Deployment warned admission",
		"Deployment/unowned Pod warned gatekeeper/RequiredOwner/must-have-owner",
		"Deployment/unowned Pod warned admission",
		"Deployment/beta Pod warned kyverno/ClusterPolicy/images.pinned/v1.no-beta",
	}
	preflight(t, w.ci, manifests, "-n", "warned", "-").expect(t, 0, want...)
	r := preflight(t, w.ci, manifests, "-n", "warned", "--fail-on", "warn", "-")
	r.expect(t, 1, want...)
	r.says(t, `privileged (container "c" must not set`, "a container should have no terminal", `unknown field "spec.template.spec.containers[0].comand"`)
}

func testCouldNotTell(t *testing.T, w *world) {
	w.namespace(t, "known", policed())
	w.namespace(t, "webhook-down", map[string]string{"down": "true"})
	w.namespace(t, "broken-policy", map[string]string{"broken": "true"})
	w.Namespace(t, "theirs", nil)
	web := deployment("web", "", "")
	crd := object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "name: gadgets.example.org",
		"spec: {group: example.org, scope: Namespaced, names: {kind: Gadget, plural: gadgets}, versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}")
	for _, c := range []struct {
		kubeconfig, namespace, manifests, says string
		want                                   []string
	}{
		{w.ci, "webhook-down", web, `failed calling webhook "down.example.com"`, []string{"Deployment/web Pod unknown webhook"}},
		{w.ci, "broken-policy", web, "no-parameters", []string{"Deployment/web Pod unknown broken-policy"}},
		{w.ci, "theirs", barePod("p", ""), `cannot create resource "pods"`, []string{"Pod/p Pod unknown permission"}},
		{w.ci, "unmade", web, `namespace "unmade" does not exist`, []string{"Deployment/web Deployment unknown namespace"}},
		{
			w.ci, "known", strings.Replace(web, "owner: me", "owner: me, fail: out-of-memory", 1),
			"out-of-memory", []string{"Deployment/web Pod unknown webhook"},
		},
		{w.KubeconfigFor(t, "expired"), "known", web, "Unauthorized", []string{"unknown permission"}},
		{w.ci, "known", "# helm printed nothing\n---\n", "has no Kubernetes object", []string{"unknown input"}},
		{
			w.Kubeconfig, "new", object("v1", "Namespace", "name: new", "") + web,
			`namespace "new" does not exist yet`, []string{"Deployment/web Deployment unknown namespace"},
		},
		{
			w.Kubeconfig, "known", object("v1", "Namespace", "name: known, labels: {pod-security.kubernetes.io/enforce: restricted}", "") + web,
			"apply the Namespace first", []string{"Deployment/web Pod unknown namespace"},
		},
		{
			w.Kubeconfig, "known", crd + object("example.org/v1", "Gadget", "name: g", ""),
			"apply the CRD first", []string{"Gadget/g Gadget unknown kind"},
		},
	} {
		r := preflight(t, c.kubeconfig, c.manifests, "-n", c.namespace, "-")
		r.expect(t, 2, c.want...)
		r.says(t, c.says)
	}
	for _, kubeconfig := range []string{w.Kubeconfig, w.ci} {
		preflight(t, kubeconfig, "", "--live", "-n", "misspelt").expect(t, 2, "unknown namespace")
	}

	// At one request a second, the time runs out before the first dry run.
	late := preflight(t, w.ci, web, "-n", "known", "--rate", "1", "--timeout", "500ms", "-")
	late.says(t, "--timeout of 500ms ran out")
	if late.ExitCode != 2 {
		t.Errorf("exit code %d after the timeout", late.ExitCode)
	}

	// A denial outranks what could not be told.
	preflight(t, w.ci, deployment("root", privileged, "")+object("a.example/v1", "A", "name: a", ""), "-n", "known", "-").expect(t, 1,
		"Deployment/root Pod denied pod-security/PodSecurity/baseline", "A/a A unknown kind")

	// An account that may only create can check what is new, but no update, and cannot list the policies.
	w.apply(t, "known", object("v1", "ServiceAccount", "name: creator", "")+barePod("there", "")+
		object("rbac.authorization.k8s.io/v1", "Role", "name: creator", `rules: [{apiGroups: [""], resources: [pods], verbs: [create]}, {apiGroups: [rbac.authorization.k8s.io], resources: [rolebindings], verbs: [create]}]`)+
		object("rbac.authorization.k8s.io/v1", "RoleBinding", "name: creator", "roleRef: {kind: Role, name: creator}\nsubjects: [{kind: ServiceAccount, name: creator}]"))
	w.awaitAllowed(t, "known:creator", "create", "known")
	manifests := barePod("there", "") + strings.Replace(barePod("orphan", ""), "owner", "a", 1) +
		object("rbac.authorization.k8s.io/v1", "RoleBinding", "name: early", "roleRef: {kind: Role, name: absent}")
	r := preflight(t, w.KubeconfigFor(t, w.Token(t, "known", "creator")), manifests, "-n", "known", "-")
	r.expect(t, 1, "Pod/there Pod unknown permission", "Pod/orphan Pod denied gatekeeper//must-have-owner", "RoleBinding/early RoleBinding unknown dependency")
	r.says(t, `cannot patch resource "pods"`, "could not be listed")
	if fingerprint := r.Findings[1].Fingerprint; fingerprint != "" {
		t.Errorf("without the policy's kind, the fingerprint is %s", fingerprint)
	}
}

func testDependenciesOfTheSameChange(t *testing.T, w *world) {
	w.namespace(t, "accounts", policed())
	account := object("v1", "ServiceAccount", "name: app", "")
	manifests := deployment("fine", "", "serviceAccountName: app") + deployment("root", privileged, "serviceAccountName: app") +
		deployment("lost", "", "serviceAccountName: absent") + barePod("bare", "serviceAccountName: app, hostPID: true") + account
	r := preflight(t, w.ci, manifests, "-n", "accounts", "-")
	r.expect(t, 1,
		"Deployment/root Pod denied pod-security/PodSecurity/baseline", "Deployment/lost Pod unknown dependency", "Pod/bare Pod denied pod-security/PodSecurity/baseline")
	r.says(t, `ServiceAccount is new in this change was checked with "default"`, `"absent" is neither in the cluster nor in this change`)

	class := object("scheduling.k8s.io/v1", "PriorityClass", "name: urgent", "value: 7") + object("node.k8s.io/v1", "RuntimeClass", "name: boxed", "handler: h")
	preflight(t, w.Kubeconfig, class+account+deployment("root", privileged, "serviceAccountName: app, priorityClassName: urgent, runtimeClassName: boxed"),
		"-n", "accounts", "-").expect(t, 1, "Deployment/root Pod denied pod-security/PodSecurity/baseline")

	// A policy against the default account refuses the stand-in, and would admit the real Pod.
	w.namespace(t, "own-accounts", map[string]string{"accounts": "true"})
	fine := account + deployment("fine", "", "serviceAccountName: app")
	preflight(t, w.ci, fine, "-n", "own-accounts", "-").expect(t, 2, "Deployment/fine Pod unknown dependency")
	w.apply(t, "own-accounts", object("v1", "ServiceAccount", "name: spare", ""))
	preflight(t, w.ci, fine, "-n", "own-accounts", "--stand-in-account", "spare", "-").expect(t, 0)
}

func testCustomKinds(t *testing.T, w *world) {
	w.namespace(t, "custom", policed())
	rollout := func(name, spec string) string { return workload("example.com/v1", "Rollout", name, spec) }
	preflight(t, w.ci,
		rollout("fine", "template: "+template("fine", "", ""))+rollout("none", "replicas: 2")+
			rollout("root", "groups: [{podTemplate: "+template("root", privileged, "")+"}]")+
			rollout("partial", "template: {spec: {containers: [{name: c}]}}"),
		"-n", "custom", "-").expect(t, 1, "Rollout/root Pod denied pod-security/PodSecurity/baseline", "Rollout/partial Pod unknown template")
}

func testNames(t *testing.T, w *world) {
	w.namespace(t, "names", policed())
	// With a run's time and the last index, the first name makes a host name of 63 letters, and the second one of 64.
	const indexed = "completionMode: Indexed, completions: 20"
	fits, tooLong := strings.Repeat("a", 51), strings.Repeat("b", 52)
	generated := strings.Replace(workload("batch/v1", "Job", "run", jobSpec("run", privileged, "")), "{name: run}", "{generateName: run-}", 1)
	r := preflight(t, w.ci, cronJob(fits, "", indexed)+cronJob(tooLong, "", indexed)+generated, "-n", "names", "-")
	r.expect(t, 1, "CronJob/"+tooLong+" Job denied invalid", "Job/run- Pod denied pod-security/PodSecurity/baseline")
	if fingerprint := r.Findings[1].Fingerprint; fingerprint != "" {
		t.Errorf("a Job with no name has the fingerprint %s", fingerprint)
	}
}

// The daemon can tell an Event from a real one only if it is about a reserved name.
func testPodsOnly(t *testing.T, w *world) {
	w.namespace(t, "pods-only", policed())
	manifests := deployment("root", privileged, "") + strings.Replace(barePod("bare", ""), "owner: me", "owner: me, app: bare", 1) +
		object("v1", "Service", "name: Invalid", "")
	r := preflight(t, w.ci, manifests, "-n", "pods-only", "--pods-only", "-")
	r.expect(t, 1, "Deployment/root Pod denied pod-security/PodSecurity/baseline")
	if sent := w.webhooks.lastPod(podKey{"pods-only", "bare", true}); r.Objects != 2 || !strings.HasSuffix(sent.Name, "--preflight") {
		t.Errorf("checked %d objects, and sent %s", r.Objects, sent.Name)
	}
}

func testQuota(t *testing.T, w *world) {
	w.namespace(t, "full", nil)
	w.apply(t, "full", deployment("first", "", ""))
	w.awaitPod(t, "full", "first")
	w.apply(t, "full", object("v1", "ResourceQuota", "name: one", "spec: {hard: {pods: 1}}"))
	var r report
	proc.Eventually(t, func() error {
		r = preflight(t, w.ci, deployment("first", "", "")+deployment("second", "", ""), "-n", "full", "-")
		if len(r.Findings) < 2 || !strings.HasPrefix(r.Findings[0].Message, "exceeded quota") {
			return errors.New("the quota is not counted yet")
		}
		return nil
	})
	r.expect(t, 1, "Deployment/first Pod warned admission", "Deployment/second Pod denied admission")
}

func testTheAccountIsConfinedToDryRuns(t *testing.T, w *world) {
	w.namespace(t, "confined", nil)
	w.apply(t, "confined", object("v1", "ConfigMap", "name: there", "")+object("v1", "Secret", "name: there", ""))
	cfg := rest.CopyConfig(w.Config)
	cfg.BearerToken = w.Token(t, accountNamespace, "ci")
	api := kubernetes.NewForConfigOrDie(cfg).CoreV1().RESTClient()
	for want, requests := range map[string][]*rest.Request{
		"may only make server-side dry runs": {
			api.Post().Resource("configmaps").Body([]byte(`{"metadata": {"name": "new"}}`)),
			api.Patch("application/merge-patch+json").Resource("configmaps").Name("there").Body([]byte(`{"data": {"a": "b"}}`)),
		},
		`cannot patch resource "secrets"`: {
			api.Patch("application/merge-patch+json").Resource("secrets").Name("there").Param("dryRun", metav1.DryRunAll).Body([]byte(`{}`)),
		},
	} {
		for _, request := range requests {
			if err := request.Namespace("confined").Do(t.Context()).Error(); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%s: %v", request.URL(), err)
			}
		}
	}
}

func testFilesAndForms(t *testing.T, w *world) {
	w.namespace(t, "files", policed())
	dir := t.TempDir()
	for name, text := range map[string]string{
		"a.yaml":         "\uFEFF# two\r\n---\r\n" + strings.ReplaceAll(deployment("web", "", "")+deployment("root", "", "hostPID: true"), "\n", "\r\n"),
		"empty.yml":      "",
		"notes.txt":      "{",
		"values.yaml":    "replicas: 2\n",
		".git/x.yaml":    "{",
		"sub/list.JSON":  `{"kind": "List", "items": [` + "\n" + `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "Upper"}}]}`,
		"sub/wrong.yaml": "a: b\n c: d\n",
	} {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	printed, code := run(t, "", "--kubeconfig", w.ci, "-n", "files", dir)
	var headings string
	for line := range strings.Lines(strings.ReplaceAll(printed, dir+"/", "")) {
		if !strings.HasPrefix(line, "  | ") {
			headings += line
		}
	}
	const want = `sub/wrong.yaml:2: could not tell (input)
a.yaml:9: Deployment/root in files: its Pod: denied by pod-security baseline
sub/list.JSON:2: ConfigMap/Upper in files: denied as invalid

Note: The API server stops at the first admission step that refuses, so a fix can reveal another denial.
Note: values.yaml has what is no Kubernetes object, which was left out.
Checked 3 objects: 2 denials, could not tell in 1 case. Nothing was changed.
`
	if headings != want || code != 1 {
		t.Errorf("exit code %d:\n%s", code, printed)
	}
}

// BenchmarkPreflight checks 500 new Deployments, a tenth of them denied, at the
// default rate. Each Pod meets Pod Security, five admission policies and three webhooks.
func BenchmarkPreflight(b *testing.B) {
	w := newWorld(b)
	w.namespace(b, "bench", policed())
	var manifests strings.Builder
	for i := range 500 {
		container := ""
		if i%10 == 0 {
			container = privileged
		}
		manifests.WriteString(deployment(fmt.Sprint("app-", i), container, ""))
	}
	preflight(b, w.ci, deployment("warm-up", "", ""), "-n", "bench", "-").expect(b, 0)
	for b.Loop() {
		if r := preflight(b, w.ci, manifests.String(), "-n", "bench", "-"); r.Objects != 500 || len(r.Findings) != 50 {
			b.Fatalf("%d objects, %d findings", r.Objects, len(r.Findings))
		}
	}
}
