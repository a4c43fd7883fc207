package pipeline_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/violation-exporter/violation-exporter/exporter/internal/decode"
)

// settled is long enough for any wait but an expiry.
const settled = 10 * time.Minute

// restarting runs a scenario as it is, and again with a restart wherever it calls pause.
func restarting(t *testing.T, scenario func(w *world, pause func())) {
	t.Helper()
	t.Run("running", func(t *testing.T) { scenario(newWorld(t, oneReceiver), func() {}) })
	t.Run("restarted", func(t *testing.T) {
		w := newWorld(t, oneReceiver)
		scenario(w, w.restart)
	})
	t.Run("relisted", func(t *testing.T) {
		w := newWorld(t, oneReceiver)
		scenario(w, w.relist)
	})
}

// stuckRollout gives Deployment api a second revision, whose Pods are refused.
func (w *world) stuckRollout() (deployment, oldSet, newSet, event object) {
	w.tb.Helper()
	w.put(w.audit("deny", 0))
	_, oldSet, _ = w.rollout("api")
	deployment = w.deployment("api", "v2", 1)
	newSet = w.replicaSet(deployment, 2, 1)
	event = w.failedCreate(newSet)
	w.put(deployment, newSet, w.gatekeeper("FailedAdmission", "Pod", newSet.name()+"-bbbbb", controller), event)
	w.expect(settled, "new Deployment/api deny stuck")
	return deployment, oldSet, newSet, event
}

func TestStuckRolloutOutlastsWhatIsNoEvidence(t *testing.T) {
	restarting(t, func(w *world, pause func()) {
		deployment, oldSet, newSet, event := w.stuckRollout()
		equal(w.tb, "severity", w.last().Severity, "critical")
		equal(w.tb, "stuck", w.metric("stuck_violations"), 1)
		pause()
		w.put(w.audit("deny", 0), w.pod(oldSet.name()+"-ccccc", oldSet), w.deployment("api", "v2", 5))
		w.delete(event)
		pause()
		w.expect(100 * time.Hour)
		w.delete(newSet)
		w.put(w.replicaSet(deployment, 1, 1))
		w.expect(3*time.Hour, "expired Deployment/api")
		pause()
		w.expect(settled)
	})
}

func TestStuckRolloutIsFixedByAPodOfANewerSpec(t *testing.T) {
	restarting(t, func(w *world, pause func()) {
		w.stuckRollout()
		pause()
		deployment := w.deployment("api", "v3", 1)
		w.put(deployment)
		w.expect(settled)
		w.redeploy(deployment, 3)
		w.expect(57 * time.Second)
		pause()
		w.expect(settled, "fixed Deployment/api")
		pause()
		w.expect(settled)
	})
}

func TestNewerSpecThatIsRefusedTooIsTheSameEpisode(t *testing.T) {
	restarting(t, func(w *world, pause func()) {
		w.stuckRollout()
		deployment := w.deployment("api", "v3", 1)
		third := w.replicaSet(deployment, 3, 1)
		w.put(deployment, third, w.failedCreate(third))
		pause()
		w.expect(settled)
	})
}

func TestStuckRolloutIsExemptedWhenThePolicyGivesWay(t *testing.T) {
	restarting(t, func(w *world, pause func()) {
		_, _, newSet, _ := w.stuckRollout()
		w.put(w.edit(w.audit("deny", 0)))
		pause()
		w.expect(settled)
		w.put(w.pod(newSet.name()+"-ddddd", newSet))
		w.expect(settled, "exempted Deployment/api")
	})
}

func TestStuckRolloutBecomesAWarning(t *testing.T) {
	restarting(t, func(w *world, pause func()) {
		_, _, newSet, _ := w.stuckRollout()
		pod := w.pod(newSet.name()+"-ddddd", newSet)
		w.put(w.edit(w.audit("warn", 0)), w.gatekeeper("WarningAdmission", "Pod", pod.name(), controller), pod)
		pause()
		w.expect(settled, "changed Deployment/api warn")
	})
}

func TestScalingToZeroEndsOnlyTheBeingStuck(t *testing.T) {
	restarting(t, func(w *world, pause func()) {
		w.stuckRollout()
		w.put(w.deployment("api", "v2", 0))
		pause()
		w.expect(settled, "changed Deployment/api deny blocked")
	})
}

