package sinks_test

import (
	"crypto/rand"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/violation-exporter/violation-exporter/exporter/violation"
	"github.com/violation-exporter/violation-exporter/sinks"
	"github.com/violation-exporter/violation-exporter/test/internal/kafkatest"
	"github.com/violation-exporter/violation-exporter/test/internal/proc"
)

// Tests that call kafkatest.Start also run against a real cluster. Those that
// call StartFake need faults or credentials that only kfake can be given.

func kafkaKeys(cluster *kafkatest.Cluster, keys string) string {
	return fmt.Sprintf("kafka: {brokers: ['%s'], %s}", strings.Join(cluster.Brokers, "', '"), keys)
}

func openKafka(tb testing.TB, cluster *kafkatest.Cluster, keys string) *rig {
	tb.Helper()
	return openAt(tb, time.Now, kafkaKeys(cluster, keys))
}

func TestKafkaRecordIsACloudEvent(t *testing.T) {
	t.Parallel()
	cluster, m := kafkatest.Start(t), firing("checkout")
	topic := cluster.Topic(t, "events", 1)
	m.Time = time.Date(2020, 1, 2, 3, 4, 5, 0, time.UTC)
	r, began := openKafka(t, cluster, "topic: "+topic), time.Now().Add(-time.Minute)
	r.deliver(t, m)
	r.deliver(t, fixed(m))
	records := cluster.Records(t, topic)
	if len(records) != 2 {
		t.Fatalf("%d records, want 2", len(records))
	}
	for i, status := range []string{"firing", "resolved"} {
		headers := map[string]string{}
		for _, header := range records[i].Headers {
			headers[header.Key] = string(header.Value)
		}
		if diff := cmp.Diff(map[string]string{
			"content-type": "application/json", "ce_specversion": "1.0", "ce_id": fmt.Sprint(m.Episode, "-", i+1),
			"ce_source": "/violation-exporter/prod-eu", "ce_type": "violation-exporter.violation." + status,
			"ce_subject": "payments/Deployment/checkout", "ce_time": "2020-01-02T03:04:05Z",
		}, headers); diff != "" {
			t.Error(diff)
		}
		if string(records[i].Key) != m.Fingerprint || records[i].Timestamp.Before(began) {
			t.Errorf("key %s at %v, want the fingerprint and the time of writing", records[i].Key, records[i].Timestamp)
		}
	}
}

func TestKafkaPartitionsAsJavaDoes(t *testing.T) {
	t.Parallel()
	const partitions = 7
	cluster, batch := kafkatest.Start(t), many(300)
	topic := cluster.Topic(t, "spread", partitions)
	r := openKafka(t, cluster, "topic: "+topic)
	r.deliver(t, batch...)
	for i := range batch {
		batch[i] = fixed(batch[i])
	}
	r.deliver(t, batch...)

	java, used := kgo.StickyKeyPartitioner(nil).ForTopic(topic), map[int32]bool{}
	for _, record := range cluster.Records(t, topic) {
		if want := java.Partition(record, partitions); int(record.Partition) != want {
			t.Fatalf("key %s is in partition %d, want %d", record.Key, record.Partition, want)
		}
		used[record.Partition] = true
	}
	told := map[string][]violation.Status{}
	for _, n := range cluster.Notifications(t, topic) {
		told[n.Fingerprint] = append(told[n.Fingerprint], n.Status)
	}
	for _, m := range batch {
		if got := told[m.Fingerprint]; !cmp.Equal(got, []violation.Status{violation.Firing, violation.Resolved}) {
			t.Fatalf("%s: %v", m.Workload, got)
		}
	}
	if len(used) != partitions {
		t.Errorf("partitions used: %v", used)
	}
}

