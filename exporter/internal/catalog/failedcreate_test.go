package catalog

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/violation-exporter/violation-exporter/exporter/internal/engine"
)

func failedCreate(message string) *corev1.Event {
	return &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop"}, Type: corev1.EventTypeWarning, Reason: "FailedCreate", Message: message,
		InvolvedObject: corev1.ObjectReference{APIVersion: "batch/v1", Kind: "Job", Namespace: "shop", Name: "j"},
	}
}

func deniedBy(webhook string) string {
	return `admission webhook "` + webhook + `" denied the request: `
}

var (
	byGatekeeper = deniedBy("validation.gatekeeper.sh")
	byWarden     = deniedBy("warden-validating.common-webhooks.networking.gke.io") + "GKE Warden rejected the request.\nViolations details: "
	bySCC        = `pods "j-" is forbidden: unable to validate against any security context constraint: `
	unusable     = "Forbidden: not usable by user or serviceaccount"
	byKyverno    = deniedBy("validate.kyverno.svc-fail") + "\n\nresource Pod/shop/j-x7k2p was blocked due to the following policies \n\n"
)

// answers are what the API server tells a controller. Each want follows "refusal deny shop Job/j ".
var answers = []struct {
	name, answer string
	want         []string
}{
	{"Gatekeeper", byGatekeeper + "[registry] wrong registry\n[limits] no limit:\n  - web\n[Implied by x] more\n[limits] [Implied by expand] again", []string{
		"gatekeeper ?/registry/: wrong registry", "gatekeeper ?/limits/: no limit:\n  - web\n[Implied by x] more", "gatekeeper ?/limits/: again",
	}},
	{"an older Gatekeeper", byGatekeeper + "[denied by registry] wrong registry", []string{"gatekeeper ?/registry/: wrong registry"}},
	{"Gatekeeper quoting Pod Security", byGatekeeper + `[c] pods "p" is forbidden: violates PodSecurity "restricted:latest": x`, []string{
		`gatekeeper ?/c/: pods "p" is forbidden: violates PodSecurity "restricted:latest": x`,
	}},
	{"Gatekeeper out of order", byGatekeeper + "the cache is not ready", []string{`error: Gatekeeper's answer has no "[constraint] text" line`}},

	{"Kyverno", byKyverno + "hygiene:\n  autogen-limits: 'validation error: it''s\n    missing'\n  tag: |-\n    one\n    two\nregistry:\n  ours: wrong registry\n", []string{
		"kyverno ClusterPolicy?/hygiene/limits: validation error: it's missing", "kyverno ClusterPolicy?/hygiene/tag: one\ntwo",
		"kyverno ClusterPolicy?/registry/ours: wrong registry",
	}},
	{"Kyverno 1.9", deniedBy("validate.kyverno.svc-fail") + "\n\npolicy Pod/shop/j-x7k2p for resource violation: \n\nregistry:\n  ours: wrong registry\n", []string{
		"kyverno ClusterPolicy?/registry/ours: wrong registry",
	}},
	{"Kyverno's image verification", strings.Replace(byKyverno, "validate.", "mutate.", 1) +
		"signed:\n  cosign: 'failed to verify image registry.example.com/web:1: .attestors[0].entries[0].keys:\n    no signatures found'\n", []string{
		"kyverno ClusterPolicy?/signed/cosign: failed to verify image registry.example.com/web:1: .attestors[0].entries[0].keys: no signatures found",
	}},
	{"Kyverno, cut short", byKyverno + "registry:\n  ours: 'validation error: wrong re...", []string{"kyverno ClusterPolicy?/registry/ours: validation error: wrong re..."}},
	{"Kyverno, with names that look like numbers", byKyverno + "\"007\":\n  \"1.10\": \"no\"\n", []string{"kyverno ClusterPolicy?/007/1.10: no"}},
	{"Kyverno, with no listing", byKyverno + "failed to encode failures: hm\n", []string{"error: Kyverno's answer names no policy"}},
	{"Kyverno's CEL kinds", deniedBy("vpol.validate.kyverno.svc-fail") + "Policy a failed: one; Policy owners decide\nthis; Policy b.c error: no such key", []string{
		"kyverno ValidatingPolicy?/a/: one; Policy owners decide\nthis", "kyverno ValidatingPolicy?/b.c/: no such key",
	}},
	{"a namespaced CEL policy", deniedBy("nvpol.validate.kyverno.svc-fail") + "Policy a failed: it was blocked due to the following policies", []string{
		"kyverno NamespacedValidatingPolicy?/a/: it was blocked due to the following policies",
	}},
	{"a CEL image policy, whose rule is its name", deniedBy("ivpol.validate.kyverno.svc-fail-finegrained-signed") + "Policy signed failed: no signature", []string{
		"kyverno ImageValidatingPolicy?/signed/signed: no signature",
	}},
	{"a classic mutation that failed", deniedBy("mutate.kyverno.svc-fail") + "mutation policy sidecar error: failed to apply policy sidecar rules [add]", []string{"skipped: mutation"}},
	{"a CEL mutation that failed", deniedBy("mpol.validate.kyverno.svc-fail") + "Policy sidecar: no such key", []string{"skipped: mutation"}},

	{"Pod Security", `pods "j-x7k2p" is forbidden: violates PodSecurity "baseline:v1.30": host namespaces (hostPID=true)`, []string{
		"pod-security PodSecurity/baseline/: host namespaces (hostPID=true)",
	}},
	{"Pod Security, cut short", `pods "j-x7k2p" is forbidden: violates PodSecurity "base`, []string{"error: Pod Security's answer names no level"}},
	{"an admission policy", `pods "j-x7k2p" is forbidden: ValidatingAdmissionPolicy 'no-latest' with binding 'everywhere' denied request: 'latest' moves`, []string{
		"admission-policy ValidatingAdmissionPolicy/no-latest/ bound everywhere: 'latest' moves",
	}},
	{"an admission policy with no binding", `pods "j-x7k2p" is forbidden: ValidatingAdmissionPolicy 'no-latest' denied request: failed to configure policy`, []string{
		"skipped: broken_policy",
	}},
	{"a binding without its parameters", `pods "p" is forbidden: ValidatingAdmissionPolicy 'v' with binding 'b' denied request: failed to configure binding: no params`, []string{
		"skipped: broken_policy",
	}},
	{"an admission policy quoting Gatekeeper", `pods "p" is forbidden: ValidatingAdmissionPolicy 'v' denied request: ` + byGatekeeper + "[c] m", []string{
		"admission-policy ValidatingAdmissionPolicy/v/: " + byGatekeeper + "[c] m",
	}},

	{"a quota", `pods "j-x7k2p" is forbidden: exceeded quota: none, requested: pods=1, used: pods=0, limited: pods=0`, nil},
	{"an invalid Pod", `Pod "j-x7k2p" is invalid: spec.containers[0].image: Required value`, nil},
	{"a webhook that is down", `Internal error occurred: failed calling webhook "validate.kyverno.svc-fail": connection refused`, nil},
	{"another webhook", deniedBy("policy.sigstore.dev") + "[c] no signature", []string{"webhook AdmissionWebhook/policy.sigstore.dev/: [c] no signature"}},
	{"a webhook that gives no reason", `admission webhook "a.example.com" denied the request without explanation`, []string{
		"webhook AdmissionWebhook/a.example.com/: without explanation",
	}},
	{"an ignored webhook", deniedBy("hook.ignored.example.com") + "m", []string{"skipped: webhook"}},
	{"a webhook's quota", deniedBy("quota.example.com") + `pods "p" is forbidden: exceeded quota: team, requested: pods=1`, nil},
	{"a webhook for Kyverno's own kinds", deniedBy("validate-policy.kyverno.svc") + "spec.rules: Required", []string{
		"webhook AdmissionWebhook/validate-policy.kyverno.svc/: spec.rules: Required",
	}},
	{"GKE Warden", byWarden + `{"[denied by autogke-a]":["one \"x\"","two"],"[denied by autogke-b]":["three"]}` + "\nRequested by user: 'ci', groups: 'all'.", []string{
		"webhook GKEWarden/autogke-a/ by ci: one \"x\"\ntwo", "webhook GKEWarden/autogke-b/ by ci: three",
	}},
	{"GKE Warden, cut short", byWarden + `{"[denied by autogke-a]":["container web spec...`, []string{"webhook GKEWarden/autogke-a/: container web spec..."}},
	{"OpenShift", bySCC + `[provider "anyuid": ` + unusable + `, provider restricted-v2: .hostPID: Invalid value: true, provider "nonroot": ` + unusable + "]", []string{
		"openshift-scc SecurityContextConstraints/security-context-constraints/: provider restricted-v2: .hostPID: Invalid value: true",
	}},
	{"OpenShift, with no SCC to use", bySCC + `[provider "anyuid": ` + unusable + "]", []string{
		"openshift-scc SecurityContextConstraints/security-context-constraints/: the Pod's service account may use no security context constraint",
	}},
	{"another webhook quoting Pod Security", deniedBy("x.example.com") + `pods "p" is forbidden: violates PodSecurity "restricted:latest": x`, []string{
		`webhook AdmissionWebhook/x.example.com/: pods "p" is forbidden: violates PodSecurity "restricted:latest": x`,
	}},
}

