package slack

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"github.com/violation-exporter/violation-exporter/sinks/internal/text"
)

// mrkdwn has entities for &, < and >, and no escape at all for its other
// marks. So a tenant's text goes in plain_text or in a code span where it can,
// and elsewhere its marks give way to characters that look like them.

const ellipsis = "…"

var (
	entities    = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")
	codeEscapes = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "`", "ˋ")
	lookalikes  = map[rune]rune{'*': '∗', '_': '＿', '~': '∼', '`': 'ˋ'}
	emojiName   = regexp.MustCompile(`\B:([\w+'-]+:)`)
)

// oneLine returns s on one line, with whatever could reorder it spelt out.
func oneLine(s string) string {
	return text.Line(strings.Join(strings.Fields(s), " "))
}

// paragraph is oneLine for each line of s that has anything.
func paragraph(s string) string {
	var lines []string
	for line := range strings.Lines(s) {
		line = oneLine(line)
		if line != "" {
			lines = append(lines, line)
		}
	}
	return strings.Join(lines, "\n")
}

// code returns a code span with at most limit bytes of s.
func code(s string, limit int) string {
	s = cut(inCode(s), limit)
	if s == "" {
		s = "?"
	}
	return "`" + s + "`"
}

// inCode escapes s for the inside of a code span.
func inCode(s string) string { return codeEscapes.Replace(oneLine(s)) }

// inText escapes s for running mrkdwn. An underscore or a colon within a word
// marks nothing, and stays.
func inText(s string) string {
	runes := []rune(emojiName.ReplaceAllString(oneLine(s), "꞉$1"))
	inWord := func(i int) bool {
		return 0 <= i && i < len(runes) && runes[i] <= unicode.MaxASCII && (unicode.IsLetter(runes[i]) || unicode.IsDigit(runes[i]))
	}
	for i, r := range runes {
		if other, ok := lookalikes[r]; ok && !(r == '_' && inWord(i-1) && inWord(i+1)) {
			runes[i] = other
		}
	}
	return entities.Replace(string(runes))
}

// inLink escapes s for the target of a link.
func inLink(s string) string {
	var escaped strings.Builder
	for _, b := range []byte(s) {
		if b <= ' ' || b > '~' || strings.IndexByte("<>|`*", b) >= 0 {
			fmt.Fprintf(&escaped, "%%%02X", b)
		} else {
			escaped.WriteByte(b)
		}
	}
	return entities.Replace(escaped.String())
}

func isWebURL(s string) bool {
	scheme, _, ok := strings.Cut(s, "://")
	return ok && (strings.EqualFold(scheme, "http") || strings.EqualFold(scheme, "https"))
}

// cut shortens mrkdwn to limit bytes, visibly, and never within an entity or a
// link. Bytes are never fewer than the characters that Slack counts.
func cut(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	s = strings.TrimSuffix(text.Shorten(s, limit), ellipsis)
	if open := strings.LastIndexByte(s, '<'); open > strings.LastIndexByte(s, '>') {
		s = s[:open]
	}
	if amp := strings.LastIndexByte(s, '&'); amp > strings.LastIndexByte(s, ';') && len(s)-amp < len("&amp;") {
		s = s[:amp]
	}
	// An underscore that was within a word would now end one.
	return strings.TrimSuffix(s, "_") + ellipsis
}
