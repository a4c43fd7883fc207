package pipeline_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/violation-exporter/violation-exporter/exporter/internal/catalog"
	"github.com/violation-exporter/violation-exporter/exporter/internal/decode"
)

const (
	person     = "dev@example.com"
	controller = "system:serviceaccount:kube-system:replicaset-controller"
)

var allKinds = sync.OnceValue(func() []decode.Kind {
	constraints, _ := catalog.Kind("constraints.gatekeeper.sh", "Limits", "limits")
	policies, _ := catalog.Kind("kyverno.io", "ClusterPolicy", "clusterpolicies")
	own, _ := catalog.Kind("kyverno.io", "Policy", "policies")
	reports, _ := catalog.Kind("wgpolicyk8s.io", "PolicyReport", "policyreports")
	teamRoutes, _ := catalog.Kind("violation-exporter.github.io", "ViolationRoute", "violationroutes")
	admission, _ := catalog.Kind("admissionregistration.k8s.io", "ValidatingAdmissionPolicy", "validatingadmissionpolicies")
	exclusions, _ := catalog.Kind("config.gatekeeper.sh", "Config", "configs")
	exceptions, _ := catalog.Kind("kyverno.io", "PolicyException", "policyexceptions")
	cel, _ := catalog.Kind("policies.kyverno.io", "ValidatingPolicy", "validatingpolicies")
	kinds := append(decode.BuiltIn(), constraints, policies, cel, own, reports, teamRoutes, admission, exclusions, exceptions)
	slices.SortStableFunc(kinds, func(a, b decode.Kind) int { return int(a.Role) - int(b.Role) })
	return kinds
})

func kindNamed(name string) decode.Kind {
	return allKinds()[slices.IndexFunc(allKinds(), func(k decode.Kind) bool { return k.Name == name })]
}

// meta is that of a new object or, if one of this name exists, of an edit to it.
func (w *world) meta(kind, namespace, name string, owner ...object) metav1.ObjectMeta {
	w.serial++
	now := metav1.NewTime(w.now.Truncate(time.Second))
	meta := metav1.ObjectMeta{
		Namespace: namespace, Name: name, UID: types.UID("uid-" + strconv.Itoa(w.serial)), ResourceVersion: strconv.Itoa(w.serial),
		Generation: 1, CreationTimestamp: now, ManagedFields: []metav1.ManagedFieldsEntry{{Time: &now}},
	}
	if old, exists := w.objects[kindNamed(kind).Resource+"/"+namespace+"/"+name]; exists {
		was := decode.Meta(old.Object)
		meta.UID, meta.CreationTimestamp, meta.Generation = was.UID, was.CreationTimestamp, was.Generation+1
	}
	for _, o := range owner {
		meta.OwnerReferences = []metav1.OwnerReference{{
			APIVersion: o.kind.Group + "/v1", Kind: o.kind.Name, Name: o.name(), UID: decode.Meta(o.Object).UID, Controller: new(true),
		}}
	}
	return meta
}

func (w *world) namespace(name string, labels ...string) object {
	meta := w.meta("Namespace", "", name)
	meta.Labels = map[string]string{}
	for pair := range slices.Chunk(labels, 2) {
		meta.Labels[pair[0]] = pair[1]
	}
	return object{kindNamed("Namespace"), &metav1.PartialObjectMetadata{ObjectMeta: meta}}
}

func template(image string) corev1.PodTemplateSpec {
	return corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: image}}}}
}

func (w *world) deployment(name, image string, replicas int32) object {
	return object{kindNamed("Deployment"), &appsv1.Deployment{
		ObjectMeta: w.meta("Deployment", "shop", name), Spec: appsv1.DeploymentSpec{Replicas: &replicas, Template: template(image)},
	}}
}

func (w *world) replicaSet(owner object, revision int, replicas int32) object {
	meta := w.meta("ReplicaSet", decode.Meta(owner.Object).Namespace, fmt.Sprintf("%s-r%d", owner.name(), revision), owner)
	meta.Annotations = map[string]string{"deployment.kubernetes.io/revision": strconv.Itoa(revision)}
	return object{kindNamed("ReplicaSet"), &appsv1.ReplicaSet{ObjectMeta: meta, Spec: appsv1.ReplicaSetSpec{Replicas: &replicas}}}
}

