package e2e_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/violation-exporter/violation-exporter/test/internal/daemon"
	"github.com/violation-exporter/violation-exporter/test/internal/kubelet"
)

// loggedAudit is an audit of the Constraint owner, which found some of shop's Pods.
type loggedAudit struct {
	id   string
	pods []string
}

func beginAudit(pods ...string) loggedAudit {
	nextSecond()
	return loggedAudit{time.Now().UTC().Format(time.RFC3339), pods}
}

// lines are the audit's start, its findings, its count and its end.
func (a loggedAudit) lines() []string {
	line := func(event, fields string) string {
		return fmt.Sprintf(`{"level":"info","ts":%d,"msg":"the owner label is missing","process":"audit","audit_id":%q,"event_type":%q,`+
			`"constraint_kind":"RequiredOwner","constraint_name":"owner","constraint_action":"warn"%s}`, time.Now().Unix(), a.id, event, fields)
	}
	lines := []string{line("audit_started", "")}
	for _, pod := range a.pods {
		lines = append(lines, line("violation_audited", fmt.Sprintf(`,"resource_kind":"Pod","resource_namespace":"shop","resource_name":%q`, pod)))
	}
	return append(lines, line("constraint_audited", fmt.Sprintf(`,"constraint_violations":"%d"`, len(a.pods))), line("audit_finished", ""))
}

// constraint has a status that lists the first finding alone.
func (a loggedAudit) constraint() string {
	return fmt.Sprintf(`apiVersion: constraints.gatekeeper.sh/v1beta1
kind: RequiredOwner
metadata: {name: owner}
spec: {enforcementAction: warn}
status:
  auditTimestamp: %q
  totalViolations: %d
  violations: [{group: "", kind: Pod, namespace: shop, name: %s, enforcementAction: warn, message: the owner label is missing}]
`, a.id, len(a.pods), a.pods[0])
}

// audited is a cluster with Pods a to f in shop, and an audit Pod on a stand-in kubelet.
type audited struct {
	scene
	node *kubelet.Kubelet
	log  *kubelet.Log
}

func newAudited(t *testing.T) *audited {
	s := &audited{scene: fresh(t)}
	s.Namespace(t, "shop", nil)
	s.Namespace(t, "gatekeeper-system", nil)
	s.InstallCRDs(t, requiredOwner)
	for _, name := range strings.Fields("a b c d e f") {
		s.putPod(name, "{}")
	}
	s.node = kubelet.Start(t, s.Cluster)
	s.log = s.auditPod("gatekeeper-system", "audit-1")
	return s
}

func (s *audited) putPod(name, labels string) {
	s.Apply(s.t, fmt.Sprintf("apiVersion: v1\nkind: Pod\nmetadata: {namespace: shop, name: %s, labels: %s}\nspec: {containers: [{name: app, image: app}]}", name, labels))
}

func (s *audited) auditPod(namespace, name string) *kubelet.Log {
	log := &kubelet.Log{}
	s.node.Run(s.t, metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{"control-plane": "audit-controller"}}, "manager", log)
	return log
}

// audit runs a whole one.
func (s *audited) audit(pods ...string) {
	a := beginAudit(pods...)
	s.log.Write(a.lines()...)
	s.Apply(s.t, a.constraint())
}

// awaitHealth waits until the page's overview has some texts.
func awaitHealth(t *testing.T, d *daemon.Daemon, texts ...string) {
	t.Helper()
	d.Await(t, func() error {
		body := get(t, d.UIURL(t)+"/api/v1/overview")
		for _, text := range texts {
			if !strings.Contains(body, text) {
				return fmt.Errorf("the overview lacks %q: %s", text, body)
			}
		}
		return nil
	})
}

