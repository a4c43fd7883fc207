package pipeline_test

import (
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"

	"github.com/violation-exporter/violation-exporter/exporter/internal/decode"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

func TestFindingSurvivesARolloutThatDoesNotFixIt(t *testing.T) {
	restarting(t, func(w *world, pause func()) {
		_, _, pod := w.rollout("api")
		w.put(w.audit("warn", 1, pod))
		w.expect(settled, "new Deployment/api warn")

		// The audit begins before the new Pod exists, and ends after the old one is gone.
		clean := w.audit("warn", 0)
		w.pass(time.Second)
		deployment := w.deployment("api", "v2", 1)
		set := w.replicaSet(deployment, 2, 1)
		next := w.pod(set.name()+"-bbbbb", set)
		w.put(deployment, set, next, w.replicaSet(deployment, 1, 0))
		w.delete(pod)
		w.put(clean)
		pause()
		w.expect(settled)
		w.put(w.audit("warn", 1, next))
		w.expect(settled)
		pause()
		w.redeploy(w.deployment("api", "v3", 1), 3)
		w.put(w.audit("warn", 0))
		w.expect(settled, "fixed Deployment/api")
	})
}

func TestCutOffListIsNoEvidence(t *testing.T) {
	restarting(t, func(w *world, pause func()) {
		a, b, c := w.pod("a"), w.pod("b"), w.pod("c")
		w.put(a, b, c)
		w.pass(time.Minute)
		w.put(w.audit("warn", 5, a), w.finding(c))
		w.expect(settled, "new Pod/a warn", "new Pod/c warn")
		equal(w.tb, "unnamed", w.metric("unnamed_violations"), 3)
		w.put(w.audit("warn", 5, b))
		pause()
		w.expect(5*time.Hour, "new Pod/b warn")
		w.expect(100*time.Hour, "expired Pod/a", "expired Pod/c")
		w.put(w.audit("warn", 2, a, b))
		w.expect(settled, "new Pod/a warn")
	})
}

func TestEngineRestartDoesNotFlap(t *testing.T) {
	w := newWorld(t, oneReceiver)
	_, _, pod := w.rollout("api")
	w.put(w.audit("warn", 1, pod), w.kyvernoPolicy("ClusterPolicy", "", "Audit"), w.report(pod, "fail"))
	w.pass(settled)
	w.checked = len(w.heard)
	w.put(w.audit("warn", 0))
	w.delete(w.report(pod, "fail"))
	w.expect(30 * time.Second)
	w.put(w.audit("warn", 1, pod))
	w.expect(settled)
	w.put(w.report(pod, "fail"))
	w.expect(100 * time.Hour)
	equal(t, "open", w.metric("open_violations"), 2)
}

func TestOldEventThatALaterAuditDroppedIsNoNews(t *testing.T) {
	w := stoppedWorld(t, parse(t, oneReceiver))
	w.put(w.namespace("shop"), w.audit("warn", 0))
	deployment, _, _ := w.rollout("web")
	w.pass(time.Minute)
	w.put(w.finding(deployment))
	w.pass(time.Minute)
	w.put(w.deployment("web", "v2", 1))
	w.pass(time.Minute)
	w.put(w.audit("warn", 0))
	w.start()
	w.expect(settled)

	w.put(w.audit("warn", 1, deployment))
	w.expect(settled, "new Deployment/web warn")
}

func TestFindingOfADeletedPodIsNotAboutTheNextOfItsName(t *testing.T) {
	w := newWorld(t, oneReceiver)
	w.put(w.audit("warn", 1, w.pod("db-0")))
	w.pass(time.Minute)
	set := w.podSet("StatefulSet", "db", 1, 1)
	w.put(set, w.revisionPod("db-0", set, 1))
	w.expect(settled)

	w.put(w.audit("warn", 1, w.pod("db-0")))
	w.expect(settled, "new StatefulSet/db warn")
}

func TestEditThatOnlyRemovesAFieldIsAFix(t *testing.T) {
	w := newWorld(t, oneReceiver)
	w.put(w.kyvernoPolicy("ClusterPolicy", "", "Audit"))
	deployment, _, _ := w.rollout("web")
	w.pass(time.Minute)
	w.put(w.report(deployment, "fail"))
	w.expect(time.Minute, "new Deployment/web audit")

	// The API server records no time for such an edit.
	edited := w.deployment("web", "v2", 1)
	decode.Meta(edited.Object).ManagedFields = decode.Meta(deployment.Object).ManagedFields
	w.put(edited)
	w.pass(5 * time.Second)
	w.put(w.report(edited, "pass"))
	w.expect(settled, "fixed Deployment/web")
}

func TestCronJobBetweenRuns(t *testing.T) {
	restarting(t, func(w *world, pause func()) {
		cron := w.cronJob("report", "v1")
		w.put(cron, w.audit("warn", 0))
		run := func(n int, violates bool, kept time.Duration) {
			job := w.job(cron, n, false)
			pod := w.pod(job.name()+"-aaaaa", job)
			w.put(job, pod)
			w.pass(10 * time.Second)
			if violates {
				w.put(w.audit("warn", 1, pod))
			} else {
				w.put(w.audit("warn", 0))
			}
			w.pass(kept)
			w.delete(pod, job)
			w.pass(10 * time.Second)
			w.put(w.audit("warn", 0))
			w.pass(settled)
			pause()
		}
		for n := range 40 {
			run(n, true, 10*time.Second)
		}
		w.expect(settled, "new CronJob/report warn")
		w.put(w.cronJob("report", "v2"))
		// The audit may have left this Pod out because it was gone, and its watch late.
		run(40, false, 10*time.Second)
		w.expect(settled)
		run(41, false, settled)
		w.expect(settled, "fixed CronJob/report")
	})
}

func TestOldRunsThatAreStillReportedAreHistory(t *testing.T) {
	restarting(t, func(w *world, pause func()) {
		cron := w.cronJob("report", "v1")
		job := w.job(cron, 1, true)
		pod := w.pod(job.name()+"-aaaaa", job)
		w.put(w.kyvernoPolicy("ClusterPolicy", "", "Audit"), cron, job, pod, w.report(job, "fail"), w.report(pod, "fail"))
		w.expect(settled, "new CronJob/report audit")
		next := w.job(cron, 2, false)
		nextPod := w.pod(next.name()+"-bbbbb", next)
		w.put(w.cronJob("report", "v2"), next, nextPod)
		pause()
		w.expect(settled)
		w.put(w.report(next, "pass"), w.report(nextPod, "pass"))
		w.expect(settled, "fixed CronJob/report")
		w.put(w.report(job, "fail"), w.kyvernoFinding(pod))
		pause()
		w.expect(settled)
	})
}

func TestReportClearsOnlyItsOwnObject(t *testing.T) {
	restarting(t, func(w *world, pause func()) {
		deployment, _, pod := w.rollout("api")
		w.put(w.kyvernoPolicy("ClusterPolicy", "", "Audit"), w.report(deployment, "fail"), w.report(pod, "fail"))
		w.expect(settled, "new Deployment/api audit")
		deployment = w.deployment("api", "v2", 1)
		w.put(deployment, w.report(deployment, "pass"))
		pause()
		w.expect(100 * time.Hour)
		w.put(w.report(w.redeploy(deployment, 2), "pass"))
		w.expect(settled, "fixed Deployment/api")
	})
}

func TestHowAFindingEnds(t *testing.T) {
	for name, c := range map[string]struct {
		change func(w *world, policy, subject object)
		after  time.Duration
		want   string
	}{
		"is edited and passes": {func(w *world, _, o object) {
			if o.kind.Name == "Pod" {
				w.put(w.pod("x"))
			}
			w.put(w.report(o, "pass"))
		}, settled, "fixed"},
		"is not named":            {func(w *world, _, o object) { w.put(w.report(o, "")) }, 7 * time.Hour, "expired"},
		"is skipped":              {func(w *world, _, o object) { w.put(w.report(o, "skip")) }, settled, "exempted"},
		"cannot be told":          {func(w *world, _, o object) { w.put(w.report(o, "error")) }, 7 * time.Hour, "expired"},
		"loses its report":        {func(w *world, _, o object) { w.delete(w.report(o, "fail")) }, 7 * time.Hour, "expired"},
		"passes a changed policy": {func(w *world, policy, o object) { w.put(w.edit(policy), w.report(o, "pass")) }, settled, "exempted"},
		"is left out by a changed policy": {func(w *world, policy, o object) {
			w.put(w.edit(policy))
			w.delete(w.report(o, "fail"))
		}, settled, "exempted"},
		"loses its policy":    {func(w *world, policy, _ object) { w.delete(policy) }, settled, "deleted"},
		"loses its namespace": {func(w *world, _, _ object) { w.delete(w.namespace("shop")) }, settled, "deleted"},
	} {
		for _, kind := range []string{"Pod", "ConfigMap"} {
			t.Run(kind+" "+name, func(t *testing.T) {
				restarting(t, func(w *world, pause func()) {
					policy, subject := w.kyvernoPolicy("ClusterPolicy", "", "Audit"), w.uncached(kind, "x")
					w.put(policy)
					if kind == "Pod" {
						subject = w.pod("x")
						w.put(subject)
					}
					w.put(w.kyvernoFinding(subject), w.report(subject, "fail"))
					w.expect(settled, "new "+kind+"/x audit")
					pause()
					c.change(w, policy, subject)
					w.expect(c.after, c.want+" "+kind+"/x")
					pause()
					w.expect(settled)
				})
			})
		}
	}
}

func TestReportThatLagsDoesNotClearANewerEvent(t *testing.T) {
	restarting(t, func(w *world, pause func()) {
		pod := w.pod("x")
		w.put(pod, w.report(pod, "pass"))
		w.pass(time.Minute)
		w.put(w.kyvernoFinding(pod))
		pause()
		w.expect(settled, "new Pod/x audit")
	})
}

func TestAuditSaysNothingOfWhatWasNeverAdmitted(t *testing.T) {
	restarting(t, func(w *world, pause func()) {
		w.put(w.audit("warn", 0), w.gatekeeper("WarningAdmission", "Deployment", "api", person), w.gatekeeper("WarningAdmission", "Service", "edge", person))
		w.expect(settled, "new Deployment/api warn", "new Service/edge warn")
		w.put(w.audit("warn", 0))
		pause()
		w.expect(settled)
		w.put(w.deployment("api", "v1", 1))
		w.pass(time.Minute)
		w.put(w.audit("warn", 0))
		w.expect(settled, "fixed Deployment/api")
	})
}

func TestActionFollowsTheConstraint(t *testing.T) {
	restarting(t, func(w *world, pause func()) {
		_, _, pod := w.rollout("api")
		w.put(w.audit("warn", 1, pod), w.gatekeeper("WarningAdmission", "Pod", pod.name(), controller))
		w.expect(settled, "new Deployment/api warn")
		w.put(w.edit(w.audit("warn", 1, pod)))
		w.pass(time.Minute)
		w.put(w.audit("dryrun", 1, pod))
		pause()
		w.expect(settled, "changed Deployment/api dryrun")
		equal(w.tb, "severity", w.last().Severity, violation.Info)
		w.put(w.edit(w.audit("dryrun", 1, pod)))
		w.pass(time.Minute)
		w.put(w.audit("deny", 1, pod))
		w.expect(0, "changed Deployment/api deny")
	})
}

func TestAuditThatChangesNothingSendsAndWritesNothing(t *testing.T) {
	w := newWorld(t, oneReceiver)
	_, _, pod := w.rollout("api")
	event := w.finding(pod)
	w.put(w.audit("warn", 1, pod), event)
	w.expect(settled, "new Deployment/api warn")
	w.save()
	writes := w.store.writes
	for range 20 {
		event = w.again(event, 1)
		w.put(event, w.audit("warn", 1, pod))
		w.relist()
		w.expect(time.Minute)
		w.restart()
	}
	equal(t, "writes", w.store.writes, writes)
}

func TestSeverityAndRunbookComeOnlyFromClusterPolicies(t *testing.T) {
	const runbook = "https://wiki.example.com/limits"
	for _, c := range []struct {
		kind, namespace, runbook string
		severity                 violation.Severity
	}{{"ClusterPolicy", "", runbook, violation.Critical}, {"Policy", "shop", "", violation.Warning}} {
		w := newWorld(t, oneReceiver)
		pod := w.pod("x")
		w.put(w.edit(w.kyvernoPolicy(c.kind, c.namespace, "Audit"), "violation-exporter/severity", "critical", "violation-exporter/runbook", runbook))
		w.put(pod, w.report(pod, "fail"))
		w.expect(settled, "new Pod/x audit")
		equal(t, "kind", w.last().PolicyKind, c.kind)
		equal(t, c.kind+"'s severity", w.last().Severity, c.severity)
		equal(t, c.kind+"'s runbook", w.last().Runbook, c.runbook)
	}
}

func TestLongMessageIsShortenedVisibly(t *testing.T) {
	w := newWorld(t, oneReceiver)
	event := w.refusal("Pod", "x")
	event.Object.(*corev1.Event).Message += "\xff" + strings.Repeat("制限がありません", 625)
	w.put(event)
	w.expect(0, "new Pod/x deny blocked")
	message := w.last().Messages[0]
	if len(message) > 4096 || len(message) < 4090 || !utf8.ValidString(message) || !strings.HasSuffix(message, "…") {
		t.Errorf("the message has %d bytes, and ends in %q", len(message), message[len(message)-10:])
	}
	w.restart()
	detail, _ := w.Violation(w.last().Fingerprint)
	equal(t, "messages after a restart", strings.Join(detail.Messages, "|"), message)
}

func TestOwnerThatComesLateTakesTheViolationOver(t *testing.T) {
	w := newWorld(t, oneReceiver)
	deployment := w.deployment("api", "v1", 1)
	set := w.replicaSet(deployment, 1, 1)
	w.put(set, w.report(set, "fail"))
	w.expect(settled, "new ReplicaSet/api-r1 audit")
	w.put(deployment)
	w.expect(100*time.Hour, "new Deployment/api audit", "expired ReplicaSet/api-r1")
}

func TestEnforcingAPolicyIsAChangeAndTakesNoCreditForAFix(t *testing.T) {
	w := newWorld(t, oneReceiver)
	settings := w.uncached("ConfigMap", "settings")
	w.put(w.kyvernoPolicy("ClusterPolicy", "", "Audit"), w.report(settings, "fail"))
	w.expect(settled, "new ConfigMap/settings audit")
	w.put(w.kyvernoPolicy("ClusterPolicy", "", "Enforce"))
	w.expect(time.Minute, "changed ConfigMap/settings audit")
	equal(t, "enforced", w.last().Enforced, true)
	w.put(w.report(settings, "fail"))
	w.expect(100 * time.Hour)
	w.put(w.report(settings, "pass"))
	w.expect(settled, "fixed ConfigMap/settings")
}
