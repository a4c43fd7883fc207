package preflight_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/violation-exporter/violation-exporter/test/internal/daemon"
	"github.com/violation-exporter/violation-exporter/test/internal/proc"
)

const privileged = "securityContext: {privileged: true}"

func workload(apiVersion, kind, name, spec string) string {
	return fmt.Sprintf("---\napiVersion: %s\nkind: %s\nmetadata: {name: %s}\nspec: {%s}\n", apiVersion, kind, name, spec)
}

func selecting(kind, name, container, podSpec, spec string) string {
	return workload("apps/v1", kind, name, fmt.Sprintf("selector: {matchLabels: {app: %s}}, template: %s, %s", name, template(name, container, podSpec), spec))
}

func statefulSet(name, claim, size string) string {
	return selecting("StatefulSet", name, "volumeMounts: [{name: "+claim+", mountPath: /d}]", "volumes: [{name: tmp, emptyDir: {}}]", fmt.Sprintf(
		"serviceName: db, volumeClaimTemplates: [{metadata: {name: %s}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: %s}}}}]", claim, size))
}

func jobSpec(name, container, spec string) string {
	return "template: " + template(name, container, "restartPolicy: Never") + ", " + spec
}

func cronJob(name, container, spec string) string {
	return workload("batch/v1", "CronJob", name, `schedule: "* * * * *", jobTemplate: {spec: {`+jobSpec(name, container, spec)+"}}")
}

// rollouts are workloads that the API server accepts, and what becomes of their
// Pods. want is the denial, if there is one.
var rollouts = []struct{ name, manifest, want string }{
	{"web", deployment("web", "", ""), ""},
	{"mended", deployment("mended", "", "hostPID: true"), ""},
	{"db", statefulSet("db", "data", "1Gi"), ""},
	{"agent", selecting("DaemonSet", "agent", "", "", ""), ""},
	{"set", selecting("ReplicaSet", "set", "", "", ""), ""},
	{"old", workload("v1", "ReplicationController", "old", "template: "+template("old", "", "")), ""},
	{"once", workload("batch/v1", "Job", "once", jobSpec("once", "", "")), ""},
	{"indexed", workload("batch/v1", "Job", "indexed", jobSpec("indexed", "", "completionMode: Indexed, completions: 1")), ""},
	{"nightly", cronJob("nightly", "", ""), ""},

	{"root", deployment("root", privileged, ""), "Deployment/root Pod denied pod-security/PodSecurity/baseline"},
	{"root-agent", selecting("DaemonSet", "root-agent", privileged, "", ""), "DaemonSet/root-agent Pod denied pod-security/PodSecurity/baseline"},
	{"root-cron", cronJob("root-cron", privileged, ""), "CronJob/root-cron Pod denied pod-security/PodSecurity/baseline"},
	{
		"foreign", strings.Replace(workload("batch/v1", "Job", "foreign", jobSpec("foreign", "", "")), "registry.example.com", "other.example.com", 1),
		"Job/foreign Pod denied admission-policy/ValidatingAdmissionPolicy/trusted-registry",
	},
	{"scratch", statefulSet("scratch", "scratch", "1Gi"), "StatefulSet/scratch Pod denied admission-policy/ValidatingAdmissionPolicy/no-scratch-claims"},
	{"huge", statefulSet("huge", "data", "2Ti"), "StatefulSet/huge PersistentVolumeClaim denied admission-policy/ValidatingAdmissionPolicy/small-claims"},
	{"stubborn", cronJob("stubborn", "", "backoffLimit: 9"), "CronJob/stubborn Job denied admission-policy/ValidatingAdmissionPolicy/few-retries"},
	{"many", selecting("Deployment", "many", "", "", "replicas: 11"), "Deployment/many ReplicaSet denied admission-policy/ValidatingAdmissionPolicy/few-replicas"},
	{"orphan", strings.Replace(deployment("orphan", "", ""), ", owner: me", "", 1), "Deployment/orphan Pod denied gatekeeper/RequiredOwner/must-have-owner"},
	{"latest", strings.Replace(deployment("latest", "", ""), "a:1", "a:latest", 1), "Deployment/latest Pod denied kyverno/ClusterPolicy/images.pinned/no-latest"},
	{
		"other", strings.Replace(deployment("other", "", ""), "owner: me", "owner: me, refuse: not-today", 1),
		"Deployment/other Pod denied webhook/AdmissionWebhook/check.example.com",
	},
}

