package slack

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/slack-go/slack"

	"github.com/violation-exporter/violation-exporter/exporter/violation"
	"github.com/violation-exporter/violation-exporter/sinks/internal/wording"
)

// How many of each a digest names.
const (
	digestViolations = 20
	digestPolicies   = 5
	digestNamespaces = 10
)

// digestRooms are tried in turn until the digest fits. The last fits any.
var digestRooms = []room{
	{name: 260, why: 200, link: 1000, commands: 1200},
	{name: 100, why: 150, link: 300, commands: 400},
	{name: 60, why: 100, link: 150, commands: 250},
	{name: 50, why: 60, commands: 250},
}

// digest sums up items, which are sorted, and names the most urgent.
func (c cards) digest(items []item) message {
	first := &items[0].Notification
	heading := "Digest of " + wording.Count(len(items), "policy violation")
	open, _ := split(items, func(it item) bool { return it.urgency() != wording.Ended })
	namespaces := tally(items, wording.Scope)
	return fit(digestRooms, func(r room) message {
		m := message{text: clusterTag(first) + heading + ". " + previewLine(first)}
		m.header(withCluster(heading, first))
		m.section(slack.MarkdownType, fmt.Sprintf("In %s: %s.", wording.Count(len(namespaces), "namespace"), states(items)))
		if len(open) > 0 {
			m.lines(c.byPolicy(open, r))
		}
		if len(items) > digestViolations && len(namespaces) > 1 {
			m.section(slack.MarkdownType, "*By namespace*\n"+ranking(namespaces, r))
		}
		m.lines(append([]string{"*By workload*"}, list(items, r)...))
		if len(open) > digestViolations {
			m.commands(wording.ListCommands(notifications(open)), r.commands)
		}
		m.footnote("Folded into one message to keep this channel readable.")
		return m
	})
}

// digestReply tells a digest's thread what became of some of its violations.
func digestReply(items []item) message {
	return fit(digestRooms, func(r room) message {
		m := message{text: preview(items)}
		if slices.ContainsFunc(items, func(it item) bool { return it.Reason == violation.Repeat }) {
			m.section(slack.MarkdownType, "A reminder of this digest: "+states(items)+".")
		} else if len(items) > 1 {
			m.section(slack.MarkdownType, "News of this digest: "+states(items)+".")
		}
		m.lines(list(items, r))
		return m
	})
}

// examples returns the items to name: the most urgent, from as many namespaces
// as there is room for.
func examples(items []item) []item {
	type example struct {
		item
		// round is how many of its namespace and urgency come before it.
		round int
	}
	all := make([]example, len(items))
	for i, it := range items {
		all[i].item = it
		if i > 0 && it.Namespace == items[i-1].Namespace && it.urgency() == items[i-1].urgency() {
			all[i].round = all[i-1].round + 1
		}
	}
	slices.SortFunc(all, func(a, b example) int {
		return cmp.Or(cmp.Compare(a.urgency(), b.urgency()), cmp.Compare(a.round, b.round), compareItems(a.item, b.item))
	})
	named := make([]item, min(len(all), digestViolations))
	for i := range named {
		named[i] = all[i].item
	}
	slices.SortFunc(named, compareItems)
	return named
}

func list(items []item, r room) []string {
	var lines []string
	for _, it := range examples(items) {
		lines = append(lines, line(&it.Notification, r))
	}
	if rest := len(items) - len(lines); rest > 0 {
		lines = append(lines, "… and "+wording.Number(rest)+" more")
	}
	return lines
}

// line names one violation and says how it stands.
func line(n *violation.Notification, r room) string {
	s := wording.StateOf(n)
	out := fmt.Sprintf("%s *%s:* %s in %s %s %s", emoji(n), s.Label, code(wording.Workload(n), r.name), code(wording.Scope(n), r.name), s.Verb, code(wording.Policy(n), r.name))
	if basis := wording.Basis(n); basis != "" {
		out += ". " + cut(inText(basis), r.why)
	}
	return strings.TrimSpace(out + " " + link(n.URL, "Details", r))
}

// byPolicy says, for the policies that are broken most, what is wrong and where
// to read on.
func (c cards) byPolicy(items []item, r room) []string {
	counts := tally(items, wording.Policy)
	lines := []string{"*By policy*"}
	for _, name := range largest(counts, digestPolicies) {
		n := &items[slices.IndexFunc(items, func(it item) bool { return wording.Policy(&it.Notification) == name })].Notification
		entry := "• " + code(name, r.name) + ": " + wording.Count(counts[name], "violation")
		// With a text template, the operator decides whether messages are shown.
		if c.body == nil && len(n.Messages) > 0 && oneLine(n.Messages[0]) != "" {
			entry += ", such as " + code(n.Messages[0], r.why)
		}
		lines = append(lines, strings.TrimSpace(entry+" "+link(n.Runbook, "Runbook", r)))
	}
	if rest := len(counts) - digestPolicies; rest > 0 {
		lines = append(lines, "… and "+wording.Number(rest)+" more")
	}
	return lines
}

// states returns such as "2 blocked, 40 not blocked", in the order of items.
func states(items []item) string { return wording.Tally(notifications(items)) }

func tally(items []item, key func(*violation.Notification) string) map[string]int {
	counts := map[string]int{}
	for _, it := range items {
		counts[key(&it.Notification)]++
	}
	return counts
}

// largest returns the names of at most limit counts, the largest first.
func largest(counts map[string]int, limit int) []string {
	names := slices.SortedFunc(maps.Keys(counts), func(a, b string) int {
		return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b))
	})
	return names[:min(len(names), limit)]
}

func ranking(counts map[string]int, r room) string {
	var parts []string
	for _, name := range largest(counts, digestNamespaces) {
		parts = append(parts, code(name, r.name)+" "+wording.Number(counts[name]))
	}
	if rest := len(counts) - len(parts); rest > 0 {
		parts = append(parts, "and "+wording.Number(rest)+" more")
	}
	return strings.Join(parts, " · ")
}
