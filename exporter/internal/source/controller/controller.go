// Package controller reads the Events and conditions in which a workload's controller
// says that what it tried to create was refused.
package controller

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"

	"github.com/violation-exporter/violation-exporter/exporter/internal/decode"
	"github.com/violation-exporter/violation-exporter/exporter/internal/engine"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

// The reasons that Events and conditions share.
const (
	failedCreate          = "FailedCreate"
	replicaSetCreateError = "ReplicaSetCreateError"
)

// Source is an engine.EventReader.
type Source struct{ Engines engine.Set }

// Takes implements engine.EventReader.
func (Source) Takes(e *corev1.Event) bool {
	return e.Reason == failedCreate || e.Reason == replicaSetCreateError
}

// ReadEvent finds the controller, and has the engines read the refusal.
func (c Source) ReadEvent(found []model.Sighting, e *corev1.Event, text string) ([]model.Sighting, error) {
	s := decode.About(&e.InvolvedObject, cmp.Or(e.InvolvedObject.Namespace, e.Namespace))
	s.Class, s.Source, s.Action = model.Refusal, model.FailedCreate, violation.Deny
	return c.Engines.ReadDenial(found, s, text)
}

// Trust names nobody: a controller's Event is in the controller's own namespace.
func (Source) Trust() engine.Trust { return engine.Trust{} }
