package schedule

// FairQueue holds the items that count against a shared limit, in a Queue for
// each owner. It gives up the oldest item of the owner that has most, so that
// a noisy owner never pushes out a quiet one's. The zero value is empty.
type FairQueue[T Item] struct {
	owners map[string]*owner[T]
	// bySize has the negated number of items in place of a deadline, so the largest owner is first.
	bySize Queue[*owner[T]]
	total  int
}

type owner[T Item] struct {
	Slot
	name  string
	items Queue[T]
}

// Set gives an owner's item a time. Never takes it out of the queue.
func (q *FairQueue[T]) Set(name string, item T, at Instant) {
	o := q.owners[name]
	if o == nil {
		if at == Never {
			return
		}
		if q.owners == nil {
			q.owners = map[string]*owner[T]{}
		}
		o = &owner[T]{name: name}
		q.owners[name] = o
	}
	before := o.items.Len()
	o.items.Set(item, at)
	q.total += o.items.Len() - before
	if o.items.Len() == 0 {
		delete(q.owners, name)
		q.bySize.Set(o, Never)
		return
	}
	q.bySize.Set(o, -Instant(o.items.Len()))
}

// Evict removes and returns the oldest item of the largest owner. The queue must not be empty.
func (q *FairQueue[T]) Evict() T {
	largest := q.bySize.items[0]
	oldest := largest.items.items[0]
	q.Set(largest.name, oldest, Never)
	return oldest
}

// Len returns the number of items.
func (q *FairQueue[T]) Len() int { return q.total }
