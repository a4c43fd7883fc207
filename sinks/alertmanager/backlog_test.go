package alertmanager

import (
	"slices"
	"testing"
	"time"
)

var start = time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)

// state returns an alert whose key is the first letter of json.
func state(json string, order uint64, ended bool) *alert {
	return &alert{json: json, key: json[:1], order: order, ended: ended, lapses: start.Add(time.Duration(order) * time.Minute)}
}

func wantBacklog(t *testing.T, b *backlog, now time.Time, want ...string) {
	t.Helper()
	var got []string
	for _, a := range b.oldest(10, now) {
		got = append(got, a.json)
	}
	if !slices.Equal(got, want) || len(b.byKey) != len(want) || b.firing.bytes+b.endings.bytes != 2*len(want) {
		t.Errorf("backlog = %q with %d keys and %d+%d bytes, want %q", got, len(b.byKey), b.firing.bytes, b.endings.bytes, want)
	}
}

func TestBacklogKeepsTheLatestStateUntilItLapses(t *testing.T) {
	b, inFlight := &backlog{limit: 100}, state("a1", 1, false)
	b.add(inFlight)
	b.add(state("b1", 1, false))
	b.add(state("a2", 2, true))
	b.remove(inFlight)
	wantBacklog(t, b, start, "a2", "b1")
	wantBacklog(t, b, start.Add(time.Minute), "a2")
	b.remove(state("a3", 3, false))
	wantBacklog(t, b, start)
}

func TestFiringAlertsNeverPushOutAnEnding(t *testing.T) {
	b, dropped := &backlog{limit: 4}, 0
	b.add(state("e1", 1, true))
	for _, json := range []string{"a2", "b2", "c2", "d2"} {
		dropped += b.add(state(json, 2, false))
	}
	wantBacklog(t, b, start, "e1", "c2", "d2")
	if dropped != 2 {
		t.Errorf("dropped = %d, want 2", dropped)
	}
}
