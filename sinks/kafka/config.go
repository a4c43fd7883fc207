// Package kafka writes each notification as one Kafka record, keyed by its
// fingerprint and with CloudEvents headers.
package kafka

import (
	"cmp"
	"net"
	"regexp"
	"strconv"
	"strings"
	"time"

	kafkago "github.com/segmentio/kafka-go"

	"github.com/violation-exporter/violation-exporter/sinks"
	"github.com/violation-exporter/violation-exporter/sinks/internal/check"
	"github.com/violation-exporter/violation-exporter/sinks/internal/tlsconfig"
)

// Config is the settings of a Kafka receiver.
type Config struct {
	Brokers     []string          `mapstructure:"brokers" doc:"The bootstrap brokers, each as host:port."`
	Topic       string            `mapstructure:"topic" doc:"The topic, which must exist."`
	TopicFrom   *sinks.Lookup     `mapstructure:"topic_from" doc:"Takes the topic from the source namespace, by default from violation-exporter/kafka-topic."`
	Compression string            `mapstructure:"compression" enum:"none,gzip,snappy,lz4,zstd" doc:"How batches are compressed; by default snappy, or none if the broker refuses that."`
	ClientID    string            `mapstructure:"client_id" doc:"The name that brokers log and apply quotas to; violation-exporter by default."`
	TLS         bool              `mapstructure:"tls" doc:"Connect with TLS; implied by tls_config and by AWS_MSK_IAM."`
	TLSConfig   *tlsconfig.Config `mapstructure:"tls_config" doc:"The certificates for TLS and mutual TLS."`
	SASL        *saslConfig       `mapstructure:"sasl" doc:"SASL authentication."`
	MaxBatch    int               `mapstructure:"max_batch" doc:"The most records written at once; 1000 by default."`
	Timeout     time.Duration     `mapstructure:"timeout" doc:"How long one batch may take; 15s by default."`
}

const topicRule = "a topic's name has 1 to 249 letters, digits, dots, dashes and underscores"

var topicName = regexp.MustCompile(`^[a-zA-Z0-9._-]{1,249}$`)

// Validate implements sinks.Settings.
func (c *Config) Validate() []sinks.Problem {
	var p check.Problems
	if len(c.Brokers) == 0 {
		p.Add("", "brokers is required")
	}
	for i, broker := range c.Brokers {
		host, port, _ := net.SplitHostPort(broker)
		if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 || host == "" || strings.ContainsAny(host, "/,@ ") {
			p.AddAt([]string{"brokers", strconv.Itoa(i)}, "a broker is one host:port with no scheme, such as kafka:9092")
		}
	}
	c.validateTopic(&p)
	if _, err := c.compression(); err != nil {
		p.Add("compression", "compression must be none, gzip, snappy, lz4 or zstd, not %q", c.Compression)
	}
	if c.TLSConfig != nil {
		p.Nest("tls_config", c.TLSConfig.Validate())
	}
	if c.SASL != nil {
		p.Nest("sasl", c.SASL.validate())
	}
	check.NotNegative(&p, "max_batch", c.MaxBatch)
	check.NotNegative(&p, "timeout", c.Timeout)
	return p
}

func (c *Config) validateTopic(p *check.Problems) {
	switch {
	case c.Topic == "" && c.TopicFrom == nil:
		p.Add("", "topic or topic_from is required")
	case c.Topic != "" && c.TopicFrom != nil:
		p.Add("topic_from", "set either topic or topic_from, not both; topic_from has a fallback")
	case c.TopicFrom != nil:
		p.Nest("topic_from", c.TopicFrom.Validate())
		if fallback := c.TopicFrom.Fallback; fallback != "" && !topicName.MatchString(fallback) {
			p.AddAt([]string{"topic_from", "fallback"}, topicRule)
		}
	case !topicName.MatchString(c.Topic):
		p.Add("topic", topicRule)
	}
}

func (c *Config) compression() (kafkago.Compression, error) {
	var codec kafkago.Compression
	err := codec.UnmarshalText([]byte(strings.ToLower(cmp.Or(c.Compression, "snappy"))))
	return codec, err
}

// Traits implements sinks.Settings.
func (c *Config) Traits() sinks.Traits {
	traits := sinks.Traits{Target: c.Topic, MaxBatch: cmp.Or(c.MaxBatch, 1000), Timeout: cmp.Or(c.Timeout, 15*time.Second)}
	if c.TopicFrom != nil {
		lookup := *c.TopicFrom
		lookup.Key = cmp.Or(lookup.Key, "violation-exporter/kafka-topic")
		traits.TargetFrom = &lookup
	}
	return traits
}
