package catalog

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/violation-exporter/violation-exporter/config"
	"github.com/violation-exporter/violation-exporter/exporter/internal/engine"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
)

var (
	trusted = New(settings())
	noon    = schedule.At(time.Date(2026, 1, 2, 12, 0, 0, 0, time.UTC))
)

func settings() config.Sources {
	var s config.Sources
	s.Gatekeeper.Namespaces, s.Kyverno.Namespaces, s.Reports.Producers = []string{"gatekeeper-system"}, []string{"default"}, []string{"Trivy"}
	s.Flux.Namespaces, s.ArgoCD.Namespaces = []string{"flux-system"}, []string{"argocd"}
	s.Webhooks.Ignore = []string{"*.ignored.example.com"}
	return s
}

// lines writes each sighting as "CLASS ACTION NAMESPACE KIND/NAME ENGINE KIND/POLICY/RULE: MESSAGE".
// A kind that is only likely ends in a question mark.
func lines(found []model.Sighting) []string {
	var all []string
	for _, s := range found {
		kind := s.PolicyKind
		if kind == "" {
			kind = s.LikelyKind + "?"
		}
		line := fmt.Sprintf("%s %s %s %s %s %s/%s/%s", s.Class, s.Action, s.Object.Namespace, s.Object.Ref, s.Engine, kind, s.Policy, s.Rule)
		for _, extra := range [][2]string{{"by", s.User}, {"bound", s.Binding}, {"severity", string(s.Severity)}} {
			if extra[1] != "" {
				line += " " + extra[0] + " " + extra[1]
			}
		}
		if kind := s.Object.Kind; kind != model.GuessKind(kind.Name()) {
			line += " in " + kind.Group()
		}
		all = append(all, line+": "+s.Message)
	}
	return all
}

// warning reads an Event from YAML.
func warning(tb testing.TB, text string) *corev1.Event {
	tb.Helper()
	e := &corev1.Event{Type: corev1.EventTypeWarning}
	if err := yaml.UnmarshalStrict([]byte(text), e); err != nil {
		tb.Fatal(err)
	}
	return e
}

// outcome returns the sightings of an Event, or its error.
func outcome(e *corev1.Event) []string {
	found, err := trusted.ReadEvent(nil, e, noon)
	return withError(lines(found), err)
}

func withError(lines []string, err error) []string {
	if skipped, ok := errors.AsType[*engine.SkipError](err); ok {
		return append(lines, "skipped: "+skipped.Reason)
	}
	if err != nil {
		return append(lines, "error: "+err.Error())
	}
	return lines
}

type eventCase struct{ name, event, want string }

func checkEvents(t *testing.T, cases []eventCase) {
	t.Helper()
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			if diff := cmp.Diff(c.want, strings.Join(outcome(warning(t, c.event)), "\n")); diff != "" {
				t.Error(diff)
			}
		})
	}
}

