package schedule

import (
	"container/heap"
	"slices"
)

// Slot is an item's place in a Queue. Items embed it, so that moving a deadline
// needs no search. An item is in one queue at most.
type Slot struct {
	// position counts from 1, so that the zero Slot is in no queue.
	position int32
}

func (s *Slot) slot() *Slot { return s }

// Item is a pointer to a struct that embeds a Slot.
type Item interface{ slot() *Slot }

// Queue orders items by deadline. The zero value is empty.
type Queue[T Item] struct{ entries entries[T] }

// Set gives item a deadline. Never takes it out of the queue.
func (q *Queue[T]) Set(item T, at Instant) {
	i := int(item.slot().position) - 1
	switch {
	case at == Never:
		if i >= 0 {
			heap.Remove(&q.entries, i)
		}
	case i < 0:
		heap.Push(&q.entries, item)
		q.Set(item, at)
	case q.entries[i].at != at:
		q.entries[i].at = at
		heap.Fix(&q.entries, i)
	}
}

// Next returns the earliest deadline, or Never.
func (q *Queue[T]) Next() Instant {
	if len(q.entries) == 0 {
		return Never
	}
	return q.entries[0].at
}

// first returns the item of the earliest deadline. There must be one.
func (q *Queue[T]) first() T { return q.entries[0].item }

// Pop removes and returns an item whose deadline is not after now.
func (q *Queue[T]) Pop(now Instant) (item T, ok bool) {
	if len(q.entries) == 0 || q.Next() > now {
		return item, false
	}
	return heap.Pop(&q.entries).(T), true
}

// Len returns the number of items.
func (q *Queue[T]) Len() int { return len(q.entries) }

// entry has the deadline, since most items are in no queue most of the time.
type entry[T Item] struct {
	item T
	at   Instant
}

type entries[T Item] []entry[T]

func (h entries[T]) Len() int           { return len(h) }
func (h entries[T]) Less(i, j int) bool { return h[i].at < h[j].at }

func (h entries[T]) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].item.slot().position, h[j].item.slot().position = int32(i+1), int32(j+1)
}

// Push adds an item that is never due.
func (h *entries[T]) Push(x any) {
	item := x.(T)
	*h = append(*h, entry[T]{item, Never})
	item.slot().position = int32(len(*h))
}

func (h *entries[T]) Pop() any {
	last := len(*h) - 1
	item := (*h)[last].item
	(*h)[last], *h = entry[T]{}, (*h)[:last]
	item.slot().position = 0
	// A start can have everything in a queue that is then empty for good.
	if cap(*h) > 1024 && len(*h) < cap(*h)/4 {
		*h = slices.Clone(*h)
	}
	return item
}
