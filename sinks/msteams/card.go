package msteams

import (
	"slices"
	"strings"

	"github.com/violation-exporter/violation-exporter/exporter/violation"
	"github.com/violation-exporter/violation-exporter/sinks"
	"github.com/violation-exporter/violation-exporter/sinks/internal/wording"
)

const (
	// maxRequest leaves a margin below the 28 KB at which Teams refuses a message,
	// which it does after the webhook has answered 202.
	maxRequest = 20 << 10

	// How many violations a card tells in full, and how many more it names.
	maxInFull = 8
	maxNamed  = 20

	// The bytes of each part.
	maxHeadline = 800
	maxNote     = 500
	maxMessage  = 800
	maxSamples  = 3
)

// encode returns the request for news, which is sorted. It tells fewer of them
// in full, and then names fewer, until the card fits.
func encode(news []*sinks.Message) ([]byte, error) {
	inFull, named := min(len(news), maxInFull), maxNamed
	for {
		request, err := envelope(body(news, inFull, named))
		switch {
		case err != nil || len(request) <= maxRequest || inFull == 0:
			// What is left at the end is one name, which always fits.
			return request, err
		case inFull == 1 && named > 1:
			named--
		default:
			inFull--
		}
	}
}

func body(news []*sinks.Message, inFull, named int) []element {
	all := make([]*violation.Notification, len(news))
	for i, m := range news {
		all[i] = &m.Notification
	}
	title := plain(heading(all), maxHeadline)
	title.Weight, title.Size = "Bolder", "Medium"
	elements := []element{paragraph(title)}
	if len(all) > 1 {
		elements = append(elements, paragraph(plain(wording.Tally(all)+".", maxNote)))
	}
	for _, m := range news[:inFull] {
		elements = append(elements, details(m)...)
	}
	shown := min(len(all), inFull+named)
	for i, n := range all[inFull:shown] {
		line := headline(n)
		line.Separator = i == 0
		if page := openURL("Details", n.URL); page != nil {
			link := plain(" Details", maxNote)
			link.Color, link.Link = "Accent", page
			line.Inlines = append(line.Inlines, link)
		}
		elements = append(elements, line)
	}
	if rest := all[shown:]; len(rest) > 0 {
		elements = append(elements, paragraph(plain("… and "+wording.Number(len(rest))+" more", maxNote)))
		if wording.UrgencyOf(rest[0]) != wording.Ended {
			elements = append(elements, commands(wording.ListCommands(rest))...)
		}
	}
	return elements
}

func heading(all []*violation.Notification) string {
	first, what := all[0], "Policy violation"
	if len(all) > 1 {
		what = wording.Count(len(all), "policy violation")
	}
	// They are sorted, so the first is the last to end.
	if wording.UrgencyOf(first) == wording.Ended {
		what += " closed"
	}
	if !slices.ContainsFunc(all, func(n *violation.Notification) bool { return n.Namespace != first.Namespace }) {
		what += " in " + wording.Scope(first)
	}
	if first.Cluster != "" {
		what += " · " + first.Cluster
	}
	return what
}

func headline(n *violation.Notification) element {
	state := wording.StateOf(n)
	label := plain(state.Label+": ", maxNote)
	label.Weight = "Bolder"
	switch level := wording.UrgencyOf(n); {
	case level == wording.Stuck || level == wording.Blocked:
		label.Color = "Attention"
	case level == wording.Finding:
		label.Color = "Warning"
	case n.Reason == violation.Fixed:
		label.Color = "Good"
	}
	return paragraph(label, plain(wording.Workload(n)+" in "+wording.Scope(n)+" "+state.Verb+" "+wording.Policy(n), maxHeadline))
}

// details tells one violation in full. It is brief about an ending.
func details(m *sinks.Message) []element {
	n := &m.Notification
	first := headline(n)
	first.Separator, first.Spacing = true, "Medium"
	elements := []element{first}
	if note := strings.TrimSpace(wording.News(m) + " " + wording.StateOf(n).Meaning); note != "" {
		elements = append(elements, paragraph(plain(note, maxNote)))
	}
	links := []*action{openURL("Details", n.URL)}
	if wording.UrgencyOf(n) != wording.Ended {
		for _, why := range n.Messages[:min(len(n.Messages), maxSamples)] {
			elements = append(elements, paragraph(plain("Why: "+strings.Join(strings.Fields(why), " "), maxMessage)))
		}
		elements = append(elements, commands(wording.Commands(n))...)
		if about := wording.About(n); about != "" {
			elements = append(elements, footnote("Policy: "+strings.Join(strings.Fields(about), " ")))
		}
		elements = append(elements, footnote(facts(n)))
		links = append(links, openURL("Runbook", n.Runbook))
	}
	buttons := element{Type: "ActionSet", Spacing: "Small"}
	for _, link := range links {
		if link != nil {
			buttons.Actions = append(buttons.Actions, *link)
		}
	}
	if len(buttons.Actions) > 0 {
		elements = append(elements, buttons)
	}
	return elements
}

func commands(lines []string) []element {
	var elements []element
	for _, line := range lines {
		command := plain(line, maxMessage)
		command.Font = "Monospace"
		elements = append(elements, paragraph(command))
	}
	return elements
}

func footnote(s string) element {
	note := plain(s, maxMessage)
	note.Size, note.Subtle = "Small", true
	return paragraph(note)
}

func facts(n *violation.Notification) string {
	parts := []string{n.Engine + ", action " + string(n.Action) + ", severity " + string(n.Severity)}
	if !n.FirstSeen.IsZero() {
		parts = append(parts, "First seen "+wording.Time(n.FirstSeen))
	}
	if release := wording.Release(n); release != "" {
		parts = append(parts, "Applied by "+release)
	}
	if len(n.Users) > 0 {
		parts = append(parts, "Requested by "+strings.Join(n.Users[:min(len(n.Users), maxSamples)], ", "))
	}
	return strings.Join(parts, " · ")
}
