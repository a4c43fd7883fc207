package slackfake

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// Slack's limits, in characters where they are of text.
const (
	maxBlocks   = 50
	maxText     = 3000
	maxHeader   = 150
	maxFields   = 10
	maxField    = 2000
	maxElements = 10
	// maxFallback is chat.update's limit, the lower of the two methods'.
	maxFallback = 4000
	// maxTotal is for the text of all blocks. Slack does not document it; this is
	// just below the least at which its users report msg_blocks_too_long.
	maxTotal = 11000
)

// Content is what a message says.
type Content struct {
	// Text is the fallback that a notification shows, with &, < and > decoded.
	Text string
	// Shown is the text of the blocks, a line or more each, decoded likewise. It
	// is Text for a message without blocks.
	Shown string
	// Blocks is the JSON as it was sent.
	Blocks string
	// Links and Mentions are what Slack would make of <...> in any of the text:
	// URLs, and the likes of "!channel" and "@U123".
	Links, Mentions []string
	// Markup is the mrkdwn of the blocks, undecoded, a line or more each.
	Markup string

	size int
}

type refusal struct{ code, why string }

func invalid(format string, args ...any) *refusal {
	return &refusal{"invalid_blocks", fmt.Sprintf(format, args...)}
}

type textObject struct {
	Type     string `json:"type"`
	Text     string `json:"text"`
	Emoji    *bool  `json:"emoji"`
	Verbatim bool   `json:"verbatim"`
}

type block struct {
	Type     string       `json:"type"`
	Text     *textObject  `json:"text"`
	Fields   []textObject `json:"fields"`
	Elements []textObject `json:"elements"`
}

var (
	control = regexp.MustCompile(`<([^<>|]*)(?:\|[^<>]*)?>`)
	decoder = strings.NewReplacer("&lt;", "<", "&gt;", ">", "&amp;", "&")
)

func read(r *request) (Content, *refusal) {
	off := func(flag *bool) bool { return flag != nil && !*flag }
	switch {
	case !utf8.ValidString(r.Text) || !utf8.Valid(r.Blocks):
		return Content{}, &refusal{"invalid_arguments", "the message is not UTF-8"}
	case r.Text == "":
		return Content{}, &refusal{"no_text", "there is no fallback text"}
	case length(r.Text) > maxFallback:
		return Content{}, &refusal{"msg_too_long", fmt.Sprintf("the fallback text has %d characters", length(r.Text))}
	case r.method != methodUpdate && (!off(r.UnfurlLinks) || !off(r.UnfurlMedia)):
		return Content{}, &refusal{"invalid_arguments", "unfurling is not turned off"}
	case r.LinkNames || r.Parse == "full":
		return Content{}, &refusal{"invalid_arguments", "names in the text would become mentions"}
	}
	content := Content{Blocks: string(r.Blocks)}
	content.Text = content.markup(r.Text)
	var blocks []block
	if len(r.Blocks) > 0 {
		if err := json.Unmarshal(r.Blocks, &blocks); err != nil {
			return Content{}, &refusal{"invalid_blocks_format", err.Error()}
		}
	}
	if len(blocks) > maxBlocks {
		return Content{}, invalid("there are %d blocks", len(blocks))
	}
	for _, b := range blocks {
		if refused := content.add(b); refused != nil {
			return Content{}, refused
		}
	}
	if content.size > maxTotal {
		return Content{}, &refusal{"msg_blocks_too_long", fmt.Sprintf("the blocks have %d characters", content.size)}
	}
	if len(blocks) == 0 {
		content.Shown = content.Text
	}
	return content, nil
}

func (c *Content) add(b block) *refusal {
	switch b.Type {
	case "divider":
		return nil
	case "header":
		if b.Text == nil || b.Text.Type != "plain_text" {
			return invalid("a header needs plain_text")
		}
		return c.show(maxHeader, *b.Text)
	case "section":
		if b.Text == nil && len(b.Fields) == 0 || len(b.Fields) > maxFields {
			return invalid("a section needs text, or 1 to %d fields", maxFields)
		}
		if b.Text != nil {
			if refused := c.show(maxText, *b.Text); refused != nil {
				return refused
			}
		}
		return c.show(maxField, b.Fields...)
	case "context":
		if len(b.Elements) == 0 || len(b.Elements) > maxElements {
			return invalid("a context has %d elements", len(b.Elements))
		}
		return c.show(maxText, b.Elements...)
	default:
		return invalid("the fake knows no block of type %q", b.Type)
	}
}

func (c *Content) show(limit int, texts ...textObject) *refusal {
	for _, t := range texts {
		c.size += length(t.Text)
		switch n := length(t.Text); {
		case n == 0 || n > limit:
			return invalid("a text has %d characters, not 1 to %d", n, limit)
		case t.Type == "plain_text" && !t.Verbatim:
			c.Shown += t.Text + "\n"
		case t.Type == "mrkdwn" && t.Verbatim && t.Emoji == nil:
			c.Shown += c.markup(t.Text) + "\n"
			c.Markup += t.Text + "\n"
		default:
			return invalid("%q is neither plain_text nor verbatim mrkdwn", t.Text)
		}
	}
	return nil
}

// markup notes the links and mentions of text, and returns it decoded.
func (c *Content) markup(text string) string {
	for _, match := range control.FindAllStringSubmatch(text, -1) {
		if target := decoder.Replace(match[1]); strings.IndexAny(target, "!@#") == 0 {
			c.Mentions = append(c.Mentions, target)
		} else {
			c.Links = append(c.Links, target)
		}
	}
	return decoder.Replace(text)
}

// length counts in UTF-16 units, the strictest reading of "characters".
func length(s string) int { return len(utf16.Encode([]rune(s))) }
