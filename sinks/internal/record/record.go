// Package record writes a notification as the JSON record and as a sentence.
package record

import (
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/violation-exporter/violation-exporter/exporter/violation"
	"github.com/violation-exporter/violation-exporter/sinks"
)

// Append writes the record of n and a newline to buf. On failure, which is a
// BadMessage, it writes nothing.
func Append(buf *bytes.Buffer, n *violation.Notification) error {
	encoder := json.NewEncoder(buf)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(n); err != nil {
		return &sinks.Error{Class: sinks.BadMessage, Err: fmt.Errorf("encode record: %w", err)}
	}
	return nil
}

// Summary says in one sentence which workload breaks which policy, where, and
// with what effect.
func Summary(n *violation.Notification) string {
	verb := " violates "
	switch {
	case n.Stuck:
		verb = " is stuck: its Pods are refused by "
	case n.Blocked:
		verb = " was blocked by "
	}
	place := n.Namespace
	if n.Cluster != "" && place != "" {
		place = n.Cluster + "/" + place
	} else if n.Cluster != "" {
		place = n.Cluster
	}
	if place != "" {
		place = " in " + place
	}
	rule := ""
	if n.Rule != "" {
		rule = ", rule " + n.Rule
	}
	return n.Workload.String() + place + verb + n.Engine + " policy " + n.Policy + rule
}
