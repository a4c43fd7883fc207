package terminal

import (
	"strings"
	"testing"
)

func TestPrintable(t *testing.T) {
	for text, want := range map[string]string{
		"it's plain":            "it's plain",
		"禁止\u3000👩\u200d💻":      "禁止\u3000👩\u200d💻",
		"a\nb\x1b[2J\u009b":     `a\nb\x1b[2J\u009b`,
		"\u202eback\u200bwards": `\u202eback\u200bwards`,
		"half \xe7":             "half \ufffd",
	} {
		if got := Printable(text); got != want {
			t.Errorf("Printable(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestWriteJSONEscapesWhatATerminalObeys(t *testing.T) {
	var out strings.Builder
	if err := WriteJSON(&out, []string{"<é>\u009b\U000e0001"}, ""); err != nil {
		t.Fatal(err)
	}
	if want := `["<é>\u009b\udb40\udc01"]` + "\n"; out.String() != want {
		t.Errorf("got %q, want %q", &out, want)
	}
}
