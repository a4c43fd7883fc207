package catalog

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/violation-exporter/violation-exporter/exporter/internal/cluster"
	"github.com/violation-exporter/violation-exporter/exporter/internal/decode"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/internal/source/report"
	"github.com/violation-exporter/violation-exporter/exporter/internal/wire"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

const (
	constraints = "constraints.gatekeeper.sh"
	reports     = "wgpolicyk8s.io"
)

func kindNamed(tb testing.TB, group, name string) decode.Kind {
	tb.Helper()
	for _, kind := range decode.BuiltIn() {
		if kind.Group == group && kind.Name == name {
			return kind
		}
	}
	kind, ok := Kind(group, name, "things")
	if !ok {
		tb.Fatalf("%s in %s is not read", name, group)
	}
	return kind
}

func toJSON(tb testing.TB, text string) []byte {
	tb.Helper()
	data, err := yaml.YAMLToJSON([]byte(text))
	if err != nil {
		tb.Fatal(err)
	}
	return data
}

func load(tb testing.TB, group, name, text string) (decode.Kind, runtime.Object) {
	tb.Helper()
	kind := kindNamed(tb, group, name)
	object := kind.New()
	if err := json.Unmarshal(toJSON(tb, text), object); err != nil {
		tb.Fatal(err)
	}
	return kind, object
}

const oneFinding = `auditTimestamp: "2026-01-02T11:59:00Z", violations: [{group: "", kind: Pod, namespace: a, name: p, message: m}]`

var constraintCases = []struct {
	name, body string
	want       []string
}{
	{"a complete audit", `status: {totalViolations: 1, ` + oneFinding + `}`, []string{
		"deny complete=true omitted=0", "finding deny a Pod/p gatekeeper Owner/owner/: m",
	}},
	{"a list that is cut off", "spec: {enforcementAction: dryrun}\nstatus: {totalViolations: 3000, " + oneFinding + `}`, []string{
		"dryrun complete=false omitted=2999", "finding dryrun a Pod/p gatekeeper Owner/owner/: m",
	}},
	{"no total", `status: {` + oneFinding + `}`, []string{"deny complete=false omitted=0", "finding deny a Pod/p gatekeeper Owner/owner/: m"}},
	{"never audited", `status: {totalViolations: 0}`, []string{"deny complete=false omitted=0"}},
	{"clean", `status: {totalViolations: 0, auditTimestamp: "2026-01-02T11:59:00Z"}`, []string{"deny complete=true omitted=0"}},
	{"not loaded by the Pod that audits", `status: {totalViolations: 0, auditTimestamp: "2026-01-02T11:59:00Z", byPod: [{operations: [audit]}]}`,
		[]string{"deny complete=false omitted=0"}},
	{"not loaded by a webhook's Pod", `status: {totalViolations: 0, auditTimestamp: "2026-01-02T11:59:00Z",
  byPod: [{operations: [audit], enforced: true}, {operations: [webhook]}]}`, []string{"deny complete=true omitted=0"}},
	{"scoped", `
spec:
  enforcementAction: scoped
  scopedEnforcementActions:
  - {action: deny, enforcementPoints: [{name: validation.gatekeeper.sh}]}
  - {action: warn, enforcementPoints: [{name: "*"}]}
status:
  auditTimestamp: "2026-01-02T11:59:00Z"
  totalViolations: 2
  violations:
  - {kind: Namespace, name: search, message: "[Implied by x] m", enforcementAction: scoped, enforcementActions: [dryrun, warn]}
  - {group: batch.volcano.sh, kind: Job, namespace: a, name: j, message: m}`, []string{
		"warn complete=true omitted=0",
		"finding warn search Namespace/search gatekeeper Owner/owner/: m", "finding warn a Job/j gatekeeper Owner/owner/ in batch.volcano.sh: m",
	}},
	{"scoped away from audits", `
spec: {enforcementAction: scoped, scopedEnforcementActions: [{action: deny, enforcementPoints: [{name: vap.k8s.io}]}]}
status: {totalViolations: 0, auditTimestamp: "2026-01-02T11:59:00Z"}`, []string{"audit complete=false omitted=0"}},
	{"a finding that cannot be read", `status: {totalViolations: 1, auditTimestamp: "2026-01-02T11:59:00Z", violations: [{name: p}]}`, []string{
		"deny complete=false omitted=1",
	}},
}

func auditAction(p *cluster.Policy) violation.Action {
	cache := cluster.New()
	cache.PutPolicy(p)
	return trusted.Engines.Named(p.Engine).Policy(cache, model.Rule{Engine: p.Engine, PolicyKind: p.Kind, Policy: p.Name}).Action
}

