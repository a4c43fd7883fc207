package saved

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"github.com/violation-exporter/violation-exporter/exporter/internal/decode"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
)

// change is a watch event, and when it is played.
type change struct {
	record
	at schedule.Instant
}

// order parts the objects that were saved as they stood from the watch events,
// and says when the replay starts. A watch is of one kind, so the files' events
// are merged by time.
func (in *Input) order() (standing []record, changes []change, start schedule.Instant) {
	reached := make([]schedule.Instant, in.files+1)
	for _, r := range in.records {
		at := r.when()
		if r.change == "" {
			standing, start = append(standing, r), max(start, at)
			continue
		}
		reached[r.file] = max(reached[r.file], at)
		// A watch begins with what exists, in order of name, and each of those goes
		// by its own time. Everything else keeps its place in its file.
		if r.change != "ADDED" || !r.time.IsZero() || at == 0 {
			at = reached[r.file]
		} else if created, ok := r.asCreated(); ok {
			changes = append(changes, created)
		}
		changes = append(changes, change{r, at})
	}
	slices.SortStableFunc(changes, func(a, b change) int { return cmp.Compare(a.at, b.at) })
	first := slices.IndexFunc(changes, func(c change) bool { return c.at != 0 })
	if start == 0 && first >= 0 {
		start = changes[first].at
	}
	return standing, changes, start
}

// asCreated returns a policy without its status, at its creation. A Constraint's
// own time is its last audit's, and the Events before that need it too.
func (r record) asCreated() (change, bool) {
	if r.kind.Role != decode.Policies {
		return change{}, false
	}
	var fields map[string]json.RawMessage
	policy, err := r.decode()
	if err != nil || unpack(r.object, &fields) != nil {
		return change{}, false
	}
	delete(fields, "status")
	withoutStatus, err := json.Marshal(fields)
	r.object = pack(withoutStatus)
	return change{r, min(schedule.At(decode.Meta(policy).CreationTimestamp.Time), r.when())}, err == nil
}

// when returns the time that the file gives, or else the object's own, or zero.
func (r record) when() schedule.Instant {
	at := schedule.At(r.time)
	if at == 0 {
		object, err := r.decode()
		switch {
		case err != nil:
		case r.change == "ADDED" && (r.kind.Role == decode.Objects || r.kind.Role == decode.Others):
			at = schedule.At(decode.Meta(object).CreationTimestamp.Time)
		default:
			at = decode.Latest(object)
		}
	}
	return min(at, latestTime)
}

// latestTime leaves room for the waits that follow a time that is out of range.
var latestTime = schedule.At(time.Date(2200, time.January, 1, 0, 0, 0, 0, time.UTC))
