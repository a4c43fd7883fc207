package catalog

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/violation-exporter/violation-exporter/exporter/internal/decode"
	"github.com/violation-exporter/violation-exporter/exporter/internal/engine"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/internal/source/report"
)

// fragments are pieces of every format's frame, which a policy's text is free to contain.
var fragments = []string{
	", Message: ", "Constraint: ", "Resource Namespace: x, ", ": ", "; ", " fail: ", " pass: ", " (blocked)", "] ", "policy ", "/", "'", `"`, "#", "\n ",
	" is forbidden: ", `violates PodSecurity "x": `, "' denied request: ", byGatekeeper, combined, "due to the following policies", "日本語", "\x1b[2J", "text",
}

func someText(r *rand.Rand) string {
	text := "A"
	for range r.IntN(8) {
		text += fragments[r.IntN(len(fragments))]
	}
	return text + "."
}

func someName(r *rand.Rand) string {
	const alphabet = "abcxyz019-."
	name := []byte{'n'}
	for range r.IntN(40) {
		name = append(name, alphabet[r.IntN(len(alphabet))])
	}
	return string(name) + "z"
}

// Whatever a policy's text holds, it comes out whole and changes nothing else.
func TestEveryFormatGivesBackWhatWentIn(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 1000 {
		namespace, name, policy, rule, text := someName(r), someName(r), someName(r), someName(r), someText(r)
		event := func(in, reason string, about corev1.ObjectReference, format string, args ...any) *corev1.Event {
			e := &corev1.Event{Type: corev1.EventTypeWarning, Reason: reason, InvolvedObject: about, Message: fmt.Sprintf(format, args...)}
			e.Namespace = in
			return e
		}
		pod := corev1.ObjectReference{Kind: "Pod", Namespace: namespace, Name: name}
		madeUp := corev1.ObjectReference{Kind: "Pod", Name: name, UID: types.UID("Pod/" + namespace + "/" + name + "/K//" + policy)}
		refused := func(answer string) *corev1.Event {
			return event(namespace, "FailedCreate", pod, "Error creating: %s", answer)
		}
		listing, err := yaml.Marshal(map[string]map[string]string{policy: {"autogen-" + rule: text}})
		if err != nil {
			t.Fatal(err)
		}
		withoutRule := []*corev1.Event{
			event("gatekeeper-system", "AuditViolation", madeUp, "Resource Namespace: %s, Constraint: %s, Message: %s", namespace, policy, text),
			event(namespace, "DryrunViolation", pod, "Dryrun violation, Constraint: %s, Message: %s", policy, text),
			refused(byGatekeeper + "[" + policy + "] " + text),
			refused(deniedBy("vpol.validate.kyverno.svc-fail") + "Policy " + policy + " failed: " + text),
			refused(`pods "p" is forbidden: violates PodSecurity "` + policy + `:latest": ` + text),
			refused(`pods "p" is forbidden: ValidatingAdmissionPolicy '` + policy + "' with binding 'b' denied request: " + text),
		}
		withRule := []*corev1.Event{
			event("default", "PolicyViolation", corev1.ObjectReference{Kind: "K", Name: policy}, "Pod %s/%s: [%s] fail; %s", namespace, name, rule, text),
			event(namespace, "PolicyViolation", pod, "policy %s/%s fail: %s", policy, rule, text),
			refused(byKyverno + string(listing)),
		}
		for i, e := range slices.Concat(withoutRule, withRule) {
			want := []string{namespace, name, policy, rule, text}
			if i < len(withoutRule) {
				want[3] = ""
			}
			found, err := trusted.ReadEvent(nil, e, noon)
			var got []string
			for _, s := range found {
				got = append(got, s.Object.Namespace, s.Object.Name, s.Policy, s.Rule, s.Message)
			}
			if diff := cmp.Diff(want, got); diff != "" || err != nil {
				t.Fatalf("%q: %v\n%s", e.Message, err, diff)
			}
		}
	}
}

// checkSightings asserts what holds for any input. With a namespace, it is an untrusted one that spoke.
func checkSightings(t *testing.T, found []model.Sighting, namespace string) {
	t.Helper()
	for _, s := range found {
		if err := s.Validate(); err != nil || s.Engine == "" || s.Count < 1 || s.First == 0 || s.First > s.At || s.At > noon {
			t.Fatalf("%+v: %v", s, err)
		}
		if namespace != "" && s.Object.Namespace != namespace {
			t.Fatalf("%s spoke for another namespace: %+v", namespace, s)
		}
	}
}

func checkTenantEvent(t *testing.T, e *corev1.Event) {
	t.Helper()
	e.Namespace = "shop"
	earlier := []model.Sighting{{Policy: "earlier"}}
	all, err := trusted.ReadEvent(earlier, e, noon)
	if all[0] != earlier[0] || err != nil && len(all) > 1 || len(all) > 1+engine.MaxPerDenial {
		t.Fatalf("%d sightings, the first %+v, and %v", len(all), all[0], err)
	}
	checkSightings(t, all[1:], e.Namespace)
}

func fuzzEvents(f *testing.F, reason string, seeds []eventCase) {
	for _, c := range seeds {
		e := warning(f, c.event)
		ref := e.InvolvedObject
		f.Add(e.Message, ref.Kind, ref.Namespace, ref.Name, string(ref.UID), e.Annotations["resource_namespace"])
	}
	f.Fuzz(func(t *testing.T, message, kind, namespace, name, uid, other string) {
		e := &corev1.Event{Type: corev1.EventTypeWarning, Reason: reason, Message: message}
		e.InvolvedObject = corev1.ObjectReference{Kind: kind, Namespace: namespace, Name: name, UID: types.UID(uid)}
		if other != "" {
			e.Annotations = map[string]string{"resource_namespace": other}
			e.Related = &corev1.ObjectReference{Kind: kind, Namespace: other, Name: name}
		}
		checkTenantEvent(t, e)
	})
}

