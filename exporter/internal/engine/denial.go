package engine

import (
	"errors"
	"strings"
)

// A message has no limit on its length, and a tenant can write one.
const (
	// MaxPerDenial is the most rules that are read from one refusal.
	MaxPerDenial = 256
	// MaxDenialText is the most bytes that are.
	MaxDenialText = 64 << 10
)

// ErrNotMine is an engine's answer to another's refusal.
var ErrNotMine = errors.New("the refusal is not this engine's")

// Denial is the API server's own part of a refusal.
type Denial struct {
	// Webhook is the one that denied the request. It is empty if the API server itself forbade it.
	Webhook string
	// Text is the webhook's answer, or what follows "is forbidden: ".
	Text string
	// Preamble is what precedes the verdict. If the API server forbade the request, it ends in the object's name.
	Preamble string
}

// FindDenial finds a refusal in a message that quotes one. Each client words the
// start in its own way, so only the API server's part is read. Its first verdict
// decides, since what follows is a policy author's text.
func FindDenial(message string) (Denial, bool) {
	message = message[:min(len(message), MaxDenialText)]
	head, answer, denied := strings.Cut(message, `" denied the request`)
	answer = strings.TrimPrefix(strings.TrimPrefix(answer, ":"), " ")
	// An admission policy's refusal reads "forbidden" whatever its reason, the default Invalid too.
	if before, cause, forbidden := strings.Cut(message, " is forbidden: "); forbidden && len(before) < len(head) {
		return Denial{Text: cause, Preamble: before}, true
	}
	before, webhook, named := strings.Cut(head, `admission webhook "`)
	return Denial{Webhook: webhook, Text: answer, Preamble: before}, denied && named && webhook != ""
}

// Forbidden returns the rest of the API server's own refusal, if it begins with prefix.
func (d Denial) Forbidden(prefix string) (string, bool) {
	rest, ok := strings.CutPrefix(d.Text, prefix)
	return rest, ok && d.Webhook == ""
}
