package msteams

import (
	"encoding/json"

	"github.com/violation-exporter/violation-exporter/sinks/internal/httpclient"
	"github.com/violation-exporter/violation-exporter/sinks/internal/text"
)

// These types are the part of Adaptive Cards 1.4 that the sink uses. All text
// goes in a TextRun, which is the one element that Teams does not read as
// Markdown, so nothing that a tenant writes can become a link.

type message struct {
	Type        string       `json:"type"`
	Attachments []attachment `json:"attachments"`
}

type attachment struct {
	ContentType string `json:"contentType"`
	Content     card   `json:"content"`
}

type card struct {
	Schema  string    `json:"$schema"`
	Type    string    `json:"type"`
	Version string    `json:"version"`
	Body    []element `json:"body"`
	Teams   layout    `json:"msteams"`
}

type layout struct {
	Width string `json:"width"`
}

// element is a RichTextBlock or an ActionSet.
type element struct {
	Type      string   `json:"type"`
	Separator bool     `json:"separator,omitempty"`
	Spacing   string   `json:"spacing,omitempty"`
	Inlines   []run    `json:"inlines,omitempty"`
	Actions   []action `json:"actions,omitempty"`
}

type run struct {
	Type   string  `json:"type"`
	Text   string  `json:"text"`
	Weight string  `json:"weight,omitempty"`
	Size   string  `json:"size,omitempty"`
	Color  string  `json:"color,omitempty"`
	Font   string  `json:"fontType,omitempty"`
	Subtle bool    `json:"isSubtle,omitempty"`
	Link   *action `json:"selectAction,omitempty"`
}

type action struct {
	Type  string `json:"type"`
	Title string `json:"title"`
	URL   string `json:"url"`
}

const maxLink = 1200

// plain returns s on one line, in at most limit bytes.
func plain(s string, limit int) run {
	return run{Type: "TextRun", Text: text.Shorten(text.Line(s), limit)}
}

func paragraph(runs ...run) element {
	return element{Type: "RichTextBlock", Spacing: "Small", Inlines: runs}
}

// openURL returns nil for what is no web address, or is too long to keep whole.
func openURL(title, address string) *action {
	u, err := httpclient.ParseURL(address)
	if err != nil || len(u.String()) > maxLink {
		return nil
	}
	return &action{Type: "Action.OpenUrl", Title: title, URL: u.String()}
}

// envelope returns the request that posts a card with this body.
func envelope(body []element) ([]byte, error) {
	return json.Marshal(message{Type: "message", Attachments: []attachment{{
		ContentType: "application/vnd.microsoft.card.adaptive",
		Content: card{
			Schema:  "http://adaptivecards.io/schemas/adaptive-card.json",
			Type:    "AdaptiveCard",
			Version: "1.4",
			Body:    body,
			Teams:   layout{Width: "Full"},
		},
	}}})
}
