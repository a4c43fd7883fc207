package e2e_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/violation-exporter/violation-exporter/test/internal/daemon"
	"github.com/violation-exporter/violation-exporter/test/internal/kube"
)

// awaitSource waits until the page shows a resource in a state; none if it is empty.
func awaitSource(t *testing.T, d *daemon.Daemon, crd kube.CRD, state string) {
	t.Helper()
	resource := crd.Resource().GroupResource().String()
	d.Await(t, func() error {
		got := ""
		for _, source := range api[overview](t, d, "overview").Sources {
			if source.Resource == resource {
				got = source.State
			}
		}
		if got != state {
			return fmt.Errorf("%s is %q, want %q", resource, got, state)
		}
		return nil
	})
}

func TestConstraintStatusAloneIsUseful(t *testing.T) {
	s := borrow(t)
	s.namespace("shop")
	s.install(requiredOwner)
	defer s.Delete(t, s.service("b", 80), s.service("d", 80))
	s.audit(5, "shop", "a", "b")
	l := s.listen(toStdout)
	if r := l.hears("log new shop/a", "log new shop/b")[0]; r.PolicyKind != "RequiredOwner" || r.Action != "warn" || r.Blocked {
		t.Errorf("%+v", r)
	}
	l.AwaitMetric(t, 3, "unnamed_violations", "policy_kind", "RequiredOwner", "policy", "owner")

	// A list that is cut off does not clear what it leaves out.
	nextSecond()
	s.audit(5, "shop", "c", "d")
	l.hears("log new shop/c", "log new shop/d")
	l.AwaitMetric(t, 1, "unnamed_violations", "policy", "owner")

	nextSecond()
	s.service("b", 443)
	s.service("d", 443)
	nextSecond()
	s.audit(2, "shop", "a", "c")
	l.hears("log fixed shop/b", "log fixed shop/d")
	l.AwaitMetric(t, 0, "unnamed_violations")
	l.AwaitMetric(t, 2, "open_violations", "namespace", "shop", "policy", "owner", "action", "warn")
}

func TestConstraintKindComesAndGoes(t *testing.T) {
	s := borrow(t)
	s.namespace("shop")
	l := s.listen(toStdout)
	var episodes []string
	for range 2 {
		s.install(requiredOwner)
		nextSecond()
		s.audit(1, "shop", "a")
		episodes = append(episodes, l.hears("log new shop/a")[0].Episode)
		s.RemoveCRD(t, requiredOwner)
		l.hears("log deleted shop/a")
		awaitSource(t, l.Daemon, requiredOwner, "")
	}
	if episodes[0] == episodes[1] {
		t.Error("what came back is the same episode")
	}
}

func TestReportKindsComeAndGo(t *testing.T) {
	s := borrow(t)
	s.namespace("shop")
	l := s.listen(toStdout)
	each := func(reason, suffix string) (lines []string) {
		for _, crd := range kube.Reports() {
			namespace := ""
			if crd.Namespaced {
				namespace = "shop"
			}
			lines = append(lines, fmt.Sprintf("log %s %s/%s%s", reason, namespace, strings.ToLower(crd.Kind), suffix))
		}
		return lines
	}
	write := func(result, suffix string) {
		for _, crd := range kube.Reports() {
			s.report(crd, "shop", "scan"+suffix, result, strings.ToLower(crd.Kind)+suffix)
		}
	}

	s.install(kube.Reports()...)
	write("fail", "-1")
	l.hears(each("new", "-1")...)
	nextSecond()
	write("pass", "-1")
	l.hears(each("fixed", "-1")...)
	write("fail", "-2")
	l.hears(each("new", "-2")...)

	// Losing the reports is no evidence of a fix, and getting them back is no news.
	for _, crd := range kube.Reports() {
		s.RemoveCRD(t, crd)
	}
	for _, crd := range kube.Reports() {
		awaitSource(t, l.Daemon, crd, "")
	}
	s.install(kube.Reports()...)
	write("fail", "-2")
	write("fail", "-3")
	l.hears(each("new", "-3")...)
	nextSecond()
	write("skip", "-2")
	l.hears(each("exempted", "-2")...)
}

func TestBothReportFamiliesNameOneViolation(t *testing.T) {
	s := borrow(t)
	s.namespace("shop")
	older, newer := kube.Reports()[0], kube.Reports()[2]
	s.install(older, newer)
	l := s.listen(toStdout)
	s.report(older, "shop", "scan", "fail", "api")
	l.hears("log new shop/api")
	s.report(newer, "shop", "scan", "fail", "api", "sentinel")
	l.hears("log new shop/sentinel")
	l.AwaitMetric(t, 2, "open_violations")
}

