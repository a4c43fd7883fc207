package model

import (
	"strings"
	"unicode/utf8"
)

const ellipsis = "…"

// Shorten returns valid UTF-8 of at most limit bytes, which shows if it was cut.
func Shorten(text string, limit int) (short string, cut bool) {
	text = strings.ToValidUTF8(strings.TrimSpace(text), "\ufffd")
	if len(text) <= limit {
		return text, false
	}
	end := max(limit-len(ellipsis), 0)
	for end > 0 && !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end] + ellipsis, true
}

// CutFrom reports whether short is long as an engine, or the state, cut it.
func CutFrom(short, long string) bool {
	stem, cut := strings.CutSuffix(short, ellipsis)
	if !cut {
		stem, cut = strings.CutSuffix(short, "...")
	}
	return cut && len(stem) > 0 && strings.HasPrefix(long, stem)
}
