package pipeline_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/violation-exporter/violation-exporter/exporter/internal/decode"
)

// The tests in this file are of things that look like a fix, and are none.

// withAndWithoutRestart runs a test twice: restart does nothing the first time.
func withAndWithoutRestart(t *testing.T, configText string, test func(w *world, restart func())) {
	t.Run("running", func(t *testing.T) { test(newWorld(t, configText), func() {}) })
	t.Run("restarted", func(t *testing.T) {
		w := newWorld(t, configText)
		test(w, w.restart)
	})
}

// expectEnding is expect for one ending, and checks its basis.
func (w *world) expectEnding(after time.Duration, want, basis string) {
	w.tb.Helper()
	w.expect(after, want)
	equal(w.tb, "the basis", w.last().Basis, basis)
}

func TestOnePodThatPassesDoesNotClearAnotherWhoseReportIsGone(t *testing.T) {
	withAndWithoutRestart(t, oneReceiver, func(w *world, restart func()) {
		w.put(w.kyvernoPolicy("ClusterPolicy", "", "Audit"))
		_, set, first := w.rollout("web")
		second := w.pod("web-r1-bbbbb", set)
		w.put(second)
		w.pass(2 * time.Second)
		w.put(w.report(first, "fail"), w.report(second, "fail"))
		w.expect(time.Minute, "new Deployment/web audit")

		w.delete(w.report(first, ""))
		w.put(w.report(second, "pass"))
		w.expect(5 * time.Minute)
		restart()
		w.expect(5 * time.Hour)
		w.expectEnding(2*time.Hour, "expired Deployment/web", "silent")
	})
}

func TestAnotherProducersReportIsNoPass(t *testing.T) {
	withAndWithoutRestart(t, oneReceiver+"sources: {reports: {producers: [scanner]}}", func(w *world, restart func()) {
		w.put(w.kyvernoPolicy("ClusterPolicy", "", "Audit"))
		deployment, _, _ := w.rollout("web")
		w.put(w.report(deployment, "fail"))
		w.expect(time.Minute, "new Deployment/web audit")

		w.put(w.deployment("web", "v2", 1))
		w.pass(5 * time.Second)
		w.put(w.reportWith("scan", deployment, `"source": "scanner", "policy": "hygiene", "rule": "limit", "result": "pass"`))
		w.delete(w.report(deployment, ""))
		restart()
		w.expect(5 * time.Hour)
		w.expectEnding(2*time.Hour, "expired Deployment/web", "silent")
	})
}

func TestProducerThatIsNoLongerReadFixesNothing(t *testing.T) {
	withAndWithoutRestart(t, oneReceiver+"sources: {reports: {producers: [scanner]}}", func(w *world, restart func()) {
		deployment, _, _ := w.rollout("web")
		finding := `"source": "scanner", "policy": "cve", "result": "fail", "message": "old library"`
		w.put(w.reportWith("scan", deployment, finding))
		w.expect(time.Minute, "new Deployment/web audit")

		w.configure(parse(w.tb, oneReceiver))
		w.put(w.deployment("web", "v2", 1))
		w.pass(5 * time.Second)
		w.put(w.reportWith("scan", deployment, finding))
		restart()
		w.expect(5 * time.Hour)
		w.expectEnding(2*time.Hour, "expired Deployment/web", "silent")
	})
}

func TestNothingEndsWhileAWatchIsForbidden(t *testing.T) {
	for _, kind := range []string{"Deployment", "PolicyReport", "ClusterPolicy"} {
		t.Run(kind, func(t *testing.T) {
			w := newWorld(t, oneReceiver)
			w.put(w.kyvernoPolicy("ClusterPolicy", "", "Audit"))
			deployment, _, _ := w.rollout("web")
			w.put(w.report(deployment, "fail"))
			w.expect(time.Minute, "new Deployment/web audit")

			w.put(w.deployment("web", "v2", 1))
			w.pass(5 * time.Second)
			w.put(w.report(deployment, "pass"))
			feed := w.feeds[kindNamed(kind).Resource]
			feed.Forbidden()
			w.expect(24 * time.Hour)

			w.relist()
			feed.Watching()
			w.expectEnding(2*time.Minute, "fixed Deployment/web", "passed")
		})
	}
}