func TestKafkaCompression(t *testing.T) {
	t.Parallel()
	cluster := kafkatest.Start(t)
	for setting, want := range map[string]kgo.CompressionCodecType{
		"": kgo.CodecSnappy, "compression: none": kgo.CodecNone, "compression: GZIP": kgo.CodecGzip,
		"compression: snappy": kgo.CodecSnappy, "compression: lz4": kgo.CodecLz4, "compression: zstd": kgo.CodecZstd,
	} {
		topic := cluster.Topic(t, "compressed", 1)
		openKafka(t, cluster, "topic: "+topic+", "+setting).deliver(t, many(200)...)
		records := cluster.Records(t, topic)
		if len(records) != 200 {
			t.Fatalf("%q: %d records, want 200", setting, len(records))
		}
		if got := kgo.CompressionCodecType(records[0].Attrs.CompressionType()); got != want {
			t.Errorf("%q: codec %v, want %v", setting, got, want)
		}
	}
}

func TestKafkaRefusesOnlyTheOversizedRecord(t *testing.T) {
	t.Parallel()
	cluster, batch := kafkatest.Start(t), many(60)
	topic := cluster.Topic(t, "small", 2, "max.message.bytes=8000")
	batch[23].Messages = []string{strings.Repeat("x", 9000)}
	for i, err := range openKafka(t, cluster, "compression: none, topic: "+topic).send(t, batch...) {
		if i == 23 {
			wantClass(t, err, sinks.BadMessage, topic, "Too Large")
		} else if err != nil {
			t.Errorf("message %d: %v", i, err)
		}
	}
	if got := len(cluster.Records(t, topic)); got != 59 {
		t.Errorf("%d records, want 59", got)
	}
}

func TestKafkaTopicsFromNamespaces(t *testing.T) {
	t.Parallel()
	cluster, m := kafkatest.Start(t), firing("checkout")
	fallback := cluster.Topic(t, "fallback", 1)
	r := openKafka(t, cluster, "topic_from: {allow: 'team-.*', fallback: "+fallback+"}")
	if got := r.traits.TargetFrom.Key; got != "violation-exporter/kafka-topic" {
		t.Errorf("key = %q", got)
	}
	missing := "missing-" + rand.Text()
	for _, topic := range []string{missing, missing, "no spaces\x1b", strings.Repeat("x", 250), "__consumer_offsets"} {
		wantClass(t, r.sendTo(t, proc.Patience, topic, m)[0], sinks.NoTarget, topic[:9])
	}
	if err := r.sendTo(t, proc.Patience, fallback, m)[0]; err != nil {
		t.Fatal(err)
	}
	created := cluster.Topic(t, "team", 1)
	proc.Eventually(t, func() error { return r.sendTo(t, proc.Patience, created, m)[0] })
	if a, b := cluster.Records(t, fallback), cluster.Records(t, created); len(a) != 1 || len(b) != 1 {
		t.Errorf("%d and %d records, want one in each topic", len(a), len(b))
	}
}

func TestKafkaEndingGoesToAnEarlierTopic(t *testing.T) {
	t.Parallel()
	cluster := kafkatest.Start(t)
	earlier, current := cluster.Topic(t, "earlier", 1), cluster.Topic(t, "current", 1)
	r := openKafka(t, cluster, "topic: "+current)
	r.deliver(t, firing("a"))
	if err := r.sendTo(t, proc.Patience, earlier, fixed(firing("b")))[0]; err != nil || len(cluster.Records(t, earlier)) != 1 {
		t.Errorf("the ending is not in the earlier topic: %v", err)
	}
}

func TestKafkaCreatesNoTopic(t *testing.T) {
	t.Parallel()
	fake := kafkatest.StartFake(t, kfake.AllowAutoTopicCreation())
	wantClass(t, openKafka(t, &fake.Cluster, "topic: typo").send(t, firing("checkout"))[0], sinks.NoTarget, `"typo"`, "does not exist")
	if fake.Server.TopicInfo("typo") != nil {
		t.Error("the topic was created")
	}
}

func TestKafkaWaitsForAllReplicas(t *testing.T) {
	t.Parallel()
	fake := kafkatest.StartFake(t, kfake.SeedTopics(1, "violations"))
	var acks atomic.Int32
	fake.Server.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Observe: true, When: func(r kmsg.Request) bool {
		acks.Store(int32(r.(*kmsg.ProduceRequest).Acks))
		return true
	}})
	openKafka(t, &fake.Cluster, "topic: violations").deliver(t, firing("checkout"))
	if got := acks.Load(); got != -1 {
		t.Errorf("acks = %d, want -1", got)
	}
}

