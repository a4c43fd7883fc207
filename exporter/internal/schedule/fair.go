package schedule

// FairQueue is a Queue whose items count against a limit that owners share. It
// gives up the oldest item of the owner that has most, so that a noisy owner
// never pushes out a quiet one's. The zero value is empty.
type FairQueue[T Item] struct {
	owners map[string]*owner[T]
	bySize Largest[*owner[T]]
	// byAge has each owner at the time of its oldest item.
	byAge Queue[*ownerAge[T]]
	total int
}

type owner[T Item] struct {
	Slot
	age   ownerAge[T]
	name  string
	items Queue[T]
}

// ownerAge is an owner's second Slot.
type ownerAge[T Item] struct {
	Slot
	owner *owner[T]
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
		o.age.owner = o
		q.owners[name] = o
	}
	before := o.items.Len()
	o.items.Set(item, at)
	q.total += o.items.Len() - before
	q.bySize.Set(o, o.items.Len())
	q.byAge.Set(&o.age, o.items.Next())
	if o.items.Len() == 0 {
		delete(q.owners, name)
	}
}

// Next returns the earliest time, or Never.
func (q *FairQueue[T]) Next() Instant { return q.byAge.Next() }

// Pop removes and returns the oldest item, if its time is not after now.
func (q *FairQueue[T]) Pop(now Instant) (item T, ok bool) {
	if q.total == 0 || q.Next() > now {
		return item, false
	}
	return q.removeOldest(q.byAge.first().owner), true
}

// Evict removes and returns the oldest item of the largest owner. The queue must not be empty.
func (q *FairQueue[T]) Evict() T { return q.removeOldest(q.bySize.First()) }

// EvictOf removes and returns the oldest item of an owner, which must have one.
func (q *FairQueue[T]) EvictOf(name string) T { return q.removeOldest(q.owners[name]) }

// NextOf returns the earliest time of an owner, which must have an item.
func (q *FairQueue[T]) NextOf(name string) Instant { return q.owners[name].items.Next() }

func (q *FairQueue[T]) removeOldest(o *owner[T]) T {
	oldest := o.items.first()
	q.Set(o.name, oldest, Never)
	return oldest
}

// Len returns the number of items.
func (q *FairQueue[T]) Len() int { return q.total }

// LenOf returns the number of one owner's items.
func (q *FairQueue[T]) LenOf(name string) int {
	if o := q.owners[name]; o != nil {
		return o.items.Len()
	}
	return 0
}
