package faults

import (
	"errors"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const setSuffix = "-7f88844d4"

// replicaSet creates a Deployment's ReplicaSet. It also returns the Event, not
// yet posted, in which that says that Gatekeeper refuses its Pods.
func (w *world) replicaSet(name string) (*appsv1.ReplicaSet, *corev1.Event, error) {
	apps := w.cluster.Client.AppsV1()
	owner, err := apps.Deployments(w.namespace).Get(w.Context(), name, metav1.GetOptions{})
	if err != nil {
		return nil, nil, err
	}
	set, err := apps.ReplicaSets(w.namespace).Create(w.Context(), &appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{
			Name: name + setSuffix, OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(owner, appsv1.SchemeGroupVersion.WithKind("Deployment"))},
		},
		Spec: appsv1.ReplicaSetSpec{Selector: owner.Spec.Selector, Template: owner.Spec.Template},
	}, metav1.CreateOptions{})
	if err != nil {
		return nil, nil, err
	}
	now := metav1.Now()
	return set, &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Name: set.Name + ".1", Namespace: w.namespace},
		InvolvedObject: corev1.ObjectReference{APIVersion: "apps/v1", Kind: "ReplicaSet", Namespace: w.namespace, Name: set.Name, UID: set.UID},
		Type:           corev1.EventTypeWarning, Reason: "FailedCreate", Source: corev1.EventSource{Component: "replicaset-controller"},
		Message:        `Error creating: admission webhook "validation.gatekeeper.sh" denied the request: [trusted-registry] pull from registry.example.com`,
		FirstTimestamp: now, LastTimestamp: now, Count: 1,
	}, nil
}

// stick creates a Deployment whose Pods are refused, with the Events of its ReplicaSet and of Gatekeeper.
func (w *world) stick(name string) error {
	if err := w.deploy(name); err != nil {
		return err
	}
	set, failedCreate, err := w.replicaSet(name)
	if err != nil {
		return err
	}
	_, controllerErr := w.post(failedCreate)
	_, engineErr := w.post(w.podRefusal(set.Name + "-bcdfg"))
	return errors.Join(controllerErr, engineErr)
}

// podRefusal is Gatekeeper's Event for a Pod that a ReplicaSet could not create.
func (w *world) podRefusal(pod string) *corev1.Event {
	event, now := w.refusal(pod), metav1.Now()
	event.InvolvedObject.Kind, event.FirstTimestamp, event.LastTimestamp = "Pod", now, now
	event.Annotations["resource_kind"], event.Annotations["resource_group"] = "Pod", ""
	event.Annotations["request_username"] = "system:serviceaccount:kube-system:replicaset-controller"
	return event
}

// undeploy deletes a Deployment and what the garbage collector would, since none runs. Events stay.
func (w *world) undeploy(name string) error {
	apps, ctx := w.cluster.Client.AppsV1(), w.Context()
	err := apps.Deployments(w.namespace).Delete(ctx, name, metav1.DeleteOptions{})
	for _, dependentErr := range []error{
		apps.ReplicaSets(w.namespace).Delete(ctx, name+setSuffix, metav1.DeleteOptions{}),
		w.cluster.Dynamic.Resource(reports.Resource()).Namespace(w.namespace).Delete(ctx, name, metav1.DeleteOptions{}),
	} {
		if !apierrors.IsNotFound(dependentErr) {
			err = errors.Join(err, dependentErr)
		}
	}
	return err
}