// Preflight goes first, as the shipped account. Then the same manifests are really
// applied, and the controllers and the daemon must bear out each verdict.
func testVerdictsMatchTheControllers(t *testing.T, w *world) {
	const namespace = "shop"
	w.namespace(t, namespace, policed())
	var manifests string
	var want []string
	for _, r := range rollouts {
		manifests += r.manifest
		if r.want != "" {
			want = append(want, r.want)
		}
	}
	predicted := preflight(t, w.ci, manifests, "-n", namespace, "-")
	predicted.expect(t, 1, want...)
	predicted.says(t, "stops at the first admission step", "the label <owner> is missing\nask #platform")
	if left := w.Kubectl(t, "get", "all,pvc,events", "-n", namespace, "-o", "name"); left != "" {
		t.Fatalf("the dry runs left:\n%s", left)
	}

	exporter := daemon.Start(t, daemon.Options{
		Kubeconfig: w.Kubeconfig, Config: "cluster: " + clusterName + "\nroute: {receiver: out}\nreceivers: [{name: out, stdout: {}}]\n",
	}).Ready(t)
	w.apply(t, namespace, manifests)
	w.makeCronJobsDue(t, namespace)
	for _, r := range rollouts {
		denial := slices.IndexFunc(predicted.Findings, func(f finding) bool { return f.Workload.Name == r.name })
		if denial >= 0 {
			w.expectRefusal(t, predicted.Findings[denial])
		} else {
			w.expectSamePod(t, namespace, r.name)
		}
	}

	fingerprints := map[string]string{}
	for _, f := range predicted.Findings {
		if f.Cause == "policy" {
			fingerprints[f.Workload.Name] = f.Fingerprint
		}
	}
	exporter.Await(t, func() error {
		reported := map[string]string{}
		for _, record := range exporter.Records(t) {
			if record.Namespace == namespace {
				reported[record.Workload.Name] = record.Fingerprint
			}
		}
		if diff := cmp.Diff(fingerprints, reported); diff != "" {
			return fmt.Errorf("fingerprints (-preflight +daemon):\n%s", diff)
		}
		return nil
	})
}

// makeCronJobsDue makes each CronJob miss a run, which its controller then starts at once.
func (w *world) makeCronJobsDue(t *testing.T, namespace string) {
	cronJobs := w.Client.BatchV1().CronJobs(namespace)
	list, err := cronJobs.List(t.Context(), metav1.ListOptions{})
	if err != nil {
		t.Fatal(err)
	}
	patch := fmt.Appendf(nil, `{"status": {"lastScheduleTime": %q}}`, time.Now().Add(-2*time.Minute).UTC().Format(time.RFC3339))
	for _, c := range list.Items {
		if _, err := cronJobs.Patch(t.Context(), c.Name, types.MergePatchType, patch, metav1.PatchOptions{}, "status"); err != nil {
			t.Fatal(err)
		}
	}
}

// expectRefusal waits for a controller of the workload to report the predicted message.
func (w *world) expectRefusal(t *testing.T, predicted finding) {
	t.Helper()
	message, _, _ := strings.Cut(predicted.Message, "\n")
	proc.Eventually(t, func() error {
		events, err := w.Client.CoreV1().Events(predicted.Namespace).List(t.Context(), metav1.ListOptions{FieldSelector: "type=Warning"})
		if err != nil {
			return err
		}
		for _, e := range events.Items {
			if strings.HasPrefix(e.InvolvedObject.Name+"-", predicted.Workload.Name+"-") && strings.Contains(e.Message, message) {
				return nil
			}
		}
		return fmt.Errorf("%s: no controller has reported %q", predicted, message)
	})
	if pods := w.podsOf(t, predicted.Namespace, predicted.Workload.Name); len(pods) > 0 {
		t.Errorf("%s, but it has a Pod", predicted)
	}
}

func (w *world) podsOf(t *testing.T, namespace, app string) []corev1.Pod {
	pods, err := w.Client.CoreV1().Pods(namespace).List(t.Context(), metav1.ListOptions{LabelSelector: "app=" + app})
	if err != nil {
		t.Fatal(err)
	}
	return pods.Items
}

func (w *world) awaitPod(t *testing.T, namespace, app string) {
	t.Helper()
	proc.Eventually(t, func() error {
		if len(w.podsOf(t, namespace, app)) == 0 {
			return fmt.Errorf("%s has no Pod", app)
		}
		return nil
	})
}

// expectSamePod waits for a workload's Pod, and compares what a webhook saw of it with what it saw of preflight's.
func (w *world) expectSamePod(t *testing.T, namespace, app string) {
	t.Helper()
	w.awaitPod(t, namespace, app)
	actual, dry := w.webhooks.lastPod(podKey{namespace, app, false}), w.webhooks.lastPod(podKey{namespace, app, true})
	if dry == nil || !strings.HasPrefix(dry.Name, app+"-") {
		t.Fatalf("%s: preflight sent %v", app, dry)
	}
	if diff := cmp.Diff(withoutChance(actual), withoutChance(dry), cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("the Pod of %s (-controller +preflight):\n%s", app, diff)
	}
}

