package routes

import (
	"slices"
	"strconv"
	"strings"

	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

// Subject is all that matchers can see of a violation.
type Subject struct {
	Cluster string
	violation.Identity
	violation.Facts
	// User is the latest requester, where the engine gives one.
	User                 string
	NamespaceLabels      map[string]string
	NamespaceAnnotations map[string]string
	WorkloadLabels       map[string]string
	PolicyLabels         map[string]string
	PolicyAnnotations    map[string]string
}

// Set gives the subject the value that a matcher of this name will see.
func (s *Subject) Set(name, value string) error {
	f, err := parseField(name)
	if err != nil {
		return err
	}
	if known := f.vocabulary(); known != nil {
		word := plainWord(value)
		if !slices.Contains(known, word) {
			return &UnknownError{What: "value of " + name, Got: value, Known: known}
		}
		value = word
	}
	switch f.kind {
	case blocked:
		s.Blocked = value == "true"
	case stuck:
		s.Stuck = value == "true"
	case enforced:
		s.Enforced = value == "true"
	default:
		if f.key == "" {
			*s.text(f.kind) = value
			break
		}
		table := s.table(f.kind)
		if *table == nil {
			*table = map[string]string{}
		}
		(*table)[f.key] = value
	}
	return nil
}

// plainWord reads a word in any letter case, and YAML's other booleans.
func plainWord(text string) string {
	switch word := strings.ToLower(strings.TrimSpace(text)); word {
	case "yes", "on":
		return "true"
	case "no", "off":
		return "false"
	default:
		return word
	}
}

type fieldKind uint8

// The kinds before user are the core labels, whose names a route's labels may
// not take. Those from namespaceLabel on take a key.
const (
	cluster fieldKind = iota
	namespace
	workload
	workloadKind
	engine
	policy
	policyKind
	rule
	action
	blocked
	stuck
	severity
	user
	workloadGroup
	enforced
	namespaceLabel
	namespaceAnnotation
	workloadLabel
	policyLabel
	policyAnnotation
)

func kindNames() []string {
	return []string{
		"cluster", "namespace", "workload", "workload_kind", "engine", "policy", "policy_kind", "rule",
		"action", "blocked", "stuck", "severity", "user", "workload_group", "enforced",
		"namespace.labels.", "namespace.annotations.", "workload.labels.", "policy.labels.", "policy.annotations.",
	}
}

// field is a matcher's name, resolved once so that matching compares no names.
type field struct {
	kind fieldKind
	key  string
}

func parseField(name string) (field, error) {
	names := kindNames()
	for kind := cluster; kind <= policyAnnotation; kind++ {
		if kind < namespaceLabel {
			if name == names[kind] {
				return field{kind: kind}, nil
			}
		} else if key, ok := strings.CutPrefix(name, names[kind]); ok && key != "" {
			return field{kind, key}, nil
		}
	}
	key := "KEY"
	if parts := strings.SplitN(name, ".", 3); len(parts) == 3 && parts[2] != "" {
		key = parts[2]
	}
	for kind := namespaceLabel; kind <= policyAnnotation; kind++ {
		names[kind] += key
	}
	return field{}, &UnknownError{What: "matcher name", Got: name, Known: names}
}

// vocabulary returns every value that the field can have, or nil for free text.
func (f field) vocabulary() []string {
	switch f.kind {
	case action:
		return []string{string(violation.DryRun), string(violation.Audit), string(violation.Warn), string(violation.Deny)}
	case severity:
		return []string{string(violation.Info), string(violation.Warning), string(violation.Critical)}
	case blocked, stuck, enforced:
		return []string{"true", "false"}
	default:
		return nil
	}
}

// misfit says why the field never has this value, or is empty if it may.
func (f field) misfit(value string) string {
	if known := f.vocabulary(); known != nil && !slices.Contains(known, value) {
		return kindNames()[f.kind] + " is one of " + strings.Join(known, ", ")
	}
	engines := []string{violation.Gatekeeper, violation.Kyverno, violation.PodSecurity, violation.AdmissionPolicy, violation.OpenShiftSCC, violation.Webhook}
	switch {
	case f.kind == namespace && strings.Trim(value, "abcdefghijklmnopqrstuvwxyz0123456789-") != "":
		return `a namespace's name has only lower-case letters, digits and dashes; for a pattern, write namespace=~"team-.*"`
	case f.kind == workloadKind && value != "" && value == strings.ToLower(value):
		return "a kind is written as in a manifest, such as Deployment"
	case f.kind == workloadGroup && (value != strings.ToLower(value) || strings.Contains(value, "/") || value == "v1" || value == "core"):
		return `an API group is in lower case and has no version, such as "apps"; the core group is ""`
	case f.kind == engine && !slices.Contains(engines, value) && slices.Contains(engines, strings.ToLower(value)):
		return "this engine's name is in lower case"
	default:
		return ""
	}
}

// value is empty for a label that is missing, as in Alertmanager.
func (s *Subject) value(f field) string {
	switch {
	case f.key != "":
		return (*s.table(f.kind))[f.key]
	case f.kind == blocked:
		return strconv.FormatBool(s.Blocked)
	case f.kind == stuck:
		return strconv.FormatBool(s.Stuck)
	case f.kind == enforced:
		return strconv.FormatBool(s.Enforced)
	default:
		return *s.text(f.kind)
	}
}

func (s *Subject) text(kind fieldKind) *string {
	switch kind {
	case cluster:
		return &s.Cluster
	case namespace:
		return &s.Namespace
	case workload:
		return &s.Workload.Name
	case workloadKind:
		return &s.Workload.Kind
	case workloadGroup:
		return &s.Workload.Group
	case engine:
		return &s.Engine
	case policy:
		return &s.Policy
	case policyKind:
		return &s.PolicyKind
	case rule:
		return &s.Rule
	case action:
		return (*string)(&s.Action)
	case severity:
		return (*string)(&s.Severity)
	default:
		return &s.User
	}
}

func (s *Subject) table(kind fieldKind) *map[string]string {
	switch kind {
	case namespaceLabel:
		return &s.NamespaceLabels
	case namespaceAnnotation:
		return &s.NamespaceAnnotations
	case workloadLabel:
		return &s.WorkloadLabels
	case policyLabel:
		return &s.PolicyLabels
	default:
		return &s.PolicyAnnotations
	}
}
