package pipeline_test

import (
	"context"
	"errors"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// writeAheadWorld has the daemon's order of saves and sends. Only a call of save saves.
func writeAheadWorld(t *testing.T) *world {
	w := newWorld(t, oneReceiver)
	w.put(w.kyvernoPolicy("ClusterPolicy", "", "Audit"))
	w.save()
	w.WriteAhead()
	w.Start()
	return w
}

// crash loses all that has happened since the last save.
func (w *world) crash() {
	w.Pipeline = nil
	w.pass(5 * time.Second)
}

func TestBeginningThatWasToldJustBeforeACrashGetsItsEnding(t *testing.T) {
	w := writeAheadWorld(t)
	deployment, _, _ := w.rollout("api")
	w.put(w.report(deployment, "fail"))
	w.expect(time.Second)
	contains(t, w.delivery().Why, "saved")
	w.save()
	w.expect(0, "new Deployment/api audit")
	told := w.last()

	w.crash()
	w.put(w.report(w.edited(deployment), "pass"))
	w.start()
	w.expect(0, "new Deployment/api audit")
	equal(t, "the repeat's ID", w.last().ID, told.ID)
	w.expect(settled, "fixed Deployment/api")
}

func TestEndingThatWasToldJustBeforeACrashIsFollowedByTheNextBeginning(t *testing.T) {
	w := writeAheadWorld(t)
	deployment, _, _ := w.rollout("api")
	w.put(w.report(deployment, "fail"))
	w.expect(5*time.Second, "new Deployment/api audit")
	w.put(w.report(w.edited(deployment), "pass"))
	w.expect(time.Minute)
	w.save()
	w.expect(0, "fixed Deployment/api")

	w.crash()
	w.put(w.report(deployment, "fail"))
	w.start()
	w.expect(settled, "fixed Deployment/api", "new Deployment/api audit")
}

// edited gives a Deployment a new image.
func (w *world) edited(deployment object) object {
	edited := w.deployment(deployment.name(), "edited", 1)
	w.put(edited)
	return edited
}

func TestRefusedCreationWaitsForNoSaveAndStillGetsItsEnding(t *testing.T) {
	w := writeAheadWorld(t)
	w.put(w.refusal("Deployment", "api"))
	w.expect(0, "new Deployment/api deny blocked")
	told := w.last()
	w.crash()
	w.rollout("api")
	w.start()
	w.expect(settled, "new Deployment/api deny blocked", "fixed Deployment/api")
	equal(t, "episode", w.last().Episode, told.Episode)
}

func TestWriteAheadDelaysLittleWhenTheStoreIsSlowOrFailing(t *testing.T) {
	w := writeAheadWorld(t)
	begin := func(name string) { w.put(w.pod(name), w.finding(w.pod(name))) }
	begin("slow")
	w.expect(2*time.Second - 1)
	w.expect(1, "new Pod/slow warn")

	begin("failed")
	w.store.fault = errors.New("no space left")
	if err := w.Save(context.Background()); err == nil {
		t.Fatal("the save did not fail")
	}
	begin("later")
	w.expect(0, "new Pod/failed warn", "new Pod/later warn")

	w.store.fault = nil
	w.save()
	begin("stopping")
	w.expect(0)
	w.Hurry()
	w.expect(0, "new Pod/stopping warn")
}

func TestWorkloadThatIsDeletedDuringAFailoverEndsAsDeleted(t *testing.T) {
	for _, reason := range []string{"FailedAdmission", "WarningAdmission"} {
		t.Run(reason, func(t *testing.T) {
			w := newWorld(t, oneReceiver)
			deployment, set, pod := w.rollout("api")
			event := w.gatekeeper(reason, "Deployment", "api", person)
			w.put(event)
			w.pass(settled)
			w.save()
			// A repeat is not worth a write, so the next leader takes it for news.
			w.put(w.again(event, 1))
			w.checked = len(w.heard)
			w.crash()
			w.delete(deployment, set, pod)
			w.start()
			w.expect(settled, "deleted Deployment/api")
		})
	}
}

func TestWorkloadThatOffendsAndIsDeletedDuringAFailoverIsNotAnnounced(t *testing.T) {
	for name, offend := range map[string]func(w *world, deployment, set object) object{
		"finding": func(w *world, deployment, _ object) object { return w.finding(deployment) },
		"warning": func(w *world, _, _ object) object {
			return w.gatekeeper("WarningAdmission", "Deployment", "api", person)
		},
		"stuck": func(w *world, _, set object) object { return w.failedCreate(set) },
		"refused edit": func(w *world, deployment, _ object) object {
			// With --admission-events-involved-namespace, Gatekeeper names the stored object.
			about := reference(deployment)
			about.ResourceVersion = "7"
			return w.event("shop", "FailedAdmission", "Resource Namespace: shop, Constraint: memory, Message: no limit", about)
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, oneReceiver)
			deployment, set, pod := w.rollout("api")
			w.save()
			w.crash()
			w.put(offend(w, deployment, set))
			w.delete(deployment, set, pod)
			w.start()
			w.expect(3 * time.Hour)
			equal(t, "sightings that were history", w.metric("ignored_total", "history"), 1)
		})
	}
}

func TestStandbyKnowsARefusedEditFromARefusedCreation(t *testing.T) {
	w := newWorld(t, oneReceiver)
	deployment, set, pod := w.rollout("api")
	w.save()
	standby := w.standBy()
	w.crash()
	standby.put(w.refusal("Deployment", "api"), w.refusal("Deployment", "never-there"))
	standby.delete(deployment, set, pod)
	w.takeOver(standby)
	w.expect(time.Hour, "new Deployment/never-there deny blocked")
}

func TestRefusalOfAGitOpsReleaseWaitsForItsSave(t *testing.T) {
	w := writeAheadWorld(t)
	w.put(w.event("shop", "ReconciliationFailed",
		`Deployment/shop/cart dry-run failed (Forbidden): admission webhook "validation.gatekeeper.sh" denied the request: [memory] no limit`,
		corev1.ObjectReference{APIVersion: "kustomize.toolkit.fluxcd.io/v1", Kind: "Kustomization", Namespace: "shop", Name: "apps"}))
	w.expect(time.Second)
	w.save()
	w.expect(0, "new Deployment/cart deny blocked")
}
