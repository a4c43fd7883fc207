package preflight_test

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/violation-exporter/violation-exporter/test/internal/kube"
	"github.com/violation-exporter/violation-exporter/test/internal/proc"
)

// webhooks are admission webhooks on loopback. Two answer in the words of Gatekeeper and Kyverno.
type webhooks struct {
	mu sync.Mutex
	// pods has the last Pod that reached the webhooks, for each app, from a dry run and from a real request.
	pods map[podKey]*corev1.Pod
}

type podKey struct {
	namespace, app string
	dryRun         bool
}

func (h *webhooks) lastPod(key podKey) *corev1.Pod {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.pods[key].DeepCopy()
}

// webhookServer is where the API server finds some webhooks, each under its name.
type webhookServer struct{ url, ca string }

func serveWebhooks(tb testing.TB, handler http.Handler) webhookServer {
	server := httptest.NewTLSServer(handler)
	tb.Cleanup(server.Close)
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	return webhookServer{server.URL, base64.StdEncoding.EncodeToString(certificate)}
}

// configuration begins a manifest, which webhooks follow.
func configuration(kind, name string) string {
	return fmt.Sprintf("\n---\napiVersion: admissionregistration.k8s.io/v1\nkind: %sWebhookConfiguration\nmetadata: {name: %s}\nwebhooks:", kind, name)
}

// webhook is for the creation of some resources, in the namespaces that have a label.
func (s webhookServer) webhook(name, label, group, resources string) string {
	return fmt.Sprintf(`
  - name: %s
    clientConfig: {url: "%s/%[1]s", caBundle: %[3]s}
    namespaceSelector: {matchLabels: {%s: "true"}}
    rules: [{apiGroups: [%q], apiVersions: [v1], resources: [%s], operations: [CREATE]}]
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 30`, name, s.url, s.ca, label, group, resources)
}

func startWebhooks(tb testing.TB, cluster *kube.Cluster) *webhooks {
	h := &webhooks{pods: map[podKey]*corev1.Pod{}}
	up := serveWebhooks(tb, h)
	down := webhookServer{"https://" + proc.FreeAddress(tb), up.ca}
	cluster.Apply(tb, configuration("Validating", "test")+
		up.webhook("validation.gatekeeper.sh", "policed", "", "pods")+
		up.webhook("validate.kyverno.svc-fail", "policed", "", "pods")+
		up.webhook("check.example.com", "policed", "", "pods")+
		down.webhook("down.example.com", "down", "", "pods")+
		configuration("Mutating", "test")+
		up.webhook("mend.example.com", "policed", "apps", "deployments"))
	return h
}

func (h *webhooks) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var review admissionv1.AdmissionReview
	// A Deployment decodes as a Pod with only its metadata.
	var pod corev1.Pod
	if json.NewDecoder(r.Body).Decode(&review) != nil || json.Unmarshal(review.Request.Object.Raw, &pod) != nil {
		http.Error(w, "no review", http.StatusBadRequest)
		return
	}
	response := &admissionv1.AdmissionResponse{UID: review.Request.UID}
	var denial string
	var code int32
	switch strings.TrimPrefix(r.URL.Path, "/") {
	case "validation.gatekeeper.sh":
		denial, response.Warnings = asGatekeeper(&pod)
	case "validate.kyverno.svc-fail":
		denial, response.Warnings = asKyverno(&pod)
	case "check.example.com":
		h.mu.Lock()
		h.pods[podKey{review.Request.Namespace, pod.Labels["app"], *review.Request.DryRun}] = &pod
		h.mu.Unlock()
		denial = pod.Labels["refuse"]
		if failure := pod.Labels["fail"]; failure != "" {
			denial, code = failure, http.StatusInternalServerError
		}
	case "mend.example.com":
		if pod.Name == "mended" {
			response.PatchType = new(admissionv1.PatchTypeJSONPatch)
			response.Patch = []byte(`[{"op": "remove", "path": "/spec/template/spec/hostPID"}]`)
		}
	}
	response.Allowed = denial == ""
	if denial != "" {
		response.Result = &metav1.Status{Message: denial, Code: code}
	}
	review.Request, review.Response = nil, response
	_ = json.NewEncoder(w).Encode(review)
}

func asGatekeeper(pod *corev1.Pod) (denial string, warnings []string) {
	switch pod.Labels["owner"] {
	case "":
		return "[must-have-owner] the label <owner> is missing\n[must-have-owner] ask #platform", nil
	case "nobody":
		return "", []string{"[must-have-owner] nobody is no owner", "[note] this is no Constraint's"}
	default:
		return "", nil
	}
}

func asKyverno(pod *corev1.Pod) (denial string, warnings []string) {
	switch _, tag, _ := strings.Cut(pod.Spec.Containers[0].Image, ":"); tag {
	case "latest":
		return fmt.Sprintf("\n\nresource Pod/%s/%s was blocked due to the following policies \n\nimages.pinned:\n  no-latest: pin the image\n", pod.Namespace, pod.Name), nil
	case "beta":
		return "", []string{"policy images.pinned.v1.no-beta: wait for the release"}
	default:
		return "", nil
	}
}
