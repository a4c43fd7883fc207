// Package kafkatest gives a test a Kafka cluster, and reads it with franz-go,
// which shares no code with the sink's client.
package kafkatest

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/violation-exporter/violation-exporter/exporter/violation"
	"github.com/violation-exporter/violation-exporter/test/internal/proc"
)

// Cluster is a Kafka cluster, real or not.
type Cluster struct {
	// Brokers are the bootstrap addresses.
	Brokers []string
	// ClientOptions are what Topic and Records need to get in, such as TLS or SASL.
	ClientOptions []kgo.Opt
}

// Start returns the cluster that VIOLATION_EXPORTER_TEST_KAFKA names, as
// comma-separated plaintext brokers, or else a new kfake.
func Start(tb testing.TB) *Cluster {
	tb.Helper()
	if brokers := os.Getenv("VIOLATION_EXPORTER_TEST_KAFKA"); brokers != "" {
		return &Cluster{Brokers: strings.Split(brokers, ",")}
	}
	return &StartFake(tb).Cluster
}

func (c *Cluster) client(tb testing.TB, options ...kgo.Opt) *kgo.Client {
	tb.Helper()
	options = append(options, kgo.SeedBrokers(c.Brokers...))
	client, err := kgo.NewClient(append(options, c.ClientOptions...)...)
	if err != nil {
		tb.Fatal(err)
	}
	return client
}

// Topic creates a topic and returns its name: prefix and a random suffix, so
// that runs can share a real cluster. Each setting is a name=value.
func (c *Cluster) Topic(tb testing.TB, prefix string, partitions int, settings ...string) string {
	tb.Helper()
	topic := kmsg.NewCreateTopicsRequestTopic()
	topic.Topic = prefix + "-" + strings.ToLower(rand.Text()[:8])
	topic.NumPartitions, topic.ReplicationFactor = int32(partitions), -1
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		topic.Configs = append(topic.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: name, Value: &value})
	}
	request := kmsg.NewPtrCreateTopicsRequest()
	request.Topics = append(request.Topics, topic)
	client := c.client(tb)
	defer client.Close()
	reply, err := request.RequestWith(tb.Context(), client)
	if err == nil {
		err = kerr.ErrorForCode(reply.Topics[0].ErrorCode)
	}
	if err != nil {
		tb.Fatalf("create topic %s: %v", topic.Topic, err)
	}
	// A real cluster answers before each partition has a leader.
	ends(tb, client, topic.Topic)
	return topic.Topic
}

// Records returns all that the topic holds now, in order within each partition.
func (c *Cluster) Records(tb testing.TB, topic string) []*kgo.Record {
	tb.Helper()
	client := c.client(tb, kgo.ConsumeTopics(topic))
	defer client.Close()
	ctx, cancel := context.WithTimeout(tb.Context(), proc.Patience)
	defer cancel()
	var records []*kgo.Record
	for unread := ends(tb, client, topic); len(unread) > 0; {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			tb.Fatalf("read topic %s: %v", topic, err)
		}
		fetches.EachRecord(func(record *kgo.Record) {
			records = append(records, record)
			if record.Offset+1 >= unread[record.Partition] {
				delete(unread, record.Partition)
			}
		})
	}
	return records
}

// Notifications is Records with each value decoded.
func (c *Cluster) Notifications(tb testing.TB, topic string) []violation.Notification {
	tb.Helper()
	records := c.Records(tb, topic)
	notifications := make([]violation.Notification, len(records))
	for i, record := range records {
		if err := json.Unmarshal(record.Value, &notifications[i]); err != nil {
			tb.Fatalf("record %q: %v", record.Value, err)
		}
	}
	return notifications
}

// ends returns the next offset of each partition that is not empty.
func ends(tb testing.TB, client *kgo.Client, topic string) map[int32]int64 {
	tb.Helper()
	offsets := map[int32]int64{}
	proc.Eventually(tb, func() error {
		describe := kmsg.NewPtrMetadataRequest()
		describe.Topics = []kmsg.MetadataRequestTopic{{Topic: &topic}}
		layout, err := describe.RequestWith(tb.Context(), client)
		if err != nil {
			return err
		}
		if err := kerr.ErrorForCode(layout.Topics[0].ErrorCode); err != nil {
			return err
		}
		list := kmsg.NewPtrListOffsetsRequest()
		list.Topics = []kmsg.ListOffsetsRequestTopic{{Topic: topic}}
		for _, partition := range layout.Topics[0].Partitions {
			latest := kmsg.NewListOffsetsRequestTopicPartition()
			latest.Partition, latest.Timestamp = partition.Partition, -1
			list.Topics[0].Partitions = append(list.Topics[0].Partitions, latest)
		}
		reply, err := list.RequestWith(tb.Context(), client)
		if err != nil {
			return err
		}
		for _, listed := range reply.Topics {
			for _, partition := range listed.Partitions {
				err = errors.Join(err, kerr.ErrorForCode(partition.ErrorCode))
				if partition.Offset > 0 {
					offsets[partition.Partition] = partition.Offset
				}
			}
		}
		return err
	})
	return offsets
}
