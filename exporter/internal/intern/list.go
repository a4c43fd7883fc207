package intern

import (
	"iter"
	"slices"
)

// List is a short list that never changes, so that many can share it. nil is the empty one.
type List[T comparable] struct {
	first T
	rest  *List[T]
}

// Lists makes Lists, and hands out one for equal ones. The zero Lists is ready.
type Lists[T comparable] struct{ pool Pool[List[T]] }

// Of returns the List of some values.
func (l *Lists[T]) Of(values ...T) *List[T] {
	var list *List[T]
	for _, value := range slices.Backward(values) {
		list = l.Prepend(value, list)
	}
	return list
}

// Prepend returns the List of one value and those of another.
func (l *Lists[T]) Prepend(first T, rest *List[T]) *List[T] {
	return l.pool.Of(List[T]{first, rest})
}

// First returns the zero value for an empty List.
func (l *List[T]) First() (first T) {
	if l == nil {
		return first
	}
	return l.first
}

// All yields the values in order.
func (l *List[T]) All() iter.Seq[T] {
	return func(yield func(T) bool) {
		for node := l; node != nil && yield(node.first); {
			node = node.rest
		}
	}
}

// Len counts the values.
func (l *List[T]) Len() (n int) {
	for range l.All() {
		n++
	}
	return n
}

// Slice returns a copy of the values, which is never nil.
func (l *List[T]) Slice() []T { return slices.AppendSeq(make([]T, 0, l.Len()), l.All()) }

// Contains reports whether a value is in the List.
func (l *List[T]) Contains(value T) bool {
	return l.ContainsFunc(func(other T) bool { return other == value })
}

// ContainsFunc reports whether any value fits.
func (l *List[T]) ContainsFunc(fits func(T) bool) bool {
	for value := range l.All() {
		if fits(value) {
			return true
		}
	}
	return false
}