func TestAuditLogIsFollowedThroughTheAPIServer(t *testing.T) {
	s := newAudited(t)
	// Neither an old audit nor a tenant's Pod with the same label is believed.
	s.audit("a", "f")
	s.audit("a", "b", "c")
	s.auditPod("shop", "forger").Write(beginAudit("f").lines()...)
	state := t.TempDir()
	l := s.listen(toStdout, "--state", state)
	l.hears("log new shop/a", "log new shop/b", "log new shop/c")
	awaitHealth(t, l.Daemon, `{"resource":"pods/log of gatekeeper-system/audit-1","state":"watching"`)

	// The response breaks off in the middle of a line, and the next has neither a gap nor a repeat.
	s.putPod("c", "{owner: ana}")
	cut := beginAudit("a", "b", "d")
	lines := cut.lines()
	s.log.Write(lines[:2]...)
	s.log.CutNextLine()
	s.log.Write(lines[2:]...)
	s.Apply(t, cut.constraint())
	l.hears("log new shop/d", "log fixed shop/c")
	l.AwaitMetric(t, 6, "sightings_total", "source", "audit_log")

	// A rotation takes lines away while the log cannot be read.
	s.putPod("d", "{owner: ana}")
	s.log.SetDown(true)
	rotated := beginAudit("a", "b", "e")
	lines = rotated.lines()
	s.log.Write(lines[:3]...)
	s.log.Rotate()
	s.log.Write(lines[3:]...)
	s.log.SetDown(false)
	s.Apply(t, rotated.constraint())
	l.hears("log new shop/e")
	l.AwaitMetric(t, 0, "audit_complete", "policy", "owner")

	// A restart tells nothing again, and ends nothing.
	l.Stop(t)
	l.hears()
	l = s.listen(toStdout, "--state", state)
	l.AwaitMetric(t, 4, "open_violations")
	l.hears()

	// The first audit of a new Pod adds findings, and its second ends them too.
	s.node.Remove(t, "gatekeeper-system", "audit-1")
	s.log = s.auditPod("gatekeeper-system", "audit-2")
	s.audit("a", "b", "e", "f")
	l.hears("log new shop/f")
	l.AwaitMetric(t, 0, "audit_complete", "policy", "owner")
	s.audit("a", "b", "e", "f")
	l.hears("log fixed shop/d")
}

const readsAllButLogs = `apiVersion: v1
kind: ServiceAccount
metadata: {namespace: default, name: exporter}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: exporter}
rules: [{apiGroups: ["*"], resources: ["*"], verbs: [list, watch]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: exporter}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: exporter}
subjects: [{kind: ServiceAccount, namespace: default, name: exporter}]
`

func TestAuditLogThatCannotBeReadShowsInHealth(t *testing.T) {
	s := newAudited(t)
	s.audit("a", "b", "c")
	s.Apply(t, readsAllButLogs)
	d := daemon.Start(t, daemon.Options{
		Kubeconfig: s.KubeconfigFor(t, s.Token(t, "default", "exporter")),
		Config:     toStdout + "sources: {gatekeeper: {audit_log: false}}",
	}).Ready(t)
	l := &listener{Daemon: d, t: t}
	l.hears("log new shop/a")
	l.AwaitMetric(t, 2, "unnamed_violations", "policy", "owner")
	awaitHealth(t, d, "RequiredOwner owner has 3 findings, 1 known.", "Set sources.gatekeeper.audit_log to true")

	d.SetConfig(t, toStdout+"sources: {gatekeeper: {namespaces: [opa]}}")
	awaitHealth(t, d, "If Pod gatekeeper-system/audit-1 is the engine's own, add its namespace to sources.gatekeeper.namespaces")

	d.SetConfig(t, toStdout)
	awaitHealth(t, d, `audit-1","state":"forbidden"`, "Grant the exporter get on pods/log in namespace gatekeeper-system")

	s.Kubectl(t, "create", "role", "logs", "-n", "gatekeeper-system", "--verb=get", "--resource=pods/log")
	s.Kubectl(t, "create", "rolebinding", "logs", "-n", "gatekeeper-system", "--role=logs", "--serviceaccount=default:exporter")
	l.hears("log new shop/b", "log new shop/c")
	l.AwaitMetric(t, 1, "audit_complete", "policy", "owner")
	lacks(t, "the overview", get(t, d.UIURL(t)+"/api/v1/overview"), "findings")
}
