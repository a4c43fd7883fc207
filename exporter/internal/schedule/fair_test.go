package schedule

import (
	"math/rand/v2"
	"testing"
)

type owned struct {
	Slot
	owner string
}

func TestFairQueueEvictsTheOldestOfTheLargestOwner(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	var q FairQueue[*owned]
	items := make([]*owned, 40)
	for i := range items {
		items[i] = &owned{owner: []string{"a", "a", "b", "c"}[i%4]}
	}
	times := map[*owned]Instant{}
	for range 5000 {
		item := items[random.IntN(len(items))]
		switch choice := random.IntN(8); {
		case choice == 0:
			q.Set(item.owner, item, Never)
			delete(times, item)
		case choice == 1 && len(times) > 0:
			sizes := map[string]int{}
			for other := range times {
				sizes[other.owner]++
			}
			evicted := q.Evict()
			for other, at := range times {
				if sizes[other.owner] > sizes[evicted.owner] || other.owner == evicted.owner && at < times[evicted] {
					t.Fatalf("evicted %s at %d before %s at %d; the sizes are %v", evicted.owner, times[evicted], other.owner, at, sizes)
				}
			}
			delete(times, evicted)
		case choice == 2:
			now, earliest := Instant(random.IntN(300)), Never
			for _, at := range times {
				earliest = min(earliest, at)
			}
			next := q.Next()
			popped, ok := q.Pop(now)
			if next != earliest || ok != (earliest <= now) || ok && times[popped] != earliest {
				t.Fatalf("at %d, next is %d and pop gives %t; the earliest is %d", now, next, ok, earliest)
			}
			delete(times, popped)
		default:
			times[item] = Instant(random.IntN(1000))
			q.Set(item.owner, item, times[item])
		}
		if q.Len() != len(times) || q.LenOf("a")+q.LenOf("b")+q.LenOf("c") != len(times) {
			t.Fatalf("%d items, want %d", q.Len(), len(times))
		}
	}
}
