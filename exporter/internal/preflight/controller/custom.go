package controller

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
)

// IsCustom reports whether an object's kind is not one of Kubernetes's own. Its
// Pods are then a guess, since its operator may add to their template.
func IsCustom(o *unstructured.Unstructured) bool {
	return !scheme.Scheme.IsGroupRegistered(o.GroupVersionKind().Group)
}

// ofCustomKind returns a Pod for each Pod template in the spec of a custom resource.
func ofCustomKind(parent *unstructured.Unstructured) ([]object, error) {
	// A policy can hold what looks like a template, as a pattern or a patch.
	if !IsCustom(parent) || parent.GetNamespace() == "" || strings.HasSuffix(parent.GetKind(), "Policy") {
		return nil, nil
	}
	var pods []object
	for _, fields := range podTemplates(nil, "", parent.Object["spec"]) {
		var template corev1.PodTemplateSpec
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &template); err != nil {
			return nil, err
		}
		// Some kinds, such as Knative's, name containers themselves.
		for i, container := range template.Spec.Containers {
			if container.Name == "" {
				template.Spec.Containers[i].Name = "container-" + strconv.Itoa(i)
			}
		}
		pods = append(pods, newPod(parent.GetName(), &template, nil))
	}
	return pods, nil
}

// podTemplates appends each value that has spec.containers, and whose key is
// template, podTemplate or the like. The shape of a custom resource is not known.
func podTemplates(found []map[string]any, key string, value any) []map[string]any {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			found = podTemplates(found, key, item)
		}
	case map[string]any:
		spec, _ := value["spec"].(map[string]any)
		containers, _ := spec["containers"].([]any)
		if len(containers) > 0 && strings.Contains(strings.ToLower(key), "template") {
			return append(found, value)
		}
		for _, name := range slices.Sorted(maps.Keys(value)) {
			found = podTemplates(found, name, value[name])
		}
	}
	return found
}
