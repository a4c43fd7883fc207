package routes

import "slices"

// index finds, among many lists of matchers, the few that a subject may
// satisfy, so that thousands of sibling routes cost little more than ten.
type index struct {
	fields []*fieldIndex
	// rest holds the lists that must always be tried.
	rest []int
}

type fieldIndex struct {
	field    field
	whole    map[string][]int
	prefixes map[string][]int
	// lengths are those of the prefixes, ascending.
	lengths []int
}

// newIndex files each list under the one of its matchers that it shares with
// the fewest others.
func newIndex(lists [][]Matcher) *index {
	type need struct {
		field field
		text  string
	}
	shared := map[need]int{}
	for _, m := range slices.Concat(lists...) {
		if m.needs != nil {
			for _, text := range m.needs.texts {
				shared[need{m.field, text}]++
			}
		}
	}
	x := &index{}
	byField := map[field]*fieldIndex{}
	for position, list := range lists {
		var best *Matcher
		least := 0
		for i, m := range list {
			if m.needs == nil {
				continue
			}
			crowd := 0
			for _, text := range m.needs.texts {
				crowd = max(crowd, shared[need{m.field, text}])
			}
			if best == nil || crowd < least {
				best, least = &list[i], crowd
			}
		}
		if best == nil {
			x.rest = append(x.rest, position)
			continue
		}
		f := byField[best.field]
		if f == nil {
			f = &fieldIndex{field: best.field, whole: map[string][]int{}, prefixes: map[string][]int{}}
			byField[best.field] = f
			x.fields = append(x.fields, f)
		}
		f.add(position, best.needs)
	}
	return x
}

func (f *fieldIndex) add(position int, needs *literals) {
	for _, text := range needs.texts {
		if needs.whole {
			f.whole[text] = append(f.whole[text], position)
			continue
		}
		f.prefixes[text] = append(f.prefixes[text], position)
		if at, found := slices.BinarySearch(f.lengths, len(text)); !found {
			f.lengths = slices.Insert(f.lengths, at, len(text))
		}
	}
}

// candidates are ascending lists of positions, merged as they are read.
type candidates [][]int

// lookup appends to into, which lets the caller keep the result on its stack.
func (x *index) lookup(into candidates, value func(field) string) candidates {
	into = append(into, x.rest)
	for _, f := range x.fields {
		text := value(f.field)
		if found := f.whole[text]; found != nil {
			into = append(into, found)
		}
		for _, length := range f.lengths {
			if length > len(text) {
				break
			}
			if found := f.prefixes[text[:length]]; found != nil {
				into = append(into, found)
			}
		}
	}
	return into
}

// next removes and returns the lowest position, or returns -1.
func (c candidates) next() int {
	lowest := -1
	for _, list := range c {
		if len(list) > 0 && (lowest < 0 || list[0] < lowest) {
			lowest = list[0]
		}
	}
	for i := range c {
		if len(c[i]) > 0 && c[i][0] == lowest {
			c[i] = c[i][1:]
		}
	}
	return lowest
}
