package wire

import (
	"errors"
	"io"
	"slices"
)

// The sizes with which buffers begin. A cluster can have hundreds of watches.
const (
	listBuffer  = 64 << 10
	watchBuffer = 8 << 10
)

// stream is a buffer that grows to hold one value. Unlike a bufio.Reader, it lends
// out a value of any size without a copy, until the next call.
type stream struct {
	// source is nil if buffer is all there is.
	source   io.Reader
	buffer   []byte
	position int
}

func newStream(source io.Reader, size int) *stream {
	return &stream{source: source, buffer: make([]byte, 0, size)}
}

func (s *stream) unread() []byte { return s.buffer[s.position:] }

// fill reads at least one more byte.
func (s *stream) fill() error {
	if s.source == nil {
		return io.ErrUnexpectedEOF
	}
	if s.position > 0 {
		s.buffer, s.position = append(s.buffer[:0], s.unread()...), 0
	}
	if len(s.buffer) == cap(s.buffer) {
		s.buffer = slices.Grow(s.buffer, len(s.buffer))
	}
	n, err := io.ReadAtLeast(s.source, s.buffer[len(s.buffer):cap(s.buffer)], 1)
	s.buffer = s.buffer[:len(s.buffer)+n]
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

// need waits until n bytes are unread.
func (s *stream) need(n int) error {
	for len(s.unread()) < n {
		if err := s.fill(); err != nil {
			return err
		}
	}
	return nil
}

// take returns the next n bytes.
func (s *stream) take(n uint64) ([]byte, error) {
	if n > maxObject {
		return nil, malformed("an object of %d bytes: %v", n, errTooLarge)
	}
	if err := s.need(int(n)); err != nil {
		return nil, err
	}
	taken := s.unread()[:n]
	s.position += int(n)
	return taken, nil
}
