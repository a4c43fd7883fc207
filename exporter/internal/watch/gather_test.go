package watch

import (
	"testing"
	"testing/synctest"
	"time"
)

// ticking is a connection on which a byte arrives at each of some times.
type ticking []time.Time

func (t *ticking) Read([]byte) (int, error) {
	time.Sleep(time.Until((*t)[0]))
	*t = (*t)[1:]
	return 1, nil
}

func TestOnlyAStreamOfEventsIsLeftToGather(t *testing.T) {
	const count = 1000
	for _, c := range []struct {
		name         string
		gap, longest time.Duration
		wakeups      int
	}{
		{"now and then", time.Second, 0, count},
		{"a backlog", 0, 0, 1},
		{"a stream", time.Millisecond, gatherFor, count/11 + 1},
	} {
		synctest.Test(t, func(t *testing.T) {
			var arrivals ticking
			for i := range count {
				arrivals = append(arrivals, time.Now().Add(time.Duration(i+1)*c.gap))
			}
			unread := arrivals
			var longest time.Duration
			wakeups := map[time.Time]bool{}
			for _, arrived := range arrivals {
				if _, err := (gathering{&unread}).Read(nil); err != nil {
					t.Fatal(err)
				}
				longest, wakeups[time.Now()] = max(longest, time.Since(arrived)), true
			}
			if longest != c.longest || len(wakeups) != c.wakeups {
				t.Errorf("%s: waited up to %v and woke %d times, want %v and %d", c.name, longest, len(wakeups), c.longest, c.wakeups)
			}
		})
	}
}
