package release

import (
	"regexp"
	"strings"

	"github.com/violation-exporter/violation-exporter/exporter/internal/engine"
)

// Split parts a message that joins several errors. The separator's first group is the start of the next error.
func Split(message string, separator *regexp.Regexp) []string {
	var texts []string
	var start int
	for _, match := range separator.FindAllStringSubmatchIndex(message, engine.MaxPerDenial) {
		texts = append(texts, strings.TrimSpace(message[start:match[0]]))
		start = match[2]
	}
	return append(texts, strings.TrimSpace(message[start:]))
}
