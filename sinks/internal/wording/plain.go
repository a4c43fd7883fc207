package wording

import (
	"slices"
	"strings"

	"github.com/violation-exporter/violation-exporter/exporter/violation"
	"github.com/violation-exporter/violation-exporter/sinks"
)

// Summary says in one sentence which workload breaks which policy, where, and
// with what effect. It reads the same when the violation has ended.
func Summary(n *violation.Notification) string {
	verb := " violates "
	switch {
	case n.Stuck:
		verb = " is stuck: its Pods are refused by "
	case n.Blocked:
		verb = " was blocked by "
	}
	rule := ""
	if n.Rule != "" {
		rule = ", rule " + n.Rule
	}
	return Workload(n) + place(n) + verb + n.Engine + " policy " + n.Policy + rule
}

// place returns such as " in prod-eu/payments", or "".
func place(n *violation.Notification) string {
	switch {
	case n.Cluster != "" && n.Namespace != "":
		return " in " + n.Cluster + "/" + n.Namespace
	case n.Cluster != "" || n.Namespace != "":
		return " in " + n.Cluster + n.Namespace
	default:
		return ""
	}
}

// Paragraph tells m in a few sentences of plain text. What matters most comes
// first, so that the end can be cut.
func Paragraph(m *sinks.Message) string {
	n := &m.Notification
	state := StateOf(n)
	parts := []string{state.Label + ": " + Workload(n) + place(n) + " " + state.Verb + " " + Policy(n) + ".", News(m), state.Meaning}
	if release := Release(n); release != "" {
		parts = append(parts, "Applied by "+release+".")
	}
	if len(n.Messages) > 0 && UrgencyOf(n) != Ended {
		parts = append(parts, "Why: "+n.Messages[0])
	}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), " ")
}