func FuzzGatekeeperEvent(f *testing.F) { fuzzEvents(f, "AuditViolation", gatekeeperEvents) }

func FuzzKyvernoEvent(f *testing.F) { fuzzEvents(f, "PolicyViolation", kyvernoEvents) }

// fuzzAnswers varies what follows start.
func fuzzAnswers(f *testing.F, start string) {
	for _, c := range answers {
		if rest, ok := strings.CutPrefix(c.answer, start); ok {
			f.Add(rest)
		}
	}
	f.Fuzz(func(t *testing.T, rest string) { checkTenantEvent(t, failedCreate(start+rest)) })
}

func FuzzFailedCreate(f *testing.F) { fuzzAnswers(f, "") }

func FuzzGatekeeperDenial(f *testing.F) { fuzzAnswers(f, byGatekeeper) }

func FuzzKyvernoListing(f *testing.F) { fuzzAnswers(f, byKyverno) }

func FuzzKyvernoVerdicts(f *testing.F) { fuzzAnswers(f, deniedBy("vpol.validate.kyverno.svc-fail")) }

func FuzzWarden(f *testing.F) { fuzzAnswers(f, byWarden) }

func FuzzSCC(f *testing.F) { fuzzAnswers(f, bySCC) }

func FuzzPodSecurity(f *testing.F) {
	fuzzAnswers(f, `pods "j-x7k2p" is forbidden: violates PodSecurity "`)
}

func FuzzAdmissionPolicy(f *testing.F) {
	fuzzAnswers(f, `pods "j-x7k2p" is forbidden: ValidatingAdmissionPolicy '`)
}

func checkReport(t *testing.T, data []byte) (findings int) {
	t.Helper()
	kind := kindNamed(t, reports, "PolicyReport")
	object := kind.New()
	if json.Unmarshal(data, object) != nil {
		return 0
	}
	namespace := decode.Meta(object).Namespace
	read, _ := new(report.Reader).Read(kind, object, trusted.Engines, noon)
	found := read.Findings
	checkSightings(t, found, namespace)
	for _, subject := range read.Kept.Subjects {
		if namespace != "" && subject.Namespace != namespace {
			t.Fatalf("a report in %s can clear %+v", namespace, subject.Key)
		}
	}
	return len(found)
}

func FuzzReport(f *testing.F) {
	for _, c := range reportCases {
		f.Add(toJSON(f, c.body))
	}
	f.Fuzz(func(t *testing.T, data []byte) { checkReport(t, data) })
}

func checkConstraint(t *testing.T, data []byte) (complete bool) {
	t.Helper()
	kind := kindNamed(t, constraints, "Owner")
	object := kind.New()
	if json.Unmarshal(data, object) != nil {
		return false
	}
	p, found := decode.Policy(kind, object, noon)
	checkSightings(t, found, "")
	if a := p.Audit; a.Omitted < 0 || a.Complete && (a.Omitted > 0 || a.Began == 0) || a.Began > noon || p.Spec == nil {
		t.Fatalf("%+v", p)
	}
	return p.Audit.Complete
}

func FuzzConstraint(f *testing.F) {
	for _, c := range constraintCases {
		f.Add(toJSON(f, "metadata: {name: owner}\n"+c.body))
	}
	f.Add([]byte(`{"metadata":{"name":"c"},"status":{"auditTimestamp":"1960-01-01T00:00:00Z","totalViolations":1,"violations":[{"kind":"Pod"}]}}`))
	f.Fuzz(func(t *testing.T, data []byte) { checkConstraint(t, data) })
}

func TestRandomListings(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	pick := func(values ...string) string { return values[r.IntN(len(values))] }
	for range 500 {
		var results, violations []string
		failures := 0
		for range r.IntN(6) {
			namespace, result, source := pick("a", "b"), pick("fail", "warn", "pass", "skip", "error"), pick("kyverno", "KyvernoValidatingPolicy", "falco")
			object := fmt.Sprintf(`{"kind":"Pod","namespace":%q,"name":%q}`, namespace, someName(r))
			violations = append(violations, object)
			results = append(results, fmt.Sprintf(`{"source":%q,"policy":"c","result":%q,"timestamp":{"seconds":%d},"resources":[%s]}`, source, result, r.Int64()>>r.IntN(64), object))
			if namespace == "a" && source != "falco" && (result == "fail" || result == "warn") {
				failures++
			}
		}
		report := `{"metadata":{"namespace":"a"},"results":[` + strings.Join(results, ",") + `]}`
		if got := checkReport(t, []byte(report)); got != failures {
			t.Fatalf("%d findings, want %d, in %s", got, failures, report)
		}
		total := r.IntN(6)
		audit := fmt.Sprintf(`{"metadata":{"name":"c"},"status":{"auditTimestamp":"2026-01-02T11:00:00Z","totalViolations":%d,"violations":[%s]}}`, total, strings.Join(violations, ","))
		if got := checkConstraint(t, []byte(audit)); got != (total == len(violations)) {
			t.Fatalf("complete is %t for %s", got, audit)
		}
	}
}
