// Package record writes a notification as the JSON record.
package record

import (
	"bytes"
	"fmt"
	"regexp"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/violation-exporter/violation-exporter/exporter/violation"
	"github.com/violation-exporter/violation-exporter/sinks"
)

// encoding sorts labels, and takes any bytes that a tenant has put in a text.
var encoding = json.JoinOptions(
	json.Deterministic(true), jsontext.EscapeForJS(true), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// JSON returns the record of n on one line. A list or map with nothing in it
// is empty and not null. A failure is a BadMessage.
func JSON(n *violation.Notification) ([]byte, error) {
	encoded, err := json.Marshal(n, encoding)
	if err != nil {
		return nil, &sinks.Error{Class: sinks.BadMessage, Err: fmt.Errorf("encode record: %w", err)}
	}
	return escapeControls(encoded), nil
}

// controls are DEL and the C1 characters, which JSON allows but a terminal obeys.
var controls = regexp.MustCompile(`[\x7f-\x{9f}]`)

func escapeControls(encoded []byte) []byte {
	// In UTF-8 each of them begins with one of these bytes, which few records have.
	if bytes.IndexByte(encoded, 0x7f) < 0 && bytes.IndexByte(encoded, 0xc2) < 0 {
		return encoded
	}
	return controls.ReplaceAllFunc(encoded, func(control []byte) []byte {
		r, _ := utf8.DecodeRune(control)
		return fmt.Appendf(nil, `\u%04x`, r)
	})
}
