package daemon

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/violation-exporter/violation-exporter/test/internal/proc"
	"github.com/violation-exporter/violation-exporter/test/internal/recording"
)

// Record is a notification as a consumer reads it. It shares no type with the exporter, so
// that a change to the public format fails tests.
type Record struct {
	Version     int                                    `json:"version"`
	ID          string                                 `json:"id"`
	Fingerprint string                                 `json:"fingerprint"`
	Episode     string                                 `json:"episode"`
	Sequence    int                                    `json:"sequence"`
	Time        time.Time                              `json:"time"`
	Receiver    string                                 `json:"receiver"`
	Status      string                                 `json:"status"`
	Reason      string                                 `json:"reason"`
	Cluster     string                                 `json:"cluster"`
	Namespace   string                                 `json:"namespace"`
	Workload    Object                                 `json:"workload"`
	Engine      string                                 `json:"engine"`
	Policy      string                                 `json:"policy"`
	PolicyKind  string                                 `json:"policy_kind"`
	Rule        string                                 `json:"rule"`
	Action      string                                 `json:"action"`
	Blocked     bool                                   `json:"blocked"`
	Stuck       bool                                   `json:"stuck"`
	Severity    string                                 `json:"severity"`
	Labels      map[string]string                      `json:"labels"`
	Messages    []string                               `json:"messages"`
	Objects     []Object                               `json:"objects"`
	ObjectCount int                                    `json:"object_count"`
	Users       []string                               `json:"users"`
	Count       int                                    `json:"count"`
	FirstSeen   time.Time                              `json:"first_seen"`
	LastSeen    time.Time                              `json:"last_seen"`
	ResolvedAt  time.Time                              `json:"resolved_at"`
	Runbook     string                                 `json:"runbook"`
	Release     struct{ Kind, Namespace, Name string } `json:"release"`
}

// Object is a workload, or one of its objects.
type Object struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
}

// Key is the record's row in a recording's expected.tsv.
func (r Record) Key() recording.Key {
	return recording.Key{Namespace: r.Namespace, Kind: r.Workload.Kind, Name: r.Workload.Name, Engine: r.Engine, Policy: r.Policy, Rule: r.Rule}
}

// Records returns what JSON stdout receivers have written so far.
func (d *Daemon) Records(tb proc.T) []Record {
	tb.Helper()
	return ParseRecords(tb, d.Stdout())
}

// ParseRecords reads a record from each line. It leaves out a last line that is still being written.
func ParseRecords(tb proc.T, output string) []Record {
	tb.Helper()
	var records []Record
	for line := range strings.Lines(output[:strings.LastIndexByte(output, '\n')+1]) {
		var record Record
		if err := json.Unmarshal([]byte(line), &record); err != nil {
			tb.Fatalf("not a record: %v: %s", err, line)
		}
		records = append(records, record)
	}
	return records
}

// Compare says how one receiver's records differ from a recording's table: each violation must be
// announced once and end with its action and blocked, and nothing else may be announced.
// With inTheEnd each must have ended as the table says; without, none may have.
func Compare(records []Record, expected []recording.Violation, inTheEnd bool) error {
	announced, last := map[recording.Key]int{}, map[recording.Key]Record{}
	for _, record := range records {
		last[record.Key()] = record
		if record.Reason == "new" {
			announced[record.Key()]++
		}
	}
	var problems []error
	for _, want := range expected {
		record := last[want.Key]
		delete(last, want.Key)
		got := recording.Violation{Key: want.Key, Action: record.Action, Blocked: record.Blocked, InTheEnd: record.Status}
		if record.Status == "resolved" {
			got.InTheEnd = record.Reason
		}
		if !inTheEnd || want.InTheEnd == "" {
			want.InTheEnd = "firing"
		}
		if n := announced[want.Key]; n != 1 {
			problems = append(problems, fmt.Errorf("%s: announced %d times", want.Key, n))
		} else if got != want {
			problems = append(problems, fmt.Errorf("%s: %s, blocked %t, %s; want %s, blocked %t, %s",
				want.Key, got.Action, got.Blocked, got.InTheEnd, want.Action, want.Blocked, want.InTheEnd))
		}
	}
	for key := range last {
		problems = append(problems, fmt.Errorf("%s: not in the table", key))
	}
	return errors.Join(problems...)
}
