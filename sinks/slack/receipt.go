package slack

import (
	"fmt"
	"strconv"
	"strings"
)

// receipt names the message that first told of a violation. Its text form is
// kept in the state, so every later version must read it.
type receipt struct {
	channelID, ts string
	// shown is how many violations a card began with. It is zero for a digest,
	// which has too many to be written again and so is never updated.
	shown int
}

func (r receipt) isDigest() bool { return r.shown == 0 }

// String is empty for a webhook's post, which has no name.
func (r receipt) String() string {
	if r.channelID == "" {
		return ""
	}
	return fmt.Sprintf("%s/%s/%d", r.channelID, r.ts, r.shown)
}

func parseReceipt(s string) (receipt, bool) {
	parts := strings.Split(s, "/")
	if len(parts) < 3 || parts[0] == "" || parts[1] == "" {
		return receipt{}, false
	}
	shown, err := strconv.Atoi(parts[2])
	return receipt{channelID: parts[0], ts: parts[1], shown: shown}, err == nil && shown >= 0
}
