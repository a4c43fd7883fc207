package model

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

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
	// ObjectEvent is an engine's second Event, on the offending object.
	ObjectEvent
	// FailedCreate is a controller's Event. The sighting's Object is the controller.
	FailedCreate
	// Audit is an engine's list of all that breaks one policy.
	Audit
	PolicyReport
	// AuditLog is an engine's log of an audit, which has the findings that its list leaves out too.
	AuditLog
	// Quoted is a refusal that a GitOps release, or a controller that makes no Pods, passes on.
	Quoted
	// Sources is their number.
	Sources
)

// Listing reports whether the source says what is true now, as opposed to what happened.
func (s Source) Listing() bool { return s.Audited() || s == PolicyReport }

// Audited reports whether the source tells of an audit, with the time of its start.
func (s Source) Audited() bool { return s == Audit || s == AuditLog }

// String is the value of the metrics' source label.
func (s Source) String() string {
	return [...]string{"event", "event", "failed_create", "constraint", "report", "audit_log", "quoted"}[s]
}

// Sighting is one source saying that one object broke one rule at one time.
type Sighting struct {
	Class  Class
	Source Source
	// Live says that a watch brought it as it happened. A list brings old ones again.
	Live bool
	// Existed says that Object is known to have existed, so that its absence means that it was deleted.
	Existed bool
	// GroupGuessed says that the source did not give the object's API group.
	GroupGuessed bool
	// RuleOmitted says that the policy has rules, and the source does not say which failed.
	RuleOmitted bool
	// Indirect says that Object is not what was refused, but the nearest that is
	// known. Its being edited or admitted then proves nothing.
	Indirect bool
	Object   Key
	UID      Hash

	Engine, Policy, Rule string
	// PolicyKind is empty where the source does not give it. LikelyKind is then
	// what to use if nothing else does.
	PolicyKind, LikelyKind string
	// Binding is the binding of an admission policy.
	Binding string
	// Release is zero unless a GitOps release made the request.
	Release Release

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

// Validate refuses names that no object can have. Anyone who can create an Event
// chooses them, and they end up in labels and in the state.
func (s *Sighting) Validate() error {
	kind := s.Object.Kind
	if kind.IsZero() || s.Policy == "" {
		return errors.New("it names no object or no policy")
	}
	for _, name := range [...]string{s.Object.Namespace, kind.Group(), kind.Name(), s.Object.Name, s.Engine, s.PolicyKind, s.Policy, s.Rule, s.Binding, s.Release.Namespace, s.Release.Name, s.Release.Target} {
		if len(name) > maxName || !printableASCII(name) && (!utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl)) {
			return fmt.Errorf("%.64q is no name", name)
		}
	}
	return nil
}

// printableASCII is the quick way to accept nearly every name.
func printableASCII(text string) bool {
	for _, c := range []byte(text) {
		if c < ' ' || c > '~' {
			return false
		}
	}
	return true
}

// Placement says which workload a sighting belongs to.
type Placement struct {
	Workload Ref
	// GroupGuessed says that nothing gave the workload's API group.
	GroupGuessed bool
	// Controller is set if what was seen is that controller's request to create
	// an object. Its refusal leaves the workload stuck.
	Controller Ref
}

// Rule names a rule of a policy, as it applies in one namespace.
type Rule struct {
	Engine, PolicyKind, Policy, Name string
	Namespace                        string
}
