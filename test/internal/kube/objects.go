package kube

import (
	"context"
	"errors"
	"io"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/dynamic"

	"github.com/violation-exporter/violation-exporter/test/internal/proc"
)

// Parse reads a stream of YAML or JSON documents.
func Parse(tb proc.T, manifests string) []*unstructured.Unstructured {
	tb.Helper()
	var objects []*unstructured.Unstructured
	decoder := yaml.NewYAMLOrJSONDecoder(strings.NewReader(manifests), 4096)
	for {
		var object *unstructured.Unstructured
		if err := decoder.Decode(&object); errors.Is(err, io.EOF) {
			return objects
		} else if err != nil {
			tb.Fatalf("manifest %d: %v", len(objects)+1, err)
		}
		if object != nil {
			objects = append(objects, object)
		}
	}
}

// Of returns the client for an object's kind and namespace.
func Of(client dynamic.Interface, object *unstructured.Unstructured) dynamic.ResourceInterface {
	return client.Resource(resourceOf(object.GroupVersionKind())).Namespace(object.GetNamespace())
}

// Apply creates or updates objects, with their status, and returns them as stored.
// A namespaced object must name its namespace.
func (c *Cluster) Apply(tb proc.T, manifests string) []*unstructured.Unstructured {
	tb.Helper()
	objects := Parse(tb, manifests)
	options := metav1.ApplyOptions{FieldManager: "test", Force: true}
	for i, object := range objects {
		client := Of(c.Dynamic, object)
		stored, err := client.Apply(tb.Context(), object.GetName(), object, options)
		if _, hasStatus := object.Object["status"]; hasStatus && err == nil {
			stored, err = client.ApplyStatus(tb.Context(), object.GetName(), object, options)
		}
		if err != nil {
			tb.Fatalf("apply %s %s: %v", object.GetKind(), object.GetName(), err)
		}
		objects[i] = stored
	}
	return objects
}

// Delete removes objects at once, finalizers or not. What they own, or what a namespace holds, stays.
func (c *Cluster) Delete(tb proc.T, objects ...*unstructured.Unstructured) {
	tb.Helper()
	for _, object := range objects {
		if err := remove(tb.Context(), Of(c.Dynamic, object), object.GetName()); err != nil {
			tb.Fatalf("delete %s %s: %v", object.GetKind(), object.GetName(), err)
		}
	}
}

// remove also does the part of the kubelet and of the controllers that hold finalizers.
func remove(ctx context.Context, client dynamic.ResourceInterface, name string) error {
	now := metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), PropagationPolicy: new(metav1.DeletePropagationBackground)}
	if err := client.Delete(ctx, name, now); err != nil {
		return err
	}
	left, err := client.Get(ctx, name, metav1.GetOptions{})
	if err == nil && len(left.GetFinalizers()) > 0 {
		left.SetFinalizers(nil)
		left, err = client.Update(ctx, left, metav1.UpdateOptions{})
	}
	if err == nil && left.GetKind() == "Namespace" {
		unstructured.RemoveNestedField(left.Object, "spec", "finalizers")
		_, err = client.Update(ctx, left, metav1.UpdateOptions{}, "finalize")
	}
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
