package preflight_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"

	"github.com/violation-exporter/violation-exporter/test/internal/daemon"
	"github.com/violation-exporter/violation-exporter/test/internal/kube"
	"github.com/violation-exporter/violation-exporter/test/internal/proc"
)

const gatekeeperNamespace = "gatekeeper-system"

// eventWriter refuses what has no owner label, and writes an Event as Gatekeeper
// does, for a dry run too. It uses the same recorder, which folds repeats into one Event.
type eventWriter struct{ record.EventRecorder }

func (e eventWriter) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var review admissionv1.AdmissionReview
	var sent metav1.PartialObjectMetadata
	if json.NewDecoder(r.Body).Decode(&review) != nil || json.Unmarshal(review.Request.Object.Raw, &sent) != nil {
		http.Error(w, "no review", http.StatusBadRequest)
		return
	}
	request := review.Request
	review.Request, review.Response = nil, &admissionv1.AdmissionResponse{UID: request.UID, Allowed: sent.Labels["owner"] != ""}
	if !review.Response.Allowed {
		review.Response.Result = &metav1.Status{Code: http.StatusForbidden, Message: "[must-have-owner] no owner"}
		about := &corev1.ObjectReference{
			Kind: sent.Kind, Namespace: gatekeeperNamespace, Name: sent.Name,
			UID: types.UID(fmt.Sprintf("%s/%s/%s/RequiredOwner//must-have-owner", sent.Kind, request.Namespace, sent.Name)),
		}
		e.AnnotatedEventf(about, map[string]string{"request_username": request.UserInfo.Username}, corev1.EventTypeWarning, "FailedAdmission",
			`Admission webhook "validation.gatekeeper.sh" denied request, Resource Namespace: %s, Constraint: must-have-owner, Message: no owner`,
			request.Namespace)
	}
	_ = json.NewEncoder(w).Encode(review)
}

// startEventWriter puts the Pods and Services of namespaces with the label "evented" under an eventWriter.
func (w *world) startEventWriter(t *testing.T) {
	w.Namespace(t, gatekeeperNamespace, nil)
	broadcaster := record.NewBroadcaster(record.WithContext(t.Context()))
	broadcaster.StartRecordingToSink(&corev1client.EventSinkImpl{Interface: w.Client.CoreV1().Events("")})
	server := serveWebhooks(t, eventWriter{broadcaster.NewRecorder(scheme.Scheme, corev1.EventSource{Component: "gatekeeper-webhook"})})
	w.Apply(t, configuration("Validating", "events")+server.webhook("validation.gatekeeper.sh", "evented", "", "pods, services"))
}

func testADryRunPagesNobodyAndHidesNothing(t *testing.T, w *world) {
	const namespace = "paged"
	w.startEventWriter(t)
	w.namespace(t, namespace, map[string]string{"evented": "true"})
	unowned := func(manifest string) string { return strings.Replace(manifest, "owner: me", "tier: a", 1) }
	service := func(name string) string { return object("v1", "Service", "name: "+name, "spec: {ports: [{port: 80}]}") }
	proc.Eventually(t, func() error {
		if r := preflight(t, w.ci, service("probe"), "-n", namespace, "-"); r.ExitCode != 1 {
			return fmt.Errorf("admission has not taken up the webhook: %v", r.Findings)
		}
		return nil
	})
	exporter := daemon.Start(t, daemon.Options{Kubeconfig: w.Kubeconfig, Config: `
route: {receiver: out}
receivers: [{name: out, stdout: {}}]
sources:
  preflight: {users: ['system:serviceaccount:` + accountNamespace + `:ci'], reserved_names: true}
`}).Ready(t)
	told := func() []string {
		var workloads []string
		for _, r := range exporter.Records(t) {
			if r.Namespace == namespace && r.Reason == "new" {
				workloads = append(workloads, r.Workload.Kind+"/"+r.Workload.Name)
			}
		}
		slices.Sort(workloads)
		return workloads
	}

	// CI runs, and then a developer tries the same under their own name.
	const denied = " denied gatekeeper/RequiredOwner/must-have-owner"
	web := unowned(deployment("web", "", ""))
	preflight(t, w.ci, web+service("front"), "-n", namespace, "-").expect(t, 1, "Deployment/web Pod"+denied, "Service/front Service"+denied)
	preflight(t, w.Kubeconfig, web, "-n", namespace, "-").expect(t, 1, "Deployment/web Pod"+denied)
	// Those are three Events, and the probe's is the fourth.
	exporter.AwaitMetric(t, 4, "ignored_total", "reason", "preflight")
	if got := told(); len(got) > 0 {
		t.Fatalf("dry runs told of %v", got)
	}

	// No real Pod can take a dry run's name. The real Service only repeats CI's Event, which keeps CI's name.
	for manifest, want := range map[string]string{unowned(barePod("sly--preflight", "")): "reserved for dry runs", service("front"): "no owner"} {
		attempt := kube.Parse(t, manifest)[0]
		attempt.SetNamespace(namespace)
		if _, err := kube.Of(w.Dynamic, attempt).Create(t.Context(), attempt, metav1.CreateOptions{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Fatalf("create %s: %v", attempt.GetName(), err)
		}
	}
	w.apply(t, namespace, web+unowned(deployment("sly--preflight", "", "")))
	exporter.Await(t, func() error {
		if diff := cmp.Diff([]string{"Deployment/sly--preflight", "Deployment/web", "Service/front"}, told()); diff != "" {
			return fmt.Errorf("real refusals (-want +told):\n%s", diff)
		}
		return nil
	})
	exporter.AwaitMetric(t, 4, "ignored_total", "reason", "preflight")
}
