package deliver

import (
	"slices"
	"time"

	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
	"github.com/violation-exporter/violation-exporter/routes"
)

// Sightings is what an entry keeps for routes whose min_count has a window. The
// state shares its slices, so they are replaced and never changed.
type Sightings struct {
	// Count is the episode's count when Times was last brought up to date.
	Count int `json:"count"`
	// Times are those of the latest sightings, oldest first, and no more than a route needs.
	Times []schedule.Instant `json:"times,omitempty"`
	// Reached are the thresholds that the episode has met. They stay met, so that
	// what another hold keeps back for longer than the window is still told.
	Reached []Threshold `json:"reached,omitempty"`

	// restored says that Count is from before a restart.
	restored bool
}

// Threshold is a number of sightings within a time.
type Threshold struct {
	Count  int           `json:"count"`
	Window time.Duration `json:"window"`
}

func thresholdOf(route *routes.Route) (t Threshold, windowed bool) {
	return Threshold{route.MinCount, route.MinCountWindow}, route.MinCount > 1 && route.MinCountWindow > 0
}

// seenEnough reports whether the entry has met the route's min_count.
func (e *Entry) seenEnough(route *routes.Route) bool {
	threshold, windowed := thresholdOf(route)
	if !windowed {
		return int(e.Episode.Count) >= route.MinCount
	}
	return e.sightings != nil && slices.Contains(e.sightings.Reached, threshold)
}

// noteSightings records those since the last call, if one of the entry's routes
// is waiting for them. It reports whether that changed anything.
func (e *Entry) noteSightings() bool {
	var waiting []Threshold
	needed := 0
	for final := range e.finalRoutes.All() {
		if threshold, windowed := thresholdOf(final); windowed && !final.Drop && !e.seenEnough(final) {
			waiting = append(waiting, threshold)
			needed = max(needed, threshold.Count)
		}
	}
	if len(waiting) == 0 {
		return false
	}
	var before Sightings
	if e.sightings != nil {
		before = *e.sightings
	}
	times := append(slices.Clip(before.Times), before.newTimes(int(e.Episode.Count), e.Episode.FirstSeen, e.Episode.LastSeen, needed)...)
	after := &Sightings{Count: int(e.Episode.Count), Times: times[max(len(times)-needed, 0):], Reached: slices.Clip(before.Reached)}
	for _, threshold := range waiting {
		if threshold.metBy(times) && !slices.Contains(after.Reached, threshold) {
			after.Reached = append(after.Reached, threshold)
		}
	}
	e.sightings = after
	return after.Count != before.Count || len(after.Reached) != len(before.Reached)
}

// newTimes returns the times of at most the latest limit sightings that are new
// since s. An Event that counts several gives the time of only the last, so the
// others are taken to be evenly spread since the one before.
func (s *Sightings) newTimes(count int, first, last schedule.Instant, limit int) []schedule.Instant {
	added := count - s.Count
	since, gaps := first, added-1
	if len(s.Times) > 0 {
		since, gaps = s.Times[len(s.Times)-1], added
	}
	if s.restored && last <= since {
		// A restart has counted again what was known.
		return nil
	}
	gap := max(last-since, 0) / schedule.Instant(max(gaps, 1))
	var times []schedule.Instant
	for back := min(added, limit) - 1; back >= 0; back-- {
		times = append(times, max(last, since)-schedule.Instant(back)*gap)
	}
	return times
}

func (t Threshold) metBy(times []schedule.Instant) bool {
	for last := t.Count - 1; last < len(times); last++ {
		if times[last].Sub(times[last-t.Count+1]) <= t.Window {
			return true
		}
	}
	return false
}