func TestConstraints(t *testing.T) {
	for _, c := range constraintCases {
		kind, object := load(t, constraints, "Owner", "metadata: {name: owner}\n"+c.body)
		p, found := decode.Policy(kind, object, noon)
		got := append([]string{fmt.Sprintf("%s complete=%t omitted=%d", auditAction(p), p.Audit.Complete, p.Audit.Omitted)}, lines(found)...)
		if diff := cmp.Diff(c.want, got); diff != "" {
			t.Errorf("%s: %s", c.name, diff)
		}
		for _, s := range found {
			if s.At != noon.Add(-time.Minute) || !p.Audit.Listed[s.Object] {
				t.Errorf("%s: %+v is not listed at the audit's time", c.name, s)
			}
		}
	}
}

const onPod = "metadata: {namespace: a}\nscope: {apiVersion: v1, kind: Pod, namespace: a, name: p}\n"

var reportCases = []struct {
	name, body string
	want       []string
}{
	{"Kyverno's sources", onPod + `results:
- {source: kyverno, policy: hygiene, rule: autogen-limits, result: fail, severity: high, message: m}
- {source: kyverno, policy: hygiene, rule: tag, result: warn, severity: Low, message: m}
- {source: KyvernoValidatingPolicy, policy: owner, result: fail, severity: medium, message: m}
- {source: KyvernoImageValidatingPolicy, policy: signed, rule: signed, result: fail, message: m}
- {source: KyvernoFuturePolicy, policy: next, result: fail, message: m}
- {source: ValidatingAdmissionPolicy, policy: no-latest, rule: no-latest, result: fail, message: m}`, []string{
		"finding audit a Pod/p kyverno ClusterPolicy?/hygiene/limits severity critical: m",
		"finding audit a Pod/p kyverno ClusterPolicy?/hygiene/tag severity info: m",
		"finding audit a Pod/p kyverno ValidatingPolicy?/owner/ severity warning: m",
		"finding audit a Pod/p kyverno ImageValidatingPolicy?/signed/signed: m",
		"finding audit a Pod/p kyverno FuturePolicy?/next/: m",
		"finding audit a Pod/p kyverno ValidatingAdmissionPolicy/no-latest/no-latest: m",
	}},
	{"a tenant's policies, which set no severity", onPod + `results:
- {source: kyverno, policy: a/ports, rule: r, result: fail, severity: critical, message: m}
- {source: KyvernoValidatingPolicy, policy: a/owner, result: fail, severity: critical, message: m}`, []string{
		"finding audit a Pod/p kyverno Policy/ports/r: m", "finding audit a Pod/p kyverno NamespacedValidatingPolicy/owner/: m",
	}},
	{"other producers", onPod + `source: trivy
results:
- {policy: CVE/1, rule: autogen-x, result: FAIL, severity: high, description: d}
- {source: falco, policy: shell, result: fail, message: m}`, []string{"finding audit a Pod/p Trivy ?/CVE/1/autogen-x severity critical: d", "skipped: producer"}},
	{"a producer's several sources", onPod + `results:
- {source: Trivy ConfigAudit, policy: c, result: fail, message: m}
- {source: Trivyal, policy: c, result: pass}`, []string{"finding audit a Pod/p Trivy ?/c/: m"}},
	{"a CEL policy under the plain source", onPod + `results: [{source: kyverno, policy: a/owner, result: fail, message: m}]`, []string{
		"finding audit a Pod/p kyverno NamespacedValidatingPolicy/owner/: m",
	}},
	{"a mutation", onPod + `results: [{source: KyvernoMutatingPolicy, policy: sidecar, result: fail, message: m}]`, []string{"skipped: mutation"}},
	{"resources with no kind", `metadata: {name: nsa}
results: [{source: Trivy Compliance, policy: c, result: fail, message: m, resources: [{name: a/statefulset-db-main}, {name: b/role-reader}, {name: /clusterrole-x}]}]`, []string{
		"finding audit a StatefulSet/db-main Trivy ?/c/: m", "finding audit b Namespace/b Trivy ?/c/: m", "finding audit  KIND/nsa Trivy ?/c/: m",
	}},
	{"no resources", `metadata: {namespace: a}
results:
- {source: Trivy, policy: c, result: fail, message: m}
- {source: Trivy, policy: c, result: fail, message: m, properties: {k8s.ns.name: a, k8s.pod.name: p}}
- {source: Trivy, policy: c, result: fail, message: m, properties: {k8s.ns.name: b, k8s.pod.name: p}}`, []string{
		"finding audit a Namespace/a Trivy ?/c/: m", "finding audit a Pod/p Trivy ?/c/: m", `error: namespace "a" may not speak for namespace "b"`,
	}},
	{"results that name their objects", `metadata: {namespace: a}
results: [{source: kyverno, policy: c, rule: r, result: fail, message: m, resources: [{kind: Pod, name: p}, {kind: Service, namespace: a, name: s}]}]`, []string{
		"finding audit a Pod/p kyverno ClusterPolicy?/c/r: m", "finding audit a Service/s kyverno ClusterPolicy?/c/r: m",
	}},
	{"a cluster's report", `scope: {apiVersion: v1, kind: Namespace, name: search}
results: [{source: kyverno, policy: c, rule: r, result: fail, message: m}]`, []string{"finding audit search Namespace/search kyverno ClusterPolicy?/c/r: m"}},
	{"a tenant's report on another namespace", `metadata: {namespace: a}
results: [{source: kyverno, policy: c, rule: r, result: fail, message: m, resources: [{kind: Pod, namespace: b, name: p}, {kind: Pod, name: p}]}]`, []string{
		"finding audit a Pod/p kyverno ClusterPolicy?/c/r: m", `error: namespace "a" may not speak for namespace "b"`,
	}},
}

