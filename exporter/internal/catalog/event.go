package catalog

import (
	"cmp"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/violation-exporter/violation-exporter/exporter/internal/decode"
	"github.com/violation-exporter/violation-exporter/exporter/internal/engine"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
)

// combined begins the message of an Event that stands for several, and that has
// lost their annotations.
const combined = "(combined from similar events): "

func (c *Catalog) readerFor(e *corev1.Event) engine.EventReader {
	if e.Type != corev1.EventTypeWarning {
		return nil
	}
	for _, reader := range c.readers {
		if reader.Takes(e) {
			return reader
		}
	}
	return nil
}

// Relevant reports whether an Event may be about a violation.
func Relevant(e *corev1.Event) bool { return unconfigured.readerFor(e) != nil }

// ReadEvent appends the sightings in e. An Event that is no violation has none,
// and no error. The error for a forged one is an *engine.UntrustedError.
func (c *Catalog) ReadEvent(found []model.Sighting, e *corev1.Event, now schedule.Instant) ([]model.Sighting, error) {
	reader := c.readerFor(e)
	if reader == nil {
		return found, nil
	}
	// An Event that quotes several errors can have both sightings and a reason for leaving some out.
	all, leftOut := reader.ReadEvent(found, e, strings.TrimPrefix(e.Message, combined))
	count, last := decode.Occurrences(e)
	last = min(cmp.Or(last, now), now)
	first := min(cmp.Or(schedule.At(e.FirstTimestamp.Time), schedule.At(e.EventTime.Time), last), last)
	for i := len(found); i < len(all); i++ {
		s := &all[i]
		if err := s.Validate(); err != nil {
			return found, err
		}
		detach(s, e)
		if err := reader.Trust().Admit(s, e.Namespace); err != nil {
			return found, err
		}
		s.First, s.At, s.Count = first, last, count
	}
	return all, leftOut
}