func TestWhatHappenedWhileDownIsTold(t *testing.T) {
	for want, change := range map[string]func(w *world, deployment, set object){
		"fixed":   func(w *world, _, _ object) { w.redeploy(w.deployment("api", "v3", 1), 3) },
		"deleted": func(w *world, deployment, set object) { w.delete(deployment, set) },
	} {
		t.Run(want, func(t *testing.T) {
			w := newWorld(t, oneReceiver)
			deployment, _, newSet, event := w.stuckRollout()
			// This repeat is never written to the state.
			w.put(w.again(event, 1))
			w.stop()
			w.pass(time.Minute)
			change(w, deployment, newSet)
			w.put(w.refusal("Deployment", "brief"), w.refusal("Pod", "debug"))
			w.pass(time.Minute)
			w.put(w.deployment("brief", "v1", 1))
			w.pass(24 * time.Hour)
			w.start()
			w.expect(settled, want+" Deployment/api", "new Deployment/brief deny blocked", "fixed Deployment/brief", "new Pod/debug deny blocked")
		})
	}
}

func TestFirstStartPassesOverWhatIsAlreadyFixed(t *testing.T) {
	w := newWorld(t, oneReceiver)
	w.Pipeline = nil
	w.put(w.refusal("Deployment", "api"))
	w.pass(time.Minute)
	deployment := w.deployment("api", "v1", 1)
	w.put(deployment)
	w.start()
	w.expect(settled)
	w.delete(deployment)
	w.restart()
	w.expect(settled)
}

func TestRefusedCreation(t *testing.T) {
	restarting(t, func(w *world, pause func()) {
		w.put(w.audit("deny", 0), w.refusal("Deployment", "api"))
		w.expect(0, "new Deployment/api deny blocked")
		first := w.last()
		w.pass(time.Minute)
		w.put(w.audit("deny", 0))
		pause()
		w.expect(settled)
		w.put(w.deployment("api", "v1", 1))
		w.expect(settled, "fixed Deployment/api")
		pause()

		w.put(w.refusal("Deployment", "api"))
		w.expect(settled, "new Deployment/api deny blocked")
		equal(w.tb, "fingerprint", w.last().Fingerprint, first.Fingerprint)
		equal(w.tb, "a new episode", w.last().Episode != first.Episode, true)
		equal(w.tb, "sequence", w.last().Sequence, 1)
	})
}

func TestRefusalAndFixInOneSecond(t *testing.T) {
	w := newWorld(t, oneReceiver)
	w.put(w.refusal("Pod", "debug"), w.pod("debug"))
	w.expect(settled, "new Pod/debug deny blocked", "fixed Pod/debug")
}

func TestRefusedEditIsNotFixedByWhatWasThereBefore(t *testing.T) {
	restarting(t, func(w *world, pause func()) {
		_, set, _ := w.rollout("api")
		w.put(w.refusal("Deployment", "api"))
		w.expect(settled, "new Deployment/api deny blocked")
		w.put(w.deployment("api", "v1", 2), w.pod(set.name()+"-bbbbb", set))
		pause()
		w.expect(settled)
		w.put(w.deployment("api", "v2", 2))
		w.expect(settled, "fixed Deployment/api")
	})
}

func TestPodSecurityLevelThatIsLoweredIsAnExemption(t *testing.T) {
	const enforce = "pod-security.kubernetes.io/enforce"
	restarting(t, func(w *world, pause func()) {
		w.put(w.namespace("shop", enforce, "restricted"))
		deployment := w.deployment("agent", "v1", 1)
		set := w.replicaSet(deployment, 1, 1)
		w.put(deployment, set, w.event("shop", "FailedCreate", `Error creating: pods "x" is forbidden: violates PodSecurity "restricted:latest": runAsNonRoot != true`, reference(set)))
		w.expect(settled, "new Deployment/agent deny stuck")
		pause()
		w.put(w.namespace("shop", enforce, "baseline"), w.pod(set.name()+"-aaaaa", set))
		w.expect(settled, "exempted Deployment/agent")
	})
}

func TestRepeatsAreCountedAndNotTold(t *testing.T) {
	w := newWorld(t, oneReceiver)
	event := w.refusal("Pod", "debug")
	for _, more := range []int32{0, 1, 38} {
		event = w.again(event, more)
		w.put(event)
		w.pass(time.Minute)
	}
	w.expect(0, "new Pod/debug deny blocked")
	w.relist()
	row := w.Violations()[0]
	equal(t, "count", row.Count, 40)
	equal(t, "last seen", row.LastSeen, w.now.Add(-time.Minute))
	w.restart()
	equal(t, "count after a restart", w.Violations()[0].Count, 40)
}

