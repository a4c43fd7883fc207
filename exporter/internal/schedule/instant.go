// Package schedule holds the pipeline's time: a compact instant, and queues of
// deadlines that the caller drives with its own clock. The goroutines around the
// pipeline wait with its Wakeup and Sleep.
package schedule

import (
	"math"
	"time"
)

// Instant is nanoseconds since 1970, a third the size of a time.Time. Zero is unknown.
type Instant int64

// Never is later than every deadline.
const Never = Instant(math.MaxInt64)

// At converts t. Times that do not fit are clamped.
func At(t time.Time) Instant {
	switch seconds := t.Unix(); {
	case seconds <= 0:
		return 0
	case seconds >= int64(Never/Instant(time.Second)):
		return Never
	default:
		return Instant(t.UnixNano())
	}
}

// Time returns the instant in UTC, or the zero time for zero.
func (i Instant) Time() time.Time {
	if i == 0 {
		return time.Time{}
	}
	return time.Unix(0, int64(i)).UTC()
}

// Add saturates at Never.
func (i Instant) Add(d time.Duration) Instant {
	if d > 0 && i > Never-Instant(d) {
		return Never
	}
	return i + Instant(d)
}

// Sub returns the time from j to i.
func (i Instant) Sub(j Instant) time.Duration { return time.Duration(i - j) }

// Truncate rounds down to a multiple of d.
func (i Instant) Truncate(d time.Duration) Instant { return i - i%Instant(d) }

// Second rounds down to a whole second. Most of the API's times are no finer,
// so times from different objects are compared at this grain.
func (i Instant) Second() Instant { return i.Truncate(time.Second) }
