package e2e_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/violation-exporter/violation-exporter/test/internal/daemon"
)

// reader makes a ServiceAccount that may list Events in its namespace, and returns its token.
// The right is its group's, so it counts only if a review names the caller's groups.
func (s scene) reader(namespace string) string {
	s.t.Helper()
	objects := s.Apply(s.t, fmt.Sprintf(`apiVersion: v1
kind: ServiceAccount
metadata: {name: reader, namespace: %[1]s}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: reader, namespace: %[1]s}
rules: [{apiGroups: [""], resources: [events], verbs: [list]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: reader, namespace: %[1]s}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: reader}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:serviceaccounts:%[1]s"}]
`, namespace))
	s.t.Cleanup(func() { s.Delete(afterwards{s.t}, objects...) })
	return s.Token(s.t, namespace, "reader")
}

func TestATenantCannotReadAnothersViolations(t *testing.T) {
	s := borrow(t)
	s.namespace("bakery", "labels: {env: prod}")
	s.namespace("vault", "labels: {env: vault-only}")
	s.namespace("gatekeeper-system")
	s.namespace("page")
	tenant, admin := s.reader("bakery"), s.Config.BearerToken
	s.reader("vault")
	s.refuse("bakery", "oven")
	s.refuse("vault", "vault-door")
	s.emit(refusal{kind: "ClusterRole", name: "vault-admin", in: "gatekeeper-system"}.event())
	const config = preamble + `route:
  receiver: log
  routes:
    - {name: vault first, matchers: ['namespace="vault"'], receiver: vault-log}
    - {matchers: ['namespace=~"bakery|vault"'], labels: {shift: night}}
receivers: [{name: log, stdout: {}}, {name: vault-log, stdout: {}}]
`
	flags := []string{"--state-namespace", "page", "--ui-auth", "kubernetes"}
	leader := s.run(config, flags...)
	leader.AwaitMetric(t, 3, "delivered_total", "reason", "new")
	standby := s.run(config, flags...)

	var all struct {
		Violations []struct{ Namespace, Fingerprint string }
	}
	_, body := standby.API(t, admin, "violations")
	if err := json.Unmarshal([]byte(body), &all); err != nil || len(all.Violations) != 3 {
		t.Fatalf("an administrator must see three violations: %v\n%s", err, body)
	}
	wants := map[string]int{
		"overview": http.StatusOK, "violations": http.StatusOK, "violations.csv": http.StatusOK, "violations.jsonl": http.StatusOK,
		"violations?q=door": http.StatusOK, "violations?group=namespace.labels.env": http.StatusOK,
		"routes": http.StatusForbidden, "violations?namespace=": http.StatusForbidden,
	}
	for _, v := range all.Violations {
		wants["violations/"+v.Fingerprint] = http.StatusNotFound
		if v.Namespace == "bakery" {
			wants["violations/"+v.Fingerprint] = http.StatusOK
		}
	}
	for replica, d := range map[string]*daemon.Daemon{"leader": leader, "standby": standby} {
		for path, want := range wants {
			code, body := d.API(t, tenant, path)
			if code != want || strings.Contains(body, "vault") {
				t.Errorf("%s, %s: %d, want %d and no word of the other tenant\n%s", replica, path, code, want, body)
			}
			for _, stranger := range []string{"", tenant + "x"} {
				if code, _ := d.API(t, stranger, path); code != http.StatusUnauthorized {
					t.Errorf("%s, %s: %d without a good token", replica, path, code)
				}
			}
		}
	}
	t.Run("list", func(t *testing.T) { testList(t, standby, s.KubeconfigFor(t, tenant), s.Kubeconfig) })

	leader.Stop(t)
	standby.AwaitLog(t, "in sync and delivering")
	_, body = standby.API(t, tenant, "violations?route.labels.shift=night&namespace.labels.env=prod&route=route.routes[1]")
	contains(t, "the new leader's list", body, `"total":1,`, `"counts":{"open":1,"blocked":1,`, "oven")
	lacks(t, "the log", leader.Stderr()+standby.Stderr(), tenant, admin)
}

func testList(t *testing.T, d *daemon.Daemon, tenant, admin string) {
	list := func(kubeconfig string, args ...string) (string, error) {
		output, err := daemon.Command(t, append([]string{"list", "--server", d.UIURL(t), "--kubeconfig", kubeconfig}, args...)...).CombinedOutput()
		return string(output), err
	}
	for format, want := range map[string]string{"table": "Deployment/oven", "json": `"name": "oven"`, "csv": "prod-eu,bakery,oven,"} {
		output, err := list(tenant, "-o", format)
		if err != nil || !strings.Contains(output, want) || strings.Contains(output, "vault") {
			t.Errorf("%s: %v\n%s", format, err, output)
		}
	}
	if output, err := list(tenant, "-n", "vault"); err == nil || !strings.Contains(output, `may not list Events in the namespace "vault"`) {
		t.Errorf("another tenant's namespace: %v\n%s", err, output)
	}
	if output, err := list(admin, "-n", "vault"); err != nil || !strings.Contains(output, "vault-door") || strings.Contains(output, "oven") {
		t.Errorf("an administrator's choice of namespace: %v\n%s", err, output)
	}
}
