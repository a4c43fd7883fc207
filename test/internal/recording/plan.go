package recording

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/violation-exporter/violation-exporter/test/internal/kube"
)

// class is what a time in an object says.
type class int

const (
	ofEvent  class = iota // when an Event happened
	ofObject              // when an object was created, changed or deleted
	ofScan                // when an audit or a report's scan ran
)

var uuid = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)

// rewrite returns a copy of an object with each time, in Unix seconds, and each UUID replaced.
func rewrite(object *unstructured.Unstructured, shift func(class, int64) int64, remap func(string) string) *unstructured.Unstructured {
	usual := ofObject
	if object.GetKind() == "Event" {
		usual = ofEvent
	}
	var walk func(key string, value any) any
	walk = func(key string, value any) any {
		switch value := value.(type) {
		case map[string]any:
			copied := make(map[string]any, len(value))
			for k, v := range value {
				copied[k] = walk(k, v)
			}
			if seconds, ok := value["seconds"].(int64); ok && key == "timestamp" {
				copied["seconds"], copied["nanos"] = shift(ofScan, seconds), int64(0)
			}
			return copied
		case []any:
			copied := make([]any, len(value))
			for i, v := range value {
				copied[i] = walk(key, v)
			}
			return copied
		case string:
			at, err := time.Parse(time.RFC3339, value)
			if err != nil {
				return uuid.ReplaceAllStringFunc(value, remap)
			}
			class, layout := usual, time.RFC3339
			switch key {
			case "auditTimestamp":
				class = ofScan
			case "eventTime", "lastObservedTime":
				layout = "2006-01-02T15:04:05.000000Z07:00"
			}
			return time.Unix(shift(class, at.Unix()), 0).UTC().Format(layout)
		}
		return value
	}
	return &unstructured.Unstructured{Object: walk("", object.Object).(map[string]any)}
}

// step is a line, and the recorded second in which it was written.
type step struct {
	Line
	second   int64
	mentions []types.UID
}

// plan puts lines in the order of playing. It notes in seconds each second
// that the lines speak of, and whether anything but an Event does.
func plan(lines []Line, seconds map[int64]bool) []step {
	steps := make([]step, len(lines))
	// A line's own time is when the recorder got it, which can be a second after the
	// write. The server's creation times are exact, and bound the lines before them.
	bound := int64(1 << 62)
	for i, line := range slices.Backward(lines) {
		s := step{Line: line}
		rewrite(line.Object, func(c class, second int64) int64 {
			s.second = max(s.second, second)
			seconds[second] = seconds[second] || c != ofEvent
			return second
		}, func(uid string) string {
			s.mentions = append(s.mentions, types.UID(uid))
			return uid
		})
		if line.Type == watch.Added {
			bound = s.second
		} else {
			s.second = max(s.second, min(line.Time.Unix(), bound))
			// The exporter dates a change to a workload by its own clock, so that is a time too.
			if kind := line.Object.GroupVersionKind(); kind.Kind != "Event" && crdOf(kind) == (kube.CRD{}) {
				seconds[s.second] = true
			}
		}
		steps[i] = s
	}
	last := map[types.UID]int64{}
	for i := range steps {
		uid := steps[i].Object.GetUID()
		steps[i].second = max(steps[i].second, last[uid])
		last[uid] = steps[i].second
	}
	slices.SortStableFunc(steps, func(a, b step) int { return cmp.Compare(a.second, b.second) })
	return afterTheirSubjects(steps)
}

// afterTheirSubjects holds a step back until the objects that it mentions exist. An Event
// written during admission can precede its object, whose new UID is not known until then.
func afterTheirSubjects(steps []step) []step {
	unborn := map[types.UID]bool{}
	for _, s := range steps {
		if s.Type == watch.Added {
			unborn[s.Object.GetUID()] = true
		}
	}
	var ordered, held []step
	for _, next := range steps {
		held = slices.DeleteFunc(append(held, next), func(s step) bool {
			own := s.Object.GetUID()
			if slices.ContainsFunc(s.mentions, func(uid types.UID) bool { return unborn[uid] && (uid != own || s.Type != watch.Added) }) {
				return false
			}
			delete(unborn, own)
			ordered = append(ordered, s)
			return true
		})
	}
	return append(ordered, held...)
}

// clock gives each recorded second a real one, and leaves out the seconds in which nothing
// happened. A run of seconds with nothing but Events shares one.
type clock struct {
	pending  []int64         // recorded seconds not yet reached, ascending
	distinct map[int64]bool  // those in which more than Events happened
	real     map[int64]int64 // by recorded second, for those reached
	current  int64           // the last recorded second reached
	hurried  bool            // recorded seconds may share a real one
}

func newClock(seconds map[int64]bool) *clock {
	return &clock{pending: slices.Sorted(maps.Keys(seconds)), distinct: seconds, real: map[int64]int64{}}
}

// reach waits until a recorded second has begun.
func (c *clock) reach(second int64) {
	for len(c.pending) > 0 && c.pending[0] <= second {
		next := c.pending[0]
		needsOwnSecond := c.current == 0 || c.distinct[next] || c.distinct[c.current]
		if needsOwnSecond && !c.hurried {
			// The margin covers a server whose clock is read coarsely.
			time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(time.Second + 2*time.Millisecond)))
		}
		c.pending, c.current = c.pending[1:], next
		c.stretch()
	}
}

// stretch lets the current recorded second last until now, for when its writes outlast a real second.
func (c *clock) stretch() { c.real[c.current] = time.Now().Unix() }
