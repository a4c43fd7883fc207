// Package intern lets equal values take the memory of one. It is for values of
// which many are unique, such as names and messages: the standard library's unique
// spends more on each of those than they take. Nothing here is safe for concurrent use.
package intern

import "hash/maphash"

var seed = maphash.MakeSeed()

// Pool remembers recent values only, so it has a fixed size and needs no
// cleaning. The zero Pool is ready.
type Pool[T comparable] struct{ recent [1024]*T }

// Of returns a copy of value that nobody may change. Equal values may still get different copies.
func (p *Pool[T]) Of(value T) *T {
	slot := &p.recent[maphash.Comparable(seed, value)%uint64(len(p.recent))]
	if *slot == nil || **slot != value {
		*slot = new(value)
	}
	return *slot
}
