// Package text makes what tenants wrote safe to show.
package text

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/violation-exporter/violation-exporter/sinks/terminal"
)

const ellipsis = "…"

// Valid returns s with each run of invalid UTF-8 replaced by U+FFFD.
func Valid(s string) string {
	if utf8.ValidString(s) {
		return s
	}
	return strings.ToValidUTF8(s, "\ufffd")
}

// Shorten returns s as valid UTF-8 of at most limit bytes, ending in an
// ellipsis if anything was cut. The limit must have room for the ellipsis.
func Shorten(s string, limit int) string {
	s = Valid(s)
	if len(s) <= limit {
		return s
	}
	end := max(limit-len(ellipsis), 0)
	for !utf8.RuneStart(s[end]) {
		end--
	}
	return s[:end] + ellipsis
}

// Line returns s with a Go escape in place of everything that could break the
// line, move the cursor or reorder the text. Other invisible characters stay,
// since the result can be an alert's label, and so its identity.
func Line(s string) string { return terminal.Escape(s, breaksLine) }

// Lines is Line for text that may keep its line breaks and tabs.
func Lines(s string) string {
	return terminal.Escape(strings.ReplaceAll(s, "\r\n", "\n"), func(r rune) bool { return r != '\n' && r != '\t' && breaksLine(r) })
}

func breaksLine(r rune) bool {
	return unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.In(r, unicode.Zl, unicode.Zp, unicode.Bidi_Control)
}