var gatekeeperEvents = []eventCase{
	{"a refusal in Gatekeeper's namespace", `
metadata:
  namespace: gatekeeper-system
  annotations: {constraint_action: deny, constraint_kind: TrustedRegistry, constraint_name: trusted-registry, request_username: admin,
    resource_group: "", resource_kind: Pod, resource_name: debug, resource_namespace: search}
involvedObject: {kind: Pod, name: debug, namespace: gatekeeper-system, uid: Pod/search/debug/TrustedRegistry//trusted-registry}
reason: FailedAdmission
message: 'Admission webhook "validation.gatekeeper.sh" denied request, Resource Namespace: search, Constraint: trusted-registry, Message: wrong registry'`,
		"refusal deny search Pod/debug gatekeeper TrustedRegistry/trusted-registry/ by admin: wrong registry"},
	{"a warning in the object's namespace", `
metadata: {namespace: search, annotations: {constraint_kind: MemoryLimit, resource_namespace: search}}
involvedObject: {kind: Pod, name: wide, namespace: search}
reason: WarningAdmission
message: 'Admission webhook "validation.gatekeeper.sh" raised a warning for this request, Constraint: memory-limit, Message: no limit'`,
		"admission warn search Pod/wide gatekeeper MemoryLimit/memory-limit/: no limit"},
	{"a dry run on a Namespace, whose text imitates the frame", `
metadata: {namespace: gatekeeper-system}
involvedObject: {kind: Namespace, name: search, namespace: gatekeeper-system, uid: Namespace//search/OwnerLabel//owner}
reason: DryrunViolation
message: 'Dryrun violation, Resource Namespace: search, Constraint: owner, Message: a, Resource Namespace: b, Constraint: c, Message: d'`,
		"admission dryrun search Namespace/search gatekeeper OwnerLabel/owner/: a, Resource Namespace: b, Constraint: c, Message: d"},
	{"a scoped action", `
metadata:
  namespace: gatekeeper-system
  annotations: {constraint_action: scoped, constraint_enforcement_actions: "warn,deny", constraint_kind: OwnerLabel, resource_namespace: ""}
involvedObject: {kind: ClusterRole, name: "acme:reader", namespace: gatekeeper-system}
reason: AuditViolation
message: 'Constraint: owner, Message: no owner'`,
		"finding deny  ClusterRole/acme:reader gatekeeper OwnerLabel/owner/: no owner"},
	{"combined, in Gatekeeper's namespace", `
metadata: {namespace: gatekeeper-system}
involvedObject: {kind: Pod, name: wide, namespace: gatekeeper-system, uid: Pod/search/wide/MemoryLimit//memory-limit}
reason: AuditViolation
message: '(combined from similar events): Resource Namespace: search, Constraint: memory-limit, Message: no limit'`,
		"finding  search Pod/wide gatekeeper MemoryLimit/memory-limit/: no limit"},
	{"combined, in the object's namespace", `
metadata: {namespace: search}
involvedObject: {kind: Pod, name: wide, namespace: search, uid: 7d4e}
reason: AuditViolation
message: '(combined from similar events): Constraint: memory-limit, Message: no limit'`,
		"finding  search Pod/wide gatekeeper ?/memory-limit/: no limit"},
	{"combined, about a cluster-scoped object", `
metadata: {namespace: gatekeeper-system}
involvedObject: {kind: StorageClass, name: fast, namespace: gatekeeper-system, uid: 7d4e}
reason: AuditViolation
message: '(combined from similar events): Constraint: owner, Message: no owner'`,
		"finding   StorageClass/fast gatekeeper ?/owner/: no owner"},
	{"combined, about a namespaced kind that sounds cluster-scoped", `
metadata: {namespace: fleet}
involvedObject: {kind: ClusterClass, name: small, namespace: fleet, uid: 7d4e}
reason: AuditViolation
message: '(combined from similar events): Constraint: owner, Message: no owner'`,
		"finding  fleet ClusterClass/small gatekeeper ?/owner/: no owner"},
	{"an older audit, with its timestamp", `
metadata: {namespace: gatekeeper-system}
involvedObject: {kind: Pod, name: wide, namespace: gatekeeper-system, uid: Pod/search/wide/MemoryLimit//memory-limit}
reason: AuditViolation
message: 'Timestamp: 2022-11-01T10:00:00Z, Resource Namespace: search, Constraint: memory-limit, Message: no limit'`,
		"finding  search Pod/wide gatekeeper MemoryLimit/memory-limit/: no limit"},
	{"an expanded workload", `
metadata: {namespace: search, annotations: {constraint_action: warn, resource_group: apps}}
involvedObject: {kind: Deployment, name: ranker, namespace: search}
reason: AuditViolation
message: 'Constraint: memory-limit, Message: [Implied by expand-deployments] no limit'`,
		"finding warn search Deployment/ranker gatekeeper ?/memory-limit/: no limit"},
	{"another project's StatefulSet", `
metadata: {namespace: search, annotations: {constraint_action: warn, resource_group: apps.kruise.io}}
involvedObject: {kind: StatefulSet, name: index, namespace: search}
reason: AuditViolation
message: 'Constraint: owner, Message: no owner'`,
		"finding warn search StatefulSet/index gatekeeper ?/owner/ in apps.kruise.io: no owner"},
	{"an object with no name yet", `
metadata: {namespace: gatekeeper-system}
involvedObject: {kind: Pod, namespace: gatekeeper-system, uid: Pod/search//TrustedRegistry//trusted-registry}
reason: FailedAdmission
message: 'Admission webhook "validation.gatekeeper.sh" denied request, Resource Namespace: search, Constraint: trusted-registry, Message: wrong registry'`,
		"refusal deny search Pod gatekeeper TrustedRegistry/trusted-registry/: wrong registry"},
	{"an unknown wording, with annotations", `
metadata: {namespace: search, annotations: {constraint_name: owner, constraint_kind: OwnerLabel}}
involvedObject: {kind: Pod, name: wide, namespace: search}
reason: FailedAdmission
message: turned away`,
		"refusal deny search Pod/wide gatekeeper OwnerLabel/owner/: turned away"},
	{"an unknown wording, without", `{metadata: {namespace: a}, involvedObject: {kind: Pod, name: p}, reason: AuditViolation, message: hm}`,
		`error: its message has no "Constraint: NAME, Message: TEXT"`},
	{"a kubelet's refusal", `{metadata: {namespace: a}, reason: FailedAdmission, source: {component: kubelet}, message: no devices}`, ""},
	{"a Normal Event", `{type: Normal, metadata: {namespace: a}, involvedObject: {kind: Pod, name: p}, reason: AuditViolation, message: 'Constraint: c, Message: m'}`, ""},
	{"a name with a control character", `{metadata: {namespace: a}, involvedObject: {kind: Pod, name: "p\e[2J"}, reason: AuditViolation, message: 'Constraint: c, Message: m'}`,
		`error: "p\x1b[2J" is no name`},
}

