// Package controller makes the objects that a workload's controller would
// create: a Deployment's ReplicaSet, a CronJob's Job, a StatefulSet's claims, and
// Pods. It follows kube-controller-manager in all that a policy can see.
package controller

import (
	"maps"
	"slices"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/kubernetes/scheme"
)

// revision stands for the hash of a Pod template, which no policy can rely on.
const revision = "5c9f7d6b8"

// object is a typed API object.
type object interface {
	metav1.Object
	runtime.Object
}

// Children returns what the controller of parent would create first, in order.
// An object that makes no Pods has none. A child has the name that its controller
// would give it, or else a generateName.
func Children(parent *unstructured.Unstructured) ([]*unstructured.Unstructured, error) {
	typed, err := childrenOf(parent)
	if err != nil {
		return nil, err
	}
	children := make([]*unstructured.Unstructured, len(typed))
	for i, child := range typed {
		child.SetNamespace(parent.GetNamespace())
		// A claim outlives its StatefulSet, so it has no owner.
		if _, isClaim := child.(*corev1.PersistentVolumeClaim); !isClaim {
			child.SetOwnerReferences([]metav1.OwnerReference{ownerReference(parent)})
		}
		children[i], err = toUnstructured(child)
		if err != nil {
			return nil, err
		}
	}
	return children, nil
}

func childrenOf(parent *unstructured.Unstructured) ([]object, error) {
	switch parent.GroupVersionKind().GroupKind() {
	case schema.GroupKind{Group: "apps", Kind: "Deployment"}:
		return decoded(parent, ofDeployment)
	case schema.GroupKind{Group: "apps", Kind: "ReplicaSet"}:
		return decoded(parent, ofReplicaSet)
	case schema.GroupKind{Group: "apps", Kind: "StatefulSet"}:
		return decoded(parent, ofStatefulSet)
	case schema.GroupKind{Group: "apps", Kind: "DaemonSet"}:
		return decoded(parent, ofDaemonSet)
	case schema.GroupKind{Group: "batch", Kind: "CronJob"}:
		return decoded(parent, ofCronJob)
	case schema.GroupKind{Group: "batch", Kind: "Job"}:
		return decoded(parent, ofJob)
	case schema.GroupKind{Kind: "ReplicationController"}:
		return decoded(parent, ofReplicationController)
	default:
		return ofCustomKind(parent)
	}
}

// decoded calls children with parent in its own type.
func decoded[T any](parent *unstructured.Unstructured, children func(*T) []object) ([]object, error) {
	var typed T
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(parent.Object, &typed); err != nil {
		return nil, err
	}
	return children(&typed), nil
}

func toUnstructured(typed object) (*unstructured.Unstructured, error) {
	kinds, _, err := scheme.Scheme.ObjectKinds(typed)
	if err != nil {
		return nil, err
	}
	typed.GetObjectKind().SetGroupVersionKind(kinds[0])
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	return &unstructured.Unstructured{Object: fields}, err
}

// ownerReference leaves out blockOwnerDeletion, since some clusters ask whoever
// sets that for the right to update the owner's finalizers.
func ownerReference(parent *unstructured.Unstructured) metav1.OwnerReference {
	uid := parent.GetUID()
	if uid == "" {
		uid = uuid.NewUUID()
	}
	return metav1.OwnerReference{
		APIVersion: parent.GetAPIVersion(), Kind: parent.GetKind(), Name: parent.GetName(), UID: uid, Controller: new(true),
	}
}

func newPod(owner string, template *corev1.PodTemplateSpec, added labels.Set) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			GenerateName: owner + "-",
			Labels:       labels.Merge(template.Labels, added),
			Annotations:  template.Annotations,
			Finalizers:   template.Finalizers,
		},
		Spec: template.Spec,
	}
}

func ofDeployment(d *appsv1.Deployment) []object {
	hash := labels.Set{appsv1.DefaultDeploymentUniqueLabelKey: revision}
	template := d.Spec.Template
	template.Labels = labels.Merge(template.Labels, hash)
	selector := d.Spec.Selector
	if selector != nil {
		selector.MatchLabels = labels.Merge(selector.MatchLabels, hash)
	}
	annotations := maps.Clone(d.Annotations)
	delete(annotations, corev1.LastAppliedConfigAnnotation)
	return []object{&appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{Name: d.Name + "-" + revision, Labels: template.Labels, Annotations: annotations},
		Spec: appsv1.ReplicaSetSpec{
			Replicas: d.Spec.Replicas, MinReadySeconds: d.Spec.MinReadySeconds, Selector: selector, Template: template,
		},
	}}
}

func ofReplicaSet(r *appsv1.ReplicaSet) []object {
	return []object{newPod(r.Name, &r.Spec.Template, nil)}
}

func ofReplicationController(r *corev1.ReplicationController) []object {
	if r.Spec.Template == nil {
		return nil
	}
	return []object{newPod(r.Name, r.Spec.Template, nil)}
}

func ofStatefulSet(s *appsv1.StatefulSet) []object {
	ordinal := "0"
	if s.Spec.Ordinals != nil {
		ordinal = strconv.Itoa(int(s.Spec.Ordinals.Start))
	}
	name := s.Name + "-" + ordinal
	pod := newPod(s.Name, &s.Spec.Template, labels.Set{
		appsv1.StatefulSetPodNameLabel:        name,
		appsv1.PodIndexLabel:                  ordinal,
		appsv1.ControllerRevisionHashLabelKey: s.Name + "-" + revision,
	})
	pod.Name, pod.Spec.Hostname, pod.Spec.Subdomain = name, name, s.Spec.ServiceName

	var children []object
	var volumes []corev1.Volume
	for _, template := range s.Spec.VolumeClaimTemplates {
		claim := &corev1.PersistentVolumeClaim{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
		claim.Name = template.Name + "-" + name
		if s.Spec.Selector != nil {
			claim.Labels = labels.Merge(claim.Labels, s.Spec.Selector.MatchLabels)
		}
		children = append(children, claim)
		source := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name}}
		volumes = append(volumes, corev1.Volume{Name: template.Name, VolumeSource: source})
		// A claim takes the place of a volume of the same name.
		pod.Spec.Volumes = slices.DeleteFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == template.Name })
	}
	pod.Spec.Volumes = append(volumes, pod.Spec.Volumes...)
	return append(children, pod)
}