func TestRetriesStayBoundedAndWriteNothing(t *testing.T) {
	w := newWorld(t, oneReceiver)
	_, _, set, event := w.stuckRollout()
	w.save()
	writes := w.store.writes
	for i := range 500 {
		event = w.again(event, 1)
		w.put(w.gatekeeper("FailedAdmission", "Pod", fmt.Sprintf("%s-%05d", set.name(), i), controller), event, w.audit("deny", 0))
		w.expect(time.Minute)
		w.save()
	}
	equal(t, "writes", w.store.writes, writes)
	detail, _ := w.Violation(w.last().Fingerprint)
	equal(t, "object count", detail.ObjectCount, 501)
	equal(t, "objects shown", len(detail.Objects), 10)
	equal(t, "evidence is bounded", len(detail.Evidence) < 30, true)
}

func TestNothingExpiresOrEndsWhileAWatchIsDown(t *testing.T) {
	w := newWorld(t, oneReceiver)
	w.put(w.refusal("Pod", "debug"), w.refusal("Pod", "other"), w.pod("other"))
	w.expect(0, "new Pod/debug deny blocked", "new Pod/other deny blocked")
	w.feeds["events"].Failing()
	w.expect(5 * time.Hour)
	w.feeds["events"].Watching()
	w.expect(59 * time.Second)
	w.expect(time.Hour, "fixed Pod/other")
	w.expect(time.Hour, "expired Pod/debug")
}

func TestLimits(t *testing.T) {
	w := newWorld(t, oneReceiver+"limits: {violations: 3, violations_per_namespace: 2, metric_series: 1}")
	for _, namespace := range []string{"shop", "bank"} {
		for _, name := range []string{"a", "b", "c"} {
			w.put(w.gatekeeperIn(namespace, "FailedAdmission", "Pod", namespace+"-"+name, person))
		}
	}
	w.expect(time.Second, "new Pod/bank-a deny blocked", "new Pod/shop-a deny blocked", "new Pod/shop-b deny blocked")
	equal(t, "hits of the namespace's limit", w.metric("limit_hits_total", "violations_per_namespace"), 1)
	equal(t, "hits of the whole limit", w.metric("limit_hits_total", "violations"), 2)
	equal(t, "largest series", w.metric("open_violations", "shop"), 2)
	equal(t, "folded series", w.metric("open_violations", "_other"), 1)

	w.put(w.pod("shop-a"))
	w.expect(settled, "fixed Pod/shop-a")
	w.put(w.refusal("Pod", "shop-d"))
	w.expect(0, "new Pod/shop-d deny blocked")
}

func TestKindThatIsLearntLaterMakesNoSecondViolation(t *testing.T) {
	restarting(t, func(w *world, pause func()) {
		_, set, _ := w.rollout("api")
		w.put(w.failedCreate(set))
		w.expect(settled, "new Deployment/api deny stuck")
		first := w.last()
		constraint := w.audit("deny", 0)
		w.put(constraint, w.gatekeeper("FailedAdmission", "Pod", set.name()+"-bbbbb", controller))
		pause()
		w.expect(settled)
		w.delete(constraint)
		w.expect(settled, "deleted Deployment/api")
		equal(w.tb, "fingerprint", w.last().Fingerprint, first.Fingerprint)
	})
}

func TestKindThatCannotBeReadProvesNothing(t *testing.T) {
	w := newWorld(t, oneReceiver)
	w.feeds[kindNamed("Pod").Resource].Forbidden()
	unseen := w.pod("unseen")
	w.put(w.finding(unseen))
	w.expect(settled, "new Pod/unseen warn")
	equal(t, "namespace", w.last().Namespace, decode.Meta(unseen.Object).Namespace)
}

func TestLastTryOfAReplacedReplicaSetDoesNotHoldUpTheFix(t *testing.T) {
	restarting(t, func(w *world, pause func()) {
		_, _, bad, event := w.stuckRollout()
		deployment := w.deployment("api", "v3", 1)
		good := w.replicaSet(deployment, 3, 1)
		w.put(deployment, good, w.pod(good.name()+"-aaaaa", good))
		w.put(w.again(event, 1), w.gatekeeper("FailedAdmission", "Pod", bad.name()+"-ccccc", controller))
		w.put(w.replicaSet(deployment, 2, 0))
		pause()
		w.expect(settled, "fixed Deployment/api")
	})
}
