package preflight

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

var (
	namespaceKind = corev1.SchemeGroupVersion.WithKind("Namespace")
	namespaces    = resource{GroupVersionResource: corev1.SchemeGroupVersion.WithResource("namespaces")}
)

// change is what the files hold as a whole. A dry run stores nothing, so no
// object can count on another of the same change, as it could in a real apply.
type change struct {
	objects map[objectKey]*unstructured.Unstructured
	// defined has the kinds whose CRDs are in the change.
	defined map[schema.GroupKind]bool
	// relabelled has the namespaces whose labels the change alters.
	relabelled map[string]relabelling
}

type objectKey struct{ kind, namespace, name string }

// relabelling is how a namespace's labels would change.
type relabelling struct {
	// enforcement says that the level of Pod Security is among them.
	enforcement bool
	// err says why the present labels could not be read.
	err error
}

const enforceLabel = "pod-security.kubernetes.io/enforce"

func (c *checker) readChange(ctx context.Context, targets []target) change {
	found := change{
		objects: map[objectKey]*unstructured.Unstructured{}, defined: map[schema.GroupKind]bool{}, relabelled: map[string]relabelling{},
	}
	for _, t := range targets {
		found.objects[objectKey{t.object.GetKind(), t.object.GetNamespace(), t.object.GetName()}] = t.object
		if t.object.GetKind() == "CustomResourceDefinition" {
			group, _, _ := unstructured.NestedString(t.object.Object, "spec", "group")
			kind, _, _ := unstructured.NestedString(t.object.Object, "spec", "names", "kind")
			found.defined[schema.GroupKind{Group: group, Kind: kind}] = true
		}
		if t.object.GroupVersionKind() == namespaceKind {
			if how, changed := c.compareLabels(ctx, t.object); changed {
				found.relabelled[t.object.GetName()] = how
			}
		}
	}
	return found
}

// compareLabels compares the labels of a Namespace with those that it has in the cluster.
func (c *checker) compareLabels(ctx context.Context, wanted *unstructured.Unstructured) (how relabelling, changed bool) {
	stored, err := c.client.get(ctx, namespaces, "", wanted.GetName())
	if err != nil {
		return relabelling{err: err}, !apierrors.IsNotFound(err)
	}
	before, after := stored.GetLabels(), wanted.GetLabels()
	for key, value := range after {
		if before[key] != value {
			changed = true
			how.enforcement = how.enforcement || strings.HasPrefix(key, enforceLabel)
		}
	}
	return how, changed
}

// doubtNamespace records that a Pod was judged by labels of its namespace that the change replaces.
func (c *check) doubtNamespace(ctx context.Context, pod *unstructured.Unstructured) {
	name := pod.GetNamespace()
	how, changed := c.change.relabelled[name]
	switch {
	case !changed:
	case how.err != nil:
		c.record(pod, unanswered(ctx, fmt.Errorf("this change may alter the labels of namespace %q, which could not be read: %w", name, how.err)))
	case how.enforcement:
		c.record(pod, Finding{
			Verdict: Unknown, Cause: NamespaceNotReady,
			Message: fmt.Sprintf("this change alters %s of namespace %q, and a dry run meets the present level; apply the Namespace first", enforceLabel, name),
		})
	default:
		c.notes = append(c.notes, fmt.Sprintf("This change alters the labels of namespace %q. Policies that select by them saw the present ones.", name))
	}
}

// lacksNamespace reports whether a namespace is known not to exist. An account that
// is bound in each namespace has no rights in a missing one, so it is only told "forbidden".
func (c *checker) lacksNamespace(ctx context.Context, name string) bool {
	if name == "" {
		return false
	}
	_, err := c.client.get(ctx, namespaces, "", name)
	return apierrors.IsNotFound(err)
}

func (ch change) missingNamespace(name string) Finding {
	message := fmt.Sprintf("namespace %q does not exist", name)
	if ch.objects[objectKey{kind: namespaceKind.Kind, name: name}] != nil {
		message += " yet, and a dry run cannot create it; apply the Namespace first"
	}
	return Finding{Verdict: Unknown, Cause: NamespaceNotReady, Message: message}
}

func (ch change) unknownKind(err unknownKindError) Finding {
	message := err.Error() + "; check the spelling, or install its CRD"
	if ch.defined[err.GroupKind()] {
		message = err.Error() + " yet, and a dry run cannot create it; apply the CRD first"
	}
	return Finding{Verdict: Unknown, Cause: UnknownKind, Message: message}
}
