package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol"
	"github.com/segmentio/kafka-go/protocol/metadata"
	"github.com/segmentio/kafka-go/protocol/produce"

	"github.com/violation-exporter/violation-exporter/sinks"
	"github.com/violation-exporter/violation-exporter/sinks/internal/bisect"
)

// freshFor is how long a connection's first view of the cluster is taken as
// proof that a topic is missing.
const freshFor = time.Second

// Open implements sinks.Settings.
func (c *Config) Open(env sinks.Env) (sinks.Sink, error) {
	codec, err := c.compression()
	if err != nil {
		return nil, err
	}
	return &sink{config: *c, env: env, codec: codec, tokens: c.SASL.tokens(env.Now), onlyTopic: c.Topic}, nil
}

// sink makes produce requests itself. kafka-go's Writer would add a batch timer
// to each Send, go on writing after its context ends, and fail a whole
// partition's records for one that is too large.
type sink struct {
	config Config
	env    sinks.Env
	codec  kafkago.Compression
	// codecRefused is set when a broker answers that it cannot read a batch.
	codecRefused atomic.Bool
	// tokens is nil unless SASL uses them.
	tokens tokenSource
	// onlyTopic, while set, spares the brokers describing every topic they have.
	onlyTopic string
	conn      *connection
}

func (s *sink) Send(ctx context.Context, topic string, batch []sinks.Message) []sinks.Result {
	if err := ctx.Err(); err != nil {
		return sinks.All(len(batch), err)
	}
	topic = cmp.Or(topic, s.config.Topic)
	var results []sinks.Result
	if partitions, err := s.partitions(ctx, topic); err != nil {
		results = sinks.All(len(batch), classify(topic, err))
	} else {
		results = s.write(ctx, topic, partitions, batch)
		s.dropRefusedCodec(results)
	}
	for _, result := range results {
		if class, _ := sinks.Classify(result.Err); result.Err != nil && (class == sinks.Retry || class == sinks.NeedsPerson) {
			// Only a new connection asks at once who leads each partition now.
			s.disconnect()
			if class == sinks.NeedsPerson && s.tokens != nil {
				s.tokens.forget()
			}
			break
		}
	}
	return results
}

// dropRefusedCodec turns the default compression off for a broker that refuses
// it, as Azure Event Hubs does, and has the failed records tried again soon.
func (s *sink) dropRefusedCodec(results []sinks.Result) {
	refused := s.codecRefused.Swap(false)
	if !refused || s.config.Compression != "" || s.codec == 0 {
		return
	}
	s.env.Log.Info("a Kafka broker refuses snappy; records go uncompressed from now on")
	s.codec = 0
	for i, result := range results {
		if class, _ := sinks.Classify(result.Err); class == sinks.NeedsPerson {
			results[i].Err = &sinks.Error{Class: sinks.Retry, Err: result.Err}
		}
	}
}

// partitions connects if need be, and returns the topic's partitions in order.
func (s *sink) partitions(ctx context.Context, topic string) ([]metadata.ResponsePartition, error) {
	if !topicName.MatchString(topic) {
		return nil, &sinks.Error{Class: sinks.NoTarget, Err: errors.New(topicRule)}
	}
	if topic != s.onlyTopic {
		// Endings still go to the topic that an earlier config named.
		s.onlyTopic = ""
	}
	wanted, err := s.config.readAccess(ctx, s.tokens, s.onlyTopic)
	if err != nil {
		return nil, err
	}
	if s.conn != nil && (s.conn.access != wanted || s.conn.expiring(s.env.Now())) {
		s.disconnect()
	}
	if s.conn != nil {
		partitions, err := s.conn.partitions(ctx, topic)
		if err == nil || s.env.Now().Sub(s.conn.opened) < freshFor {
			return partitions, err
		}
		// The topic may have been made since the layout was cached.
		s.disconnect()
	}
	s.conn, err = s.config.connect(wanted, s.tokens, s.env.Now)
	if err != nil {
		return nil, err
	}
	return s.conn.partitions(ctx, topic)
}