func TestReports(t *testing.T) {
	// Nothing of one report may show in the next.
	var reader report.Reader
	for _, family := range [][2]string{{reports, "PolicyReport"}, {"openreports.io", "Report"}} {
		for _, c := range reportCases {
			kind, object := load(t, family[0], family[1], c.body)
			read, err := reader.Read(kind, object, trusted.Engines, noon)
			got := strings.ReplaceAll(strings.Join(withError(lines(read.Findings), err), "\n"), " "+family[1]+"/", " KIND/")
			if diff := cmp.Diff(strings.Join(c.want, "\n"), got); diff != "" {
				t.Errorf("%s, in %s: %s", c.name, family[0], diff)
			}
		}
	}
}

func TestAReportIsDecodedAlikeAfterAnyOther(t *testing.T) {
	kind := kindNamed(t, reports, "PolicyReport")
	for _, first := range reportCases {
		for _, second := range reportCases {
			list := fmt.Sprintf(`{"items": [%s, %s]}`, toJSON(t, first.body), toJSON(t, second.body))
			decoder := decode.Reader{Kind: kind}
			var got runtime.Object
			var decodeErr error
			_, err := wire.ReadList(strings.NewReader(list), func(raw *wire.Object) { got, decodeErr = decoder.Read(raw) })
			if err != nil || decodeErr != nil {
				t.Fatal(err, decodeErr)
			}
			if _, want := load(t, reports, "PolicyReport", second.body); !reflect.DeepEqual(got, want) {
				t.Errorf("%s, after %s: got %+v, want %+v", second.name, first.name, got, want)
			}
		}
	}
}

func TestWhatAReportSaysOfARule(t *testing.T) {
	const classic, cel, image = "source: kyverno, rule: autogen-r, ", "source: KyvernoValidatingPolicy, ", "source: KyvernoImageValidatingPolicy, "
	for _, c := range []struct {
		result, rule string
		want         model.Outcome
		exception    string
	}{
		{classic + "result: pass", "r", model.Passed, ""},
		{classic + "result: pass", "another", model.NoResult, ""},
		{classic + "result: error", "r", model.Inconclusive, ""},
		{classic + "result: skip, message: preconditions not met", "r", model.Exempt, ""},
		{classic + "result: skip, properties: {exceptions: legacy}", "r", model.Exempt, "legacy"},
		{classic + "result: skip, message: skipping the rule evaluation as pre-existing violations are allowed", "r", model.Inconclusive, ""},
		{classic + "result: skip, message: skipping modified resource as validation results have not changed", "r", model.Inconclusive, ""},
		{classic + "result: skip, message: failed to validate old object", "r", model.Inconclusive, ""},
		{"source: kyverno, rule: match, result: pass", "match", model.Passed, ""},
		{cel + "rule: exception, result: skip", "", model.Exempt, ""},
		{cel + "rule: exception, result: pass, properties: {exceptions: legacy}", "", model.Exempt, "legacy"},
		{cel + "rule: evaluation, result: error", "", model.Inconclusive, ""},
		{cel + "rule: match, result: skip", "", model.Inconclusive, ""},
		{image + "rule: exception, result: skip", "c", model.Exempt, ""},
		{classic + "result: pass, resources: [{kind: Pod, namespace: b, name: p}]", "r", model.NoResult, ""},
		{classic + "result: pass, resources: [{apiVersion: example.com/v1, kind: Pod, name: p}]", "r", model.NoResult, ""},
	} {
		cache := cluster.New()
		kind, object := load(t, reports, "PolicyReport", onPod+"results: [{policy: c, "+c.result+"}]")
		read, _ := new(report.Reader).Read(kind, object, trusted.Engines, noon)
		found := read.Findings
		cache.AddReport(read.Kept)
		for _, namespace := range []string{"a", "b"} {
			want := c.want
			if namespace == "b" {
				want = model.NoResult
			}
			got, _ := cache.Reported(model.KeyOf(namespace, model.Pod, "p"), 0, model.Rule{Engine: violation.Kyverno, Policy: "c", Name: c.rule})
			if got.Outcome != want || namespace == "a" && got.Exception != c.exception || len(found) > 0 {
				t.Errorf("%s, in %s: got %+v and %q", c.result, namespace, got, lines(found))
			}
		}
	}
}

