package otlp

import (
	"encoding/json"
	"maps"
	"slices"
	"time"

	collector "go.opentelemetry.io/proto/slim/otlp/collector/logs/v1"
	common "go.opentelemetry.io/proto/slim/otlp/common/v1"
	logs "go.opentelemetry.io/proto/slim/otlp/logs/v1"
	resource "go.opentelemetry.io/proto/slim/otlp/resource/v1"
	"google.golang.org/protobuf/proto"

	"github.com/violation-exporter/violation-exporter/exporter/violation"
	"github.com/violation-exporter/violation-exporter/sinks"
	"github.com/violation-exporter/violation-exporter/sinks/internal/record"
	"github.com/violation-exporter/violation-exporter/sinks/internal/text"
	"github.com/violation-exporter/violation-exporter/sinks/internal/wording"
)

const program = "violation-exporter"

// encode returns the export request for a batch. Each namespace is a resource,
// which is what backends index and divide access by.
func encode(batch []sinks.Message, extra map[string]string, now time.Time) ([]byte, error) {
	type place struct{ cluster, namespace string }
	var request collector.ExportLogsServiceRequest
	scopes := map[place]*logs.ScopeLogs{}
	for i := range batch {
		m := &batch[i]
		entry, err := logRecord(m, now)
		if err != nil {
			return nil, err
		}
		at := place{m.Cluster, m.Namespace}
		if scopes[at] == nil {
			scopes[at] = &logs.ScopeLogs{Scope: &common.InstrumentationScope{Name: program}}
			request.ResourceLogs = append(request.ResourceLogs, &logs.ResourceLogs{
				Resource:  resourceOf(m, extra),
				ScopeLogs: []*logs.ScopeLogs{scopes[at]},
			})
		}
		scopes[at].LogRecords = append(scopes[at].LogRecords, entry)
	}
	return proto.Marshal(&request)
}

func resourceOf(m *sinks.Message, extra map[string]string) *resource.Resource {
	attributes := map[string]string{"service.name": program, "k8s.cluster.name": m.Cluster, "k8s.namespace.name": m.Namespace}
	maps.Copy(attributes, extra)
	var r resource.Resource
	for _, name := range slices.Sorted(maps.Keys(attributes)) {
		if attributes[name] != "" {
			r.Attributes = append(r.Attributes, &common.KeyValue{Key: name, Value: stringValue(attributes[name])})
		}
	}
	return &r
}

// logRecord is dated by its sending: dated by its change, a backlog would be
// refused by Loki and dropped by Datadog as too old.
func logRecord(m *sinks.Message, now time.Time) (*logs.LogRecord, error) {
	encoded, err := record.JSON(&m.Notification)
	if err != nil {
		return nil, err
	}
	var fields map[string]any
	if err := json.Unmarshal(encoded, &fields); err != nil {
		return nil, err
	}
	entry := &logs.LogRecord{
		TimeUnixNano:         uint64(now.UnixNano()),
		ObservedTimeUnixNano: uint64(now.UnixNano()),
		EventName:            "violation." + string(m.Status),
		Body:                 stringValue(wording.Paragraph(m)),
		Attributes:           flatten("violation", fields),
	}
	switch {
	case m.Status == violation.Resolved || m.Severity == violation.Info:
		entry.SeverityNumber, entry.SeverityText = logs.SeverityNumber_SEVERITY_NUMBER_INFO, "INFO"
	case m.Severity == violation.Critical:
		entry.SeverityNumber, entry.SeverityText = logs.SeverityNumber_SEVERITY_NUMBER_ERROR, "ERROR"
	default:
		entry.SeverityNumber, entry.SeverityText = logs.SeverityNumber_SEVERITY_NUMBER_WARN, "WARN"
	}
	return entry, nil
}

// flatten turns the record's JSON into attributes such as
// violation.workload.name, so that a new field needs no code here.
func flatten(prefix string, fields map[string]any) []*common.KeyValue {
	var attributes []*common.KeyValue
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		key := prefix + "." + name
		if nested, ok := fields[name].(map[string]any); ok {
			attributes = append(attributes, flatten(key, nested)...)
		} else {
			attributes = append(attributes, &common.KeyValue{Key: key, Value: valueOf(fields[name])})
		}
	}
	return attributes
}

func valueOf(field any) *common.AnyValue {
	switch field := field.(type) {
	case string:
		return stringValue(field)
	case bool:
		return &common.AnyValue{Value: &common.AnyValue_BoolValue{BoolValue: field}}
	case float64:
		// The record's numbers are all counts.
		return &common.AnyValue{Value: &common.AnyValue_IntValue{IntValue: int64(field)}}
	case []any:
		var list common.ArrayValue
		for _, item := range field {
			list.Values = append(list.Values, valueOf(item))
		}
		return &common.AnyValue{Value: &common.AnyValue_ArrayValue{ArrayValue: &list}}
	case map[string]any:
		var object common.KeyValueList
		for _, name := range slices.Sorted(maps.Keys(field)) {
			object.Values = append(object.Values, &common.KeyValue{Key: name, Value: valueOf(field[name])})
		}
		return &common.AnyValue{Value: &common.AnyValue_KvlistValue{KvlistValue: &object}}
	default:
		return &common.AnyValue{}
	}
}

// stringValue escapes control characters, since logs are read in terminals.
func stringValue(s string) *common.AnyValue {
	return &common.AnyValue{Value: &common.AnyValue_StringValue{StringValue: text.Lines(s)}}
}
