package watch

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/types"
)

// The objects of the benchmarks have the fields and about the sizes of real ones.

func benchMeta(name string, managedBytes int) metav1.ObjectMeta {
	now := metav1.NewTime(time.Now().Add(-time.Minute))
	var fields []string
	for i := range managedBytes / 20 {
		fields = append(fields, fmt.Sprintf(`"f:someField%04d":{}`, i))
	}
	return metav1.ObjectMeta{
		Namespace: "shop", Name: name, UID: types.UID(fmt.Sprintf("%036s", name)), ResourceVersion: "1234567", Generation: 1, CreationTimestamp: now,
		ManagedFields: []metav1.ManagedFieldsEntry{{
			Manager: "controller", Operation: metav1.ManagedFieldsOperationUpdate, APIVersion: "v1", Time: &now,
			FieldsType: "FieldsV1", FieldsV1: metav1.NewFieldsV1("{" + strings.Join(fields, ",") + "}"),
		}},
	}
}

func benchLabels(i int) map[string]string {
	return map[string]string{"app.kubernetes.io/name": fmt.Sprint("app-", i), "team": "shop", "pod-template-hash": "7f88844d4"}
}

func benchPod(i int) metav1.PartialObjectMetadata {
	meta := benchMeta(fmt.Sprint("pod-", i), 2000)
	meta.Labels, meta.Annotations = benchLabels(i/10), map[string]string{"prometheus.io/scrape": "true", "prometheus.io/port": "9090"}
	meta.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: fmt.Sprint("app-", i/10), UID: "set", Controller: new(true)}}
	return metav1.PartialObjectMetadata{ObjectMeta: meta}
}

func benchDeployment(i int) appsv1.Deployment {
	d := appsv1.Deployment{ObjectMeta: benchMeta(fmt.Sprint("app-", i), 2000)}
	d.Labels, d.Spec.Template.Labels = benchLabels(i), benchLabels(i)
	d.Spec.Selector = &metav1.LabelSelector{MatchLabels: benchLabels(i)}
	main := corev1.Container{Name: "main", Image: "registry.example.com/app:1", Ports: []corev1.ContainerPort{{Name: "http", ContainerPort: 8080}}}
	for n := range 8 {
		main.Env = append(main.Env, corev1.EnvVar{Name: fmt.Sprint("SETTING_", n), Value: "some value"})
	}
	d.Spec.Template.Spec.Containers = []corev1.Container{main}
	return d
}

// benchRefusal is Gatekeeper's Event for a person's Deployment.
func benchRefusal(i int) corev1.Event {
	name := fmt.Sprint("app-", i)
	meta := benchMeta(name+".18f474f956e7cb42", 500)
	meta.Annotations = map[string]string{
		"constraint_action": "deny", "constraint_api_version": "v1beta1", "constraint_enforcement_actions": "", "constraint_group": "constraints.gatekeeper.sh",
		"constraint_kind": "TrustedRegistry", "constraint_name": "trusted", "event_type": "violation", "process": "admission", "request_username": "dev@example.com",
		"resource_api_version": "v1", "resource_group": "apps", "resource_kind": "Deployment", "resource_name": name, "resource_namespace": "shop",
	}
	return corev1.Event{
		ObjectMeta: meta, InvolvedObject: corev1.ObjectReference{Kind: "Deployment", Namespace: "shop", Name: name},
		Type: corev1.EventTypeWarning, Reason: "FailedAdmission", Source: corev1.EventSource{Component: "gatekeeper-webhook"},
		Message: `Admission webhook "validation.gatekeeper.sh" denied request, Constraint: trusted, Message: container <web> pulls from outside registry.example.com`,
		Count:   1, FirstTimestamp: meta.CreationTimestamp, LastTimestamp: meta.CreationTimestamp,
	}
}

// benchResult is Kyverno's. It names its Deployment unless that is empty.
func benchResult(policy int, outcome, deployment string) string {
	var resources string
	if deployment != "" {
		resources = fmt.Sprintf(`"resources":[{"apiVersion":"apps/v1","kind":"Deployment","name":%q,"namespace":"shop"}],`, deployment)
	}
	return fmt.Sprintf(`{"category":"Best Practices","message":"validation rule 'check' has this result.","policy":"policy-%d",`+
		`"properties":{"process":"background scan"},%s"result":%q,"rule":"check","scored":true,"severity":"medium","source":"kyverno",`+
		`"timestamp":{"nanos":0,"seconds":%d}}`, policy, resources, outcome, time.Now().Unix())
}

// benchReport has its keys in order, as the API server writes a custom resource.
func benchReport(i int, results []string) string {
	meta := benchMeta(fmt.Sprint("report-", i), 300)
	meta.Labels = map[string]string{"app.kubernetes.io/managed-by": "kyverno"}
	meta.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "Deployment", Name: fmt.Sprint("app-", i), UID: meta.UID}}
	// Metadata is always encodable.
	metadata, _ := json.Marshal(meta)
	return fmt.Sprintf(`{"apiVersion":"wgpolicyk8s.io/v1alpha2","kind":"PolicyReport","metadata":%s,"results":[%s],`+
		`"scope":{"apiVersion":"apps/v1","kind":"Deployment","name":"app-%d","namespace":"shop"},"summary":{"fail":0,"pass":10}}`, metadata, strings.Join(results, ","), i)
}

func jsonList(items ...string) []byte {
	return []byte(`{"items":[` + strings.Join(items, ",") + `],"metadata":{"resourceVersion":"1"}}`)
}

func listOf(kind string) metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: "v1", Kind: kind + "List"}
}

func asProtobuf(tb testing.TB, object runtime.Object) []byte {
	data, err := runtime.Encode(protobuf.NewSerializer(nil, nil), object)
	if err != nil {
		tb.Fatal(err)
	}
	return data
}

// protobufWatch returns a watch in which each Event is added.
func protobufWatch(tb testing.TB, events []corev1.Event) []byte {
	var body bytes.Buffer
	frames := protobuf.LengthDelimitedFramer.NewFrameWriter(&body)
	for _, event := range events {
		event.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Event"}
		frame, err := (&metav1.WatchEvent{Type: "ADDED", Object: runtime.RawExtension{Raw: asProtobuf(tb, &event)}}).Marshal()
		if err == nil {
			_, err = frames.Write(frame)
		}
		if err != nil {
			tb.Fatal(err)
		}
	}
	return body.Bytes()
}

func many[T any](n int, one func(i int) T) []T {
	all := make([]T, n)
	for i := range all {
		all[i] = one(i)
	}
	return all
}
