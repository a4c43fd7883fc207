// Package v1alpha1 has the ViolationRoute resource, with which a team routes
// and snoozes the violations of its own namespace. The CRD in deploy/chart/crds
// is generated from these types, and their comments are what `kubectl explain` prints.
//
// +groupName=violation-exporter.github.io
// +kubebuilder:object:generate=true
package v1alpha1

//go:generate go run sigs.k8s.io/controller-tools/cmd/controller-gen@v0.23.0 object crd paths=. output:crd:dir=../../deploy/chart/crds

// The names by which the API server knows the resource.
const (
	Group    = "violation-exporter.github.io"
	Version  = "v1alpha1"
	Kind     = "ViolationRoute"
	Resource = "violationroutes"
)