func TestKafkaErrorClasses(t *testing.T) {
	t.Parallel()
	fake := kafkatest.StartFake(t, kfake.SeedTopics(1, "violations"))
	r := openKafka(t, &fake.Cluster, "topic: violations, compression: snappy")
	for code, class := range map[*kerr.Error]sinks.Class{
		kerr.NotEnoughReplicas: sinks.Retry, kerr.RequestTimedOut: sinks.Retry, kerr.UnknownTopicOrPartition: sinks.Retry,
		kerr.TopicAuthorizationFailed: sinks.NoTarget, kerr.UnsupportedCompressionType: sinks.NeedsPerson, kerr.InvalidRecord: sinks.BadMessage,
	} {
		fake.Server.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Err: code})
		wantClass(t, r.send(t, firing("refused"))[0], class, fmt.Sprintf("[%d]", code.Code))
		r.deliver(t, firing("taken"))
	}
	if err := fake.Server.DeleteTopic("violations"); err != nil {
		t.Fatal(err)
	}
	r.send(t, firing("deleted"))
	wantClass(t, r.send(t, firing("deleted"))[0], sinks.NoTarget)
}

func TestKafkaFollowsALeaderAndRepeatsNothing(t *testing.T) {
	t.Parallel()
	fake, batch := kafkatest.StartFake(t, kfake.SeedTopics(3, "violations")), many(31)
	r := openKafka(t, &fake.Cluster, "topic: violations")
	r.deliver(t, batch[0])
	if err := fake.Server.MoveTopicPartition("violations", 1, (fake.Server.LeaderFor("violations", 1)+1)%3); err != nil {
		t.Fatal(err)
	}
	var again []sinks.Message
	for i, err := range r.send(t, batch[1:]...) {
		if err != nil {
			wantClass(t, err, sinks.Retry, "Not Leader")
			again = append(again, batch[1+i])
		}
	}
	if len(again) == 30 {
		t.Error("the partitions that did not move failed too")
	}
	r.deliver(t, again...)
	if got := len(fake.Records(t, "violations")); got != len(batch) {
		t.Errorf("%d records, want %d", got, len(batch))
	}
}

func TestKafkaWithABootstrapBrokerDown(t *testing.T) {
	t.Parallel()
	fake := kafkatest.StartFake(t, kfake.SeedTopics(3, "violations"))
	for range 4 {
		open(t, "kafka: {brokers: [%q, %q], topic: violations}", proc.FreeAddress(t), fake.Brokers[1]).deliver(t, many(10)...)
	}
}

func TestKafkaSASL(t *testing.T) {
	t.Parallel()
	for _, mechanism := range []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"} {
		t.Run(mechanism, func(t *testing.T) {
			t.Parallel()
			server := newIdentity(t)
			fake := kafkatest.StartFake(t, kfake.SeedTopics(3, "violations"), kfake.TLS(server.serving()),
				kfake.EnableSASL(), kfake.Superuser(mechanism, "exporter", secret))
			file, keys := proc.WriteFile(t, "password", ""), fmt.Sprintf("topic: violations, tls_config: {ca: %q}", server.cert)
			r := openKafka(t, &fake.Cluster, keys+fmt.Sprintf(", sasl: {mechanism: %s, username: exporter, password_file: %q}", strings.ToLower(mechanism), file))
			// kfake hangs up on a wrong password, and SCRAM forbids a control character.
			for _, wrong := range []string{"mistaken", "mistaken\a"} {
				rewrite(t, file, wrong)
				if err := r.send(t, firing("checkout"))[0]; err == nil || !strings.Contains(err.Error(), "password") || strings.Contains(err.Error(), "mistaken") {
					t.Errorf("error = %v, want one that blames the password and does not quote it", err)
				}
			}
			rewrite(t, file, secret+"\n")
			// The protocol's own way to refuse credentials.
			fake.Server.ControlKey(kmsg.SASLAuthenticate.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
				reply := request.ResponseKind().(*kmsg.SASLAuthenticateResponse)
				reply.ErrorCode = kerr.SaslAuthenticationFailed.Code
				return reply, nil, true
			})
			wantClass(t, r.send(t, firing("checkout"))[0], sinks.NeedsPerson, "Authentication Failed")
			r.deliver(t, many(20)...)
			wantClass(t, openKafka(t, &fake.Cluster, keys).send(t, firing("checkout"))[0], sinks.Retry, "sasl")
		})
	}
}