// withoutChance blanks the values that differ between any two real Pods.
func withoutChance(pod *corev1.Pod) *corev1.Pod {
	owner := metav1.GetControllerOf(pod)
	kept := &corev1.Pod{Spec: pod.Spec, ObjectMeta: metav1.ObjectMeta{
		Labels: pod.Labels, Annotations: pod.Annotations, Finalizers: pod.Finalizers,
		OwnerReferences: []metav1.OwnerReference{{APIVersion: owner.APIVersion, Kind: owner.Kind, Name: strings.Split(owner.Name, "-")[0]}},
	}}
	for key, value := range kept.Labels {
		if strings.HasSuffix(key, "-hash") || strings.HasSuffix(key, "controller-uid") {
			kept.Labels[key] = ""
		} else if strings.HasSuffix(key, "job-name") {
			kept.Labels[key] = strings.Split(value, "-")[0]
		}
	}
	const token = "kube-api-access-"
	kept.Spec.Volumes = slices.DeleteFunc(kept.Spec.Volumes, func(v corev1.Volume) bool { return strings.HasPrefix(v.Name, token) })
	container := &kept.Spec.Containers[0]
	container.VolumeMounts = slices.DeleteFunc(container.VolumeMounts, func(m corev1.VolumeMount) bool { return strings.HasPrefix(m.Name, token) })
	if affinity := kept.Spec.Affinity; affinity != nil {
		affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms[0].MatchFields[0].Values = nil
	}
	return kept
}

func testLive(t *testing.T, w *world) {
	const namespace = "running"
	w.namespace(t, namespace, nil)
	w.bind(t, namespace, "violation-exporter-preflight-live")
	w.awaitAllowed(t, accountNamespace+":ci", "list", namespace)
	operated := strings.Replace(barePod("operated", "hostPID: true"), "labels:",
		"ownerReferences: [{apiVersion: example.com/v1, kind: Rollout, name: operator, uid: u, controller: true}], labels:", 1)
	w.apply(t, namespace, deployment("fine", "", "")+deployment("root", privileged, "")+deployment("paused", privileged, "")+
		selecting("Deployment", "idle", privileged, "", "replicas: 0")+selecting("DaemonSet", "agent", "", "hostNetwork: true", "")+
		cronJob("nightly", privileged, "")+barePod("bare", "hostPID: true")+operated)
	for _, app := range []string{"fine", "root", "paused", "agent"} {
		w.awaitPod(t, namespace, app)
	}
	running := []byte(`{"status": {"phase": "Running"}}`)
	for _, name := range []string{"bare", "operated"} {
		if _, err := w.Client.CoreV1().Pods(namespace).Patch(t.Context(), name, types.MergePatchType, running, metav1.PatchOptions{}, "status"); err != nil {
			t.Fatal(err)
		}
	}
	// This one's template is mended, but its ReplicaSet still makes the old Pods.
	w.apply(t, namespace, selecting("Deployment", "paused", "", "", "paused: true"))
	preflight(t, w.ci, "", "--live", "-n", namespace).expect(t, 0)

	w.Kubectl(t, "label", "namespace", namespace, "pod-security.kubernetes.io/enforce=baseline")
	const denied = " Pod denied pod-security/PodSecurity/baseline"
	var predicted report
	proc.Eventually(t, func() error {
		predicted = preflight(t, w.ci, "", "--live", "-n", namespace)
		if len(predicted.Findings) < 5 {
			return fmt.Errorf("admission has not seen the label: %v", predicted.Findings)
		}
		return nil
	})
	predicted.expect(t, 1, "CronJob/nightly"+denied, "DaemonSet/agent"+denied, "Deployment/paused"+denied, "Deployment/root"+denied, "Rollout/operator"+denied)
	if predicted.Objects != 6 {
		t.Errorf("checked %d workloads", predicted.Objects)
	}
	everywhere := preflight(t, w.Kubeconfig, "", "--live", "-A")
	everywhere.Findings = slices.DeleteFunc(everywhere.Findings, func(f finding) bool { return f.Namespace != namespace })
	if diff := cmp.Diff(predicted.Findings, everywhere.Findings); diff != "" {
		t.Errorf("with -A: %s", diff)
	}

	// The drain comes.
	w.Kubectl(t, "delete", "pods", "-n", namespace, "-l", "app", "--force")
	w.awaitPod(t, namespace, "fine")
	for _, f := range predicted.Findings[1:4] {
		w.expectRefusal(t, f)
	}
}
