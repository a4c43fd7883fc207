package kafkatest

import (
	"net/netip"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/violation-exporter/violation-exporter/test/internal/proc"
)

// Fake is three kfake brokers in the test's process, which speak Kafka's wire
// protocol over TCP and can be made to fail.
type Fake struct {
	Cluster
	// Server gives access to kfake's faults. Restart replaces it.
	Server *kfake.Cluster

	options []kfake.Opt
	hang    atomic.Pointer[chan struct{}]
}

// StartFake starts kfake, whatever the environment names.
func StartFake(tb testing.TB, options ...kfake.Opt) *Fake {
	tb.Helper()
	f := &Fake{}
	var ports []int
	for range 3 {
		address := proc.FreeAddress(tb)
		f.Brokers = append(f.Brokers, address)
		ports = append(ports, int(netip.MustParseAddrPort(address).Port()))
	}
	f.options = append([]kfake.Opt{kfake.Ports(ports...), kfake.DataDir(tb.TempDir())}, options...)
	f.Restart(tb)
	tb.Cleanup(f.Stop)
	return f
}

// Stop takes every broker down. The ports stay reserved.
func (f *Fake) Stop() {
	f.Resume()
	if f.Server != nil {
		f.Server.Close()
	}
}

// Restart stops the brokers if they run, and starts them on the same addresses
// with the same topics and records.
func (f *Fake) Restart(tb testing.TB) {
	tb.Helper()
	f.Stop()
	server, err := kfake.NewCluster(f.options...)
	if err != nil {
		tb.Fatalf("start kfake: %v", err)
	}
	server.Control(func(kmsg.Request) (kmsg.Response, error, bool) {
		if over := f.hang.Load(); over != nil {
			server.SleepControl(func() { <-*over })
		}
		return nil, nil, false
	})
	f.Server = server
}

// RefuseSnappy makes the brokers answer a snappy batch as Azure Event Hubs does.
func (f *Fake) RefuseSnappy() {
	f.Server.ControlKey(kmsg.Produce.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		const codecBits, snappy = 7, 2
		topic := request.(*kmsg.ProduceRequest).Topics[0]
		var batch kmsg.RecordBatch
		if batch.ReadFrom(topic.Partitions[0].Records) != nil || batch.Attributes&codecBits != snappy {
			return nil, nil, false
		}
		f.Server.KeepControl()
		refused := kmsg.ProduceResponseTopic{Topic: topic.Topic}
		for _, partition := range topic.Partitions {
			refused.Partitions = append(refused.Partitions, kmsg.ProduceResponseTopicPartition{
				Partition: partition.Partition, ErrorCode: kerr.UnsupportedForMessageFormat.Code,
			})
		}
		reply := request.ResponseKind().(*kmsg.ProduceResponse)
		reply.Topics = append(reply.Topics, refused)
		return reply, nil, true
	})
}

// Hang makes the brokers take requests and answer none, until Resume.
func (f *Fake) Hang() {
	over := make(chan struct{})
	f.hang.CompareAndSwap(nil, &over)
}

// Resume ends a Hang. The requests that waited are carried out.
func (f *Fake) Resume() {
	if over := f.hang.Swap(nil); over != nil {
		close(*over)
	}
}
