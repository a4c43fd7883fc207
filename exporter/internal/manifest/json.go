package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
)

// jsonSplitter finds where the values of a file, and the items of a List, begin
// and end. It follows only quotes and brackets; encoding/json checks the rest.
// A json.Decoder would not do, since it has no lines and holds a value of any size.
type jsonSplitter struct {
	reader Reader
	document
	// depth counts the brackets that are open.
	depth int
	// itemDepth is the depth inside the array of items, while that is open.
	itemDepth int
	// itemIsDue says that the next value is an item.
	itemIsDue         bool
	inString, escaped bool
}

func (s *jsonSplitter) add(l line) error {
	text := l.text
	// Indentation is more than half of what kubectl prints.
	if !l.continued && !s.inString {
		text = bytes.TrimLeft(text, " \t")
	}
	for len(text) > 0 {
		if s.inString {
			text = s.addString(text)
			continue
		}
		if err := s.addByte(text[0], l.Place); err != nil {
			return err
		}
		text = text[1:]
	}
	if err := s.tooLarge(s.itemDepth > 0); err != nil {
		// A bracket or a quote that is missing makes the rest of the file look like one object.
		return s.faultOr(err)
	}
	return nil
}

// addString takes a string's text up to the next quote or backslash, and returns the rest.
func (s *jsonSplitter) addString(text []byte) []byte {
	last := 0
	if s.escaped {
		s.escaped = false
	} else if found := bytes.IndexAny(text, `"\`); found >= 0 {
		last = found
		s.inString, s.escaped = text[last] != '"', text[last] == '\\'
	} else {
		last = len(text) - 1
	}
	s.text = append(s.text, text[:last+1]...)
	return text[last+1:]
}

// addByte takes a byte that is outside any string.
func (s *jsonSplitter) addByte(c byte, at Place) error {
	isSpace := c == ' ' || c == '\t' || c == '\r' || c == '\n'
	if s.depth == 0 {
		if isSpace {
			return nil
		}
		if c != '{' && c != '[' {
			return at.Errorf("not JSON: invalid character %q where an object should begin", c)
		}
		s.Place = at
	}
	if !isSpace && s.itemDepth > 0 && s.depth == s.itemDepth {
		if err := s.betweenItems(c, at.Line); err != nil {
			return err
		}
	}
	opensItems := c == '[' && (s.depth == 0 || s.depth == 1 && s.list == nil && endsWithItemsKey(s.text))
	s.text = append(s.text, c)
	switch c {
	case '"':
		s.inString = true
	case ',':
		s.values++
	case '{', '[':
		s.depth++
		s.values++
	case '}', ']':
		s.depth--
	}
	if opensItems {
		s.itemDepth, s.itemIsDue, s.itemLines = s.depth, true, nil
	}
	if s.depth > 0 {
		return nil
	}
	if !json.Valid(s.text) {
		return s.faultOr(s.Errorf("not JSON"))
	}
	return s.finish(s.reader, s.text)
}

func endsWithItemsKey(text []byte) bool {
	key := bytes.TrimRight(text, ": \t\r\n")
	const want = `"items"`
	return bytes.EqualFold(key[max(len(key)-len(want), 0):], []byte(want))
}

// betweenItems takes note of a byte that is directly inside the array of items.
func (s *jsonSplitter) betweenItems(c byte, line int) error {
	switch {
	case c == ']' || c == '}':
		s.itemDepth = 0
		if s.list != nil || s.batchIsFull(s.reader) {
			return s.cutItems(s.text[s.itemsStart:], line)
		}
	case c == ',':
		s.itemIsDue = true
	case s.itemIsDue:
		s.itemIsDue = false
		if s.batchIsFull(s.reader) {
			withoutComma := s.text[s.itemsStart:bytes.LastIndexByte(s.text, ',')]
			if err := s.cutItems(withoutComma, line); err != nil {
				return err
			}
		}
		s.beginItem(line)
	}
	return nil
}

func (s *jsonSplitter) cutItems(items []byte, nextLine int) error {
	array := slices.Concat([]byte("["), items, []byte("]"))
	if offset, fault := syntaxFault(array); fault != nil {
		return s.at(s.itemLines[0]+countLines(array[:offset])).Errorf("not JSON: %w", fault)
	}
	if s.list == nil {
		// If what precedes the items is at fault, that is reported at the end of the List.
		h, _ := readHeader(slices.Concat(s.text[:s.itemsStart], []byte("]}")))
		s.list = &header{APIVersion: h.APIVersion, Kind: h.Kind}
	}
	return s.cutBatch(s.reader, array, nextLine)
}

func (s *jsonSplitter) end() error {
	if s.depth == 0 {
		return nil
	}
	return s.faultOr(s.Errorf("the file ends in the middle of the JSON value that begins here"))
}

// faultOr returns the syntax error in the text so far or, if it has none, otherwise.
func (s *jsonSplitter) faultOr(otherwise error) error {
	// No JSON has a zero byte, so the text is sound if the first fault is this one.
	offset, fault := syntaxFault(append(s.text, 0))
	if offset >= len(s.text) {
		return otherwise
	}
	return s.placeOf(countLines(s.text[:offset])).Errorf("not JSON: %w", fault)
}

// syntaxFault returns the first syntax error in text, and its offset.
func syntaxFault(text []byte) (int, error) {
	if json.Valid(text) {
		return 0, nil
	}
	err := json.Unmarshal(text, &struct{}{})
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return max(int(syntax.Offset)-1, 0), err
	}
	return 0, err
}

func countLines(text []byte) int { return bytes.Count(text, []byte("\n")) }
