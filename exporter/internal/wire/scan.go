package wire

import "bytes"

// The code in this file finds where JSON values end, several times as fast as
// encoding/json does. It leaves checking them to whatever decodes them.

// keptOfTooLarge is enough for the metadata of an object that is too large to keep.
const keptOfTooLarge = 1 << 20

// extent is how far into one value a scan has come.
type extent struct {
	depth    int
	inString bool
	// escaped says that the next byte follows a backslash.
	escaped bool
}

// advance scans more of the value. It returns how many bytes belong to it, and whether those end it.
func (e *extent) advance(data []byte) (n int, ended bool) {
	for n < len(data) {
		if e.inString {
			n += e.advanceString(data[n:])
			if !e.inString && e.depth == 0 {
				return n, true
			}
			continue
		}
		switch data[n] {
		case '"':
			e.inString = true
		case '{', '[':
			e.depth++
		case '}', ']':
			if e.depth == 0 {
				return n, true
			}
			e.depth--
			if e.depth == 0 {
				return n + 1, true
			}
		case ',', ' ', '\t', '\r', '\n':
			if e.depth == 0 {
				return n, true
			}
		}
		n++
	}
	return n, false
}

// advanceString scans past the closing quote, or else to the end of data.
func (e *extent) advanceString(data []byte) int {
	n := 0
	if e.escaped {
		n = 1
	}
	for ; n < len(data); n++ {
		switch data[n] {
		case '"':
			e.inString, e.escaped = false, false
			return n + 1
		case '\\':
			n++
		}
	}
	e.escaped = n > len(data)
	return len(data)
}

// peek passes over white space, and returns the next byte without taking it.
func (s *stream) peek() (byte, error) {
	for {
		if err := s.need(1); err != nil {
			return 0, err
		}
		next := s.buffer[s.position]
		if next != ' ' && next != '\n' && next != '\t' && next != '\r' {
			return next, nil
		}
		s.position++
	}
}

func (s *stream) expect(want byte) error {
	next, err := s.peek()
	if err != nil {
		return err
	}
	if next != want {
		return malformed("%q stands where %q should", next, want)
	}
	s.position++
	return nil
}

// value takes the next value. Of one that is too large it returns the beginning, with cut set.
func (s *stream) value() (data []byte, cut bool, err error) {
	if _, err := s.peek(); err != nil {
		return nil, false, err
	}
	var e extent
	for size := 0; ; {
		n, ended := e.advance(s.unread()[size:])
		size += n
		if size > maxObject && !cut {
			data, cut = bytes.Clone(s.unread()[:keptOfTooLarge]), true
		}
		switch {
		case cut:
			s.position, size = s.position+size, 0
		case ended && size == 0:
			return nil, false, malformed("a value is missing")
		case ended:
			data, s.position = s.unread()[:size], s.position+size
		}
		if ended {
			return data, cut, nil
		}
		if err := s.fill(); err != nil {
			return nil, false, err
		}
	}
}

// sequence calls each for the parts of an object or an array. each must take its part.
func (s *stream) sequence(opening, closing byte, each func() error) error {
	if err := s.expect(opening); err != nil {
		return err
	}
	for first := true; ; first = false {
		next, err := s.peek()
		if err != nil {
			return err
		}
		if next == closing {
			s.position++
			return nil
		}
		if !first {
			if err := s.expect(','); err != nil {
				return err
			}
		}
		if err := each(); err != nil {
			return err
		}
	}
}

// members calls each with the names of an object's members, as they are written. each must take the value.
func (s *stream) members(each func(name []byte) error) error {
	// Reading on can overwrite what value returned.
	var name []byte
	return s.sequence('{', '}', func() error {
		quoted, _, err := s.value()
		if err != nil {
			return err
		}
		if s.source == nil {
			name = unquoted(quoted)
		} else {
			name = append(name[:0], unquoted(quoted)...)
		}
		if err := s.expect(':'); err != nil {
			return err
		}
		return each(name)
	})
}

func (s *stream) skipValue() error {
	_, _, err := s.value()
	return err
}

// unquoted leaves escapes as they are, since names, UIDs and versions have none. It is nil for what is no string.
func unquoted(value []byte) []byte {
	if len(value) < 2 || value[0] != '"' {
		return nil
	}
	return value[1 : len(value)-1]
}
