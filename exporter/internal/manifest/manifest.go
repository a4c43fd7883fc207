// Package manifest reads Kubernetes objects from JSON and YAML, as kubectl, Helm,
// Kustomize and people write them. It reads a file as a stream, so the size of a
// file or of a List has no limit; that of one object has.
package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
)

// MaxObject limits the text of one object, and what YAML aliases may add to one
// file. It is ten times what etcd stores by default, to leave room for indentation.
const MaxObject = 16 << 20

// maxValues limits the values of one object. Each takes a parser hundreds of
// bytes, however short its text is.
const maxValues = 1_000_000

// batchSize is how much of a List is gathered before its items are handed on. A
// smaller document is read whole, so its items can share YAML anchors.
const batchSize = 1 << 20

// maxNesting limits lists within lists.
const maxNesting = 4

var (
	// ErrEmpty is for a file with nothing but space and comments.
	ErrEmpty = errors.New("the file is empty")
	// ErrNoObject is for a value that is not a Kubernetes object.
	ErrNoObject = errors.New("not a Kubernetes object or a list of them")

	errTooLarge = fmt.Errorf("the object that begins here is larger than the limit of %d MiB", MaxObject>>20)
	errTooMany  = errors.New("the object that begins here has more than the limit of a million values")
)

// Place is where an object begins.
type Place struct {
	File string
	Line int
	// Template is the chart's file that made the object, where helm template names it.
	Template string
}

// Errorf returns an error that begins with the file and the line.
func (p Place) Errorf(format string, args ...any) error {
	return &Error{p, fmt.Errorf(format, args...)}
}

// Error is a fault at a place.
type Error struct {
	Place
	Err error
}

func (e *Error) Error() string { return fmt.Sprintf("%s:%d: %v", e.File, e.Line, e.Err) }

func (e *Error) Unwrap() error { return e.Err }

// Object is one object of a file, or one item of a List.
type Object struct {
	Place
	// Kind is empty for a mapping that names none, such as a watch event. As the
	// API returns a list, its items name none either, and these come from the list.
	APIVersion, Kind string
	// JSON is the caller's to keep.
	JSON json.RawMessage
}

// Reader hands the objects of files to a function.
type Reader struct {
	// Each gets the objects in order. An error from it ends the reading.
	Each func(Object) error
	// LastKeyWins reads a repeated YAML key as kubectl apply does, and not as an error.
	LastKeyWins bool

	// batchSize, if set, replaces the constant, so that tests reach many batches with little text.
	batchSize int
}

// Read reads JSON values or YAML documents, in UTF-8 or, with a byte-order mark,
// UTF-16. Errors name the file and the line.
func (r Reader) Read(name string, file io.Reader) error {
	text, err := newLines(name, file)
	if err != nil {
		return err
	}
	var syntax splitter
	for {
		next, err := text.next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return err
		}
		syntax = r.splitterFor(syntax, &next, text)
		if syntax == nil {
			continue
		}
		if err := syntax.add(next); err != nil {
			return err
		}
	}
	if syntax == nil {
		return fmt.Errorf("%s: %w", name, ErrEmpty)
	}
	return syntax.end()
}

// splitter cuts the text of a file into documents.
type splitter interface {
	add(line) error
	end() error
}

// splitterFor returns the splitter for a line, which is nil until the file has
// shown its syntax. JSON values may be followed by "---" and YAML documents.
func (r Reader) splitterFor(current splitter, next *line, text *lines) splitter {
	if values, isJSON := current.(*jsonSplitter); isJSON && values.depth == 0 && next.isSeparator() {
		return &yamlSplitter{reader: r}
	}
	switch {
	case current != nil || next.isBlank():
		return current
	case text.beginsJSON(next):
		return &jsonSplitter{reader: r}
	default:
		return &yamlSplitter{reader: r}
	}
}

// Value reads one JSON value that was found inside another, such as the object
// of a watch event.
func (r Reader) Value(at Place, value json.RawMessage) error {
	return r.value(item{at, value}, nil, header{}, 0)
}

// item is a JSON value that has not been looked into yet.
type item struct {
	Place
	json json.RawMessage
}

// header is what tells an object from a list.
type header struct {
	APIVersion, Kind string
	Items            json.RawMessage
}

func readHeader(value json.RawMessage) (header, error) {
	if bytes.HasPrefix(value, []byte("[")) {
		return header{Kind: "List", Items: value}, nil
	}
	var h header
	if !bytes.HasPrefix(value, []byte("{")) {
		return h, ErrNoObject
	}
	err := json.Unmarshal(value, &h)
	h.APIVersion, h.Kind = strings.TrimSpace(h.APIVersion), strings.TrimSpace(h.Kind)
	return h, err
}

func (h header) isList() bool {
	return strings.EqualFold(h.Kind, "List") || strings.HasSuffix(h.Kind, "List") && h.Items != nil
}

// value hands on an object, or the items of a list. itemLines has the lines on
// which those begin, and parent is the list that holds the value, if one does.
func (r Reader) value(v item, itemLines []int, parent header, nesting int) error {
	h, err := readHeader(v.json)
	if err != nil || nesting > maxNesting {
		return v.Errorf("%w", ErrNoObject)
	}
	if h.Kind == "" && !strings.EqualFold(parent.Kind, "List") {
		h.APIVersion, h.Kind = parent.APIVersion, strings.TrimSuffix(parent.Kind, "List")
	}
	if !h.isList() {
		return r.Each(Object{Place: v.Place, APIVersion: h.APIVersion, Kind: h.Kind, JSON: v.json})
	}
	items, err := splitArray(v.Place, h.Items, itemLines)
	if err != nil {
		return err
	}
	for _, child := range items {
		if err := r.value(child, nil, h, nesting+1); err != nil {
			return err
		}
	}
	return nil
}

// splitArray gives each item its own line if itemLines has one for each, and else the list's.
func splitArray(at Place, array json.RawMessage, itemLines []int) ([]item, error) {
	var values []json.RawMessage
	if array != nil && json.Unmarshal(array, &values) != nil {
		return nil, at.Errorf(`the "items" of a list must be an array`)
	}
	items := make([]item, len(values))
	for i, value := range values {
		if len(itemLines) == len(values) {
			at.Line = itemLines[i]
		}
		items[i] = item{at, value}
	}
	return items, nil
}