func TestResultsThatAreNoPass(t *testing.T) {
	const (
		classic = `"source": "kyverno", "policy": "hygiene", "rule": "limit", `
		cel     = `"source": "KyvernoValidatingPolicy", "policy": "hygiene", `
	)
	for name, c := range map[string]struct{ policyKind, before, after, ending, basis, exception string }{
		"a CEL policy errors":          {"ValidatingPolicy", cel, cel + `"rule": "evaluation", "result": "error"`, "expired", "silent", ""},
		"its match errors":             {"ValidatingPolicy", cel, cel + `"rule": "match", "result": "error"`, "expired", "silent", ""},
		"an exception shows as a pass": {"ValidatingPolicy", cel, cel + `"rule": "exception", "result": "pass", "properties": {"exceptions": "legacy"}`, "exempted", "exception", "legacy"},
		"an exception shows as a skip": {"ClusterPolicy", classic, classic + `"result": "skip", "properties": {"exceptions": "legacy"}`, "exempted", "exception", "legacy"},
		"a rule errors":                {"ClusterPolicy", classic, classic + `"result": "error"`, "expired", "silent", ""},
		"an edit is no worse":          {"ClusterPolicy", classic, classic + `"result": "skip", "message": "skipping modified resource as validation results have not changed"`, "expired", "silent", ""},
	} {
		t.Run(name, func(t *testing.T) {
			withAndWithoutRestart(t, oneReceiver, func(w *world, restart func()) {
				w.put(w.kyvernoPolicy(c.policyKind, "", "Audit"))
				deployment, _, _ := w.rollout("web")
				w.put(w.reportWith("web", deployment, c.before+`"result": "fail", "message": "no limit"`))
				w.expect(time.Minute, "new Deployment/web audit")

				w.put(w.deployment("web", "v2", 1))
				w.pass(5 * time.Second)
				w.put(w.reportWith("web", deployment, c.after))
				restart()
				w.expectEnding(7*time.Hour, c.ending+" Deployment/web", c.basis)
				equal(w.tb, "the exception", w.last().Exception, c.exception)
			})
		})
	}
}

func TestResultThatScansLeaveBehindEnds(t *testing.T) {
	withAndWithoutRestart(t, oneReceiver, func(w *world, restart func()) {
		w.put(w.kyvernoPolicy("ClusterPolicy", "", "Audit"))
		left, _, _ := w.rollout("left")
		scanned, _, _ := w.rollout("scanned")
		w.put(w.report(left, "fail"), w.report(scanned, "fail"))
		w.expect(time.Minute, "new Deployment/left audit", "new Deployment/scanned audit")

		// The policy stops matching one of them, whose result stays as it is.
		w.put(w.kyvernoPolicy("ClusterPolicy", "", "Audit"))
		for range 2 {
			w.expect(time.Hour)
			w.put(w.report(scanned, "fail"))
		}
		restart()
		w.pass(time.Hour)
		w.put(w.report(scanned, "fail"))
		w.expectEnding(time.Hour, "exempted Deployment/left", "out-of-scope")
		restart()
		w.expect(12 * time.Hour)
	})
}

func TestOneCleanAuditIsNotEnoughIfNothingChanged(t *testing.T) {
	withAndWithoutRestart(t, oneReceiver, func(w *world, restart func()) {
		w.put(w.audit("warn", 0))
		deployment, _, _ := w.rollout("web")
		audit := func(listed ...object) {
			w.put(w.audit("warn", len(listed), listed...))
			restart()
		}
		audit(deployment)
		w.expect(5*time.Minute, "new Deployment/web warn")
		audit()
		w.expect(5 * time.Minute)
		audit(deployment)
		w.expect(5 * time.Minute)
		audit()
		w.expect(5 * time.Minute)
		audit()
		w.expectEnding(5*time.Minute, "exempted Deployment/web", "workload-unchanged")
	})
}

