// Package multimap has maps with several values for each key.
package multimap

import (
	"iter"
	"slices"
)

// Map keeps each key's few values in the order in which they were added. A key with none is absent.
type Map[K, V comparable] map[K][]V

// Add appends a value to a key's list.
func (m Map[K, V]) Add(key K, value V) { m[key] = append(m[key], value) }

// Remove takes a value out of a key's list, if it is there.
func (m Map[K, V]) Remove(key K, value V) {
	list := m[key]
	switch i := slices.Index(list, value); {
	case i < 0:
	case len(list) == 1:
		delete(m, key)
	default:
		m[key] = slices.Delete(list, i, i+1)
	}
}

// Values yields every value. The caller must not change the map meanwhile.
func (m Map[K, V]) Values() iter.Seq[V] {
	return func(yield func(V) bool) {
		for _, list := range m {
			for _, value := range list {
				if !yield(value) {
					return
				}
			}
		}
	}
}
