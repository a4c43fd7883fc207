package web

import (
	"bytes"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/violation-exporter/violation-exporter/exporter/internal/status"
)

// maxWords bounds the work that one request can ask for. It leaves room for a pasted message.
const maxWords = 64

// search accepts the rows that contain every word, in any letter case. It
// folds each row as it goes, since a folded copy of all would double the
// snapshot's size. One search serves one goroutine.
type search struct {
	words [][]byte
	text  []byte
}

func newSearch(text string) (*search, error) {
	words := bytes.Fields([]byte(strings.ToLower(text)))
	if len(words) > maxWords {
		return nil, fmt.Errorf("has %d words; the most is %d", len(words), maxWords)
	}
	return &search{words: words}, nil
}

func (s *search) accepts(r *status.Row) bool {
	if len(s.words) == 0 {
		return true
	}
	// The slashes let Deployment/api and payments/api match as kubectl writes them.
	s.text = s.text[:0]
	for _, part := range [...]string{
		r.Workload.Kind, "/", r.Workload.Name, " ", r.Namespace, "/", r.Workload.Name, " ",
		r.PolicyKind, "/", r.Policy, "/", r.Rule, " ", r.Engine, " ", r.Message,
	} {
		s.text = append(s.text, part...)
	}
	text := lower(s.text)
	for _, word := range s.words {
		// A fingerprint must match whole, or any short hex word would hit at random.
		if !bytes.Contains(text, word) && string(word) != r.Fingerprint {
			return false
		}
	}
	return true
}

// lower is bytes.ToLower, in place where the text is ASCII.
func lower(text []byte) []byte {
	for i, c := range text {
		if c >= utf8.RuneSelf {
			return bytes.ToLower(text)
		}
		if 'A' <= c && c <= 'Z' {
			text[i] = c + 'a' - 'A'
		}
	}
	return text
}
