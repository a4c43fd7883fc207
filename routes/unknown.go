package routes

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// maxListed is the most known words that an error lists.
const maxListed = 24

// UnknownError reports a word that is not one of those known.
type UnknownError struct {
	What, Got string
	Known     []string
}

// Error suggests the nearest known word, or else lists them if they are few.
func (e *UnknownError) Error() string {
	text := fmt.Sprintf("unknown %s %.100q", e.What, e.Got)
	if nearest := e.Nearest(); nearest != "" {
		return fmt.Sprintf("%s; did you mean %q?", text, nearest)
	}
	if len(e.Known) == 0 || len(e.Known) > maxListed {
		return text
	}
	return text + "; expected one of: " + strings.Join(e.Known, ", ")
}

// Nearest returns the known word that Got is most likely a slip for, or "".
func (e *UnknownError) Nearest() string {
	got := essence(e.Got)
	// Two swapped letters count as two edits.
	limit := min((len(got)+3)/3, 3)
	nearest, least := "", limit+2
	for _, word := range e.Known {
		known, distance := essence(word), least
		shorter := min(len(got), len(known))
		if shorter >= 4 && got[:shorter] == known[:shorter] {
			distance = limit + 1
		}
		if max(len(got), len(known)) <= min(shorter+limit, 400) {
			if edits := levenshtein.ComputeDistance(got, known); edits <= limit {
				distance = edits
			}
		}
		if distance < least {
			nearest, least = word, distance
		}
	}
	return nearest
}

// essence makes repeatInterval, repeat-interval and repeat_interval equal.
func essence(word string) string {
	return strings.Map(func(r rune) rune {
		if r == '_' || r == '-' || r == ' ' {
			return -1
		}
		return r
	}, strings.ToLower(word))
}
