// Package terminal makes text safe to print, since tenants and policy authors write it.
package terminal

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
)

// Printable spells out what a terminal would act on.
func Printable(text string) string {
	var out strings.Builder
	for _, r := range text {
		// The two joiners shape emoji and some scripts.
		if unicode.IsGraphic(r) || r == '\u200c' || r == '\u200d' {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return out.String()
}

// WriteJSON writes a value and a line break. It also escapes the controls that
// JSON allows raw, and a terminal obeys. With no indent, the value is one line.
func WriteJSON[T any](out *bytes.Buffer, value T, indent string) error {
	var encoded strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	for _, r := range encoded.String() {
		if r == '\n' || unicode.IsGraphic(r) {
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.Encode([]rune{r}) {
			fmt.Fprintf(out, `\u%04x`, unit)
		}
	}
	return nil
}

// Plural returns "1 object" or "2 objects".
func Plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
