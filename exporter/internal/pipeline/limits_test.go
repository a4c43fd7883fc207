package pipeline_test

import (
	"fmt"
	"testing"
	"time"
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