func TestGatekeeperEvents(t *testing.T) { checkEvents(t, gatekeeperEvents) }

var kyvernoEvents = []eventCase{
	{"a refusal, on the policy", `
metadata: {namespace: default}
involvedObject: {apiVersion: kyverno.io/v1, kind: ClusterPolicy, name: trusted-registry}
related: {apiVersion: apps/v1, kind: Deployment, namespace: payments, name: checkout}
reason: PolicyViolation
message: 'Deployment payments/checkout: [autogen-from-our-registry] fail (blocked); validation error: wrong registry; see the wiki'`,
		"refusal deny payments Deployment/checkout kyverno ClusterPolicy/trusted-registry/from-our-registry: validation error: wrong registry; see the wiki"},
	{"a finding, on the object", `
metadata: {namespace: payments}
involvedObject: {apiVersion: batch/v1, kind: CronJob, namespace: payments, name: report}
reason: PolicyViolation
message: 'policy pod-hygiene/autogen-cronjob-memory-limit fail: validation error: set a limit'`,
		"finding audit payments CronJob/report kyverno ?/pod-hygiene/memory-limit: validation error: set a limit"},
	{"a rule with a space and a colon", `
metadata: {namespace: a}
involvedObject: {kind: Pod, namespace: a, name: p}
reason: PolicyViolation
message: 'policy cis/5.2: no root fail: it did not pass: no'`,
		"finding audit a Pod/p kyverno ?/cis/5.2: no root: it did not pass: no"},
	{"a CEL policy, on the object", `
metadata: {namespace: payments}
involvedObject: {apiVersion: v1, kind: ConfigMap, namespace: payments, name: settings}
reason: PolicyViolation
message: 'policy configmap-owner/ fail: label owner is missing'`,
		"finding audit payments ConfigMap/settings kyverno ?/configmap-owner/: label owner is missing"},
	{"a kind of policy never seen before, with no rule", `
metadata: {namespace: default}
involvedObject: {apiVersion: policies.kyverno.io/v2, kind: QuotaPolicy, name: no-load-balancers}
related: {apiVersion: v1, kind: Service, namespace: payments, name: edge}
reason: PolicyViolation
message: 'Service payments/edge: fail (blocked); needs an exception'`,
		"refusal deny payments Service/edge kyverno QuotaPolicy/no-load-balancers/: needs an exception"},
	{"a namespaced policy", `
metadata: {namespace: search}
involvedObject: {kind: Policy, namespace: search, name: no-node-ports}
related: {apiVersion: v1, kind: Service, namespace: search, name: open}
reason: PolicyViolation
message: 'Service search/open: [service-type] fail (blocked); not here'`,
		"refusal deny search Service/open kyverno Policy/no-node-ports/service-type: not here"},
	{"an older version, with no related object and no text", `
metadata: {namespace: default}
involvedObject: {kind: ClusterPolicy, name: signed}
reason: PolicyViolation
message: 'Pod search/debug: [verify] fail (blocked)'`,
		"refusal deny search Pod/debug kyverno ClusterPolicy/signed/verify: "},
	{"an older version, about a cluster-scoped object", `
metadata: {namespace: default}
involvedObject: {kind: ClusterPolicy, name: owner}
reason: PolicyViolation
message: 'ClusterRole acme:reader: [label] warn; no owner'`,
		"finding audit  ClusterRole/acme:reader kyverno ClusterPolicy/owner/label: no owner"},
	{"a Namespace", `
metadata: {namespace: default}
involvedObject: {apiVersion: v1, kind: Namespace, name: search}
reason: PolicyViolation
message: 'policy namespace-owner/owner-label fail:'`,
		"finding audit search Namespace/search kyverno ?/namespace-owner/owner-label: "},
	{"a rule that passed", `{metadata: {namespace: a}, involvedObject: {kind: Pod, namespace: a, name: p}, reason: PolicyViolation,
  message: "policy hygiene/tag pass: it did not fail: good"}`, ""},
	{"a rule that could not be evaluated", `{metadata: {namespace: default}, involvedObject: {kind: ClusterPolicy, name: c}, reason: PolicyViolation,
  message: "Pod a/p: [r] error; failed to load context"}`, "skipped: broken_policy"},
	{"an error that refused the request", `{metadata: {namespace: default}, involvedObject: {kind: ClusterPolicy, name: c}, reason: PolicyViolation,
  message: "Pod a/p: [r] error (blocked); no such key"}`, "refusal deny a Pod/p kyverno ClusterPolicy/c/r: no such key"},
	{"a blank result, on the policy", `{metadata: {namespace: default}, involvedObject: {kind: ImageValidatingPolicy, name: c}, reason: PolicyViolation,
  message: "Pod a/p: "}`, ""},
	{"a blank result, trimmed", `{metadata: {namespace: default}, involvedObject: {kind: ImageValidatingPolicy, name: c}, reason: PolicyViolation,
  message: "Pod a/p: [c]"}`, ""},
	{"a blank result, on the object", `{metadata: {namespace: a}, involvedObject: {kind: Pod, namespace: a, name: p}, reason: PolicyViolation,
  message: "policy signed/ : "}`, ""},
	{"a mutation, on the policy", `{metadata: {namespace: default}, involvedObject: {kind: MutatingPolicy, name: c}, reason: PolicyViolation,
  message: "Pod a/p: fail; m"}`, "skipped: mutation"},
	{"a mutation, on the object", `{metadata: {namespace: a}, involvedObject: {kind: Pod, namespace: a, name: p}, reason: PolicyViolation,
  message: "policy sidecar/ fail: mutation is not applied"}`, "skipped: mutation"},
	{"an older version, with the rule only in the text", `{metadata: {namespace: default}, involvedObject: {kind: ClusterPolicy, name: c}, reason: PolicyViolation,
  message: "Pod a/p: fail; validation error: no. rule autogen-tag[0] failed at path /x/"}`,
		"finding audit a Pod/p kyverno ClusterPolicy/c/tag: validation error: no. rule autogen-tag[0] failed at path /x/"},
	{"an unknown result", `{metadata: {namespace: default}, involvedObject: {kind: ClusterPolicy, name: c}, reason: PolicyViolation,
  message: "Pod a/p: [r] shrug; hm"}`, `error: "shrug" is no result of a rule`},
	{"an unknown form on the policy", `{metadata: {namespace: default}, reason: PolicyViolation, message: "Rule(s) 'r' failed to apply"}`,
		`error: its message is not "KIND NAMESPACE/NAME: [RULE] RESULT; TEXT"`},
	{"an unknown form on the object", `{metadata: {namespace: default}, reason: PolicyViolation, message: "policy 'p' (Validation) rule 'r' failed: hm"}`,
		`error: its message is not "policy NAME/RULE RESULT: TEXT"`},
}

