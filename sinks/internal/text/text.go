// Package text makes what tenants wrote safe to show.
package text

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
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

// AppendLine appends s to line with a Go escape in place of everything that
// could break the line, move the cursor or reorder the text on a terminal.
func AppendLine(line []byte, s string) []byte {
	if printableASCII(s) {
		return append(line, s...)
	}
	for _, r := range s {
		switch {
		case ' ' <= r && r <= '~':
			line = append(line, byte(r))
		case unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp, unicode.Bidi_Control):
			quoted := strconv.QuoteRuneToASCII(r)
			line = append(line, quoted[1:len(quoted)-1]...)
		default:
			line = utf8.AppendRune(line, r)
		}
	}
	return line
}

// Line is AppendLine for one string.
func Line(s string) string {
	if printableASCII(s) {
		return s
	}
	return string(AppendLine(nil, s))
}

func printableASCII(s string) bool {
	for i := range len(s) {
		if s[i] < ' ' || s[i] > '~' {
			return false
		}
	}
	return true
}

// Lines is Line for text that may keep its line breaks and tabs.
func Lines(s string) string {
	if printableASCII(s) {
		return s
	}
	out := make([]byte, 0, len(s))
	for s = strings.ReplaceAll(s, "\r\n", "\n"); ; {
		at := strings.IndexAny(s, "\n\t")
		if at < 0 {
			return string(AppendLine(out, s))
		}
		out, s = append(AppendLine(out, s[:at]), s[at]), s[at+1:]
	}
}