func TestFailedCreate(t *testing.T) {
	for _, c := range answers {
		t.Run(c.name, func(t *testing.T) {
			for _, start := range []string{
				"Error creating: ", "Error creating job: ", combined + "Error creating: ",
				"create Pod j-0 in StatefulSet j failed error: ", "Create Pod j-0 in StatefulSet j failed error: ",
				"create Claim data-j-0 for Pod j-0 in StatefulSet j failed error: ", `Failed to create new replica set "j-5d8f": `,
			} {
				e := failedCreate(start + c.answer)
				if strings.HasPrefix(start, "Failed") {
					e.Reason = "ReplicaSetCreateError"
				}
				got := outcome(e)
				for i := range got {
					got[i] = strings.TrimPrefix(got[i], "refusal deny shop Job/j ")
				}
				if diff := cmp.Diff(c.want, got); diff != "" {
					t.Errorf("after %q: %s", start, diff)
				}
			}
		})
	}
}

func TestHugeAnswersAreBounded(t *testing.T) {
	for name, c := range map[string]struct {
		answer string
		want   int
	}{
		"Gatekeeper's lines":   {byGatekeeper + strings.Repeat("[c] m\n", 100_000), engine.MaxPerDenial},
		"Gatekeeper's text":    {byGatekeeper + "[c] m" + strings.Repeat("\n", 1<<20), 1},
		"Kyverno's equal keys": {byKyverno + "p:\n" + strings.Repeat(" r: m\n", 100_000), engine.MaxPerDenial},
		"Warden's keys":        {byWarden + strings.Repeat(`"[denied by c]":["`, 100_000), engine.MaxPerDenial},
		"Kyverno's aliases":    {byKyverno + "p: &a {r: m}\n" + strings.Repeat("q: *a\n", 10_000), 1},
		"Kyverno's verdicts":   {deniedBy("vpol.validate.kyverno.svc") + strings.Repeat("Policy p failed: m; ", 100_000), engine.MaxPerDenial},
	} {
		found, err := trusted.ReadEvent(nil, failedCreate(c.answer), noon)
		if err != nil || len(found) != c.want || len(found[len(found)-1].Message) > engine.MaxDenialText {
			t.Errorf("%s: %d sightings, %v", name, len(found), err)
		}
	}
}