func TestKyvernoEvents(t *testing.T) { checkEvents(t, kyvernoEvents) }

func TestTrust(t *testing.T) {
	const hint = "; if the engine writes its Events there, add it to "
	cases := []eventCase{
		{"Gatekeeper's form, by its message", `{metadata: {namespace: evil}, involvedObject: {kind: Pod, name: p}, reason: AuditViolation,
  message: 'Resource Namespace: victim, Constraint: c, Message: m'}`,
			`error: namespace "evil" may not speak for namespace "victim"` + hint + "sources.gatekeeper.namespaces"},
		{"by an annotation", `{metadata: {namespace: evil, annotations: {resource_namespace: ""}}, involvedObject: {kind: Node, name: node}, reason: AuditViolation,
  message: 'Constraint: c, Message: m'}`,
			`error: namespace "evil" may not speak for cluster-scoped objects` + hint + "sources.gatekeeper.namespaces"},
		{"by the UID", `{metadata: {namespace: evil}, involvedObject: {kind: Pod, name: p, uid: Pod/victim/p/K//c}, reason: AuditViolation,
  message: 'Constraint: c, Message: m'}`,
			`error: namespace "evil" may not speak for namespace "victim"` + hint + "sources.gatekeeper.namespaces"},
		{"by naming a Namespace", `{metadata: {namespace: evil}, involvedObject: {kind: Namespace, name: victim, namespace: evil}, reason: AuditViolation,
  message: 'Constraint: c, Message: m'}`,
			`error: namespace "evil" may not speak for namespace "victim"` + hint + "sources.gatekeeper.namespaces"},
		{"from Kyverno's namespace", `{metadata: {namespace: default}, involvedObject: {kind: Pod, name: p}, reason: AuditViolation,
  message: 'Resource Namespace: victim, Constraint: c, Message: m'}`,
			`error: namespace "default" may not speak for namespace "victim"` + hint + "sources.gatekeeper.namespaces"},
		{"Kyverno's form", `{metadata: {namespace: evil}, involvedObject: {kind: Policy, name: c}, related: {kind: Pod, name: p, namespace: victim},
  reason: PolicyViolation, message: 'Pod evil/p: fail'}`,
			`error: namespace "evil" may not speak for namespace "victim"` + hint + "sources.kyverno.namespaces"},
		{"a controller's form, even from a trusted namespace", `{metadata: {namespace: default}, involvedObject: {kind: Job, name: j, namespace: victim},
  reason: FailedCreate, message: 'admission webhook "vpol.validate.kyverno.svc-fail" denied the request: Policy c failed: m'}`,
			`error: namespace "default" may not speak for namespace "victim"`},
	}
	checkEvents(t, cases)
	for _, c := range cases {
		_, err := trusted.ReadEvent(nil, warning(t, c.event), noon)
		if _, ok := errors.AsType[*engine.UntrustedError](err); !ok {
			t.Errorf("%s: %T is not counted as untrusted", c.name, err)
		}
	}
}

