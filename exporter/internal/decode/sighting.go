// Package decode turns API objects into sightings, and into what the cache
// keeps of them. It has a file per engine, and no state.
package decode

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/violation-exporter/violation-exporter/exporter/internal/cluster"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

// Class says what happened to the offending object.
type Class uint8

// The classes.
const (
	// Finding is about an object that exists.
	Finding Class = iota
	// Admission is a warning or a dry run on a request, which something else may have refused.
	Admission
	// Refusal is a request that this policy turned away.
	Refusal
)

func (c Class) String() string { return [...]string{"finding", "admission", "refusal"}[c] }

// Source is where a sighting was read. One occurrence can show in several.
type Source uint8

// The sources.
const (
	EngineEvent Source = iota
	// ObjectEvent is Kyverno's second Event, on the object.
	ObjectEvent
	// FailedCreate is a controller's Event. The sighting's Object is the controller.
	FailedCreate
	ConstraintStatus
	PolicyReport
	// Sources is their number.
	Sources
)

// Listing reports whether the source says what is true now, as opposed to what happened.
func (s Source) Listing() bool { return s == ConstraintStatus || s == PolicyReport }

func (s Source) String() string {
	return [...]string{"event", "event", "failed_create", "constraint", "report"}[s]
}

// Sighting is one source saying that one object broke one rule at one time.
type Sighting struct {
	Class  Class
	Source Source
	// Live says that a watch brought it as it happened, and not a list, again.
	Live bool
	// Foreign says that the object's kind only shares its name with a cached one.
	Foreign bool
	Object  cluster.Key
	UID     cluster.Hash

	Engine, Policy, Rule string
	// PolicyKind is empty where the source does not give it. LikelyKind is then
	// what to use if nothing else does.
	PolicyKind, LikelyKind string
	// Binding is the binding of an admission policy.
	Binding string

	Action   violation.Action
	Severity violation.Severity
	Message  string
	// User is the requester, where the source gives one.
	User string
	// First and At are the first and last of Count occurrences.
	First, At schedule.Instant
	Count     int
}

// maxName is above the longest name that Kubernetes gives most kinds, since a
// few, such as roles, have no limit.
const maxName = 512

// check refuses names that no object can have. Anyone who can create an Event
// chooses them, and they end up in labels and in the state.
func (s *Sighting) check() error {
	if s.Object.Kind == "" || s.Policy == "" {
		return errors.New("it names no object or no policy")
	}
	for _, name := range [...]string{s.Object.Namespace, s.Object.Kind, s.Object.Name, s.Engine, s.PolicyKind, s.Policy, s.Rule, s.Binding} {
		if len(name) > maxName || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
			return fmt.Errorf("%.64q is no name", name)
		}
	}
	return nil
}

// key places an object in its source namespace.
func key(namespace, kind, name string) cluster.Key {
	if kind == cluster.Namespace {
		namespace = name
	}
	return cluster.Key{Namespace: namespace, Ref: violation.Ref{Kind: kind, Name: name}}
}

// foreign is false where the source gives no API version.
func foreign(apiVersion, kind string) bool {
	group, _, grouped := strings.Cut(apiVersion, "/")
	if !grouped {
		group = ""
	}
	return apiVersion != "" && cluster.Foreign(group, kind)
}

// engineSeverity maps the levels of Kyverno and of reports.
func engineSeverity(level string) violation.Severity {
	switch strings.ToLower(strings.TrimSpace(level)) {
	case "info", "low":
		return violation.Info
	case "medium":
		return violation.Warning
	case "high", "critical":
		return violation.Critical
	default:
		return ""
	}
}
