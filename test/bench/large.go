package main

import (
	"fmt"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/violation-exporter/violation-exporter/test/internal/daemon"
	"github.com/violation-exporter/violation-exporter/test/internal/kube"
	"github.com/violation-exporter/violation-exporter/test/internal/proc"
)

// The shape of the large cluster at scale 1. As Kyverno does, it reports on
// each Deployment, ReplicaSet and Pod, so that eight findings make one violation.
const (
	largeNamespaces        = 5_000
	deploymentsPerTeam     = 5
	podsPerDeployment      = 6
	failingRules, allRules = 4, 10
	patience               = 15 * time.Minute
)

var metadataList = schema.GroupVersionKind{Group: metav1.GroupName, Version: "v1", Kind: "PartialObjectMetadataList"}

// large measures a start, a relist and a takeover, with the chart's GOMEMLIMIT.
func large(tb proc.T, scale float64, limit int) {
	namespaces := max(int(largeNamespaces*scale), 1)
	c := bigCluster{namespaces: namespaces, created: metav1.NewTime(time.Now().Add(-time.Hour))}
	deployments := namespaces * deploymentsPerTeam
	pods, violations := deployments*podsPerDeployment, deployments*failingRules
	cluster := kube.Start(tb)
	cluster.InstallCRDs(tb, kube.Reports()...)
	cluster.Namespace(tb, "gatekeeper-system", nil)
	server, kubeconfig := startSynthetic(tb, cluster, map[string]*source{
		"namespaces":    {list: metadataList, count: namespaces, object: c.namespace},
		"deployments":   {list: appsv1.SchemeGroupVersion.WithKind("DeploymentList"), count: deployments, object: c.deployment},
		"replicasets":   {list: appsv1.SchemeGroupVersion.WithKind("ReplicaSetList"), count: deployments, object: c.replicaSet},
		"pods":          {list: metadataList, count: pods, object: c.pod},
		"policyreports": {count: 2*deployments + pods, object: c.report},
	})
	var config strings.Builder
	config.WriteString("cluster: large\nreceivers: [{name: log, stdout: {}}]\nroute:\n  receiver: log\n  routes:\n")
	for team := range namespaces {
		fmt.Fprintf(&config, "    - {matchers: ['namespace.labels.team=%q'], labels: {owner: owner-%d}}\n", teamName(team), team)
	}
	out := newArrivals(0)
	options := daemon.Options{
		Program: *program, Kubeconfig: kubeconfig, Config: config.String(), Stdout: out,
		Args: []string{"--state-namespace", "default"}, Env: []string{fmt.Sprintf("GOMEMLIMIT=%dMiB", limit*9/10)},
	}
	daemon.Binary(tb)
	fmt.Printf("%d namespaces and routes, %d Pods, %d reports, %d violations\n", namespaces, pods, 2*deployments+pods, violations)

	began := time.Now()
	exporter := daemon.Start(tb, options)
	await := func(what string, done func() bool) {
		for !done() {
			if exporter.Exited() || time.Since(began) > patience {
				tb.Fatalf("not reached: %s", what)
			}
			time.Sleep(100 * time.Millisecond)
		}
		used := usageOf(tb, exporter.Process)
		fmt.Printf("%-28s after %5.1f s: CPU %5.1f s, peak memory %.0f MiB, %d notifications\n", what, time.Since(began).Seconds(), used.cpu.Seconds(), used.peak, out.lines.Load())
	}
	logged := func(text string) func() bool { return func() bool { return strings.Contains(exporter.Stderr(), text) } }
	await("all delivered", func() bool { return int(out.lines.Load()) >= violations })
	writes := awaitSaved(tb, exporter)

	began = time.Now()
	server.expire()
	await("all listed again", func() bool {
		time.Sleep(time.Second)
		return exporter.Metric(tb, "lists_total", "resource", "policyreports.wgpolicyk8s.io") == 2 && exporter.Metric(tb, "lists_total", "resource", "pods") == 2
	})
	awaitIdle(tb, exporter.Process)
	fmt.Printf("the state has %.1f MiB, and the relist wrote %.0f shards\n", exporter.Metric(tb, "state_bytes")/(1<<20), exporter.Metric(tb, "state_writes_total")-writes)

	began = time.Now()
	await("the page has listed them", func() bool {
		_, err := proc.Get(exporter.UIURL(tb) + "/api/v1/violations")
		return err == nil
	})

	leader := exporter
	began, exporter = time.Now(), daemon.Start(tb, options)
	ready := exporter.MetricsURL(tb) + "/readyz"
	await("a standby is ready", func() bool {
		_, err := proc.Get(ready)
		return err == nil
	})
	awaitIdle(tb, exporter.Process)
	leader.Stop(tb)
	began = time.Now()
	// The first delivery is of a refusal that happens while nobody leads.
	create(tb, cluster, 1, func(i int) *corev1.Event { return refusal(i, teamName(0)) })
	await("it has the Lease", func() bool {
		lease, err := cluster.Client.CoordinationV1().Leases("default").Get(tb.Context(), "violation-exporter", metav1.GetOptions{})
		return err == nil && *lease.Spec.HolderIdentity != ""
	})
	began = time.Now()
	await("it has loaded the state", logged("state loaded"))
	await("it delivers", func() bool { return int(out.lines.Load()) > violations })
	awaitIdle(tb, exporter.Process)
	await("it is idle", func() bool { return true })
	fmt.Printf("the takeover wrote %.0f shards besides stamping them\n", exporter.Metric(tb, "state_writes_total"))
	if got := int(out.lines.Load()); got != violations+1 {
		tb.Errorf("%d notifications for %d violations", got, violations+1)
	}
}

// awaitSaved returns the number of shards written, once that has stopped growing.
func awaitSaved(tb proc.T, exporter *daemon.Daemon) float64 {
	for writes := -1.0; ; {
		awaitIdle(tb, exporter.Process)
		now := exporter.Metric(tb, "state_writes_total")
		if now == writes {
			return writes
		}
		writes = now
	}
}

type bigCluster struct {
	namespaces int
	created    metav1.Time
}

func (c bigCluster) meta(kind string, deployment int, suffix string) metav1.ObjectMeta {
	name := fmt.Sprintf("service-%06d", deployment)
	return metav1.ObjectMeta{
		Namespace: teamName(deployment % c.namespaces), Name: name + suffix, UID: types.UID(kind + "-" + name + suffix + "-0000-0000"),
		ResourceVersion: "1", Generation: 1, CreationTimestamp: c.created,
		Labels: map[string]string{"app.kubernetes.io/name": name, "app.kubernetes.io/part-of": "shop", "app.kubernetes.io/version": "1.4.2"},
		// A real object's record of its fields is about this long.
		ManagedFields: []metav1.ManagedFieldsEntry{{Manager: "controller", Time: &c.created, FieldsV1: metav1.NewFieldsV1(`{"f:spec":"` + strings.Repeat("x", 1500) + `"}`)}},
	}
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
	for n := range allRules {
		rule := fmt.Sprintf("%srule-%d", prefix, n)
		outcome, message := "pass", "validation rule '"+rule+"' passed."
		if n < failingRules {
			outcome, message = "fail", "validation error: set a limit on every container. rule "+rule+" failed at path "+path+"/containers/0/resources/limits/"
		}
		r.Results = append(r.Results, result{"kyverno", fmt.Sprint("policy-", n), rule, outcome, message, metav1.Timestamp{Seconds: c.created.Unix()}})
	}
	return r
}
