package main

import (
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
)

// The shape of the large cluster at scale 1. As Kyverno does, it reports on
// each Deployment, ReplicaSet and Pod, so that eight findings make one violation.
// The first Deployment of each namespace passes one rule more, and is in Gatekeeper's audit instead.
const (
	largeNamespaces        = 5_000
	deploymentsPerTeam     = 5
	podsPerDeployment      = 6
	failingRules, allRules = 4, 10
)

type bigCluster struct {
	namespaces int
	created    metav1.Time
}

func (c bigCluster) deployments() int { return c.namespaces * deploymentsPerTeam }
func (c bigCluster) pods() int        { return c.deployments() * podsPerDeployment }
func (c bigCluster) reports() int     { return 2*c.deployments() + c.pods() }
func (c bigCluster) violations() int  { return c.deployments()*failingRules + c.refusedReleases() }

func (c bigCluster) sources() map[string]*source {
	return map[string]*source{
		"namespaces":          {list: metadataList, count: c.namespaces, object: c.namespace},
		"deployments":         {list: appsv1.SchemeGroupVersion.WithKind("DeploymentList"), count: c.deployments(), object: c.deployment},
		"replicasets":         {list: appsv1.SchemeGroupVersion.WithKind("ReplicaSetList"), count: c.deployments(), object: c.replicaSet},
		"pods":                {list: metadataList, count: c.pods(), object: c.pod},
		"policyreports":       {count: c.reports(), object: c.report},
		"kustomizations":      {count: c.namespaces, object: c.kustomization},
		"limits":              {count: 1, object: c.constraint},
		"pods" + withSelector: {list: corev1.SchemeGroupVersion.WithKind("PodList"), count: 1, object: c.auditPod},
		"log":                 {log: c.auditLog},
	}
}

func (c bigCluster) meta(kind string, deployment int, suffix string) metav1.ObjectMeta {
	name := fmt.Sprintf("service-%06d", deployment)
	return metav1.ObjectMeta{
		Namespace: teamName(deployment % c.namespaces), Name: name + suffix, UID: types.UID(kind + "-" + name + suffix + "-0000-0000"),
		ResourceVersion: "1", Generation: 1, CreationTimestamp: c.created,
		Labels: map[string]string{"app.kubernetes.io/name": name, "app.kubernetes.io/part-of": "shop", "app.kubernetes.io/version": "1.4.2"},
		// A real object's record of its fields is about this long.
		ManagedFields: c.managedFields(1500),
	}
}

func (c bigCluster) managedFields(size int) []metav1.ManagedFieldsEntry {
	fields := metav1.NewFieldsV1(`{"f:spec":"` + strings.Repeat("x", size) + `"}`)
	return []metav1.ManagedFieldsEntry{{Manager: "controller", Time: &c.created, FieldsV1: fields}}
}

func owned(meta metav1.ObjectMeta, kind string, owner metav1.ObjectMeta) metav1.ObjectMeta {
	meta.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: kind, Name: owner.Name, UID: owner.UID, Controller: new(true)}}
	return meta
}

func (c bigCluster) namespace(i int) runtime.Object {
	name := teamName(i)
	return &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{
		Name: name, UID: types.UID(name), CreationTimestamp: c.created, Labels: map[string]string{"team": name, "kubernetes.io/metadata.name": name},
	}}
}

var podTemplate = corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "web", Image: "registry.example.com/web:1.4.2"}}}}

func (c bigCluster) deployment(i int) runtime.Object {
	return &appsv1.Deployment{ObjectMeta: c.meta("Deployment", i, ""), Spec: appsv1.DeploymentSpec{Template: podTemplate}}
}

const revision = "-595b547f87"

func (c bigCluster) replicaSet(i int) runtime.Object {
	return &appsv1.ReplicaSet{ObjectMeta: owned(c.meta("ReplicaSet", i, revision), "Deployment", c.meta("Deployment", i, "")), Spec: appsv1.ReplicaSetSpec{Template: podTemplate}}
}

func (c bigCluster) pod(i int) runtime.Object {
	deployment := i / podsPerDeployment
	meta := c.meta("Pod", deployment, fmt.Sprintf("%s-zrwd%d", revision, i%podsPerDeployment))
	return &metav1.PartialObjectMetadata{ObjectMeta: owned(meta, "ReplicaSet", c.meta("ReplicaSet", deployment, revision))}
}

type policyReport struct {
	metav1.PartialObjectMetadata
	Scope   corev1.ObjectReference `json:"scope"`
	Results []result               `json:"results"`
}

type result struct {
	Source    string           `json:"source"`
	Policy    string           `json:"policy"`
	Rule      string           `json:"rule"`
	Result    string           `json:"result"`
	Message   string           `json:"message"`
	Timestamp metav1.Timestamp `json:"timestamp"`
}

func (c bigCluster) report(i int) runtime.Object {
	deployment, part := i/(podsPerDeployment+2), i%(podsPerDeployment+2)
	kind, suffix, prefix, path := "Pod", fmt.Sprintf("%s-zrwd%d", revision, part), "", "/spec"
	switch part {
	case podsPerDeployment:
		kind, suffix, prefix, path = "ReplicaSet", revision, "autogen-", "/spec/template/spec"
	case podsPerDeployment + 1:
		kind, suffix, prefix, path = "Deployment", "", "autogen-", "/spec/template/spec"
	}
	subject := c.meta(kind, deployment, suffix)
	r := &policyReport{Scope: corev1.ObjectReference{Kind: kind, Namespace: subject.Namespace, Name: subject.Name, UID: subject.UID}}
	r.ObjectMeta = metav1.ObjectMeta{Namespace: subject.Namespace, Name: string(subject.UID), UID: "report-" + subject.UID, ResourceVersion: "1"}
	r.ObjectMeta = owned(r.ObjectMeta, kind, subject)
	r.Labels, r.ManagedFields = map[string]string{"app.kubernetes.io/managed-by": "kyverno"}, c.managedFields(300)
	failing := failingRules
	if deployment < c.namespaces {
		failing--
	}
	for n := range allRules {
		rule := fmt.Sprintf("%srule-%d", prefix, n)
		outcome, message := "pass", "validation rule '"+rule+"' passed."
		if n < failing {
			outcome, message = "fail", "validation error: set a limit on every container. rule "+rule+" failed at path "+path+"/containers/0/resources/limits/"
		}
		r.Results = append(r.Results, result{"kyverno", fmt.Sprint("policy-", n), rule, outcome, message, metav1.Timestamp{Seconds: c.created.Unix()}})
	}
	return r
}
