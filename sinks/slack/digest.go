package slack

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/slack-go/slack"

	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

const (
	// digestLines is how many violations a digest names, and digestTallies how
	// many policies and namespaces. With digestName they keep it within maxMessage.
	digestLines     = 20
	digestTallies   = 10
	digestName      = 70
	linesPerSection = 10
)

// digest sums up items, which are sorted, and names the most urgent.
func digest(items []item) message {
	var m message
	m.header(withCluster("Digest of "+count(len(items), "policy violation"), items))
	summarize(&m, items)
	m.footnote("Folded into one message to keep the channel readable. The exporter's web page has each one in full.")
	return m
}

// digestReply tells a digest's thread what became of some of its violations.
func digestReply(items []item) message {
	var m message
	summarize(&m, items)
	return m
}

func summarize(m *message, items []item) {
	named := items[:min(len(items), digestLines)]
	m.text = preview(named)
	if len(items) > 1 {
		namespaces := tally(items, scopeOf)
		total := fmt.Sprintf("%s in %s: %s", count(len(items), "violation"), count(len(namespaces), "namespace"), states(items))
		m.section(slack.MarkdownType, total+".")
		if len(items) > len(named) {
			m.section(slack.MarkdownType, "*By policy*\n"+ranking(tally(items, func(n *violation.Notification) string { return n.Policy })))
			m.section(slack.MarkdownType, "*By namespace*\n"+ranking(namespaces))
			m.text = cut(clusterTag(&items[0].Notification)+"Digest of "+total+"\n"+preview(named[:1]), maxPreview)
		}
	}
	for chunk := range slices.Chunk(named, linesPerSection) {
		lines := make([]string, len(chunk))
		for i, it := range chunk {
			n := &it.Notification
			s := stateOf(n)
			lines[i] = fmt.Sprintf("%s *%s:* %s in %s %s %s", s.emoji, s.label,
				code(n.Workload.String(), digestName), code(scopeOf(n), digestName), s.verb, code(policyOf(n), digestName))
		}
		m.section(slack.MarkdownType, strings.Join(lines, "\n"))
	}
	if rest := len(items) - len(named); rest > 0 {
		m.section(slack.MarkdownType, "… and "+number(rest)+" more.")
	}
}

// states returns such as "2 blocked, 40 not blocked", in the order of items.
func states(items []item) string {
	label := func(n *violation.Notification) string {
		if urgencyOf(n) == stuck {
			return "stuck"
		}
		return strings.ToLower(stateOf(n).label)
	}
	counts := tally(items, label)
	var parts []string
	for _, it := range items {
		if name := label(&it.Notification); counts[name] > 0 {
			parts = append(parts, number(counts[name])+" "+name)
			delete(counts, name)
		}
	}
	return strings.Join(parts, ", ")
}

func tally(items []item, key func(*violation.Notification) string) map[string]int {
	counts := map[string]int{}
	for _, it := range items {
		counts[key(&it.Notification)]++
	}
	return counts
}

// ranking lists the largest counts.
func ranking(counts map[string]int) string {
	names := slices.SortedFunc(maps.Keys(counts), func(a, b string) int {
		return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b))
	})
	var parts []string
	for _, name := range names[:min(len(names), digestTallies)] {
		parts = append(parts, code(name, digestName)+" "+number(counts[name]))
	}
	if rest := len(names) - len(parts); rest > 0 {
		parts = append(parts, "and "+number(rest)+" more")
	}
	return strings.Join(parts, " · ")
}
