package slack

import (
	"fmt"
	"log/slog"
	"strings"

	"github.com/slack-go/slack"

	"github.com/violation-exporter/violation-exporter/exporter/violation"
	"github.com/violation-exporter/violation-exporter/sinks/internal/text"
)

// maxPerCard keeps a card within 50 blocks at five a violation, and within
// sinks.MaxPeers, without which it could not be updated.
const maxPerCard = 8

// room is the bytes that each part of a violation may take.
type room struct {
	name, title, why, link, commands int
	// samples is how many messages and users are shown.
	samples int
}

// rooms are tried in turn until the card fits. The last fits any card.
var rooms = []room{
	{name: 260, title: 1000, why: maxSection, link: 1000, commands: 1200, samples: 3},
	{name: 260, title: 500, why: 1000, link: 500, commands: 600, samples: 3},
	{name: 130, title: 300, why: 400, link: 300, commands: 400, samples: 2},
	{name: 90, title: 200, why: 200, link: 200, commands: 250, samples: 1},
	{name: 50, title: 120, why: 120, link: 150, samples: 1},
}

// cards writes the full form of a few violations in one namespace.
type cards struct {
	title, body *template
	log         *slog.Logger
}

// announce writes a new post or reply. It is brief about endings.
func (c cards) announce(items []item) message {
	return fit(items, func(m *message, it item, r room) {
		c.headline(m, &it.Notification, r, news(it))
		if it.urgency() != ended {
			c.details(m, &it.Notification, r)
		}
	})
}

// revise writes a card again as things now stand. It began with shown items.
func (c cards) revise(items []item, shown int) message {
	m := fit(items, func(m *message, it item, r room) {
		c.headline(m, &it.Notification, r, "")
		c.details(m, &it.Notification, r)
	})
	if missing := shown - len(items); missing > 0 {
		m.footnote(count(missing, "other violation") + " here ended earlier.")
	}
	return m
}

func fit(items []item, write func(*message, item, room)) message {
	var m message
	for _, r := range rooms {
		m = message{text: preview(items)}
		m.header(withCluster(scopeOf(&items[0].Notification), items))
		for i, it := range items {
			if i > 0 {
				m.divider()
			}
			write(&m, it, r)
		}
		if m.size <= maxMessage {
			break
		}
	}
	return m
}

func withCluster(heading string, items []item) string {
	if items[0].Cluster == "" {
		return heading
	}
	return heading + " · " + items[0].Cluster
}

func (c cards) headline(m *message, n *violation.Notification, r room, note string) {
	s := stateOf(n)
	title := c.custom(c.title, n, r.title)
	if title == "" {
		title = code(n.Workload.String(), r.name) + " " + s.verb + " " + code(policyOf(n), r.name)
	}
	m.section(slack.MarkdownType, strings.TrimSpace(fmt.Sprintf("%s *%s:* %s\n%s", s.emoji, s.label, title, strings.TrimSpace(note+" "+s.meaning))))
}

func (c cards) details(m *message, n *violation.Notification, r room) {
	if body := c.custom(c.body, n, r.why); body != "" {
		m.section(slack.MarkdownType, body)
	} else {
		m.section(slack.PlainTextType, why(n, r))
	}
	if lines := strings.Join(commands(n), "\n"); lines != "" && len(lines) <= r.commands && n.Status != violation.Resolved {
		m.section(slack.MarkdownType, "```"+lines+"```")
	}
	m.footnote(facts(n, r))
}

// custom returns nothing if there is no template or it fails, so that the
// built-in text is sent.
func (c cards) custom(t *template, n *violation.Notification, limit int) string {
	if t == nil {
		return ""
	}
	out, err := t.execute(n, limit)
	if err != nil {
		c.log.Warn("a Slack template failed; sending the built-in text", "fingerprint", n.Fingerprint, "error", err)
	}
	return out
}

// why returns the engine's own words.
func why(n *violation.Notification, r room) string {
	shown := n.Messages[:min(len(n.Messages), r.samples)]
	all := strings.Join(shown, "\n")
	if rest := len(n.Messages) - len(shown); rest > 0 {
		all += "\n(and " + count(rest, "other message") + ")"
	}
	return text.Shorten(paragraph(all), r.why)
}

func facts(n *violation.Notification, r room) string {
	var parts []string
	if link := inLink(n.Runbook); isWebURL(link) && len(link) <= r.link {
		parts = append(parts, "<"+link+"|Runbook>")
	}
	if len(n.Users) > 0 {
		var users []string
		for _, user := range n.Users[:min(len(n.Users), r.samples)] {
			users = append(users, code(user, r.name))
		}
		parts = append(parts, "Requested by "+strings.Join(users, ", "))
	}
	if len(n.Objects) > 0 && n.Objects[0] != n.Workload {
		seen := "Seen on " + code(n.Objects[0].String(), r.name)
		if n.ObjectCount > 1 {
			seen += " and " + number(n.ObjectCount-1) + " more"
		}
		parts = append(parts, seen)
	}
	parts = append(parts, fmt.Sprintf("%s, %s, severity %s", word(n.Engine), word(n.Action), word(n.Severity)))
	const layout = "2 Jan 15:04 UTC"
	if !n.FirstSeen.IsZero() {
		parts = append(parts, "First seen "+n.FirstSeen.UTC().Format(layout))
	}
	if !n.ResolvedAt.IsZero() {
		parts = append(parts, "Ended "+n.ResolvedAt.UTC().Format(layout))
	}
	return strings.Join(parts, " · ")
}
