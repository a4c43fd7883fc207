package kyverno

import (
	"slices"
	"strings"

	"github.com/violation-exporter/violation-exporter/exporter/internal/cluster"
	"github.com/violation-exporter/violation-exporter/exporter/internal/decode"
	"github.com/violation-exporter/violation-exporter/exporter/internal/engine"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

// exceptionDocument is a PolicyException of either of Kyverno's API groups.
type exceptionDocument struct {
	decode.Document
	Spec struct {
		// The classic kind has these.
		Exceptions []struct{ PolicyName string }
		Match      struct{ Any, All []filter }
		// The CEL kind has these, and conditions that only Kyverno can evaluate.
		PolicyRefs []struct{ Name string }
	}
}

// filter is one item of a classic exception's match. Only its namespaces are
// read: its kinds and names may be those of the workload or of its Pods.
type filter struct {
	Resources struct{ Namespaces []string }
}

func (f filter) allows(namespace string) bool {
	return len(f.Resources.Namespaces) == 0 || engine.MatchesAny(f.Resources.Namespaces, namespace)
}

// onlyNamespaces returns those that any of the filters allows, or nil if they cannot be listed.
func onlyNamespaces(filters []filter) []string {
	isPattern := func(name string) bool { return strings.ContainsAny(name, `*?[\`) }
	var all []string
	for _, f := range filters {
		if len(f.Resources.Namespaces) == 0 || slices.ContainsFunc(f.Resources.Namespaces, isPattern) {
			return nil
		}
		all = append(all, f.Resources.Namespaces...)
	}
	return all
}

// Exception implements decode.ExceptionDocument.
func (d *exceptionDocument) Exception() *cluster.Exception {
	match := d.Spec.Match
	e := &cluster.Exception{Engine: violation.Kyverno, Covers: func(object model.Key, _ model.Class) model.Coverage {
		allows := func(f filter) bool { return f.allows(object.Namespace) }
		refuses := func(f filter) bool { return !allows(f) }
		if len(match.Any) > 0 && !slices.ContainsFunc(match.Any, allows) || slices.ContainsFunc(match.All, refuses) {
			return model.NotCovered
		}
		return model.MaybeCovered
	}}
	e.Namespaces = onlyNamespaces(match.Any)
	for _, exception := range d.Spec.Exceptions {
		name, _ := policyName(exception.PolicyName)
		e.Policies = append(e.Policies, name)
	}
	for _, ref := range d.Spec.PolicyRefs {
		e.Policies = append(e.Policies, ref.Name)
	}
	return e
}
