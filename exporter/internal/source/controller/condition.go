package controller

import (
	"cmp"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/violation-exporter/violation-exporter/exporter/internal/engine"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

// Condition is the first refusal that a controller met, which it keeps in its
// status until it succeeds. It outlasts the Events, but is never brought up to date.
type Condition struct {
	Message string
	Since   schedule.Instant
}

// FailedCondition returns the condition of an object that quotes a denial, if it has one.
func FailedCondition(object runtime.Object) (Condition, bool) {
	var found Condition
	note := func(failed bool, message string, since metav1.Time) {
		if failed {
			found = Condition{message[:min(len(message), engine.MaxDenialText)], schedule.At(since.Time)}
		}
	}
	switch o := object.(type) {
	case *appsv1.ReplicaSet:
		for _, c := range o.Status.Conditions {
			note(c.Type == appsv1.ReplicaSetReplicaFailure && c.Status == corev1.ConditionTrue && c.Reason == failedCreate, c.Message, c.LastTransitionTime)
		}
	case *corev1.ReplicationController:
		for _, c := range o.Status.Conditions {
			note(c.Type == corev1.ReplicationControllerReplicaFailure && c.Status == corev1.ConditionTrue && c.Reason == failedCreate, c.Message, c.LastTransitionTime)
		}
	case *appsv1.Deployment:
		// Its own ReplicaFailure is a copy of a ReplicaSet's.
		for _, c := range o.Status.Conditions {
			note(c.Reason == replicaSetCreateError, c.Message, c.LastUpdateTime)
		}
	}
	_, denied := engine.FindDenial(found.Message)
	return found, denied
}

// ReadCondition returns the sightings in a controller's condition.
func (c Source) ReadCondition(controller model.Key, condition Condition, now schedule.Instant) ([]model.Sighting, error) {
	at := min(cmp.Or(condition.Since, now), now)
	s := model.Sighting{Object: controller, Class: model.Refusal, Source: model.FailedCreate, Action: violation.Deny, First: at, At: at, Count: 1}
	found, err := c.Engines.ReadDenial(nil, s, condition.Message)
	for i := range found {
		err = cmp.Or(err, found[i].Validate())
	}
	if err != nil {
		return nil, err
	}
	return found, nil
}