func TestKafkaNeedsOnlyWrite(t *testing.T) {
	t.Parallel()
	fake := kafkatest.StartFake(t, kfake.SeedTopics(1, "ours", "theirs"), kfake.EnableSASL(), kfake.EnableACLs(),
		kfake.User("PLAIN", "exporter", secret, kfake.ACL{
			Resource: kmsg.ACLResourceTypeTopic, Name: "ours", Pattern: kmsg.ACLResourcePatternTypeLiteral, Operation: kmsg.ACLOperationWrite, Allow: true,
		}))
	const sasl = "sasl: {mechanism: PLAIN, username: exporter, password: " + secret + "}, "
	openKafka(t, &fake.Cluster, sasl+"topic: ours").deliver(t, firing("checkout"))
	wantClass(t, openKafka(t, &fake.Cluster, sasl+"topic: theirs").send(t, firing("checkout"))[0], sinks.NoTarget, "Authorization Failed")
}

func TestKafkaMutualTLS(t *testing.T) {
	t.Parallel()
	server, client, stranger, m := newIdentity(t), newIdentity(t), newIdentity(t), firing("checkout")
	settings := server.servingOnly(client)
	settings.MaxVersion = tls.VersionTLS12
	fake := kafkatest.StartFake(t, kfake.SeedTopics(1, "violations"), kfake.TLS(settings))
	fake.ClientOptions = []kgo.Opt{kgo.DialTLSConfig(&tls.Config{RootCAs: server.pool, Certificates: []tls.Certificate{client.pair}})}

	wantClass(t, openKafka(t, &fake.Cluster, "topic: violations, tls: true").send(t, m)[0], sinks.NeedsPerson, "certificate")
	if err := openKafka(t, &fake.Cluster, "topic: violations").send(t, m)[0]; err == nil || !strings.Contains(err.Error(), "tls") {
		t.Errorf("without TLS: %v, want an error that suggests it", err)
	}
	cert, key := proc.WriteFile(t, "cert", stranger.cert), proc.WriteFile(t, "key", stranger.key)
	r := openKafka(t, &fake.Cluster, fmt.Sprintf("topic: violations, tls_config: {ca: %q, cert_file: %q, key_file: %q}", server.cert, cert, key))
	wantClass(t, r.send(t, m)[0], sinks.NeedsPerson, "remote error")
	rewrite(t, cert, client.cert)
	rewrite(t, key, client.key)
	r.deliver(t, m)
	if got := len(fake.Records(t, "violations")); got != 1 {
		t.Errorf("%d records, want 1", got)
	}
}

func TestKafkaAtAPortThatIsNotKafka(t *testing.T) {
	t.Parallel()
	address := newFront(t, "", newIdentity(t).serving()).Listener.Addr().String()
	if err := open(t, "kafka: {brokers: [%q], topic: violations}", address).send(t, firing("checkout"))[0]; err == nil || !strings.Contains(err.Error(), "tls") {
		t.Errorf("error = %v, want one that suggests tls", err)
	}

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	go func() {
		if conn, err := listener.Accept(); err == nil {
			defer conn.Close()
			fmt.Fprint(conn, "HTTP/1.1 400 Bad Request\r\n\r\n")
			_, _ = io.Copy(io.Discard, conn) // It ends when the sink hangs up.
		}
	}()
	wantClass(t, open(t, "kafka: {brokers: [%q], topic: violations}", listener.Addr()).send(t, firing("checkout"))[0], sinks.NeedsPerson, "does not answer as a Kafka broker")
}