func TestWhichKyvernoRulesEnforce(t *testing.T) {
	for spec, want := range map[string]bool{
		`{rules: [{name: r, validate: {}}]}`:                                                                                                                false,
		`{validationFailureAction: enforce, rules: [{name: r, validate: {}}]}`:                                                                              true,
		`{validationFailureAction: Enforce, admission: false, rules: [{name: r, validate: {}}]}`:                                                            false,
		`{validationFailureAction: Enforce, rules: [{name: r, validate: {failureAction: Audit}}]}`:                                                          false,
		`{validationFailureAction: Audit, rules: [{name: r, validate: {failureAction: Enforce}}]}`:                                                          true,
		`{validationFailureActionOverrides: [{action: Enforce, namespaces: [sh*]}], rules: [{name: r}]}`:                                                    true,
		`{validationFailureActionOverrides: [{action: Enforce, namespaces: [bank]}], rules: [{name: r}]}`:                                                   false,
		`{rules: [{name: r, validate: {failureAction: Enforce, failureActionOverrides: [{action: Audit, namespaceSelector: {matchLabels: {env: dev}}}]}}]}`: false,
		`{validationFailureAction: Audit, rules: [{name: r, verifyImages: [{failureAction: Enforce}]}]}`:                                                    true,
		`{validationActions: [Audit, Warn]}`:                                                                                                                false,
		`{validationActions: [Deny]}`:                                                                                                                       true,
		`{}`:                                                                                                                                                true,
	} {
		kind, object := load(t, "kyverno.io", "ClusterPolicy", "spec: "+spec)
		if p, _ := decode.Policy(kind, object, noon); p.Spec.Enforces("r", "shop", map[string]string{"env": "dev"}) != want {
			t.Errorf("%s: want enforces %t", spec, want)
		}
	}
}

func TestPolicyAnnotations(t *testing.T) {
	const all = `annotations: {violation-exporter/severity: " Critical", violation-exporter/runbook: "https://wiki.example.com/a b", policies.kyverno.io/severity: low}`
	for metadata, want := range map[string][3]string{
		all:                    {"critical", "info", "https://wiki.example.com/a%20b"},
		"namespace: a, " + all: {},
		`annotations: {violation-exporter/severity: dire, violation-exporter/runbook: "javascript:alert(1)"}`: {},
	} {
		kind, object := load(t, "kyverno.io", "Policy", "metadata: {"+metadata+"}")
		p, _ := decode.Policy(kind, object, noon)
		if got := [3]string{string(p.Severity), string(p.EngineSeverity), p.Info.Runbook}; got != want {
			t.Errorf("%s: got %q, want %q", metadata, got, want)
		}
	}
}

func TestOwners(t *testing.T) {
	for owners, want := range map[string]string{
		`{apiVersion: apps/v1, kind: ReplicaSet, name: r, controller: true}`:                                       "ReplicaSet/r apps",
		`{apiVersion: apps.kruise.io/v1beta1, kind: StatefulSet, name: s, controller: true}`:                       "StatefulSet/s apps.kruise.io",
		`{apiVersion: v1, kind: ConfigMap, name: c}, {apiVersion: batch/v1, kind: Job, name: j, controller: true}`: "Job/j batch",
		`{apiVersion: apps/v1, kind: ReplicaSet, name: r}`:                                                         " ",
		`{apiVersion: v1, kind: Node, name: node, controller: true}`:                                               " ",
	} {
		kind, object := load(t, "", "Pod", "metadata: {ownerReferences: ["+owners+"]}")
		if o := decode.Object(kind.Model(), object, noon); fmt.Sprint(o.Owner().Ref, " ", o.Owner().Kind.Group()) != want {
			t.Errorf("%s: got %+v, want %s", owners, o.Owner(), want)
		}
	}
}

func TestScalingIsNoNewSpec(t *testing.T) {
	deployment := func(replicas int, image string) *cluster.Object {
		kind, object := load(t, "apps", "Deployment", fmt.Sprintf("spec: {replicas: %d, template: {spec: {containers: [{image: %s}]}}}", replicas, image))
		return decode.Object(kind.Model(), object, noon)
	}
	first, scaled, edited := deployment(2, "a"), deployment(0, "a"), deployment(2, "b")
	if first.Spec().Hash != scaled.Spec().Hash || first.Spec().Hash == edited.Spec().Hash || first.Idle || !scaled.Idle {
		t.Errorf("first %+v, scaled %+v, edited %+v", first, scaled, edited)
	}
}
