package multimap

// Sets is for keys with many values, in no order. A key with none is absent.
type Sets[K, V comparable] map[K]map[V]struct{}

// Add puts a value in a key's set.
func (s Sets[K, V]) Add(key K, value V) {
	if s[key] == nil {
		s[key] = map[V]struct{}{}
	}
	s[key][value] = struct{}{}
}

// Remove takes a value out of a key's set, if it is there.
func (s Sets[K, V]) Remove(key K, value V) {
	delete(s[key], value)
	if len(s[key]) == 0 {
		delete(s, key)
	}
}
