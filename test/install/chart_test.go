package install_test

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/yaml"

	"github.com/violation-exporter/violation-exporter/config"
	"github.com/violation-exporter/violation-exporter/test/internal/proc"
	"github.com/violation-exporter/violation-exporter/test/internal/tools"
)

func TestChartPassesLint(t *testing.T) {
	helm(t, "lint", "--strict", "--kube-version", "1.30.0", chart(t), "--values", "testdata/every-value.yaml")
}

func TestEveryValueHasASchemaAndIsDocumented(t *testing.T) {
	var values map[string]json.RawMessage
	if err := yaml.Unmarshal([]byte(read(t, chart(t, "values.yaml"))), &values); err != nil {
		t.Fatal(err)
	}
	var schema struct{ Properties map[string]json.RawMessage }
	if err := json.Unmarshal([]byte(read(t, chart(t, "values.schema.json"))), &schema); err != nil {
		t.Fatal(err)
	}
	delete(schema.Properties, "global")
	delete(schema.Properties, "enabled")
	if diff := cmp.Diff(slices.Sorted(maps.Keys(values)), slices.Sorted(maps.Keys(schema.Properties))); diff != "" {
		t.Errorf("-values.yaml +values.schema.json:\n%s", diff)
	}
	page := read(t, tools.Root(t, "docs", "install.md"))
	for key := range values {
		if !strings.Contains(page, "`"+key+"`") && !strings.Contains(page, "`"+key+".") {
			t.Errorf("docs/install.md does not mention %s", key)
		}
	}
}

func TestBadValuesAreRefused(t *testing.T) {
	for values, want := range map[string]string{
		"replicaCount: 3":                                    "replicaCount",
		"serviceMonitor: {enable: true}":                     "enable",
		"image: {tag: 1.10}":                                 "tag",
		"resources: {limits: {memory: 512m}}":                "memory",
		"rbac: {extraKinds: [secrets]}":                      "never reads them",
		"rbac: {kinds: ['*.example.com']}":                   "kinds",
		"secrets: [../slack]":                                "secrets",
		"ui: {ingress: {enabled: true, host: example.com}}":  "needs ui.auth",
		"ui: {auth: kubernetes, ingress: {enabled: true}}":   "needs ui.ingress.host",
		"config: {cluster: prod}":                            "receivers",
		"{config: 'route: {}', existingConfigMap: mine}":     "not both",
		"prometheusRule: {enabled: true, disabled: [Absnt]}": "no alert Absnt",
	} {
		if _, stderr, err := tryHelm(t, templateArgs(t, values)...); err == nil || !strings.Contains(stderr, want) {
			t.Errorf("%s: error %v, %q; want one that says %q", values, err, stderr, want)
		}
	}
}

func TestExtraKindsAreGranted(t *testing.T) {
	role := find[rbacv1.ClusterRole](t, render(t, "rbac: {extraKinds: [limitranges, certificates.cert-manager.io]}", "--show-only", "templates/rbac.yaml"), "ClusterRole")
	for resource, group := range map[string]string{"limitranges": "", "certificates": "cert-manager.io", "ingresses": "networking.k8s.io"} {
		want := rbacv1.PolicyRule{APIGroups: []string{group}, Resources: []string{resource}, Verbs: []string{"list", "watch"}}
		if !slices.ContainsFunc(role.Rules, func(rule rbacv1.PolicyRule) bool { return cmp.Equal(rule, want) }) {
			t.Errorf("the ClusterRole lacks %v", want)
		}
	}
}

func TestGoMemoryLimitFollowsTheContainers(t *testing.T) {
	for values, want := range map[string][]string{
		"{}":                                          {"483183820"},
		"resources: {limits: {memory: 1.5Gi}}":        {"1449551462"},
		"resources: {limits: {memory: 200M}}":         {"180000000"},
		"resources: {limits: {memory: 2000000000}}":   {"1800000000"},
		"resources: {limits: null}":                   nil,
		"resources: null":                             nil,
		"extraEnv: [{name: GOMEMLIMIT, value: 1GiB}]": {"1GiB"},
	} {
		var got []string
		for _, env := range find[appsv1.Deployment](t, render(t, values), "Deployment").Spec.Template.Spec.Containers[0].Env {
			if env.Name == "GOMEMLIMIT" {
				got = append(got, env.Value)
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: GOMEMLIMIT is %q, want %q", values, got, want)
		}
	}
}

func TestConfigReachesTheConfigMap(t *testing.T) {
	configOf := func(values string, more ...string) string {
		return find[corev1.ConfigMap](t, render(t, values, more...), "ConfigMap").Data["config.yaml"]
	}
	example := read(t, tools.Root(t, "deploy", "examples", "config.yaml"))
	for form, text := range map[string]string{
		"as it is":       example,
		"from Windows":   "\ufeff" + strings.ReplaceAll(example, "\n", "\r\n"),
		"with templates": "  route: {receiver: a}\n  receivers: [{name: a, slack: {webhook_url_file: /url, title: '{{ .Policy }}'}}]",
	} {
		if got := configOf("{}", "--set-file", "config="+proc.WriteFile(t, "config.yaml", text)); got != text {
			t.Errorf("a file %s became %q", form, got)
		}
	}

	if _, err := config.Parse("the default", []byte(configOf("{}"))); err != nil {
		t.Error(err)
	}
	inline, err := config.Parse("inline", []byte(configOf(`config:
  route: {receiver: log}
  receivers: [{name: log, stdout: {}}]
  limits: {violations: 2000000}`)))
	if err != nil {
		t.Fatal(err)
	}
	if len(inline.Receivers) != 1 || inline.Limits.Violations != 2000000 {
		t.Errorf("an inline config became %+v", inline)
	}
}

func TestObjectsCanBeLeftToTheUser(t *testing.T) {
	objects := render(t, `
existingConfigMap: mine
serviceAccount: {create: false, name: account}
rbac: {create: false}
podDisruptionBudget: {enabled: false}
image: {repository: example.com/exporter, digest: "sha256:`+strings.Repeat("a", 64)+`"}`)
	if len(objects) != 2 || find[corev1.Service](t, objects, "Service").Name != name {
		t.Errorf("got %d objects, want the Service and the Deployment", len(objects))
	}
	pod := find[appsv1.Deployment](t, objects, "Deployment").Spec.Template.Spec
	got := []string{pod.ServiceAccountName, pod.Volumes[0].ConfigMap.Name, pod.Containers[0].Image}
	if want := []string{"account", "mine", "example.com/exporter@sha256:" + strings.Repeat("a", 64)}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// Pod Security does not ask for these, but OpenShift and SELinux do.
func TestPodLeavesItsUserToThePlatform(t *testing.T) {
	pod := find[appsv1.Deployment](t, render(t, "secrets: [slack]"), "Deployment").Spec.Template.Spec
	own := pod.Containers[0].SecurityContext
	if pod.SecurityContext.RunAsUser != nil || pod.SecurityContext.FSGroup != nil || own.RunAsUser != nil {
		t.Error("the Pod fixes a user or a group")
	}
	if own.ReadOnlyRootFilesystem == nil || !*own.ReadOnlyRootFilesystem {
		t.Error("the root is writable")
	}
	for _, volume := range pod.Volumes {
		if volume.ConfigMap == nil && volume.Secret == nil {
			t.Errorf("volume %s is neither a ConfigMap nor a Secret", volume.Name)
		}
	}
}
