package auditlog

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/violation-exporter/violation-exporter/exporter/internal/wire"
)

// The values of event_type that belong to an audit.
const (
	auditStarted      = "audit_started"
	violationAudited  = "violation_audited"
	constraintAudited = "constraint_audited"
	auditFinished     = "audit_finished"
)

// line is the fields that are read of one line of the log.
type line struct {
	Seconds   float64 `json:"ts"`
	Message   string  `json:"msg"`
	Process   string  `json:"process"`
	AuditID   string  `json:"audit_id"`
	EventType string  `json:"event_type"`

	ConstraintKind string   `json:"constraint_kind"`
	ConstraintName string   `json:"constraint_name"`
	Action         string   `json:"constraint_action"`
	ScopedActions  []string `json:"constraint_enforcement_actions"`
	Count          string   `json:"constraint_violations"`

	ResourceGroup     string `json:"resource_group"`
	ResourceKind      string `json:"resource_kind"`
	ResourceNamespace string `json:"resource_namespace"`
	ResourceName      string `json:"resource_name"`

	// Errors use these to say what was skipped. objNs is a name in some, and a whole Namespace in others.
	Group           string          `json:"group"`
	Kind            string          `json:"kind"`
	ObjectName      string          `json:"objName"`
	ObjectNamespace json.RawMessage `json:"objNs"`
}

// Recognize reports whether a line is one that Gatekeeper logged, of an audit or not.
func Recognize(text []byte) bool {
	var l struct {
		Seconds *float64 `json:"ts"`
		Message *string  `json:"msg"`
	}
	// An indented line is quoted in another document.
	return bytes.HasPrefix(text, []byte("{")) && json.Unmarshal(text, &l) == nil && l.Seconds != nil && l.Message != nil
}

// parse returns nil for a line that is not the audit's. The log mixes in other
// controllers' lines and plain text, and those are no error.
func parse(text []byte) (*line, error) {
	if !bytes.HasPrefix(text, []byte("{")) {
		return nil, nil
	}
	l := &line{}
	err := wire.UnmarshalJSON(text, l)
	switch {
	case err != nil && bytes.Contains(text, []byte(`"audit_id"`)):
		return nil, fmt.Errorf("a line of an audit is cut, too long or malformed: %w", err)
	case err != nil || l.Process != "audit":
		return nil, nil
	default:
		return l, nil
	}
}

// time is when Gatekeeper logged the line, to the microsecond that a float64 holds.
func (l *line) time() time.Time { return time.UnixMicro(int64(l.Seconds * 1e6)).UTC() }

// began reads the audit's ID, which is the second in which it began.
func (l *line) began() (time.Time, error) {
	began, err := time.Parse(time.RFC3339, l.AuditID)
	if err != nil {
		return time.Time{}, fmt.Errorf("audit_id %.40q is not a time", l.AuditID)
	}
	return began.UTC(), nil
}

func (l *line) constraint() (Constraint, error) {
	if l.ConstraintKind == "" || l.ConstraintName == "" {
		return Constraint{}, errors.New("a line of an audit has no constraint_kind or no constraint_name")
	}
	return Constraint{Kind: l.ConstraintKind, Name: l.ConstraintName}, nil
}

func (l *line) count() (int, error) {
	count, err := strconv.Atoi(l.Count)
	if err != nil || count < 0 {
		return 0, fmt.Errorf("constraint_violations %.40q is not a count", l.Count)
	}
	return count, nil
}

func (l *line) actions() string {
	return strings.Join(append([]string{l.Action}, l.ScopedActions...), ",")
}

func (l *line) objectNamespace() string { return strings.Trim(string(l.ObjectNamespace), `"`) }
