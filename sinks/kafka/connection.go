package kafka

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol/metadata"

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
	token              string
	onlyTopic          string
}

func (c *Config) readAccess(ctx context.Context, tokens tokenSource, onlyTopic string) (access, error) {
	a := access{onlyTopic: onlyTopic}
	var errTLS, errUser, errPassword, errToken error
	if c.TLSConfig != nil {
		a.tls, errTLS = c.TLSConfig.Read()
	}
	if c.SASL != nil {
		a.username, errUser = sinks.Secret(c.SASL.Username).Or(c.SASL.UsernameFile)
		a.password, errPassword = c.SASL.Password.Or(c.SASL.PasswordFile)
	}
	if tokens != nil {
		a.token, errToken = tokens.token(ctx)
	}
	return a, cmp.Or(errTLS, errUser, errPassword, errToken)
}

// connection is the sockets to a cluster, and a cached copy of its layout.
type connection struct {
	access    access
	opened    time.Time
	bootstrap net.Addr
	transport *kafkago.Transport
	hangUp    context.CancelFunc

	mu sync.Mutex
	// renewAt is zero unless a broker has limited a SASL session.
	renewAt time.Time
}

// connect prepares a connection, whose first request dials.
func (c *Config) connect(a access, tokens tokenSource, now func() time.Time) (*connection, error) {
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
		transport.SASL, err = c.SASL.mechanism(a, tokens)
		if err != nil {
			return nil, err
		}
	}
	plaintext := &net.Dialer{Timeout: dialTimeout}
	dial := plaintext.DialContext
	if c.TLS || c.TLSConfig != nil || c.SASL.name() == saslMSK {
		secure := &tls.Dialer{NetDialer: plaintext}
		secure.Config, err = a.tls.Build()
		if err != nil {
			return nil, err
		}
		dial = secure.DialContext
	}
	life, hangUp := context.WithCancel(context.Background())
	built := &connection{access: a, opened: now(), bootstrap: kafkago.TCP(c.Brokers...), transport: transport, hangUp: hangUp}
	transport.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, fmt.Errorf("connect to %s: %w", address, err)
		}
		discardOnClose(conn)
		return &socket{
			Conn:         conn,
			release:      context.AfterFunc(life, func() { conn.Close() }),
			limitSession: func(lifetime time.Duration) { built.limitSession(now(), lifetime) },
		}, nil
	}
	return built, nil
}

// limitSession notes that a broker will end a socket's session after lifetime.
func (c *connection) limitSession(now time.Time, lifetime time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	// The last fifth is left for a Send that begins just before.
	due := now.Add(lifetime / 5 * 4)
	if c.renewAt.IsZero() || due.Before(c.renewAt) {
		c.renewAt = due
	}
}

// expiring reports whether a session is near its end. kafka-go cannot
// authenticate a socket again, so a new connection is then needed.
func (c *connection) expiring(now time.Time) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return !c.renewAt.IsZero() && !now.Before(c.renewAt)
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
