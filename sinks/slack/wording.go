package slack

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/violation-exporter/violation-exporter/exporter/violation"
	"github.com/violation-exporter/violation-exporter/sinks/internal/wording"
)

var endingEmoji = map[violation.Reason]string{
	violation.Exempted: ":ballot_box_with_check:",
	violation.Deleted:  ":wastebasket:",
	violation.Expired:  ":hourglass:",
	violation.Rerouted: ":arrow_right:",
}

func emoji(n *violation.Notification) string {
	switch level := wording.UrgencyOf(n); {
	case level == wording.Ended:
		return cmp.Or(endingEmoji[n.Reason], ":white_check_mark:")
	case level == wording.Stuck:
		return ":rotating_light:"
	case level == wording.Blocked:
		return ":no_entry:"
	case n.Action == violation.DryRun && !n.Enforced:
		return ":information_source:"
	default:
		return ":warning:"
	}
}

// previewName leaves room in a preview for the rest of its line.
const previewName = 260

// previewLine follows a clusterTag in all that a phone may show.
func previewLine(n *violation.Notification) string {
	s := wording.StateOf(n)
	name := func(s string) string { return cut(inText(s), previewName) }
	return fmt.Sprintf("%s: %s in %s %s %s", s.Label, name(wording.Workload(n)), name(wording.Scope(n)), s.Verb, name(wording.Policy(n)))
}

func clusterTag(n *violation.Notification) string {
	if n.Cluster == "" {
		return ""
	}
	return "[" + cut(inText(n.Cluster), previewName) + "] "
}

// preview has a line for each item of a card, so that it can stand in for the
// blocks.
func preview(items []item) string {
	lines := make([]string, min(len(items), maxPerCard))
	for i := range lines {
		lines[i] = previewLine(&items[i].Notification)
	}
	if len(items) > 1 {
		lines[0] += " (and " + wording.Number(len(items)-1) + " more)"
	}
	return cut(clusterTag(&items[0].Notification)+strings.Join(lines, "\n"), maxPreview)
}

// heading says what a card is about. It began with total items.
func heading(items []item, total int) string {
	first := &items[0].Notification
	what := "Policy violation"
	if total > 1 {
		what = wording.Count(total, "policy violation")
	}
	// Items are sorted, so the first is the last to end.
	if wording.UrgencyOf(first) == wording.Ended {
		what += " closed"
	}
	return withCluster(what+" in "+wording.Scope(first), first)
}

func withCluster(heading string, n *violation.Notification) string {
	if n.Cluster == "" {
		return heading
	}
	return heading + " · " + n.Cluster
}

// word escapes a value from a short vocabulary.
func word[T ~string](value T) string { return cut(inText(string(value)), 24) }
