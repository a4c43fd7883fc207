package slack

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/slack-go/slack"

	"github.com/violation-exporter/violation-exporter/exporter/violation"
	"github.com/violation-exporter/violation-exporter/sinks/internal/text"
	"github.com/violation-exporter/violation-exporter/sinks/internal/wording"
)

// maxPerCard keeps a card within 50 blocks at five a violation, and within
// sinks.MaxPeers, without which it could not be updated.
const maxPerCard = 8

// maxNote has room for every change at once.
const maxNote = 130

// cardRooms are tried in turn until the card fits. The last fits any.
var cardRooms = []room{
	{name: 260, title: 1000, meaning: 400, why: maxSection, about: 600, link: 650, commands: 1200, samples: 3},
	{name: 260, title: 500, meaning: 400, why: 1000, about: 400, link: 500, commands: 600, samples: 3},
	{name: 130, title: 300, meaning: 300, why: 400, about: 200, link: 300, commands: 400, samples: 2},
	{name: 90, title: 200, meaning: 200, why: 200, about: 80, link: 200, commands: 250, samples: 1},
	{name: 50, title: 120, meaning: 100, why: 120, link: 150, samples: 1},
	{name: 50, title: 120, meaning: 100, why: 120, samples: 1},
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
		if i > 0 && items[i-1].urgency() != wording.Ended {
			m.divider()
		}
		c.headline(m, &it.Notification, r, wording.News(it.Message))
		if it.urgency() != wording.Ended {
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
			m.footnote(wording.Count(missing, "other violation") + " here ended earlier.")
		}
		return m
	})
}

func (c cards) headline(m *message, n *violation.Notification, r room, note string) {
	s := wording.StateOf(n)
	title := c.custom(c.title, n, r.title)
	if title == "" {
		title = code(wording.Workload(n), r.name) + " " + s.Verb + " " + code(wording.Policy(n), r.name)
	}
	below := strings.TrimSpace(cut(inText(note), maxNote) + "\n" + cut(inText(s.Meaning), r.meaning))
	var links []string
	if wording.UrgencyOf(n) != wording.Ended {
		links = append(links, link(n.Runbook, "Runbook", r))
	}
	links = append(links, link(n.URL, "Details", r))
	below += " " + strings.Join(slices.DeleteFunc(links, func(l string) bool { return l == "" }), " · ")
	m.section(slack.MarkdownType, strings.TrimSpace(fmt.Sprintf("%s *%s:* %s\n%s", emoji(n), s.Label, title, below)))
}

func (c cards) details(m *message, n *violation.Notification, r room) {
	if body := c.custom(c.body, n, r.why); body != "" {
		m.section(slack.MarkdownType, body)
	} else {
		m.section(slack.PlainTextType, why(n, r))
	}
	if wording.UrgencyOf(n) != wording.Ended {
		m.commands(wording.Commands(n), r.commands)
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
		message = paragraph(message)
		if message != "" {
			messages = append(messages, message)
		}
	}
	if len(messages) == 0 {
		return ""
	}
	label, bullet, more := "Why:", " ", ""
	if wording.UrgencyOf(n) == wording.Ended {
		label = "Was:"
	}
	shown := messages[:min(len(messages), r.samples)]
	if len(shown) > 1 {
		bullet = "\n• "
	}
	if rest := len(messages) - len(shown); rest > 0 {
		more = "\n… and " + wording.Number(rest) + " more"
	}
	share := (r.why-len(label)-len(more))/len(shown) - len(bullet)
	for i, message := range shown {
		shown[i] = bullet + text.Shorten(message, share)
	}
	return label + strings.Join(shown, "") + more
}

// link returns a link to a web page, unless it would have to be cut.
func link(address, label string, r room) string {
	if escaped := inLink(address); isWebURL(escaped) && len(escaped) <= r.link {
		return "<" + escaped + "|" + label + ">"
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
	if release := wording.Release(n); release != "" {
		parts = append(parts, "Applied by "+code(release, r.name))
	}
	if len(n.Objects) > 0 && n.Objects[0].String() != n.Workload.String() {
		seen := "Seen on " + code(n.Objects[0].String(), r.name)
		if n.ObjectCount > 1 {
			seen += " and " + wording.Number(n.ObjectCount-1) + " more"
		}
		parts = append(parts, seen)
	}
	parts = append(parts, fmt.Sprintf("%s, action %s, severity %s", word(n.Engine), word(n.Action), word(n.Severity)))
	if !n.FirstSeen.IsZero() {
		parts = append(parts, "First seen "+wording.Time(n.FirstSeen))
	}
	if !n.ResolvedAt.IsZero() {
		parts = append(parts, "Closed "+wording.Time(n.ResolvedAt))
	}
	facts := strings.Join(parts, " · ")
	if about := wording.About(n); about != "" && r.about > 0 && wording.UrgencyOf(n) != wording.Ended {
		return "Policy: " + cut(inText(about), r.about) + "\n" + facts
	}
	return facts
}
