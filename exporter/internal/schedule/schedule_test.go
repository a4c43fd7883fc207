package schedule

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"
)

func TestInstants(t *testing.T) {
	moment := time.Date(2026, 1, 2, 3, 4, 5, 678, time.FixedZone("", 3600))
	at := At(moment)
	if got := at.Time(); !got.Equal(moment) || got.Location() != time.UTC {
		t.Errorf("came back as %s", got)
	}
	for name, c := range map[string][2]Instant{
		"no time":          {At(time.Time{}), 0},
		"before 1970":      {At(time.Unix(-5, 0)), 0},
		"too late to fit":  {At(time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)), Never},
		"an endless wait":  {at.Add(math.MaxInt64), Never},
		"later than never": {Never.Add(time.Second), Never},
		"there and back":   {at.Add(time.Hour).Add(-time.Hour), at},
		"a whole second":   {at.Second(), at - 678},
	} {
		if c[0] != c[1] {
			t.Errorf("%s: got %d, want %d", name, c[0], c[1])
		}
	}
	if got := Instant(0).Time(); !got.IsZero() {
		t.Errorf("unknown is %s", got)
	}
}

type task struct{ Slot }

func TestQueueAgreesWithAMap(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	var q Queue[*task]
	tasks, model := make([]task, 50), map[*task]Instant{}
	for step := range 20_000 {
		item, at := &tasks[r.IntN(len(tasks))], Instant(r.IntN(100))
		earliest := Never
		for _, deadline := range model {
			earliest = min(earliest, deadline)
		}
		if q.Next() != earliest || q.Len() != len(model) {
			t.Fatalf("step %d: %d items from %d, want %d from %d", step, q.Len(), q.Next(), len(model), earliest)
		}
		switch r.IntN(4) {
		case 0:
			q.Set(item, Never)
			delete(model, item)
		case 1:
			popped, ok := q.Pop(at)
			if deadline, queued := model[popped]; ok != (earliest <= at) || ok && (!queued || deadline != earliest) {
				t.Fatalf("step %d: popped %t at %d, due %d, with the earliest at %d", step, ok, at, deadline, earliest)
			}
			delete(model, popped)
		default:
			q.Set(item, at)
			model[item] = at
		}
	}
}

func TestAnEmptyQueueHasNothingEvenAtNever(t *testing.T) {
	var q Queue[*task]
	if _, ok := q.Pop(Never); ok {
		t.Error("popped an item")
	}
}
