package decode

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/violation-exporter/violation-exporter/exporter/internal/cluster"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

// Trust says whose word is taken.
type Trust struct {
	// Gatekeeper and Kyverno are the namespaces whose Events may speak for others.
	Gatekeeper, Kyverno []string
	// Producers are the sources of report results to read besides Kyverno's.
	Producers []string
}

// UntrustedError is for an object that speaks for a namespace that is not its own.
type UntrustedError struct {
	Engine string
	// From is the namespace that spoke, and For the one that it spoke for.
	From, For string
	// Setting would allow it; it is empty if nothing can.
	Setting string
}

func (e *UntrustedError) Error() string {
	text := fmt.Sprintf("namespace %q may not speak for namespace %q", e.From, e.For)
	if e.For == "" {
		text = fmt.Sprintf("namespace %q may not speak for cluster-scoped objects", e.From)
	}
	if e.Setting != "" {
		text += "; if the engine writes its Events there, add it to " + e.Setting
	}
	return text
}

// combined begins the message of an Event that stands for several, and that has
// lost their annotations.
const combined = "(combined from similar events): "

// reader appends the sightings of one Event, without their times.
type reader func(found []Sighting, e *corev1.Event, message string, trust *Trust) ([]Sighting, error)

func readerFor(e *corev1.Event) reader {
	if e.Type != corev1.EventTypeWarning {
		return nil
	}
	switch e.Reason {
	case "AuditViolation", "FailedAdmission", "WarningAdmission", "DryrunViolation":
		return readGatekeeper
	case "PolicyViolation":
		return readKyverno
	case "FailedCreate", "ReplicaSetCreateError":
		return readFailedCreate
	default:
		return nil
	}
}

// Relevant reports whether an Event has the type and reason of a violation.
func Relevant(e *corev1.Event) bool { return readerFor(e) != nil }

// Occurrences returns how often an Event has happened, and when it last did.
func Occurrences(e *corev1.Event) (int, schedule.Instant) {
	count, last := e.Count, max(schedule.At(e.LastTimestamp.Time), schedule.At(e.EventTime.Time))
	if e.Series != nil {
		count, last = max(count, e.Series.Count), max(last, schedule.At(e.Series.LastObservedTime.Time))
	}
	return max(int(count), 1), cmp.Or(last, schedule.At(e.FirstTimestamp.Time), schedule.At(e.CreationTimestamp.Time))
}

// Event appends the sightings in e. An Event that is no violation has none, and
// no error. The error for a forged one is an *UntrustedError.
func Event(found []Sighting, e *corev1.Event, trust *Trust, now schedule.Instant) ([]Sighting, error) {
	read := readerFor(e)
	if read == nil {
		return found, nil
	}
	all, err := read(found, e, strings.TrimPrefix(e.Message, combined), trust)
	if err != nil {
		return found, err
	}
	count, last := Occurrences(e)
	last = min(cmp.Or(last, now), now)
	first := min(cmp.Or(schedule.At(e.FirstTimestamp.Time), schedule.At(e.EventTime.Time), last), last)
	for i := len(found); i < len(all); i++ {
		s := &all[i]
		if err := s.check(); err != nil {
			return found, err
		}
		if err := trust.admit(s, e.Namespace); err != nil {
			return found, err
		}
		s.First, s.At, s.Count = first, last, count
	}
	return all, nil
}

func (t *Trust) admit(s *Sighting, from string) error {
	if s.Object.Namespace == from {
		return nil
	}
	var trusted []string
	var setting string
	switch {
	case s.Source == FailedCreate:
	case s.Engine == violation.Gatekeeper:
		trusted, setting = t.Gatekeeper, "sources.gatekeeper.namespaces"
	default:
		trusted, setting = t.Kyverno, "sources.kyverno.namespaces"
	}
	if slices.Contains(trusted, from) {
		return nil
	}
	return &UntrustedError{Engine: s.Engine, From: from, For: s.Object.Namespace, Setting: setting}
}

// about starts a sighting of the object that ref names.
func about(ref *corev1.ObjectReference, namespace string) Sighting {
	return Sighting{
		Object:  key(namespace, ref.Kind, ref.Name),
		UID:     cluster.HashOf(string(ref.UID)),
		Foreign: foreign(ref.APIVersion, ref.Kind),
	}
}
