package faults

import (
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/violation-exporter/violation-exporter/test/internal/kube"
)

// It runs alone, since the state holds every namespace's violations.
func TestASteadyClusterCausesNoWrites(t *testing.T) {
	w, proxy := newWorld(t, shared), shared.Proxy(t)
	shared.InstallCRDs(t, kube.Constraint("MemoryLimit"))
	w.admit("stuck", "reported")
	set, failedCreate, err := w.replicaSet("stuck")
	if err != nil {
		t.Fatal(err)
	}

	// A round is one retry of the ReplicaSet, with a new Pod name, and one audit by each engine.
	const sightingsPerRound = 4
	round := func() {
		now := metav1.Now()
		pod := fmt.Sprintf("%s-bc%s", set.Name, strings.NewReplacer("0", "b", "1", "c", "3", "d").Replace(fmt.Sprintf("%03d", failedCreate.Count)))
		if _, err := w.post(w.podRefusal(pod)); err != nil {
			t.Fatal(err)
		}
		failedCreate.Count, failedCreate.LastTimestamp = failedCreate.Count+1, now
		if _, err := shared.Client.CoreV1().Events(w.namespace).Update(t.Context(), failedCreate, metav1.UpdateOptions{}); err != nil {
			t.Fatal(err)
		}
		w.breach("reported")
		shared.Apply(t, fmt.Sprintf(`{"apiVersion": "constraints.gatekeeper.sh/v1beta1", "kind": "MemoryLimit", "metadata": {"name": "memory-limit"},
			"spec": {"enforcementAction": "warn"}, "status": {"auditTimestamp": %q, "totalViolations": 1, "violations": [
				{"enforcementAction": "warn", "version": "v1", "kind": "Service", "namespace": %q, "name": "audited", "message": "set a limit"}]}}`,
			now.UTC().Format(time.RFC3339), w.namespace))
	}
	round()
	first := w.start()
	want := stories{"stuck": "new", "reported": "new", "audited": "new"}
	w.expect(want)
	first.Stop(t)

	// A stop writes whatever is out of date, so nothing can be left uncounted.
	second := w.launch(proxy.Kubeconfig).Ready(t)
	w.sentinel()
	w.awaitSaved()
	stateWrites := func(r kube.Request) bool { return r.Writes() && !strings.Contains(r.Path, "/leases") }
	writes, sightings := proxy.Count(stateWrites), second.Metric(t, "sightings_total")
	const rounds = 4
	for range rounds {
		// Times are whole seconds, and each round must have new ones.
		time.Sleep(time.Second)
		round()
	}
	w.awaitAbove(second, sightings+rounds*sightingsPerRound-1, "sightings_total")
	second.Stop(t)
	if now := proxy.Count(stateWrites); now != writes || writes == 0 {
		t.Errorf("the writes went from %d to %d", writes, now)
	}
	if err := want.compare(w.hook.stories()); err != nil {
		t.Error(err)
	}
}