// anyNode stands for the node of a DaemonSet's Pod.
const anyNode = "any-node"

func ofDaemonSet(d *appsv1.DaemonSet) []object {
	pod := newPod(d.Name, &d.Spec.Template, labels.Set{
		appsv1.ControllerRevisionHashLabelKey: revision,
		"pod-template-generation":             strconv.FormatInt(max(d.Generation, 1), 10),
	})
	tolerate(pod, corev1.TaintEffectNoExecute, corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable)
	tolerate(pod, corev1.TaintEffectNoSchedule,
		corev1.TaintNodeDiskPressure, corev1.TaintNodeMemoryPressure, corev1.TaintNodePIDPressure, corev1.TaintNodeUnschedulable)
	if pod.Spec.HostNetwork {
		tolerate(pod, corev1.TaintEffectNoSchedule, corev1.TaintNodeNetworkUnavailable)
	}

	if pod.Spec.Affinity == nil {
		pod.Spec.Affinity = &corev1.Affinity{}
	}
	if pod.Spec.Affinity.NodeAffinity == nil {
		pod.Spec.Affinity.NodeAffinity = &corev1.NodeAffinity{}
	}
	onNode := corev1.NodeSelectorRequirement{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{anyNode}}
	pod.Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution = &corev1.NodeSelector{
		NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchFields: []corev1.NodeSelectorRequirement{onNode}}},
	}
	return []object{pod}
}

// tolerate adds a toleration of each taint, in place of one that differs only in its seconds.
func tolerate(pod *corev1.Pod, effect corev1.TaintEffect, taints ...string) {
	for _, taint := range taints {
		toleration := corev1.Toleration{Key: taint, Operator: corev1.TolerationOpExists, Effect: effect}
		same := slices.IndexFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool { return t.MatchToleration(&toleration) })
		if same >= 0 {
			pod.Spec.Tolerations[same] = toleration
		} else {
			pod.Spec.Tolerations = append(pod.Spec.Tolerations, toleration)
		}
	}
}

// firstRun stands for the time for which a CronJob's Job is scheduled.
var firstRun = time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)

func ofCronJob(c *batchv1.CronJob) []object {
	template := c.Spec.JobTemplate
	scheduled := labels.Set{batchv1.CronJobScheduledTimestampAnnotation: firstRun.Format(time.RFC3339)}
	return []object{&batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{
			Name:        c.Name + "-" + strconv.FormatInt(firstRun.Unix()/60, 10),
			Labels:      template.Labels,
			Annotations: labels.Merge(template.Annotations, scheduled),
		},
		Spec: template.Spec,
	}}
}

func ofJob(j *batchv1.Job) []object {
	// The API server puts these in the template, but only of a Job that it admits.
	var identity labels.Set
	if j.Spec.ManualSelector == nil || !*j.Spec.ManualSelector {
		identity = labels.Set{
			batchv1.JobNameLabel: j.Name, "job-name": j.Name,
			batchv1.ControllerUidLabel: string(j.UID), "controller-uid": string(j.UID),
		}
	}
	pod := newPod(j.Name, &j.Spec.Template, identity)
	if !slices.Contains(pod.Finalizers, batchv1.JobTrackingFinalizer) {
		pod.Finalizers = append(pod.Finalizers, batchv1.JobTrackingFinalizer)
	}
	if j.Spec.CompletionMode != nil && *j.Spec.CompletionMode == batchv1.IndexedCompletion {
		giveFirstIndex(pod, j.Name)
	}
	return []object{pod}
}

func giveFirstIndex(pod *corev1.Pod, job string) {
	const key = batchv1.JobCompletionIndexAnnotation
	pod.GenerateName, pod.Spec.Hostname = job+"-0-", job+"-0"
	pod.Labels[key] = "0"
	pod.Annotations = labels.Merge(pod.Annotations, labels.Set{key: "0"})
	index := corev1.EnvVar{
		Name:      "JOB_COMPLETION_INDEX",
		ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.labels['" + key + "']"}},
	}
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i, container := range containers {
			if !slices.ContainsFunc(container.Env, func(v corev1.EnvVar) bool { return v.Name == index.Name }) {
				containers[i].Env = append(containers[i].Env, index)
			}
		}
	}
}

// Replacement returns the Pod that would take the place of one that runs. It is
// for the Pods of an operator, whose template is not known.
func Replacement(running *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	var old corev1.Pod
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(running.Object, &old); err != nil {
		return nil, err
	}
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: old.Namespace, Name: old.Name, GenerateName: old.GenerateName,
			Labels: old.Labels, Annotations: old.Annotations, OwnerReferences: old.OwnerReferences,
		},
		Spec: old.Spec,
	}
	for i := range pod.OwnerReferences {
		pod.OwnerReferences[i].BlockOwnerDeletion = nil
	}
	// Admission and the scheduler fill these in, and nobody may create a Pod with debug containers.
	pod.Spec.NodeName, pod.Spec.Priority, pod.Spec.PreemptionPolicy, pod.Spec.Overhead = "", nil, nil, nil
	pod.Spec.EphemeralContainers = nil
	return toUnstructured(pod)
}
