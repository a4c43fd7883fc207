package schedule

// Largest orders items by a size, the largest first. The zero value is empty.
type Largest[T Item] struct {
	// queue has each negated size in place of a deadline.
	queue Queue[T]
}

// Set gives an item its size. Zero takes it out.
func (l *Largest[T]) Set(item T, size int) {
	if size == 0 {
		l.queue.Set(item, Never)
		return
	}
	l.queue.Set(item, -Instant(size))
}

// First returns the largest item. There must be one.
func (l *Largest[T]) First() T { return l.queue.first() }
