// Package operator reads the Warning Events in which any other controller, such
// as Tekton's, quotes a denial. It must be the last to be asked for an Event.
package operator

import (
	"cmp"
	"regexp"

	corev1 "k8s.io/api/core/v1"

	"github.com/violation-exporter/violation-exporter/exporter/internal/decode"
	"github.com/violation-exporter/violation-exporter/exporter/internal/engine"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

// ownComponent writes Events that repeat a violation's message.
const ownComponent = "violation-exporter"

// Source is an engine.EventReader.
type Source struct{ Engines engine.Set }

// Takes implements engine.EventReader.
func (Source) Takes(e *corev1.Event) bool {
	_, denied := engine.FindDenial(e.Message)
	return denied && e.Source.Component != ownComponent
}

var (
	creating = regexp.MustCompile(`(?i)creat(e|ing|ion)`)
	// A name such as web-pod-config does not count.
	aPod = regexp.MustCompile(`(^|[\s:])[Pp]ods?([\s:]|$)`)
)

// ReadEvent takes the Event's object to be stuck if it could not create a Pod.
// Otherwise that object stands in for whatever was refused.
func (o Source) ReadEvent(found []model.Sighting, e *corev1.Event, text string) ([]model.Sighting, error) {
	// A cluster-scoped object's Event is in default, which may not speak for such objects. So its violation is there too.
	s := decode.About(&e.InvolvedObject, cmp.Or(e.InvolvedObject.Namespace, e.Namespace))
	s.Class, s.Source, s.Action, s.Indirect = model.Refusal, model.Quoted, violation.Deny, true

	denial, _ := engine.FindDenial(text)
	pod := aPod.MatchString(denial.Preamble) || o.Engines.RefusedObject(denial).Kind == model.Pod
	if pod && creating.MatchString(e.Reason+" "+denial.Preamble) && s.Object.Kind != model.Pod {
		s.Source, s.Indirect = model.FailedCreate, false
	}
	return o.Engines.ReadDenial(found, s, text)
}

// Trust names nobody: a controller's Event is in its object's own namespace.
func (Source) Trust() engine.Trust { return engine.Trust{} }
