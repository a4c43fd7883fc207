package report

import (
	"cmp"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/violation-exporter/violation-exporter/exporter/internal/decode"
	"github.com/violation-exporter/violation-exporter/exporter/internal/engine"
)

// Some producers do not name a result's object as the format asks. Such a result
// goes to the nearest thing that is known, so that its team still hears of it.

// impliedObject is for a result that has neither resources nor a scope.
func (r *Reader) impliedObject(result *engine.Result) *corev1.ObjectReference {
	namespace := cmp.Or(r.Namespace, result.Properties.Namespace)
	if pod := result.Properties.Pod; pod != "" && namespace != "" {
		return &corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: cmp.Or(result.Properties.Namespace, namespace), Name: pod}
	}
	return r.wholeNamespace(namespace)
}

// withKind reads a resource that has only a name. Trivy's compliance results have
// NAMESPACE/KIND-NAME there, with the kind in lower case.
func (r *Reader) withKind(object *corev1.ObjectReference) *corev1.ObjectReference {
	if object.Kind != "" {
		return object
	}
	namespace, rest, qualified := strings.Cut(object.Name, "/")
	if !qualified {
		namespace, rest = object.Namespace, object.Name
	}
	namespace = cmp.Or(namespace, r.Namespace)
	kindName, name, _ := strings.Cut(rest, "-")
	for _, kind := range decode.BuiltIn() {
		if qualified && namespace != "" && name != "" && kindName == strings.ToLower(kind.Name) {
			return &corev1.ObjectReference{Kind: kind.Name, Namespace: namespace, Name: name}
		}
	}
	return r.wholeNamespace(namespace)
}

// wholeNamespace returns a Namespace or, where not even that is known, the report itself.
func (r *Reader) wholeNamespace(namespace string) *corev1.ObjectReference {
	if namespace == "" {
		return &corev1.ObjectReference{APIVersion: r.APIVersion, Kind: r.kind.Name, Name: r.Name}
	}
	return &corev1.ObjectReference{APIVersion: "v1", Kind: "Namespace", Name: namespace}
}
