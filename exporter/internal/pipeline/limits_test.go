package pipeline_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/violation-exporter/violation-exporter/exporter/internal/decode"
)

func (w *world) refusePodIn(namespace, name string) {
	w.put(w.gatekeeperIn(namespace, "FailedAdmission", "Pod", name, person))
	w.pass(2 * time.Second)
}

func TestNoisyNamespaceMakesRoomForAQuietOnesViolation(t *testing.T) {
	w := newWorld(t, oneReceiver+"limits: {violations: 4}")
	w.refusePodIn("shop", "a")
	w.put(w.gatekeeper("WarningAdmission", "Pod", "warned", person))
	w.refusePodIn("shop", "b")
	w.refusePodIn("shop", "c")
	w.refusePodIn("shop", "turned-away")
	w.expect(0, "new Pod/a deny blocked", "new Pod/b deny blocked", "new Pod/c deny blocked", "new Pod/warned warn")

	w.refusePodIn("bank", "x")
	w.expect(0, "expired Pod/warned", "new Pod/x deny blocked")
	w.refusePodIn("bank", "y")
	w.expect(0, "expired Pod/c", "new Pod/y deny blocked")
	w.refusePodIn("bank", "z")
	w.refusePodIn("shop", "c")
	w.restart()
	w.expect(settled)
	for _, row := range w.Violations() {
		if row.Reason != "" {
			equal(t, "basis", row.Basis, "over-limit")
		}
	}
}

func TestNoisyNamespacesForgetTheirOwnEndings(t *testing.T) {
	w := newWorld(t, oneReceiver+"limits: {violations: 5}")
	w.refusePodIn("bank", "quiet")
	for i := range 8 {
		w.pass(150 * time.Minute)
		w.refusePodIn(fmt.Sprint("noisy-", i%2), fmt.Sprint("p", i))
	}
	remembered := map[string]int{}
	for _, row := range w.Violations() {
		if row.Reason != "" {
			remembered[row.Namespace]++
		}
	}
	equal(t, "remembered", fmt.Sprint(remembered), "map[bank:1 noisy-0:2 noisy-1:2]")
}

func TestNamespaceWithMostSeriesIsFoldedFirst(t *testing.T) {
	w := newWorld(t, oneReceiver+"limits: {metric_series: 2}")
	w.refusePodIn("bank", "quiet")
	for _, name := range []string{"a", "b"} {
		w.refusePodIn("shop", name)
		w.put(w.gatekeeper("WarningAdmission", "Pod", "warned-"+name, person))
	}
	equal(t, "the quiet namespace's series", w.metric("open_violations", "bank"), 1)
	equal(t, "folded", w.metric("open_violations", "_other"), 2)
}

func TestAFloodOfEventsLeavesAQuietNamespacesCountRight(t *testing.T) {
	w := newWorld(t, oneReceiver)
	w.LimitEvents(4)
	for i := range 10 {
		w.refusePodIn("shop", fmt.Sprint("noisy-", i))
	}
	quiet := w.gatekeeperIn("bank", "FailedAdmission", "Pod", "quiet", person)
	decode.Meta(quiet.Object).Namespace = "bank"
	w.put(quiet)
	for i := range 10 {
		w.refusePodIn("shop", fmt.Sprint("noisier-", i))
	}
	w.put(w.again(quiet, 2))
	counts := map[string]int{}
	for _, row := range w.Violations() {
		counts[row.Workload.Name] = row.Count
	}
	equal(t, "the quiet violation's count", counts["quiet"], 3)
}
