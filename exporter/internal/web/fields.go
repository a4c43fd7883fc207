package web

import (
	"strconv"
	"strings"

	"github.com/violation-exporter/violation-exporter/exporter/internal/status"
)

// The prefixes of the fields that are labels. The first is also a matcher's.
const (
	namespaceLabel = "namespace.labels."
	routeLabel     = "route.labels."
)

// field is a column that a parameter of the same name filters on.
type field struct {
	name  string
	value func(*status.Row) string
	// choices is nil where any value can occur.
	choices []string
	// facet says that a list counts its matches by this field.
	facet bool
}

func flag() []string { return []string{"true", "false"} }

// leadingFields are the CSV's first columns, whose places are public.
func leadingFields() []field {
	return []field{
		{name: "namespace", value: func(r *status.Row) string { return r.Namespace }, facet: true},
		{name: "workload", value: func(r *status.Row) string { return r.Workload.Name }},
		{name: "workload_kind", value: func(r *status.Row) string { return r.Workload.Kind }},
		{name: "engine", value: func(r *status.Row) string { return r.Engine }, facet: true},
		{name: "policy", value: func(r *status.Row) string { return r.Policy }, facet: true},
		{name: "policy_kind", value: func(r *status.Row) string { return r.PolicyKind }},
		{name: "rule", value: func(r *status.Row) string { return r.Rule }},
		{name: "action", value: func(r *status.Row) string { return string(r.Action) }, choices: []string{"dryrun", "audit", "warn", "deny"}},
		{name: "blocked", value: func(r *status.Row) string { return strconv.FormatBool(r.Blocked) }, choices: flag()},
		{name: "stuck", value: func(r *status.Row) string { return strconv.FormatBool(r.Stuck) }, choices: flag()},
		{name: "severity", value: func(r *status.Row) string { return string(r.Severity) }, choices: []string{"info", "warning", "critical"}},
		{name: "status", value: func(r *status.Row) string { return string(r.Status) }, choices: []string{"firing", "resolved"}},
		{name: "reason", value: func(r *status.Row) string { return string(r.Reason) }, choices: []string{"fixed", "exempted", "deleted", "expired"}},
	}
}

// trailingFields follow the message in the CSV. A new field goes at the end.
func trailingFields() []field {
	return []field{
		{name: "enforced", value: func(r *status.Row) string { return strconv.FormatBool(r.Enforced) }, choices: flag()},
		{name: "workload_group", value: func(r *status.Row) string { return r.Workload.Group }},
	}
}

func fields() []field { return append(leadingFields(), trailingFields()...) }

// fieldNamed finds a field or a label. Only a label's key is case-sensitive.
func fieldNamed(name string) (field, bool) {
	name = foldName(name)
	if key, ok := strings.CutPrefix(name, namespaceLabel); ok && key != "" {
		return field{name: name, value: func(r *status.Row) string { return r.NamespaceLabels[key] }, facet: true}, true
	}
	if key, ok := strings.CutPrefix(name, routeLabel); ok && key != "" {
		return field{name: name, value: func(r *status.Row) string { return r.RouteLabels[key] }, facet: true}, true
	}
	for _, f := range fields() {
		if f.name == name {
			return f, true
		}
	}
	return field{}, false
}

// foldName puts a parameter's name in lower case, apart from a label's key.
func foldName(name string) string {
	for _, prefix := range []string{namespaceLabel, routeLabel} {
		if len(name) >= len(prefix) && strings.EqualFold(name[:len(prefix)], prefix) {
			return prefix + name[len(prefix):]
		}
	}
	return strings.ToLower(name)
}

func isLabel(name string) bool {
	return strings.HasPrefix(name, namespaceLabel) || strings.HasPrefix(name, routeLabel)
}

// fieldNames lists the fields for an error message.
func fieldNames() []string {
	var names []string
	for _, f := range fields() {
		names = append(names, f.name)
	}
	return append(names, namespaceLabel+"KEY", routeLabel+"KEY")
}