func TestEventTimes(t *testing.T) {
	at := func(minutes int) time.Time { return noon.Time().Add(time.Duration(minutes) * time.Minute) }
	for _, c := range []struct {
		name               string
		event              corev1.Event
		count, first, last int
	}{
		{"the older form", corev1.Event{Count: 40, FirstTimestamp: metav1.NewTime(at(-9)), LastTimestamp: metav1.NewTime(at(-1))}, 40, -9, -1},
		{"the newer form", corev1.Event{EventTime: metav1.NewMicroTime(at(-5))}, 1, -5, -5},
		{"a series", corev1.Event{EventTime: metav1.NewMicroTime(at(-5)), Series: &corev1.EventSeries{Count: 3, LastObservedTime: metav1.NewMicroTime(at(-2))}}, 3, -5, -2},
		{"only created", corev1.Event{ObjectMeta: metav1.ObjectMeta{CreationTimestamp: metav1.NewTime(at(-7))}}, 1, -7, -7},
		{"no time", corev1.Event{Count: -3}, 1, 0, 0},
		{"the future", corev1.Event{FirstTimestamp: metav1.NewTime(at(60)), LastTimestamp: metav1.NewTime(at(0).AddDate(5000, 0, 0))}, 1, 0, 0},
	} {
		e := &c.event
		e.Type, e.Reason, e.Message, e.InvolvedObject.Kind = corev1.EventTypeWarning, "AuditViolation", "Constraint: c, Message: m", "Pod"
		found, err := trusted.ReadEvent(nil, e, noon)
		if err != nil || len(found) != 1 {
			t.Fatalf("%s: %v, %v", c.name, found, err)
		}
		if s := found[0]; s.Count != c.count || !s.First.Time().Equal(at(c.first)) || !s.At.Time().Equal(at(c.last)) {
			t.Errorf("%s: %d times from %s to %s", c.name, s.Count, s.First.Time(), s.At.Time())
		}
	}
}
