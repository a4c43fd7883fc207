package pipeline_test

import (
	"fmt"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"

	"github.com/violation-exporter/violation-exporter/exporter/internal/decode"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
)

// podSet returns a StatefulSet or a DaemonSet at a revision.
func (w *world) podSet(kind, name string, revision int, replicas int32) object {
	meta, pods := w.meta(kind, "shop", name), template(fmt.Sprint("v", revision))
	if kind == "StatefulSet" {
		set := &appsv1.StatefulSet{ObjectMeta: meta, Spec: appsv1.StatefulSetSpec{Replicas: &replicas, Template: pods}}
		set.Status.UpdateRevision = revisionLabels(revision)[appsv1.ControllerRevisionHashLabelKey]
		return object{kindNamed(kind), set}
	}
	meta.Annotations = map[string]string{appsv1.DeprecatedTemplateGeneration: strconv.Itoa(revision)}
	set := &appsv1.DaemonSet{ObjectMeta: meta, Spec: appsv1.DaemonSetSpec{Template: pods}}
	set.Status.DesiredNumberScheduled = replicas
	return object{kindNamed(kind), set}
}

// revisionLabels are those that StatefulSets and DaemonSets give their Pods.
func revisionLabels(revision int) map[string]string {
	return map[string]string{appsv1.ControllerRevisionHashLabelKey: fmt.Sprint("hash-", revision), "pod-template-generation": strconv.Itoa(revision)}
}

// jobOf returns a run with a template of its own, labelled as the Job controller would have it.
func (w *world) jobOf(cron object, run int, image string) object {
	o := w.job(cron, run, false)
	job := o.Object.(*batchv1.Job)
	job.Spec.Template = template(image)
	job.Spec.Template.Labels = map[string]string{batchv1.JobNameLabel: job.Name, batchv1.ControllerUidLabel: string(job.UID)}
	return o
}

func podKey(pod object) model.Key { return model.KeyOf("shop", model.Pod, pod.name()) }

// gatekeeperConfig excludes the namespaces that fit a pattern from everything.
func (w *world) gatekeeperConfig(namespace, pattern string) object {
	return w.custom("Config", w.meta("Config", namespace, "config"),
		fmt.Sprintf(`{"spec": {"match": [{"excludedNamespaces": [%q], "processes": ["*"]}]}}`, pattern))
}

// policyException is one to the policy hygiene, for a namespace.
func (w *world) policyException(namespace string) object {
	return w.custom("PolicyException", w.meta("PolicyException", "platform", "legacy"),
		fmt.Sprintf(`{"spec": {"exceptions": [{"policyName": "hygiene"}], "match": {"any": [{"resources": {"namespaces": [%q]}}]}}}`, namespace))
}

// revisionPod is a Pod of a StatefulSet or a DaemonSet.
func (w *world) revisionPod(name string, owner object, revision int) object {
	pod := w.pod(name, owner)
	decode.Meta(pod.Object).Labels = revisionLabels(revision)
	return pod
}

// reportWith is a report of the given name. Each result is the fields of a JSON object.
func (w *world) reportWith(name string, o object, results ...string) object {
	var objects []string
	for _, fields := range results {
		objects = append(objects, fmt.Sprintf(`{%s, "timestamp": {"seconds": %d}}`, fields, w.now.Unix()))
	}
	meta := decode.Meta(o.Object)
	return w.custom("PolicyReport", w.meta("PolicyReport", meta.Namespace, name), fmt.Sprintf(
		`{"scope": {"kind": %q, "namespace": %q, "name": %q, "uid": %q}, "results": [%s]}`,
		o.kind.Name, meta.Namespace, meta.Name, meta.UID, strings.Join(objects, ",")))
}
