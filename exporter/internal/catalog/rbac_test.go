package catalog

import (
	"os"
	"slices"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/yaml"

	"github.com/violation-exporter/violation-exporter/exporter/internal/decode"
)

// shippedRules returns those of the exporter's ClusterRole in the plain
// manifests. A test in test/install keeps those equal to the chart's.
func shippedRules(t *testing.T) []rbacv1.PolicyRule {
	t.Helper()
	manifests, err := os.ReadFile("../../../deploy/kustomize/manifests.yaml")
	if err != nil {
		t.Fatal(err)
	}
	for document := range strings.SplitSeq(string(manifests), "\n---\n") {
		var role rbacv1.ClusterRole
		if err := yaml.Unmarshal([]byte(document), &role); err != nil {
			t.Fatal(err)
		}
		if role.Kind == "ClusterRole" && role.Name == "violation-exporter" {
			return role.Rules
		}
	}
	t.Fatal("the manifests have no ClusterRole violation-exporter")
	return nil
}

func TestTheChartGrantsAllThatIsWatched(t *testing.T) {
	watches := Watches()
	for _, kind := range decode.BuiltIn() {
		plural, _, _ := strings.Cut(kind.Resource, ".")
		watches = append(watches, decode.Watch{Group: kind.Group, Kinds: kind.Name, Resources: []string{plural}})
	}
	rules := shippedRules(t)
	for _, w := range watches {
		if len(w.Resources) == 0 {
			t.Errorf("the watch of %s in %q names no resource", w.Kinds, w.Group)
		}
		for _, resource := range w.Resources {
			granted := slices.ContainsFunc(rules, func(rule rbacv1.PolicyRule) bool {
				return slices.Contains(rule.APIGroups, w.Group) && slices.Contains(rule.Resources, resource) &&
					slices.Contains(rule.Verbs, "list") && slices.Contains(rule.Verbs, "watch") && len(rule.ResourceNames) == 0
			})
			if !granted {
				t.Errorf("grant list and watch on %s in %q in deploy/chart/templates/rbac.yaml, and run `make generate`", resource, w.Group)
			}
		}
	}
}
