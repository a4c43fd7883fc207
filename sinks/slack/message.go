package slack

import (
	"strings"

	"github.com/slack-go/slack"

	"github.com/violation-exporter/violation-exporter/sinks/internal/text"
)

// Slack's limits, which are kept in bytes.
const (
	maxHeader  = 150
	maxSection = 3000
	maxPreview = 3000
	// maxMessage is for the text of all blocks. Slack does not document this
	// limit; its users meet it from about 11,000 characters.
	maxMessage = 9000
)

// room is the bytes that each part of a violation may take.
type room struct {
	name, title, meaning, why, about, link, commands int
	// samples is how many messages and users are shown.
	samples int
}

// fit writes a message with less and less room, until Slack will take it.
func fit(rooms []room, write func(room) message) message {
	var m message
	for _, r := range rooms {
		m = write(r)
		if m.size <= maxMessage {
			break
		}
	}
	return m
}

// message is what is posted.
type message struct {
	// text is the preview that a notification shows, escaped.
	text   string
	blocks []slack.Block
	// size is the bytes of text in the blocks.
	size int
}

func (m *message) header(s string) {
	m.blocks = append(m.blocks, slack.NewHeaderBlock(m.object(slack.PlainTextType, text.Shorten(oneLine(s), maxHeader))))
}

func (m *message) section(kind, s string) {
	if s != "" {
		m.blocks = append(m.blocks, slack.NewSectionBlock(m.object(kind, s), nil, nil))
	}
}

// lines writes mrkdwn in as few sections as will hold it.
func (m *message) lines(lines []string) {
	var pending string
	for _, line := range lines {
		if len(pending)+len(line) > maxSection {
			m.section(slack.MarkdownType, strings.TrimSpace(pending))
			pending = ""
		}
		pending += line + "\n"
	}
	m.section(slack.MarkdownType, strings.TrimSpace(pending))
}

// commands writes a code block, unless it would have to be cut.
func (m *message) commands(lines []string, limit int) {
	if all := strings.Join(lines, "\n"); all != "" && len(all) <= limit {
		m.section(slack.MarkdownType, "```"+all+"```")
	}
}

func (m *message) footnote(markup string) {
	m.blocks = append(m.blocks, slack.NewContextBlock("", m.object(slack.MarkdownType, markup)))
}

func (m *message) divider() { m.blocks = append(m.blocks, slack.NewDividerBlock()) }

// object turns off all that Slack would make of text unasked: emoji in
// plain_text, and links and mentions in mrkdwn.
func (m *message) object(kind, s string) *slack.TextBlockObject {
	m.size += len(s)
	return slack.NewTextBlockObject(kind, s, false, kind == slack.MarkdownType)
}
