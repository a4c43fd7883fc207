package kube

import (
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/violation-exporter/violation-exporter/test/internal/proc"
)

// ConstraintGroup is the API group of Gatekeeper's Constraints.
const ConstraintGroup = "constraints.gatekeeper.sh"

// CRD is a custom kind with no schema, named and scoped as its engine has it.
type CRD struct {
	Group, Version, Kind string
	Namespaced           bool
	// Status makes status a subresource, so that writing it leaves the generation alone.
	Status bool
}

// Constraint is the CRD that Gatekeeper makes for a template.
func Constraint(kind string) CRD {
	return CRD{Group: ConstraintGroup, Version: "v1beta1", Kind: kind, Status: true}
}

// KyvernoPolicies lists Kyverno's validating kinds.
func KyvernoPolicies() []CRD {
	return []CRD{
		{"kyverno.io", "v1", "ClusterPolicy", false, true},
		{"kyverno.io", "v1", "Policy", true, true},
		{"policies.kyverno.io", "v1", "ValidatingPolicy", false, true},
		{"policies.kyverno.io", "v1", "NamespacedValidatingPolicy", true, true},
		{"policies.kyverno.io", "v1", "ImageValidatingPolicy", false, true},
		{"policies.kyverno.io", "v1", "NamespacedImageValidatingPolicy", true, true},
	}
}

// Reports lists both families of reports.
func Reports() []CRD {
	return []CRD{
		{"wgpolicyk8s.io", "v1alpha2", "PolicyReport", true, false},
		{"wgpolicyk8s.io", "v1alpha2", "ClusterPolicyReport", false, false},
		{"openreports.io", "v1alpha1", "Report", true, false},
		{"openreports.io", "v1alpha1", "ClusterReport", false, false},
	}
}

// Resource names the kind for a dynamic client.
func (d CRD) Resource() schema.GroupVersionResource {
	return resourceOf(schema.GroupVersionKind{Group: d.Group, Version: d.Version, Kind: d.Kind})
}

func resourceOf(kind schema.GroupVersionKind) schema.GroupVersionResource {
	plural, singular := meta.UnsafeGuessKindToResource(kind)
	if kind.Group == ConstraintGroup {
		return singular // Gatekeeper makes no plural.
	}
	return plural
}

func (d CRD) name() string { return d.Resource().GroupResource().String() }

func (d CRD) manifest() string {
	scope, labels, subresources := "Cluster", "{}", "{}"
	if d.Namespaced {
		scope = "Namespaced"
	}
	if d.Group == ConstraintGroup {
		labels = `{gatekeeper.sh/constraint: "yes"}`
	}
	if d.Status {
		subresources = "{status: {}}"
	}
	return fmt.Sprintf(`apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %s, labels: %s}
spec:
  group: %s
  scope: %s
  names: {kind: %s, singular: %s, plural: %s}
  versions:
    - name: %s
      served: true
      storage: true
      subresources: %s
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
`, d.name(), labels, d.Group, scope, d.Kind, strings.ToLower(d.Kind), d.Resource().Resource, d.Version, subresources)
}

// InstallCRDs returns once the kinds are served and discoverable.
func (c *Cluster) InstallCRDs(tb proc.T, crds ...CRD) {
	tb.Helper()
	for _, d := range crds {
		c.Apply(tb, d.manifest())
	}
	for _, d := range crds {
		proc.Eventually(tb, func() error {
			served, err := c.Client.Discovery().ServerResourcesForGroupVersion(d.Group + "/" + d.Version)
			if err != nil {
				return fmt.Errorf("discover %s: %w", d.name(), err)
			}
			if !slices.ContainsFunc(served.APIResources, func(r metav1.APIResource) bool { return r.Kind == d.Kind }) {
				return fmt.Errorf("%s is not discoverable", d.name())
			}
			_, err = c.Dynamic.Resource(d.Resource()).List(tb.Context(), metav1.ListOptions{Limit: 1})
			return err
		})
	}
}

// RemoveCRD returns once the kind and its objects are gone.
func (c *Cluster) RemoveCRD(tb proc.T, d CRD) {
	tb.Helper()
	crds := c.Dynamic.Resource(schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"})
	if err := crds.Delete(tb.Context(), d.name(), metav1.DeleteOptions{}); err != nil {
		tb.Fatal(err)
	}
	proc.Eventually(tb, func() error {
		if _, err := crds.Get(tb.Context(), d.name(), metav1.GetOptions{}); !apierrors.IsNotFound(err) {
			return fmt.Errorf("%s is not gone", d.name())
		}
		return nil
	})
}
