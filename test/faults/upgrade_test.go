//go:build upgrade

package faults

import (
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/violation-exporter/violation-exporter/test/internal/kube"
)

var (
	previous = flag.String("previous", "", "the binary of an earlier release")
	samples  = flag.String("samples", "", "a directory to write a sample of each store to, as that release left it")
)

const enforcedPolicies = `
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: owner-label}
spec:
  validationFailureAction: Enforce
  rules: [{name: has-owner, match: {any: [{resources: {kinds: [ConfigMap, Deployment]}}]}, validate: {pattern: {metadata: {labels: {owner: '?*'}}}}}]
---
apiVersion: constraints.gatekeeper.sh/v1beta1
kind: TrustedRegistry
metadata: {name: trusted-registry}
spec: {enforcementAction: deny}
status:
  auditTimestamp: %q
  byPod: [{id: gatekeeper-audit-0, enforced: true, observedGeneration: 1, operations: [audit, status]}]
  totalViolations: 3
  violations:
    - {enforcementAction: deny, group: apps, version: v1, kind: Deployment, namespace: %[2]s, name: audited, message: pull from registry.example.com}
    - {enforcementAction: deny, group: "", version: v1, kind: Service, namespace: %[2]s, name: service, message: pull from registry.example.com}
    - {enforcementAction: deny, group: serving.knative.dev, version: v1, kind: Service, namespace: %[2]s, name: knative, message: pull from registry.example.com}
`

// This needs a second binary, so it has a build tag. The samples that it wrote are tested in every run.
func TestAnUpgradeAndARollbackRepeatNothing(t *testing.T) {
	if *previous == "" {
		t.Fatal("name an earlier release's binary with -previous")
	}
	t.Run("directory", func(t *testing.T) { upgrade(newWorld(t, startCluster(t)).inDirectory(), "directory") })
	t.Run("API", func(t *testing.T) { upgrade(newWorld(t, startCluster(t)), "configmaps") })
}

func upgrade(w *world, store string) {
	w.cluster.InstallCRDs(w, kube.Constraint("TrustedRegistry"), kube.KyvernoPolicies()[0])
	tickets := newHook(w.T)
	var down atomic.Bool
	front := httptest.NewServer(http.HandlerFunc(func(answer http.ResponseWriter, request *http.Request) {
		if down.Load() {
			answer.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		tickets.ServeHTTP(answer, request)
	}))
	defer front.Close()
	w.receivers["tickets"] = fmt.Sprintf("webhook: {url: %q}", front.URL)
	w.receivers["strict"] = w.webhookAnswering(http.StatusBadRequest)
	want := w.fillState(&down, tickets)
	if *samples != "" {
		w.writeSample(filepath.Join(*samples, store))
	}

	down.Store(false)
	w.program = ""
	upgraded := w.start()
	w.expect(want)
	w.fix("reported")
	// The Deployment did not change, so its pass is no fix.
	want["reported"] = "new exempted"
	w.expect(want)
	upgraded.AwaitMetric(w, 0, "backlog", "receiver", "tickets")
	upgraded.Stop(w)

	w.program = *previous
	w.start()
	w.expect(want)
	w.fix("finding")
	want["finding"] = "new fixed"
	w.expect(want)
	tickets.await(w, "finding", "fixed")
	if err := want.compare(tickets.stories()); err != nil {
		w.Error(err)
	}
}

// fillState has the earlier release leave every kind of episode behind. Tickets goes down part of the way through.
func (w *world) fillState(down *atomic.Bool, tickets *hook) stories {
	w.admit("audited", "reported", "deleted")
	w.cluster.Apply(w, fmt.Sprintf(enforcedPolicies, time.Now().UTC().Format(time.RFC3339), w.namespace))
	w.program = *previous
	d := w.start()
	w.breach("finding", "reported", "deleted", "ended", "ending-owed")
	w.refuse("refused", "admitted")
	if err := w.stick("stuck"); err != nil {
		w.Fatal(err)
	}
	want := stories{}.with([]string{"audited", "service", "knative", "finding", "reported", "deleted", "ended", "ending-owed", "refused", "admitted", "stuck"}, "new")
	w.expect(want)
	w.fix("ended")
	w.admit("admitted")
	if err := w.undeploy("deleted"); err != nil {
		w.Fatal(err)
	}
	want["deleted"] = "new deleted"
	w.expect(want.with([]string{"ended", "admitted"}, "new fixed"))
	tickets.await(w, fmt.Sprint(sentinelPrefix, w.sentinels), "fixed")

	down.Store(true)
	w.breach("owed", "both-owed")
	w.hook.await(w, "owed", "new")
	w.hook.await(w, "both-owed", "new")
	w.fix("ending-owed", "both-owed")
	w.hook.await(w, "ending-owed", "fixed")
	w.hook.await(w, "both-owed", "fixed")
	d.Stop(w)
	want["owed"] = "new"
	return want.with([]string{"ending-owed", "both-owed"}, "new fixed")
}

// writeSample saves the state, the cluster's objects and what the hook was sent.
func (w *world) writeSample(dir string) {
	check := func(err error) {
		w.Helper()
		if err != nil {
			w.Fatal(err)
		}
	}
	check(os.MkdirAll(dir, 0o755))
	write := func(name, content string) { check(os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644)) }
	get := func(kinds string) string { return w.cluster.Kubectl(w, "get", kinds, "-n", w.namespace, "-o", "yaml") }
	write("cluster.yaml", get("namespaces,deployments,replicasets,events,policyreports,clusterpolicies,trustedregistry"))
	if _, ok := w.directory(); ok {
		write("0000.shard", string(w.shards()[0]))
	} else {
		write("configmaps.yaml", get("configmaps"))
	}
	var sent []byte
	for _, a := range w.hook.arrivals() {
		line, err := json.Marshal(a.Record)
		check(err)
		sent = append(append(sent, line...), '\n')
	}
	write("sent.jsonl", string(sent))
}
