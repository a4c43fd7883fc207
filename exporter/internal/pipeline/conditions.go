package pipeline

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/violation-exporter/violation-exporter/exporter/internal/decode"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
	"github.com/violation-exporter/violation-exporter/exporter/internal/source/controller"
)

// A refused controller says so in its status too, for when its Events are lost or
// have expired. Objects are not listed again for a term, so their conditions are
// kept here, and read when it starts.

// condition is a controller's, for as long as it has it.
type condition struct {
	controller.Condition
	// superseded says that the controller has written an Event since the first refusal.
	superseded bool
}

// noteCondition is for each version of a cached object.
func (p *Pipeline) noteCondition(key model.Key, object runtime.Object, live bool, now schedule.Instant) {
	failed, has := controller.FailedCondition(object)
	if !has {
		delete(p.conditions, key)
		return
	}
	if known := p.conditions[key]; known != nil && known.Condition == failed {
		return
	}
	p.conditions[key] = &condition{Condition: failed}
	if p.running() {
		p.readCondition(key, live, now)
	}
}

// supersedeCondition notes a controller's Event. That has the present cause, which may be no policy any more.
func (p *Pipeline) supersedeCondition(e *corev1.Event) {
	if len(p.conditions) == 0 || !p.catalog.Controllers.Takes(e) {
		return
	}
	if c := p.conditions[decode.About(&e.InvolvedObject, e.Namespace).Object]; c != nil {
		_, last := decode.Occurrences(e)
		c.superseded = c.superseded || last >= c.Since
	}
}

// readConditions is for when the Events have been listed.
func (p *Pipeline) readConditions(now schedule.Instant) {
	for key, c := range p.conditions {
		if !c.superseded {
			p.readCondition(key, false, now)
		}
	}
}

func (p *Pipeline) readCondition(key model.Key, live bool, now schedule.Instant) {
	found, err := p.catalog.Controllers.ReadCondition(key, p.conditions[key].Condition, now)
	if err != nil {
		p.leaveOut(key.Kind.Name(), &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}}, err)
	}
	p.attribute(p.catalog.Engines.Rejoin(found, p.cache), live, now)
}