func TestForbiddenKindIsReportedAndTheRestGoesOn(t *testing.T) {
	s := borrow(t)
	s.namespace("shop")
	reports := kube.Reports()[0]
	s.install(reports, requiredOwner)
	s.report(reports, "shop", "scan", "fail", "reported")
	s.audit(1, "shop", "audited")
	role := func(extraGroup string) string {
		return `apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: exporter}
rules:
  - apiGroups: ["", apps, batch, apiextensions.k8s.io, admissionregistration.k8s.io, constraints.gatekeeper.sh, ` + extraGroup + `]
    resources: ["*"]
    verbs: [list, watch]
`
	}
	access := s.Apply(t, role("")+`---
apiVersion: v1
kind: ServiceAccount
metadata: {name: exporter, namespace: shop}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: exporter}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: exporter}
subjects: [{kind: ServiceAccount, name: exporter, namespace: shop}]
`)
	defer s.Delete(t, access...)

	l := s.listen(toStdout, "--kubeconfig", s.KubeconfigFor(t, s.Token(t, "shop", "exporter")))
	s.refuse("shop", "refused")
	l.hears("log new shop/audited", "log new shop/refused")
	const resource = "policyreports.wgpolicyk8s.io"
	awaitSource(t, l.Daemon, reports, "forbidden")
	if l.Metric(t, "watch_up", "resource", resource) != 0 || l.Metric(t, "watch_errors_total", "resource", resource, "cause", "forbidden") == 0 {
		t.Error("the metrics do not show the forbidden kind")
	}

	s.Apply(t, role(reports.Group))
	l.hears("log new shop/reported")
	l.AwaitMetric(t, 1, "watch_up", "resource", resource)
	said := slices.DeleteFunc(complaints(l.Daemon), func(line string) bool { return !strings.Contains(line, resource) })
	if len(said) != 1 || !strings.Contains(said[0], "ClusterRole") {
		t.Errorf("want one line that says what to grant, got %q", said)
	}
}

const perTeam = preamble + `
route:
  receiver: platform
  routes:
    - {matchers: ['namespace="payments"'], receiver: payments}
    - {matchers: ['namespace="tenant"'], receiver: tenant}
receivers: [{name: platform, stdout: {}}, {name: payments, stdout: {}}, {name: tenant, stdout: {}}]
`

func TestForgedEventsReachNoOtherTeam(t *testing.T) {
	s := borrow(t)
	for _, name := range []string{"payments", "tenant", "gatekeeper-system"} {
		s.namespace(name)
	}
	reports := kube.Reports()[0]
	s.install(reports)
	l := s.listen(perTeam)

	annotated := refusal{in: "tenant", namespace: "payments", name: "annotated"}.event()
	bare := refusal{in: "tenant", namespace: "payments", name: "bare"}.event()
	bare.Annotations = nil
	clusterScoped := refusal{in: "tenant", kind: "ClusterRole", name: "admin"}.event()
	namespace := refusal{namespace: "tenant", kind: "Namespace", name: "payments"}.event()
	kyverno := refusal{namespace: "tenant", kind: "Policy", name: "owner"}.event()
	kyverno.Annotations, kyverno.Reason, kyverno.Source.Component = nil, "PolicyViolation", "kyverno-admission"
	kyverno.InvolvedObject.APIVersion, kyverno.Message = "kyverno.io/v1", "Service payments/edge: [owner-label] fail (blocked); no owner"
	s.emit(annotated)
	s.emit(bare)
	s.emit(clusterScoped)
	s.emit(namespace)
	s.emit(kyverno)
	s.Apply(t, `apiVersion: wgpolicyk8s.io/v1alpha2
kind: PolicyReport
metadata: {name: forged, namespace: tenant}
results: [{source: kyverno, policy: owner, result: fail, resources: [{kind: Service, namespace: payments, name: reported}]}]
`)
	l.AwaitMetric(t, 4, "untrusted_total", "engine", "gatekeeper")
	l.AwaitMetric(t, 2, "untrusted_total", "engine", "kyverno")

	s.emit(refusal{in: "gatekeeper-system", namespace: "payments", name: "genuine"}.event())
	s.emit(refusal{in: "gatekeeper-system", kind: "ClusterRole", name: "genuine"}.event())
	s.refuse("tenant", "own")
	l.hears("payments new payments/genuine", "platform new /genuine", "tenant new tenant/own")
	l.AwaitMetric(t, 3, "open_violations")
	l.AwaitLog(t, "sources.gatekeeper.namespaces")
}

func TestFloodStopsAtTheNamespaceLimit(t *testing.T) {
	s := borrow(t)
	s.namespace("payments")
	s.namespace("tenant")
	d := s.run(perTeam + "limits: {violations_per_namespace: 20, violations: 30}")
	s.refuseMany("tenant", 200, time.Now())
	s.refuse("payments", "api")
	d.AwaitMetric(t, 1, "delivered_total", "receiver", "payments")
	d.AwaitMetric(t, 20, "delivered_total", "receiver", "tenant")
	d.AwaitMetric(t, 20, "open_violations", "namespace", "tenant")
	d.AwaitMetric(t, 180, "limit_hits_total", "limit", "violations_per_namespace")
	if lines := logLines(d, "violations_per_namespace"); len(lines) == 0 || len(lines) > 10 || !strings.Contains(lines[0], "tenant") {
		t.Errorf("want a few lines that name the limit and the namespace, got %q", lines)
	}
}

func TestUnreadableEventIsCountedAndPassedOver(t *testing.T) {
	s := borrow(t)
	s.namespace("shop")
	l := s.listen(toStdout)
	event := refusal{namespace: "shop", name: "garbled"}.event()
	event.Annotations, event.Message = nil, "a form that no engine writes"
	event = s.emit(event)
	s.refuse("shop", "api")
	l.hears("log new shop/api")
	l.AwaitMetric(t, 1, "unreadable_total")
	l.AwaitLog(t, event.Name)
}
