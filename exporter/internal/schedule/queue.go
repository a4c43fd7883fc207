package schedule

import "container/heap"

// Slot is an item's place in a Queue. Items embed it, so that moving a deadline
// needs no search and no allocation. An item is in one queue at most.
type Slot struct {
	at Instant
	// position counts from 1, so that the zero Slot is in no queue.
	position int
}

func (s *Slot) slot() *Slot { return s }

// Item is a pointer to a struct that embeds a Slot.
type Item interface{ slot() *Slot }

// Queue orders items by deadline. The zero value is empty.
type Queue[T Item] struct{ items items[T] }

// Set gives item a deadline. Never takes it out of the queue.
func (q *Queue[T]) Set(item T, at Instant) {
	s := item.slot()
	switch {
	case at == Never:
		if s.position != 0 {
			heap.Remove(&q.items, s.position-1)
		}
	case s.position == 0:
		s.at = at
		heap.Push(&q.items, item)
	case s.at != at:
		s.at = at
		heap.Fix(&q.items, s.position-1)
	}
}

// Next returns the earliest deadline, or Never.
func (q *Queue[T]) Next() Instant {
	if len(q.items) == 0 {
		return Never
	}
	return q.items[0].slot().at
}

// Pop removes and returns an item whose deadline is not after now.
func (q *Queue[T]) Pop(now Instant) (item T, ok bool) {
	if len(q.items) == 0 || q.Next() > now {
		return item, false
	}
	return heap.Pop(&q.items).(T), true
}

// Len returns the number of items.
func (q *Queue[T]) Len() int { return len(q.items) }

type items[T Item] []T

func (h items[T]) Len() int           { return len(h) }
func (h items[T]) Less(i, j int) bool { return h[i].slot().at < h[j].slot().at }

func (h items[T]) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].slot().position, h[j].slot().position = i+1, j+1
}

func (h *items[T]) Push(x any) {
	item := x.(T)
	*h = append(*h, item)
	item.slot().position = len(*h)
}

func (h *items[T]) Pop() any {
	var none T
	last := len(*h) - 1
	item := (*h)[last]
	(*h)[last], *h = none, (*h)[:last]
	item.slot().position = 0
	return item
}
