package kafka

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol/metadata"
	"github.com/segmentio/kafka-go/sasl"
	"github.com/segmentio/kafka-go/sasl/plain"
	"github.com/segmentio/kafka-go/sasl/scram"

	"github.com/violation-exporter/violation-exporter/sinks"
	"github.com/violation-exporter/violation-exporter/sinks/internal/tlsconfig"
)

const (
	// dialTimeout is for each broker, so that a silent one leaves time for the next.
	dialTimeout = 5 * time.Second
	// idleTimeout is below the four minutes at which some load balancers forget a connection.
	idleTimeout = 3 * time.Minute
	layoutTTL   = time.Minute
)

// access is what a connection was made with, secret files read.
type access struct {
	tls                tlsconfig.Config
	username, password string
	onlyTopic          string
}

func (c *Config) readAccess(onlyTopic string) (access, error) {
	a := access{onlyTopic: onlyTopic}
	var errTLS, errUser, errPassword error
	if c.TLSConfig != nil {
		a.tls, errTLS = c.TLSConfig.Read()
	}
	if c.SASL != nil {
		a.username, errUser = sinks.Secret(c.SASL.Username).Or(c.SASL.UsernameFile)
		a.password, errPassword = c.SASL.Password.Or(c.SASL.PasswordFile)
	}
	return a, cmp.Or(errTLS, errUser, errPassword)
}

// connection is the sockets to a cluster, and a cached copy of its layout.
type connection struct {
	access    access
	opened    time.Time
	bootstrap net.Addr
	transport *kafkago.Transport
	hangUp    context.CancelFunc
}

// connect prepares a connection, whose first request dials.
func (c *Config) connect(a access, now time.Time) (*connection, error) {
	transport := &kafkago.Transport{
		ClientID:    cmp.Or(c.ClientID, "violation-exporter"),
		DialTimeout: c.Traits().Timeout,
		IdleTimeout: idleTimeout,
		MetadataTTL: layoutTTL,
	}
	if a.onlyTopic != "" {
		transport.MetadataTopics = []string{a.onlyTopic}
	}
	var err error
	if c.SASL != nil {
		if transport.SASL, err = mechanism(c.SASL.Mechanism, a); err != nil {
			return nil, err
		}
	}
	plaintext := &net.Dialer{Timeout: dialTimeout}
	dial := plaintext.DialContext
	if c.TLS || c.TLSConfig != nil {
		secure := &tls.Dialer{NetDialer: plaintext}
		if secure.Config, err = a.tls.Build(); err != nil {
			return nil, err
		}
		dial = secure.DialContext
	}
	life, hangUp := context.WithCancel(context.Background())
	transport.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, fmt.Errorf("connect to %s: %w", address, err)
		}
		return &socket{Conn: conn, release: context.AfterFunc(life, func() { conn.Close() })}, nil
	}
	return &connection{access: a, opened: now, bootstrap: kafkago.TCP(c.Brokers...), transport: transport, hangUp: hangUp}, nil
}

func mechanism(name string, a access) (sasl.Mechanism, error) {
	algorithm := scram.SHA512
	switch strings.ToUpper(name) {
	case saslPlain:
		return plain.Mechanism{Username: a.username, Password: a.password}, nil
	case saslSCRAM256:
		algorithm = scram.SHA256
	}
	built, err := scram.Mechanism(algorithm, a.username, a.password)
	if err != nil {
		// The library's error quotes the password.
		return nil, &sinks.Error{Class: sinks.NeedsPerson, Err: errors.New("sasl: the user name or password holds a character that SCRAM forbids")}
	}
	return built, nil
}

func (c *connection) roundTrip(ctx context.Context, request kafkago.Request) (kafkago.Response, error) {
	reply, err := c.transport.RoundTrip(ctx, c.bootstrap, request)
	if err != nil && ctx.Err() != nil {
		return nil, fmt.Errorf("no answer from the cluster at %s: %w", c.bootstrap, ctx.Err())
	}
	return reply, err
}

// partitions returns those of a topic, in order, from the cached layout.
func (c *connection) partitions(ctx context.Context, name string) ([]metadata.ResponsePartition, error) {
	reply, err := c.roundTrip(ctx, &metadata.Request{TopicNames: []string{name}})
	if err != nil {
		return nil, err
	}
	topic := reply.(*metadata.Response).Topics[0]
	switch code := kafkago.Error(topic.ErrorCode); {
	case code == kafkago.UnknownTopicOrPartition:
		return nil, &sinks.Error{Class: sinks.NoTarget, Err: errors.New("it does not exist, or this user may not see it")}
	case code != 0:
		return nil, code
	case topic.IsInternal:
		return nil, &sinks.Error{Class: sinks.NoTarget, Err: errors.New("it is one of Kafka's own")}
	case len(topic.Partitions) == 0:
		return nil, kafkago.LeaderNotAvailable
	}
	return topic.Partitions, nil
}

// close also breaks off the requests in flight, which the transport would leave.
func (c *connection) close() {
	c.transport.CloseIdleConnections()
	c.hangUp()
}

// socket is one connection to a broker, which ends with its cluster's.
type socket struct {
	net.Conn
	release  func() bool
	answered bool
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
	return n, err
}

func (s *socket) Close() error {
	s.release()
	return s.Conn.Close()
}
