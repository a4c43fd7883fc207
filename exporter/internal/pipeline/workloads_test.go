package pipeline_test

import (
	"fmt"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
)

func TestOldRunThatKeepsTryingKeepsACronJobStuck(t *testing.T) {
	restarting(t, func(w *world, pause func()) {
		cron := w.cronJob("report", "v1")
		first := w.job(cron, 1, false)
		event := w.failedCreate(first)
		w.put(w.audit("deny", 0), cron, first, event)
		w.expect(settled, "new CronJob/report deny stuck")
		w.put(w.cronJob("report", "v2"))
		for run := 2; run < 6; run++ {
			event = w.again(event, 5)
			w.put(event)
			w.expect(settled)
			job := w.job(cron, run, false)
			w.put(job, w.pod(job.name()+"-aaaaa", job))
			pause()
			w.expect(settled)
		}
		w.delete(first)
		w.expect(settled, "fixed CronJob/report")
	})
}

func TestDailyCronJobStaysOneEpisode(t *testing.T) {
	w := newWorld(t, oneReceiver)
	cron := w.cronJob("report", "v1")
	w.put(w.kyvernoPolicy("ClusterPolicy", "", "Audit"), cron)
	for run := range 3 {
		job := w.job(cron, run, false)
		pod := w.pod(job.name()+"-aaaaa", job)
		w.put(job, pod)
		w.pass(10 * time.Second)
		w.put(w.report(pod, "fail"), w.job(cron, run, true))
		w.pass(24 * time.Hour)
	}
	w.expect(0, "new CronJob/report audit")
}

func TestWarningsOfPodsThatAreNotThereDoNotHoldUpAFix(t *testing.T) {
	restarting(t, func(w *world, pause func()) {
		_, set, pod := w.rollout("api")
		w.put(w.audit("warn", 1, pod))
		for _, name := range []string{set.name() + "-zzzzz", pod.name()} {
			w.put(w.gatekeeper("WarningAdmission", "Pod", name, controller))
		}
		w.expect(settled, "new Deployment/api warn")
		deployment := w.deployment("api", "v2", 1)
		next := w.replicaSet(deployment, 2, 1)
		w.put(deployment, next, w.pod(next.name()+"-bbbbb", next), w.replicaSet(deployment, 1, 0))
		w.delete(pod)
		pause()
		w.pass(time.Minute)
		w.put(w.audit("warn", 0))
		w.expect(settled, "fixed Deployment/api")
	})
}

func TestOldPodOfADaemonSetIsNoWitness(t *testing.T) {
	w := newWorld(t, oneReceiver)
	agent := func(image string) object {
		return object{kindNamed("DaemonSet"), &appsv1.DaemonSet{ObjectMeta: w.meta("DaemonSet", "shop", "agent"), Spec: appsv1.DaemonSetSpec{Template: template(image)}}}
	}
	set := agent("v1")
	old := w.pod("agent-aaaaa", set)
	w.put(w.kyvernoPolicy("ClusterPolicy", "", "Audit"), set, old, w.report(old, "pass"))
	w.pass(time.Hour)
	bad := w.pod("agent-bbbbb", set)
	w.put(agent("v2"), bad, w.report(bad, "fail"))
	w.expect(settled, "new DaemonSet/agent audit")
	w.delete(bad, w.report(bad, "fail"))
	w.expect(settled)
	good := w.pod("agent-ccccc", set)
	w.put(agent("v3"), good, w.report(good, "pass"))
	w.expect(settled, "fixed DaemonSet/agent")
}

func TestConstraintThatIsReinstalledEndsNothing(t *testing.T) {
	w := newWorld(t, oneReceiver)
	_, _, pod := w.rollout("api")
	constraint := w.audit("warn", 1, pod)
	w.put(constraint)
	w.expect(settled, "new Deployment/api warn")
	w.delete(constraint)
	w.pass(2 * time.Second)
	w.put(w.custom("Limits", w.meta("Limits", "", "memory"), `{"spec": {"enforcementAction": "warn"}}`))
	w.pass(80 * time.Second)
	w.put(w.audit("warn", 1, pod))
	w.expect(settled)
}

func TestNamespaceThatOptsOutIsExempted(t *testing.T) {
	w := newWorld(t, oneReceiver)
	_, _, pod := w.rollout("api")
	w.put(w.audit("warn", 1, pod))
	w.expect(settled, "new Deployment/api warn")
	w.put(w.namespace("shop", "team", "a", "policy", "off"))
	w.pass(time.Minute)
	w.put(w.audit("warn", 0))
	w.expect(settled, "exempted Deployment/api")
}

func TestDeletedNamespaceCanBeRefused(t *testing.T) {
	w := newWorld(t, oneReceiver)
	w.put(w.gatekeeperIn("", "AuditViolation", "Namespace", "shop", ""))
	w.delete(w.namespace("shop"))
	w.expect(settled, "new Namespace/shop warn", "deleted Namespace/shop")
	w.put(w.gatekeeperIn("", "FailedAdmission", "Namespace", "shop", person))
	w.expect(settled, "new Namespace/shop deny blocked")
}

func TestRescanClearsAnEventThatTheReportNeverListed(t *testing.T) {
	w := newWorld(t, oneReceiver)
	_, _, pod := w.rollout("api")
	w.put(w.report(pod, "pass"), w.kyvernoFinding(pod))
	w.expect(settled, "new Deployment/api audit")
	w.put(w.report(pod, "pass"))
	w.expect(settled, "exempted Deployment/api")
}

func TestOneTenantCannotPushOutAnothersRememberedEndings(t *testing.T) {
	w := newWorld(t, oneReceiver+"limits: {violations: 10, violations_per_namespace: 2}")
	w.put(w.gatekeeperIn("bank", "FailedAdmission", "Service", "pay", person))
	w.expect(3*time.Hour, "new Service/pay deny blocked", "expired Service/pay")
	for i := range 12 {
		event := w.refusal("Pod", fmt.Sprint("churn-", i))
		w.put(event, w.pod(fmt.Sprint("churn-", i)))
		w.pass(2 * time.Minute)
		w.delete(event)
	}
	equal(t, "notifications of the churn", len(w.heard)-w.checked, 24)
	w.checked = len(w.heard)
	w.restart()
	w.expect(settled)
}
