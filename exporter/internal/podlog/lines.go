// Package podlog reads containers' logs line by line: live, through the API
// server's pods/log, or from a file that kubectl logs wrote. It knows the
// kubelet's and kubectl's formats, and nothing of what the lines mean.
package podlog

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"time"
)

// MaxLine is the length in bytes at which a line is cut.
const MaxLine = 1 << 20

// lineReader splits a stream into lines in constant memory. A bufio.Scanner
// would not do, since it gives up at the first line that is too long.
type lineReader struct{ in *bufio.Reader }

func newLineReader(in io.Reader) lineReader {
	return lineReader{bufio.NewReaderSize(in, MaxLine)}
}

// next returns a line without its line break, valid until the next call. With
// an error, it returns what there was of an unfinished line.
func (r lineReader) next() ([]byte, error) {
	line, err := r.in.ReadSlice('\n')
	if errors.Is(err, bufio.ErrBufferFull) {
		line = bytes.Clone(line)
	}
	for errors.Is(err, bufio.ErrBufferFull) {
		_, err = r.in.ReadSlice('\n')
	}
	return bytes.TrimRight(line, "\r\n"), err
}

// cutTimestamp removes the time that the kubelet puts before a line when asked to.
func cutTimestamp(line []byte) (at time.Time, text []byte, found bool) {
	const longest = len(time.RFC3339Nano) + 1
	stamp, _, _ := bytes.Cut(line[:min(len(line), longest)], []byte(" "))
	if at.UnmarshalText(stamp) != nil {
		return time.Time{}, line, false
	}
	return at, bytes.TrimPrefix(line[len(stamp):], []byte(" ")), true
}

// cutPrefix removes the "[pod/NAME/CONTAINER] " of kubectl logs --prefix.
func cutPrefix(line []byte) (source string, text []byte) {
	rest, prefixed := bytes.CutPrefix(line, []byte("[pod/"))
	if !prefixed {
		return "", line
	}
	name, text, closed := bytes.Cut(rest, []byte("] "))
	if !closed {
		return "", line
	}
	return string(name), text
}

// SavedLine is one line of a file that kubectl logs wrote.
type SavedLine struct {
	// Number counts from 1.
	Number int
	// Source is the Pod and container, or empty without --prefix.
	Source string
	// Text is what the container wrote, and is valid only during the call that gets it.
	Text []byte
}

// ReadSaved calls each for every line that kubectl logs printed, with or without
// --prefix and --timestamps.
func ReadSaved(file io.Reader, each func(SavedLine)) error {
	lines := newLineReader(file)
	for number := 1; ; number++ {
		line, err := lines.next()
		if len(line) > 0 {
			source, stamped := cutPrefix(line)
			_, text, _ := cutTimestamp(stamped)
			each(SavedLine{Number: number, Source: source, Text: text})
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}
