package strict

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/violation-exporter/violation-exporter/sinks/terminal"
)

// maxProblems bounds the errors, and the warnings, that are spelled out.
const maxProblems = 200

// Problem is an error or a warning about a place in a file.
type Problem struct {
	File string `json:"file"`
	// Line and Column count from 1, and are 0 for the file as a whole.
	Line    int    `json:"line"`
	Column  int    `json:"column"`
	Message string `json:"message"`
}

// String returns file:line:column: message.
func (p Problem) String() string {
	if p.Line == 0 {
		return p.File + ": " + p.Message
	}
	return fmt.Sprintf("%s:%d:%d: %s", p.File, p.Line, p.Column, p.Message)
}

// InvalidError is all that is wrong with a file, in the order of its lines.
type InvalidError struct{ Problems []Problem }

// Error has a line for each problem.
func (e *InvalidError) Error() string {
	lines := make([]string, len(e.Problems))
	for i, p := range e.Problems {
		lines[i] = p.String()
	}
	return strings.Join(lines, "\n")
}

// Document is a decoded file: where each value stood, and what is wrong.
type Document struct {
	name             string
	root             *Place
	errors, warnings findings
}

// Root returns the place of the whole file.
func (d *Document) Root() *Place { return d.root }

// Err returns an *InvalidError, or nil.
func (d *Document) Err() error {
	if len(d.errors.list) == 0 {
		return nil
	}
	return &InvalidError{d.errors.sorted(d.name)}
}

// Warnings returns the warnings in the order of their lines.
func (d *Document) Warnings() []Problem { return d.warnings.sorted(d.name) }

type position struct{ line, column int }

type findings struct {
	list    []Problem
	omitted int
}

// add does not format what is past the limit, since a suggestion can be costly.
func (f *findings) add(at position, format string, args ...any) {
	if len(f.list) == maxProblems {
		f.omitted++
		return
	}
	p := Problem{Line: at.line, Column: at.column, Message: terminal.Printable(fmt.Sprintf(format, args...))}
	// What an anchor holds is checked once for each of its aliases.
	if !slices.Contains(f.list, p) {
		f.list = append(f.list, p)
	}
}

func (f *findings) sorted(file string) []Problem {
	list := slices.Clone(f.list)
	slices.SortStableFunc(list, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column))
	})
	if f.omitted > 0 {
		list = append(list, Problem{Message: fmt.Sprintf("and %d more", f.omitted)})
	}
	for i := range list {
		list[i].File = file
	}
	return list
}

// Place is where a value stands in a file: for a list or a mapping under a key,
// where that key does.
type Place struct {
	doc  *Document
	at   position
	keys map[string]*Place
	list []*Place
	// failed says that the value could not be read, which has been reported.
	failed bool
}

// At follows keys and list indexes as far as the file has them.
func (p *Place) At(path ...string) *Place {
	for _, step := range path {
		next := p.keys[step]
		if i, err := strconv.Atoi(step); next == nil && err == nil && i >= 0 && i < len(p.list) {
			next = p.list[i]
		}
		if next == nil {
			break
		}
		p = next
	}
	return p
}

// Item returns the place of an item of the list under key.
func (p *Place) Item(key string, i int) *Place { return p.At(key, strconv.Itoa(i)) }

// Has reports whether the file gives key here, readable or not.
func (p *Place) Has(key string) bool { return p.keys[key] != nil }

// Failed reports whether the value could not be read.
func (p *Place) Failed() bool { return p.failed }

// Line returns the line, counted from 1.
func (p *Place) Line() int { return p.at.line }

// Column returns the column, counted from 1.
func (p *Place) Column() int { return p.at.column }

// Errorf records an error, unless it only follows from one that is known: the
// value here could not be read, or the text names a key whose value could not.
func (p *Place) Errorf(format string, args ...any) {
	if p.failed {
		return
	}
	for key, child := range p.keys {
		if child.failed && mentions(fmt.Sprintf(format, args...), key) {
			return
		}
	}
	p.doc.errors.add(p.at, format, args...)
}

func mentions(message, key string) bool {
	return slices.Contains(strings.FieldsFunc(message, func(r rune) bool { return strings.ContainsRune(" ,:;()", r) }), key)
}

// Warnf records a warning.
func (p *Place) Warnf(format string, args ...any) { p.doc.warnings.add(p.at, format, args...) }

func (p *Place) fail(format string, args ...any) {
	p.doc.errors.add(p.at, format, args...)
	p.failed = true
}
