package pipeline

import (
	"slices"
	"time"

	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
	"github.com/violation-exporter/violation-exporter/exporter/internal/status"
	"github.com/violation-exporter/violation-exporter/exporter/internal/track"
)

// A day fits in maxPoints at the longest step.
const (
	maxPoints   = 360
	longestStep = 4 * time.Minute
)

// history is the page's chart. Its step starts short and doubles as it fills,
// so that a replay of two minutes draws as well as a day does.
type history struct {
	points []status.Point
	last   track.Tally
	step   time.Duration
}

func (h *history) note(tally track.Tally, now schedule.Instant) {
	if tally == h.last && len(h.points) > 0 {
		return
	}
	h.last, h.step = tally, max(h.step, time.Second)
	point := status.Point{Time: now.Time(), Open: tally.Open, Blocked: tally.Blocked, Stuck: tally.Stuck}
	n := len(h.points)
	if n > 0 && point.Time.Sub(h.points[n-1].Time) < h.step {
		point.Time = h.points[n-1].Time
		h.points[n-1] = point
		return
	}
	if n == maxPoints {
		h.makeRoom()
	}
	h.points = append(h.points, point)
}

// makeRoom doubles the step and keeps every other point. At the longest step, it drops the oldest.
func (h *history) makeRoom() {
	if h.step == longestStep {
		h.points = slices.Delete(h.points, 0, 1)
		return
	}
	for i := range maxPoints / 2 {
		h.points[i] = h.points[2*i+1]
	}
	h.points = h.points[:maxPoints/2]
	h.step = min(2*h.step, longestStep)
}

// until returns a copy that runs up to now.
func (h *history) until(now schedule.Instant) []status.Point {
	points := append([]status.Point{}, h.points...)
	if n := len(points); n > 0 && now.Time().After(points[n-1].Time) {
		points = append(points, points[n-1])
		points[n].Time = now.Time()
	}
	return points
}