func (w *world) pod(name string, owner ...object) object {
	return object{kindNamed("Pod"), &metav1.PartialObjectMetadata{ObjectMeta: w.meta("Pod", "shop", name, owner...)}}
}

func (w *world) cronJob(name, image string) object {
	cron := &batchv1.CronJob{ObjectMeta: w.meta("CronJob", "shop", name)}
	cron.Spec.JobTemplate.Spec.Template = template(image)
	return object{kindNamed("CronJob"), cron}
}

func (w *world) job(owner object, run int, finished bool) object {
	job := &batchv1.Job{ObjectMeta: w.meta("Job", "shop", fmt.Sprintf("%s-%d", owner.name(), run), owner)}
	if finished {
		job.Status.Conditions = []batchv1.JobCondition{{Type: batchv1.JobComplete, Status: corev1.ConditionTrue}}
	}
	return object{kindNamed("Job"), job}
}

// rollout puts a Deployment with its first ReplicaSet and one Pod.
func (w *world) rollout(name string) (deployment, set, pod object) {
	deployment = w.deployment(name, "v1", 1)
	set = w.replicaSet(deployment, 1, 1)
	pod = w.pod(set.name()+"-aaaaa", set)
	w.put(deployment, set, pod)
	w.pass(2 * time.Second)
	return deployment, set, pod
}

// redeploy puts a Deployment, and rolls it out: its ReplicaSets are scaled down
// and lose their Pods, and a new one gets a Pod, which it returns.
func (w *world) redeploy(deployment object, revision int) object {
	w.put(deployment)
	for old := 1; old < revision; old++ {
		set := w.replicaSet(deployment, old, 0)
		w.put(set)
		for _, key := range slices.Sorted(maps.Keys(w.objects)) {
			if strings.HasPrefix(key, "pods/shop/"+set.name()+"-") {
				w.delete(w.objects[key])
			}
		}
	}
	set := w.replicaSet(deployment, revision, 1)
	pod := w.pod(set.name()+"-aaaaa", set)
	w.put(set, pod)
	w.pass(2 * time.Second)
	return pod
}

// uncached stands for an object of a kind that the exporter does not watch.
func (w *world) uncached(kind, name string) object {
	return object{decode.Kind{Name: kind}, &metav1.PartialObjectMetadata{ObjectMeta: w.meta("Pod", "shop", name)}}
}

func (w *world) custom(kind string, meta metav1.ObjectMeta, fields string) object {
	w.tb.Helper()
	o := kindNamed(kind).New()
	if err := json.Unmarshal([]byte(fields), o); err != nil {
		w.tb.Fatal(err, fields)
	}
	*decode.Meta(o) = meta
	return object{kindNamed(kind), o}
}

const constraintKey = "limits.constraints.gatekeeper.sh//memory"

// audit writes the status of Constraint memory, leaving its spec as it is.
func (w *world) audit(action string, total int, listed ...object) object {
	meta := w.meta("Limits", "", "memory")
	if old, exists := w.objects[constraintKey]; exists {
		meta = *decode.Meta(old.Object)
	}
	var violations []string
	for _, o := range listed {
		violations = append(violations, fmt.Sprintf(`{"kind": %q, "namespace": %q, "name": %q, "message": "no limit", "enforcementAction": %q}`,
			o.kind.Name, decode.Meta(o.Object).Namespace, o.name(), action))
	}
	return w.custom("Limits", meta, fmt.Sprintf(`{"spec": {"enforcementAction": %q}, "status": {"auditTimestamp": %q, "totalViolations": %d, "violations": [%s]}}`,
		action, w.now.Format(time.RFC3339), total, strings.Join(violations, ",")))
}

