package kafka

import (
	"net/url"
	"time"

	"github.com/segmentio/kafka-go/protocol"

	"github.com/violation-exporter/violation-exporter/exporter/violation"
	"github.com/violation-exporter/violation-exporter/sinks/internal/record"
	"github.com/violation-exporter/violation-exporter/sinks/internal/text"
)

// entry is one Kafka record. It has no timestamp, so it gets that of its write:
// dated by its change, a backlog could be refused or deleted as too old.
type entry struct {
	// index is its place in the batch.
	index      int
	key, value []byte
	headers    []protocol.Header
}

// newEntry encodes n as a CloudEvent in binary mode.
func newEntry(index int, n *violation.Notification) (entry, error) {
	value, err := record.JSON(n)
	if err != nil {
		return entry{}, err
	}
	source := "/violation-exporter"
	if n.Cluster != "" {
		source += "/" + url.PathEscape(n.Cluster)
	}
	subject := n.Workload.String()
	if n.Namespace != "" {
		subject = n.Namespace + "/" + subject
	}
	return entry{index: index, key: []byte(n.Fingerprint), value: value, headers: []protocol.Header{
		{Key: "content-type", Value: []byte("application/json")},
		{Key: "ce_specversion", Value: []byte("1.0")},
		{Key: "ce_id", Value: []byte(n.ID)},
		{Key: "ce_source", Value: []byte(source)},
		{Key: "ce_type", Value: []byte("violation-exporter.violation." + n.Status)},
		{Key: "ce_subject", Value: []byte(text.Line(subject))},
		{Key: "ce_time", Value: n.Time.UTC().AppendFormat(make([]byte, 0, len(time.RFC3339Nano)), time.RFC3339Nano)},
	}}, nil
}

// reader returns the entries for one request, which uses it up.
func reader(entries []entry) protocol.RecordReader {
	records := make([]protocol.Record, len(entries))
	for i, e := range entries {
		records[i] = protocol.Record{Key: protocol.NewBytes(e.key), Value: protocol.NewBytes(e.value), Headers: e.headers}
	}
	return protocol.NewRecordReader(records...)
}
