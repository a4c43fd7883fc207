package podlog

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// cursor is how far a log has been read. The API resumes only at a whole second,
// so each new request repeats some lines, and the cursor tells which.
type cursor struct {
	// at is the kubelet's time of the last line, and lines is how many had that time.
	at    time.Time
	lines int
	// repeating says that the current request has not passed the cursor yet.
	// It has sent repeated lines of the time at.
	repeating bool
	repeated  int
}

// resume begins a request, and returns its sinceTime.
func (c *cursor) resume() *metav1.Time {
	if c.at.IsZero() {
		return nil
	}
	c.repeating, c.repeated = true, 0
	return &metav1.Time{Time: c.at.Truncate(time.Second)}
}

// advance reports whether a line is new, and moves past it if so.
func (c *cursor) advance(at time.Time) bool {
	if c.repeating && at.Before(c.at) {
		return false
	}
	if c.repeating && at.Equal(c.at) && c.repeated < c.lines {
		c.repeated++
		return false
	}
	// From here on each line is new, even if the node's clock is set back.
	c.repeating = false
	if !at.Equal(c.at) {
		c.at, c.lines = at, 0
	}
	c.lines++
	return true
}
