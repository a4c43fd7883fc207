package pipeline_test

import (
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// failingSet returns a new revision of Deployment api, whose status has a refusal.
func (w *world) failingSet() (deployment, set object) {
	w.put(w.audit("deny", 0))
	w.rollout("api")
	deployment = w.deployment("api", "v2", 1)
	set = w.replicaSet(deployment, 2, 1)
	set.Object.(*appsv1.ReplicaSet).Status.Conditions = []appsv1.ReplicaSetCondition{{
		Type: appsv1.ReplicaSetReplicaFailure, Status: corev1.ConditionTrue, Reason: "FailedCreate", LastTransitionTime: metav1.NewTime(w.now),
		Message: w.failedCreate(set).Object.(*corev1.Event).Message,
	}}
	return deployment, set
}

func TestAConditionTellsOfAStuckRolloutWithoutItsEvent(t *testing.T) {
	restarting(t, func(w *world, pause func()) {
		w.put(w.failingSet())
		w.expect(settled, "new Deployment/api deny stuck")
		pause()
		w.expect(100 * time.Hour)
		w.redeploy(w.deployment("api", "v3", 1), 3)
		w.expect(settled, "fixed Deployment/api")
		pause()
		w.expect(settled)
	})
}

func TestAConditionIsReadAtTheStartUnlessAnEventIsNewer(t *testing.T) {
	for _, quota := range []bool{false, true} {
		w := newWorld(t, oneReceiver)
		w.stop()
		deployment, set := w.failingSet()
		w.put(deployment, set)
		w.pass(5 * time.Hour)
		want := []string{"new Deployment/api deny stuck"}
		if quota {
			event := w.failedCreate(set)
			event.Object.(*corev1.Event).Message = `Error creating: pods "p" is forbidden: exceeded quota: pods`
			w.put(event)
			want = nil
		}
		w.start()
		w.expect(settled, want...)
	}
}
