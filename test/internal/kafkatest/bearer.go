package kafkatest

import (
	"bytes"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Bearer gives kfake SASL OAUTHBEARER, which it lacks. As Apache Kafka does, it
// answers a bad token with a JSON challenge, tells a good one its session's
// lifetime, and hangs up on a request outside a session.
type Bearer struct {
	// Check returns when a token expires, or the zero time to refuse it.
	Check func(token string, extensions map[string]string) time.Time
	// MaxSession, if set, is the broker's connections.max.reauth.ms.
	MaxSession time.Duration
	// Welcome is what a good token is answered with. Only MSK's is not empty.
	Welcome string
	Now     func() time.Time
	// TLS, if set, takes the place of kfake.TLS.
	TLS *tls.Config
}

// Option puts b in front of every broker.
func (b *Bearer) Option() kfake.Opt {
	return kfake.ListenFn(func(network, address string) (net.Listener, error) {
		listener, err := net.Listen(network, address)
		if err != nil {
			return nil, err
		}
		if b.TLS != nil {
			listener = tls.NewListener(listener, b.TLS)
		}
		return bearerListener{listener, b}, nil
	})
}

type bearerListener struct {
	net.Listener
	settings *Bearer
}

func (l bearerListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &bearerConn{Conn: conn, settings: l.settings}, nil
}

// bearerConn answers SASL requests itself, and lets kfake read the others.
type bearerConn struct {
	net.Conn
	settings   *Bearer
	passed     bytes.Buffer
	sessionEnd time.Time
}

func (c *bearerConn) Read(p []byte) (int, error) {
	for c.passed.Len() == 0 {
		if err := c.nextRequest(); err != nil {
			return 0, err
		}
	}
	return c.passed.Read(p)
}

func (c *bearerConn) nextRequest() error {
	var size uint32
	if err := binary.Read(c.Conn, binary.BigEndian, &size); err != nil {
		return err
	}
	frame := make([]byte, size)
	if _, err := io.ReadFull(c.Conn, frame); err != nil {
		return err
	}
	header := kbin.Reader{Src: frame}
	key, version, correlation := kmsg.Key(header.Int16()), header.Int16(), header.Int32()
	if key != kmsg.SASLHandshake && key != kmsg.SASLAuthenticate {
		if key != kmsg.ApiVersions && !c.settings.Now().Before(c.sessionEnd) {
			return errors.New("a request outside a SASL session")
		}
		c.passed.Write(append(kbin.AppendUint32(nil, size), frame...))
		return nil
	}

	request := key.Request()
	request.SetVersion(version)
	header.NullableString()
	reply := kbin.AppendInt32(nil, correlation)
	if request.IsFlexible() {
		kmsg.SkipTags(&header)
		reply = append(reply, 0)
	}
	if err := request.ReadFrom(header.Src); err != nil {
		return err
	}
	reply = c.answer(request).AppendTo(reply)
	_, err := c.Write(kbin.AppendBytes(nil, reply))
	return err
}

func (c *bearerConn) answer(request kmsg.Request) kmsg.Response {
	if handshake, ok := request.(*kmsg.SASLHandshakeRequest); ok {
		reply := request.ResponseKind().(*kmsg.SASLHandshakeResponse)
		reply.SupportedMechanisms = []string{"OAUTHBEARER"}
		if handshake.Mechanism != "OAUTHBEARER" {
			reply.ErrorCode = kerr.UnsupportedSaslMechanism.Code
		}
		return reply
	}
	reply := request.ResponseKind().(*kmsg.SASLAuthenticateResponse)
	token, extensions, ok := parseBearer(string(request.(*kmsg.SASLAuthenticateRequest).SASLAuthBytes))
	if !ok {
		reply.ErrorCode = kerr.SaslAuthenticationFailed.Code
		return reply
	}
	now, expiry := c.settings.Now(), c.settings.Check(token, extensions)
	if !now.Before(expiry) {
		reply.SASLAuthBytes = []byte(`{"status":"invalid_token"}`)
		return reply
	}
	lifetime := expiry.Sub(now)
	if c.settings.MaxSession > 0 {
		lifetime = min(lifetime, c.settings.MaxSession)
	}
	c.sessionEnd = now.Add(lifetime)
	reply.SASLAuthBytes, reply.SessionLifetimeMillis = []byte(c.settings.Welcome), lifetime.Milliseconds()
	return reply
}

// parseBearer reads a client's first message, as RFC 7628 gives it.
func parseBearer(message string) (token string, extensions map[string]string, ok bool) {
	message, begins := strings.CutPrefix(message, "n,,\x01auth=Bearer ")
	message, ends := strings.CutSuffix(message, "\x01\x01")
	parts := strings.Split(message, "\x01")
	extensions = map[string]string{}
	for _, part := range parts[1:] {
		name, value, _ := strings.Cut(part, "=")
		extensions[name] = value
	}
	return parts[0], extensions, begins && ends
}