// share is the records of a batch that belong to one partition.
type share struct {
	partition int32
	records   []entry
}

// write sends one request to each leader, all at once.
func (s *sink) write(ctx context.Context, topic string, partitions []metadata.ResponsePartition, batch []sinks.Message) []sinks.Result {
	results := make([]sinks.Result, len(batch))
	positions := make([]int, len(partitions))
	for i := range positions {
		positions[i] = i
	}
	byPartition := make([][]entry, len(partitions))
	for i := range batch {
		record, err := newEntry(i, &batch[i].Notification)
		if err != nil {
			results[i].Err = err
			continue
		}
		at := kafkago.Murmur2Balancer{Consistent: true}.Balance(kafkago.Message{Key: record.key}, positions...)
		byPartition[at] = append(byPartition[at], record)
	}
	byLeader := map[int32][]share{}
	for at, records := range byPartition {
		if len(records) > 0 {
			leader := partitions[at].LeaderID
			byLeader[leader] = append(byLeader[leader], share{partitions[at].PartitionIndex, records})
		}
	}
	var wg sync.WaitGroup
	for _, shares := range byLeader {
		wg.Go(func() {
			for i, err := range s.produce(ctx, topic, shares...) {
				if err != nil {
					s.settle(ctx, topic, shares[i], err, results)
				}
			}
		})
	}
	wg.Wait()
	return results
}

// settle gives a result to each record of a share that failed with err. A
// broker refuses a partition's records together, so the bad ones are sought.
func (s *sink) settle(ctx context.Context, topic string, failed share, err error, results []sinks.Result) {
	outcomes := bisect.Send(failed.records, func(part []entry) error {
		if len(part) == len(failed.records) {
			return err
		}
		return s.produce(ctx, topic, share{failed.partition, part})[0]
	})
	for i, record := range failed.records {
		results[record.index] = outcomes[i]
	}
}

// produce writes shares that have one leader, and returns the outcome of each.
func (s *sink) produce(ctx context.Context, topic string, shares ...share) []error {
	request := &produce.Request{
		Acks: int16(kafkago.RequireAll),
		// The broker gives up on its followers first, and so can say why.
		Timeout: int32(min(s.config.Traits().Timeout*2/3, time.Hour).Milliseconds()),
		Topics:  []produce.RequestTopic{{Topic: topic}},
	}
	for _, one := range shares {
		request.Topics[0].Partitions = append(request.Topics[0].Partitions, produce.RequestPartition{
			Partition: one.partition,
			RecordSet: protocol.RecordSet{Attributes: protocol.Attributes(s.codec), Records: reader(one.records)},
		})
	}
	reply, err := s.conn.roundTrip(ctx, request)
	errs := make([]error, len(shares))
	for i, one := range shares {
		failure := err
		if err == nil {
			failure = outcome(reply.(*produce.Response), one.partition)
		}
		if errors.Is(failure, kafkago.UnsupportedCompressionType) || errors.Is(failure, kafkago.UnsupportedForMessageFormat) {
			s.codecRefused.Store(true)
		}
		errs[i] = classify(topic, failure)
	}
	return errs
}

func outcome(reply *produce.Response, partition int32) error {
	for _, topic := range reply.Topics {
		for _, answer := range topic.Partitions {
			if answer.Partition != partition {
				continue
			}
			if answer.ErrorCode != 0 {
				return kafkago.Error(answer.ErrorCode)
			}
			return nil
		}
	}
	return fmt.Errorf("the broker's reply leaves out partition %d", partition)
}

func (s *sink) disconnect() {
	if s.conn != nil {
		s.conn.close()
		s.conn = nil
	}
}

func (s *sink) Close() error {
	s.disconnect()
	if s.tokens != nil {
		s.tokens.close()
	}
	return nil
}
