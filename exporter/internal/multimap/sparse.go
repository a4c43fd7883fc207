package multimap

import "iter"

// Sparse is a Map for many keys of which nearly all have one value. Those take half the memory.
type Sparse[K, V comparable] struct {
	first map[K]V
	rest  Map[K, V]
}

// NewSparse returns an empty Sparse.
func NewSparse[K, V comparable]() Sparse[K, V] { return Sparse[K, V]{map[K]V{}, Map[K, V]{}} }

// Add appends a value to a key's list.
func (s Sparse[K, V]) Add(key K, value V) {
	if _, taken := s.first[key]; taken {
		s.rest.Add(key, value)
	} else {
		s.first[key] = value
	}
}

// Remove takes a value out of a key's list, if it is there.
func (s Sparse[K, V]) Remove(key K, value V) {
	first, rest := s.first[key], s.rest[key]
	switch {
	case first != value:
		s.rest.Remove(key, value)
	case len(rest) == 0:
		delete(s.first, key)
	default:
		s.first[key] = rest[0]
		s.rest.Remove(key, rest[0])
	}
}

// Has reports whether a key has any value.
func (s Sparse[K, V]) Has(key K) bool {
	_, has := s.first[key]
	return has
}

// Get yields a key's values. The caller must not change the map meanwhile.
func (s Sparse[K, V]) Get(key K) iter.Seq[V] {
	return func(yield func(V) bool) {
		if first, ok := s.first[key]; !ok || !yield(first) {
			return
		}
		for _, value := range s.rest[key] {
			if !yield(value) {
				return
			}
		}
	}
}

// Values yields every value. The caller must not change the map meanwhile.
func (s Sparse[K, V]) Values() iter.Seq[V] {
	return func(yield func(V) bool) {
		for _, value := range s.first {
			if !yield(value) {
				return
			}
		}
		s.rest.Values()(yield)
	}
}