func TestAuditsOfAConstraintThatIsNotLoadedEndNothing(t *testing.T) {
	w := newWorld(t, oneReceiver)
	w.put(w.audit("warn", 0))
	deployment, _, _ := w.rollout("web")
	w.put(w.audit("warn", 1, deployment))
	w.expect(time.Minute, "new Deployment/web warn")

	w.put(w.deployment("web", "v2", 1))
	for range 3 {
		w.pass(time.Minute)
		w.put(w.custom("Limits", *decode.Meta(w.objects[constraintKey].Object), fmt.Sprintf(
			`{"spec": {"enforcementAction": "warn"}, "status": {"auditTimestamp": %q, "totalViolations": 0, "byPod": [{"enforced": false, "operations": ["audit"]}]}}`,
			w.now.Format(time.RFC3339))))
	}
	w.expect(time.Hour)
	w.put(w.audit("warn", 0))
	w.expectEnding(2*time.Minute, "fixed Deployment/web", "audit-clean")
}

// An ExpansionTemplate can have Gatekeeper warn of a Deployment, and still refuse its Pods.
func TestWarningOfADeploymentDoesNotClearItsPodsRefusal(t *testing.T) {
	withAndWithoutRestart(t, oneReceiver, func(w *world, restart func()) {
		w.put(w.audit("deny", 0))
		w.pass(2 * time.Second)
		deployment := w.deployment("web", "v1", 1)
		set := w.replicaSet(deployment, 1, 1)
		w.put(deployment, set, w.failedCreate(set))
		w.expect(time.Minute, "new Deployment/web deny stuck")

		w.put(w.deployment("web", "v1", 1), w.gatekeeper("WarningAdmission", "Deployment", "web", person))
		restart()
		w.expect(24 * time.Hour)
	})
}

func TestEditThatIsStillRefusedStaysStuck(t *testing.T) {
	for name, answer := range map[string]string{
		"and the Event is throttled": "",
		"by a policy that comes first": `Error creating: pods "db-0" is forbidden: ` +
			`ValidatingAdmissionPolicy 'earlier' with binding 'all' denied request: no`,
	} {
		t.Run(name, func(t *testing.T) {
			withAndWithoutRestart(t, oneReceiver, func(w *world, restart func()) {
				w.put(w.audit("deny", 0))
				w.pass(2 * time.Second)
				set := w.podSet("StatefulSet", "db", 1, 1)
				w.put(set, w.failedCreate(set))
				w.expect(time.Minute, "new StatefulSet/db deny stuck")

				w.put(w.podSet("StatefulSet", "db", 2, 1))
				if answer != "" {
					w.put(w.event("shop", "FailedCreate", answer, reference(set)))
					w.expect(time.Minute, "new StatefulSet/db deny stuck")
				}
				w.put(w.audit("deny", 0))
				restart()
				w.expect(24 * time.Hour)
			})
		})
	}
}

func TestAdmissionAfterAnExceptionIsNoFix(t *testing.T) {
	for _, namespaces := range []string{"shop", "sh*"} {
		withAndWithoutRestart(t, oneReceiver, func(w *world, restart func()) {
			w.put(w.kyvernoPolicy("ClusterPolicy", "", "Enforce"))
			w.pass(2 * time.Second)
			w.put(w.event("shop", "FailedCreate", "Error creating: "+kyvernoModel{}.refuse(nil, nil, ""), reference(w.stuckSet("db"))))
			w.expect(time.Minute, "new StatefulSet/db deny stuck")

			w.put(w.policyException(namespaces))
			edited := w.podSet("StatefulSet", "db", 2, 1)
			w.put(edited)
			w.pass(2 * time.Second)
			w.put(w.revisionPod("db-0", edited, 2))
			restart()
			w.expectEnding(2*time.Minute, "exempted StatefulSet/db", "possible-exception")
			equal(w.tb, "the exception", w.last().Exception, "platform/legacy")
		})
	}
}

