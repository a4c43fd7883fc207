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

// cardRooms are tried in turn until the card fits. The last fits any.
var cardRooms = []room{
	{name: 260, title: 1000, why: maxSection, link: 1000, commands: 1200, samples: 3},
	{name: 260, title: 500, why: 1000, link: 500, commands: 600, samples: 3},
	{name: 130, title: 300, why: 400, link: 300, commands: 400, samples: 2},
	{name: 90, title: 200, why: 200, link: 200, commands: 250, samples: 1},
	{name: 50, title: 120, why: 120, link: 150, samples: 1},
}

// cards writes messages. A card is the full form of a few violations in one
// namespace, which are sorted.
type cards struct {
	title, body *template
	log         *slog.Logger
}

// announce writes a new card.
func (c cards) announce(items []item) message {
	return fit(cardRooms, func(r room) message {
		m := message{text: preview(items)}
		m.header(heading(items, len(items)))
		c.tell(&m, items, r)
		return m
	})
}

// reply writes to a card's thread, where the card says what it is about.
func (c cards) reply(items []item) message {
	return fit(cardRooms, func(r room) message {
		m := message{text: preview(items)}
		c.tell(&m, items, r)
		return m
	})
}

// tell says what is new. It is brief about endings.
func (c cards) tell(m *message, items []item, r room) {
	for i, it := range items {
		if i > 0 && items[i-1].urgency() != ended {
			m.divider()
		}
		c.headline(m, &it.Notification, r, news(it))
		if it.urgency() != ended {
			c.details(m, &it.Notification, r)
		}
	}
}

// revise writes a card again as things now stand. It began with shown items.
func (c cards) revise(items []item, shown int) message {
	return fit(cardRooms, func(r room) message {
		m := message{text: preview(items)}
		m.header(heading(items, max(shown, len(items))))
		for i, it := range items {
			if i > 0 {
				m.divider()
			}
			c.headline(&m, &it.Notification, r, "")
			c.details(&m, &it.Notification, r)
		}
		if missing := shown - len(items); missing > 0 {
			m.footnote(count(missing, "other violation") + " here ended earlier.")
		}
		return m
	})
}

func (c cards) headline(m *message, n *violation.Notification, r room, note string) {
	s := stateOf(n)
	title := c.custom(c.title, n, r.title)
	if title == "" {
		title = code(n.Workload.String(), r.name) + " " + s.verb + " " + code(policyOf(n), r.name)
	}
	below := strings.TrimSpace(note + "\n" + s.meaning)
	if urgencyOf(n) != ended {
		below += " " + runbook(n, r)
	}
	m.section(slack.MarkdownType, strings.TrimSpace(fmt.Sprintf("%s *%s:* %s\n%s", s.emoji, s.label, title, below)))
}

func (c cards) details(m *message, n *violation.Notification, r room) {
	if body := c.custom(c.body, n, r.why); body != "" {
		m.section(slack.MarkdownType, body)
	} else {
		m.section(slack.PlainTextType, why(n, r))
	}
	if urgencyOf(n) != ended {
		m.commands(commands(n), r.commands)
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

// why returns the engine's own words, with an equal share of the room for each
// message.
func why(n *violation.Notification, r room) string {
	var messages []string
	for _, message := range n.Messages {
		if message = paragraph(message); message != "" {
			messages = append(messages, message)
		}
	}
	if len(messages) == 0 {
		return ""
	}
	label, bullet, more := "Why:", " ", ""
	if urgencyOf(n) == ended {
		label = "Was:"
	}
	shown := messages[:min(len(messages), r.samples)]
	if len(shown) > 1 {
		bullet = "\n• "
	}
	if rest := len(messages) - len(shown); rest > 0 {
		more = "\n… and " + number(rest) + " more"
	}
	share := (r.why-len(label)-len(more))/len(shown) - len(bullet)
	for i, message := range shown {
		shown[i] = bullet + text.Shorten(message, share)
	}
	return label + strings.Join(shown, "") + more
}

// runbook returns a link, unless it would have to be cut.
func runbook(n *violation.Notification, r room) string {
	if link := inLink(n.Runbook); isWebURL(link) && len(link) <= r.link {
		return "<" + link + "|Runbook>"
	}
	return ""
}

func facts(n *violation.Notification, r room) string {
	var parts []string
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
	parts = append(parts, fmt.Sprintf("%s, action %s, severity %s", word(n.Engine), word(n.Action), word(n.Severity)))
	const layout = "2 Jan 15:04 UTC"
	if !n.FirstSeen.IsZero() {
		parts = append(parts, "First seen "+n.FirstSeen.UTC().Format(layout))
	}
	if !n.ResolvedAt.IsZero() {
		parts = append(parts, "Closed "+n.ResolvedAt.UTC().Format(layout))
	}
	return strings.Join(parts, " · ")
}
