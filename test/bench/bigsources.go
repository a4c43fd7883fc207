package main

import (
	"encoding/json"
	"fmt"
	"io"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/violation-exporter/violation-exporter/test/internal/kube"
)

// Besides reports, the large cluster has a Flux release in each namespace, and
// a Gatekeeper Constraint whose findings only the audit's log has in full.

var bigCRDs = append(kube.Reports(), kube.Constraint("Limits"),
	kube.CRD{Group: "kustomize.toolkit.fluxcd.io", Version: "v1", Kind: "Kustomization", Namespaced: true, Status: true})

// refusedEvery is how many releases there are for each that is refused.
const refusedEvery = 50

func (c bigCluster) refusedReleases() int { return (c.namespaces + refusedEvery - 1) / refusedEvery }

type customObject struct {
	metav1.PartialObjectMetadata
	Spec   json.RawMessage `json:"spec"`
	Status json.RawMessage `json:"status"`
}

func (c bigCluster) kustomization(i int) runtime.Object {
	k := &customObject{Spec: []byte(`{"path": "./deploy", "interval": "10m"}`)}
	k.ObjectMeta = c.meta("Kustomization", i, "-release")
	ready, reason, message := "True", "ReconciliationSucceeded", "Applied revision: main@sha1:1"
	if i%refusedEvery == 0 {
		ready, reason = "False", "ReconciliationFailed"
		message = fmt.Sprintf(`Deployment/%s/%s dry-run failed (Forbidden): admission webhook "validation.gatekeeper.sh" denied the request: [trusted-registry] pull from registry.example.com`,
			k.Namespace, c.meta("Deployment", i, "").Name)
	}
	k.Status = fmt.Appendf(nil, `{"lastAttemptedRevision": "main@sha1:1", "conditions": [{"type": "Ready", "status": %q, "reason": %q, "message": %q, "lastTransitionTime": %q}]}`,
		ready, reason, message, c.audited())
	return k
}

// audited is the time of the last audit, and of the last syncs.
func (c bigCluster) audited() string {
	return c.created.Add(55 * time.Minute).UTC().Format(time.RFC3339)
}

func (c bigCluster) auditedPods() int { return c.namespaces * podsPerDeployment }

func (c bigCluster) constraint(int) runtime.Object {
	k := &customObject{Spec: []byte(`{"enforcementAction": "warn"}`)}
	k.ObjectMeta = metav1.ObjectMeta{Name: "memory", UID: "memory", ResourceVersion: "1", Generation: 1, CreationTimestamp: c.created}
	k.Status = fmt.Appendf(nil, `{"auditTimestamp": %q, "totalViolations": %d}`, c.audited(), c.auditedPods())
	return k
}

func (c bigCluster) auditPod(int) runtime.Object {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "gatekeeper-system", Name: "audit", UID: "audit", ResourceVersion: "1", CreationTimestamp: c.created}}
}

// auditLog writes one audit, as the kubelet serves it.
func (c bigCluster) auditLog(w io.Writer) {
	at := c.created.Add(56 * time.Minute)
	line := func(message, event, rest string) {
		at = at.Add(time.Millisecond)
		fmt.Fprintf(w, `%s {"level":"info","ts":%.6f,"logger":"controller","msg":%q,"process":"audit","audit_id":%q,"event_type":%q%s}`+"\n",
			at.UTC().Format(time.RFC3339Nano), float64(at.UnixMicro())/1e6, message, c.audited(), event, rest)
	}
	const constraint = `,"constraint_group":"constraints.gatekeeper.sh","constraint_api_version":"v1beta1","constraint_kind":"Limits","constraint_name":"memory","constraint_action":"warn"`
	line("auditing constraints and violations", "audit_started", "")
	for i := range c.auditedPods() {
		pod := c.pod(i).(*metav1.PartialObjectMetadata)
		line("container <web> has no memory limit", "violation_audited",
			fmt.Sprintf(`%s,"resource_api_version":"v1","resource_kind":"Pod","resource_namespace":%q,"resource_name":%q`, constraint, pod.Namespace, pod.Name))
	}
	line("audit results for constraint", "constraint_audited", fmt.Sprintf(`%s,"constraint_violations":"%d"`, constraint, c.auditedPods()))
	line("auditing is complete", "audit_finished", "")
}