func TestAdmissionAfterThePolicyWentUnseenIsNoFix(t *testing.T) {
	withAndWithoutRestart(t, oneReceiver, func(w *world, restart func()) {
		w.put(w.event("shop", "FailedCreate", "Error creating: "+kyvernoModel{}.refuse(nil, nil, ""), reference(w.stuckSet("db"))))
		w.expect(time.Minute, "new StatefulSet/db deny stuck")

		w.editAndAdmit("db")
		restart()
		w.expectEnding(2*time.Minute, "deleted StatefulSet/db", "policy-deleted")
	})
}

func TestOldRefusalIsNotAboutTheNewPodOfThatName(t *testing.T) {
	withAndWithoutRestart(t, oneReceiver, func(w *world, restart func()) {
		w.put(w.audit("deny", 0))
		w.pass(2 * time.Second)
		w.stuckSet("db")
		w.put(w.gatekeeper("FailedAdmission", "Pod", "db-0", "system:serviceaccount:kube-system:statefulset-controller"))
		w.expect(time.Minute, "new StatefulSet/db deny stuck")

		w.editAndAdmit("db")
		restart()
		w.expectEnding(2*time.Minute, "fixed StatefulSet/db", "admitted")
	})
}

func TestOlderRunThatPassesIsNoFixWhenTheFaultyOneIsDeleted(t *testing.T) {
	withAndWithoutRestart(t, oneReceiver, func(w *world, restart func()) {
		cron := w.cronJob("report", "v1")
		good := w.jobOf(cron, 1, "v1")
		goodPod := w.pod("report-1-aaaaa", good)
		w.put(w.kyvernoPolicy("ClusterPolicy", "", "Audit"), cron, good, goodPod)
		w.pass(time.Minute)
		cron = w.cronJob("report", "v2")
		bad := w.jobOf(cron, 2, "v2")
		badPod := w.pod("report-2-aaaaa", bad)
		w.put(cron, bad, badPod, w.report(badPod, "fail"))
		w.expect(time.Minute, "new CronJob/report audit")

		w.delete(w.report(badPod, ""), badPod, bad)
		w.put(w.report(goodPod, "pass"))
		restart()
		w.expect(time.Hour)
	})
}

func TestAdmissionIsNoFixOnceThePolicyTurnsOutToHaveChanged(t *testing.T) {
	withAndWithoutRestart(t, oneReceiver, func(w *world, restart func()) {
		w.put(w.kyvernoPolicy("ClusterPolicy", "", "Enforce"))
		w.pass(2 * time.Second)
		w.put(w.event("shop", "FailedCreate", "Error creating: "+kyvernoModel{}.refuse(nil, nil, ""), reference(w.stuckSet("db"))))
		w.expect(time.Minute, "new StatefulSet/db deny stuck")

		late := w.kyvernoPolicy("ClusterPolicy", "", "Audit")
		pod := w.editAndAdmit("db")
		w.pass(2 * time.Second)
		w.delete(pod)
		w.put(late)
		restart()
		w.expect(time.Hour)
	})
}

// editAndAdmit gives a StatefulSet its second revision, and returns the Pod that is then admitted.
func (w *world) editAndAdmit(name string) object {
	edited := w.podSet("StatefulSet", name, 2, 1)
	w.put(edited)
	w.pass(2 * time.Second)
	pod := w.revisionPod(name+"-0", edited, 2)
	w.put(pod)
	return pod
}

func (w *world) stuckSet(name string) object {
	set := w.podSet("StatefulSet", name, 1, 1)
	w.put(set)
	return set
}

func TestNamespaceThatTheConfigExcludesIsExempted(t *testing.T) {
	for namespace, want := range map[string][]string{"gatekeeper-system": {"exempted Deployment/web"}, "shop": nil} {
		t.Run("a Config in "+namespace, func(t *testing.T) {
			w := newWorld(t, oneReceiver)
			w.put(w.audit("warn", 0))
			deployment, _, _ := w.rollout("web")
			w.put(w.audit("warn", 1, deployment))
			w.expect(time.Minute, "new Deployment/web warn")

			// The audit's list is cut off, so only the Config speaks.
			w.put(w.gatekeeperConfig(namespace, "sho*"), w.audit("warn", 30))
			w.expect(time.Hour, want...)
		})
	}
}
