package text

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

func TestEscapes(t *testing.T) {
	for _, c := range []struct{ in, line, lines string }{
		{"plain <b> & 日本語", "plain <b> & 日本語", "plain <b> & 日本語"},
		{"a\r\nb\tc\r", `a\r\nb\tc\r`, "a\nb\tc\\r"},
		{"\x1b[2J\u009b\u202e\u2028\xff", `\x1b[2J\u009b\u202e\u2028` + "\ufffd", `\x1b[2J\u009b\u202e\u2028` + "\ufffd"},
	} {
		if line, lines := Line(c.in), Lines(c.in); line != c.line || lines != c.lines {
			t.Errorf("%q: Line = %q and Lines = %q, want %q and %q", c.in, line, lines, c.line, c.lines)
		}
	}
}

func FuzzText(f *testing.F) {
	f.Add("日本語のメッセージ", uint8(7))
	f.Add("cut \xe6\x97\x1b\n", uint8(40))
	f.Add("exact", uint8(2))
	f.Fuzz(func(t *testing.T, s string, room uint8) {
		limit := len(ellipsis) + int(room)
		short, valid := Shorten(s, limit), Valid(s)
		kept, marked := strings.CutSuffix(short, ellipsis)
		if len(short) > limit || !utf8.ValidString(short) || !strings.HasPrefix(valid, kept) || short != valid && (!marked || len(valid) <= limit) {
			t.Errorf("Shorten(%q, %d) = %q", s, limit, short)
		}
		if line := Line(s); !utf8.ValidString(line) || strings.ContainsFunc(line, unicode.IsControl) {
			t.Errorf("Line(%q) = %q", s, line)
		}
	})
}