// edit returns a policy as it is after a change to its spec.
func (w *world) edit(policy object, annotations ...string) object {
	meta := decode.Meta(policy.Object)
	*meta = w.meta(policy.kind.Name, meta.Namespace, meta.Name)
	for pair := range slices.Chunk(annotations, 2) {
		metav1.SetMetaDataAnnotation(meta, pair[0], pair[1])
	}
	return policy
}

func (w *world) kyvernoPolicy(kind, namespace, action string) object {
	return w.custom(kind, w.meta(kind, namespace, "hygiene"), fmt.Sprintf(`{"spec": {"rules": [{"name": "limit", "validate": {"failureAction": %q}}]}}`, action))
}

// report has one result of rule hygiene/limit, or with an empty result, none.
func (w *world) report(o object, result string) object {
	meta := decode.Meta(o.Object)
	if result != "" {
		result = fmt.Sprintf(`{"source": "kyverno", "policy": "hygiene", "rule": "limit", "result": %q, "message": "no limit", "timestamp": {"seconds": %d}}`, result, w.now.Unix())
	}
	return w.custom("PolicyReport", w.meta("PolicyReport", meta.Namespace, o.kind.Name+"."+o.name()), fmt.Sprintf(
		`{"scope": {"kind": %q, "namespace": %q, "name": %q, "uid": %q}, "results": [%s]}`, o.kind.Name, meta.Namespace, meta.Name, meta.UID, result))
}

func (w *world) event(namespace, reason, message string, about corev1.ObjectReference) object {
	now := metav1.NewTime(w.now.Truncate(time.Second))
	return object{kindNamed("Event"), &corev1.Event{
		ObjectMeta: w.meta("Event", namespace, "event-"+strconv.Itoa(w.serial)), InvolvedObject: about,
		Type: corev1.EventTypeWarning, Reason: reason, Message: message, Count: 1, FirstTimestamp: now, LastTimestamp: now,
	}}
}

// gatekeeper is an Event of Constraint memory about an object in shop.
func (w *world) gatekeeper(reason, kind, name, user string) object {
	return w.gatekeeperIn("shop", reason, kind, name, user)
}

// gatekeeperIn first creates the Constraint, if a refusal has none to come from.
func (w *world) gatekeeperIn(namespace, reason, kind, name, user string) object {
	if _, exists := w.objects[constraintKey]; !exists && reason == "FailedAdmission" {
		w.put(w.custom("Limits", w.meta("Limits", "", "memory"), `{"spec": {"enforcementAction": "deny"}}`))
	}
	e := w.event("gatekeeper-system", reason, "Resource Namespace: "+namespace+", Constraint: memory, Message: no limit", corev1.ObjectReference{
		Kind: kind, Namespace: "gatekeeper-system", Name: name, UID: types.UID(kind + "/" + namespace + "/" + name + "/Limits//memory"),
	})
	decode.Meta(e.Object).Annotations = map[string]string{"constraint_kind": "Limits", "constraint_action": "warn", "request_username": user}
	return e
}

func (w *world) refusal(kind, name string) object {
	return w.gatekeeper("FailedAdmission", kind, name, person)
}

func (w *world) finding(o object) object {
	return w.gatekeeper("AuditViolation", o.kind.Name, o.name(), "")
}

func reference(o object) corev1.ObjectReference {
	meta := decode.Meta(o.Object)
	return corev1.ObjectReference{Kind: o.kind.Name, Namespace: meta.Namespace, Name: meta.Name, UID: meta.UID}
}

func (w *world) failedCreate(o object) object {
	return w.event("shop", "FailedCreate", `Error creating: admission webhook "validation.gatekeeper.sh" denied the request: [memory] no limit`, reference(o))
}

func (w *world) kyvernoFinding(o object) object {
	return w.event("shop", "PolicyViolation", "policy hygiene/limit fail: no limit", reference(o))
}

// again is an Event after it has happened more times.
func (w *world) again(o object, times int32) object {
	e := o.Object.(*corev1.Event).DeepCopy()
	e.Count, e.LastTimestamp = e.Count+times, metav1.NewTime(w.now.Truncate(time.Second))
	return object{o.kind, e}
}
