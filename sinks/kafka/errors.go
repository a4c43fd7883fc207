package kafka

import (
	"errors"
	"fmt"
	"io"
	"syscall"

	kafkago "github.com/segmentio/kafka-go"

	"github.com/violation-exporter/violation-exporter/sinks"
	"github.com/violation-exporter/violation-exporter/sinks/internal/text"
	"github.com/violation-exporter/violation-exporter/sinks/internal/tlsconfig"
)

// classify gives err its class and its topic. It returns nil for nil.
func classify(topic string, err error) error {
	if err == nil {
		return nil
	}
	class, _ := sinks.Classify(err)
	if code, ok := errors.AsType[kafkago.Error](err); ok {
		class = classOf(code)
	} else if tlsconfig.Refused(err) {
		class = sinks.NeedsPerson
	} else if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET) {
		err = fmt.Errorf("%w: the broker hung up; if this lasts, check tls, sasl and the password or token", err)
	}
	// A tenant may have named the topic, and a broker wrote part of the error.
	return &sinks.Error{Class: class, Err: fmt.Errorf("Kafka topic %.249q: %s", topic, text.Shorten(text.Line(err.Error()), 500))}
}

// classOf retries UnknownTopicOrPartition: one broker says that of a partition
// that has moved, and only the cluster's layout shows that a topic is missing.
// It retries PolicyViolation too, by which Azure Event Hubs throttles.
func classOf(code kafkago.Error) sinks.Class {
	switch code {
	case kafkago.MessageSizeTooLarge, kafkago.RecordListTooLarge, kafkago.InvalidRecord:
		return sinks.BadMessage
	case kafkago.TopicAuthorizationFailed, kafkago.InvalidTopic:
		return sinks.NoTarget
	case kafkago.SASLAuthenticationFailed, kafkago.UnsupportedSASLMechanism, kafkago.IllegalSASLState,
		kafkago.ClusterAuthorizationFailed, kafkago.UnsupportedCompressionType, kafkago.UnsupportedVersion,
		kafkago.UnsupportedForMessageFormat, kafkago.InvalidTimestamp:
		return sinks.NeedsPerson
	default:
		return sinks.Retry
	}
}
