package manifest

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// line is a line of a file with its ending, or a piece of a long one. Its text is
// valid until the next is read.
type line struct {
	Place
	text []byte
	// continued marks each piece of a long line but the first.
	continued bool
}

func (l *line) isBlank() bool { return len(bytes.TrimSpace(l.text)) == 0 }

func (l *line) hasPrefix(prefix string) bool {
	return !l.continued && bytes.HasPrefix(l.text, []byte(prefix))
}

// isSeparator reports whether the line begins a YAML document.
func (l *line) isSeparator() bool { return !l.continued && beginsWithWord(l.text, "---") }

// beginsWithWord reports whether text begins with word, and then ends or has a space.
func beginsWithWord(text []byte, word string) bool {
	rest, found := bytes.CutPrefix(text, []byte(word))
	return found && len(bytes.TrimSpace(rest[:min(len(rest), 1)])) == 0
}

// lines reads a file, and blanks what joining and pasting leave in one: byte-order
// marks, comments and Markdown fences. Each line keeps its number.
type lines struct {
	in *bufio.Reader
	// ending is the byte that ends a line.
	ending byte
	at     Place
	// midLine says that the last piece did not end its line, and inComment that the line is being blanked.
	midLine, inComment bool
	// nonBlank counts the lines with text.
	nonBlank int
}

const pieceSize = 64 << 10

func newLines(name string, file io.Reader) (*lines, error) {
	in := bufio.NewReaderSize(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), pieceSize)
	start, err := in.Peek(pieceSize)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if bytes.IndexByte(start[:min(len(start), 512)], 0) >= 0 {
		return nil, fmt.Errorf("%s: not text; unpack it if it is compressed, or save it as UTF-8", name)
	}
	l := &lines{in: in, ending: '\n', at: Place{File: name}}
	if firstCR := bytes.IndexByte(start, '\r'); firstCR >= 0 && firstCR < pieceSize-1 && bytes.IndexByte(start, '\n') < 0 {
		l.ending = '\r'
	}
	return l, nil
}

// next returns io.EOF after the last line.
func (l *lines) next() (line, error) {
	text, err := l.in.ReadSlice(l.ending)
	switch {
	case errors.Is(err, io.EOF) && len(text) == 0:
		return line{}, io.EOF
	case err == nil:
		text[len(text)-1] = '\n'
	case !errors.Is(err, io.EOF) && !errors.Is(err, bufio.ErrBufferFull):
		return line{}, fmt.Errorf("%s: %w", l.at.File, err)
	}
	next := line{text: text, continued: l.midLine}
	l.midLine = err != nil
	if !next.continued {
		l.beginLine(&next)
	}
	next.Place = l.at
	if l.inComment && l.midLine {
		next.text = nil
	} else if l.inComment {
		next.text = []byte("\n")
	}
	if l.nonBlank < tableWithin && !next.continued && !next.isBlank() {
		l.nonBlank++
		if kubectlTable.Match(next.text) {
			return line{}, next.Errorf("this is the table that kubectl prints for people, which leaves out most of each object; add -o yaml to the command")
		}
	}
	return next, nil
}

func (l *lines) beginLine(next *line) {
	l.at.Line++
	next.text = bytes.TrimPrefix(next.text, []byte("\uFEFF"))
	l.inComment = next.hasPrefix("#") || next.hasPrefix("//") || next.hasPrefix("```")
	if next.isSeparator() {
		l.at.Template = ""
	}
	if template, named := bytes.CutPrefix(next.text, []byte("# Source: ")); named {
		l.at.Template = string(bytes.TrimSpace(template))
	}
}

// tableWithin leaves room above a table for the command that was pasted with it.
const tableWithin = 4

// kubectlTable matches the heading of a table, or a row of Events. Neither can
// be a line of a manifest.
var kubectlTable = regexp.MustCompile(`^(NAMESPACE|NAME|LAST SEEN)[ \t]+[A-Z]{2}|^\w[\w.-]*( +[\w<>]+)? {2,}(Normal|Warning) {2,}\w`)

var jsonStart = regexp.MustCompile(`^\s*(\[|\{\s*("|\}|$))`)

// beginsJSON tells JSON from YAML by the first line with text. YAML can begin
// with a brace too, but then its first key has no quotes.
func (l *lines) beginsJSON(first *line) bool {
	// Looking ahead overwrites the line.
	first.text = slices.Clone(first.text)
	ahead, _ := l.in.Peek(64) // The next read meets the same error.
	return jsonStart.Match(slices.Concat(first.text, ahead))
}
