package kafka

import (
	"bytes"
	"crypto/tls"
	"encoding/binary"
	"fmt"
	"net"
	"time"

	"github.com/segmentio/kafka-go/protocol"
	"github.com/segmentio/kafka-go/protocol/saslauthenticate"

	"github.com/violation-exporter/violation-exporter/sinks"
)

// socket is one connection to a broker, which ends with its cluster's.
type socket struct {
	net.Conn
	release  func() bool
	answered bool

	// A broker can limit the life of a SASL session (KIP-368). It says so in its
	// last reply to SaslAuthenticate, which kafka-go reads and ignores. So the
	// socket keeps a copy of those replies, and passes the limit to limitSession.
	limitSession func(time.Duration)
	// inUse is set by the first request that is no part of setting the socket up.
	inUse bool
	// authVersion is that of the SaslAuthenticate in flight, or zero.
	authVersion int16
	authReply   []byte
}

// Write notes the kind of each request until the socket is in use. The library
// writes a request's header in one piece: its size, API key and version.
func (s *socket) Write(p []byte) (int, error) {
	const headerSize = 8
	if !s.inUse && len(p) >= headerSize {
		switch protocol.ApiKey(binary.BigEndian.Uint16(p[4:])) {
		case protocol.ApiVersions, protocol.SaslHandshake:
		case protocol.SaslAuthenticate:
			s.authVersion = int16(binary.BigEndian.Uint16(p[6:]))
		default:
			s.inUse = true
		}
	}
	return s.Conn.Write(p)
}

// Read refuses a first reply that is not Kafka's: the library would take the
// bytes of "HTTP/1.1" for lengths, and allocate gigabytes. A broker's begins
// with its own length, which is far below 16 MiB.
func (s *socket) Read(p []byte) (int, error) {
	n, err := s.Conn.Read(p)
	if n > 0 && !s.answered {
		if p[0] != 0 {
			// The library reads on after an error, and would wait for more.
			s.Close()
			return 0, &sinks.Error{Class: sinks.NeedsPerson, Err: fmt.Errorf("%s does not answer as a Kafka broker; check the port, and whether it wants tls", s.RemoteAddr())}
		}
		s.answered = true
	}
	if s.authVersion > 0 {
		s.readAuthReply(p[:n])
	}
	return n, err
}

func (s *socket) readAuthReply(part []byte) {
	const sizeField = 4
	s.authReply = append(s.authReply, part...)
	if len(s.authReply) < sizeField || len(s.authReply)-sizeField < int(binary.BigEndian.Uint32(s.authReply)) {
		return
	}
	_, message, err := protocol.ReadResponse(bytes.NewReader(s.authReply), protocol.SaslAuthenticate, s.authVersion)
	s.authVersion, s.authReply = 0, nil
	if reply, ok := message.(*saslauthenticate.Response); err == nil && ok && reply.SessionLifetimeMs > 0 {
		const longest = 24 * time.Hour
		s.limitSession(time.Duration(min(reply.SessionLifetimeMs, longest.Milliseconds())) * time.Millisecond)
	}
}

func (s *socket) Close() error {
	s.release()
	return s.Conn.Close()
}

// discardOnClose makes the kernel drop what it has not sent when conn is
// closed. Otherwise it goes on sending a write that timed out, which can reach
// the broker after the retry and after later news.
func discardOnClose(conn net.Conn) {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	if tcp, ok := conn.(*net.TCPConn); ok {
		// It fails only for a connection that has ended.
		_ = tcp.SetLinger(0)
	}
}
