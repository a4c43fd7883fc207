package stdout

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/violation-exporter/violation-exporter/exporter/violation"
	"github.com/violation-exporter/violation-exporter/sinks/internal/record"
	"github.com/violation-exporter/violation-exporter/sinks/internal/text"
)

const maxMessage = 1024

// appendText appends one line. All of it is escaped, since any field may hold
// what a tenant wrote.
func appendText(line []byte, n *violation.Notification) []byte {
	details := []string{"receiver=" + n.Receiver, "action=" + string(n.Action), "severity=" + string(n.Severity)}
	if len(n.Users) > 0 {
		details = append(details, "user="+n.Users[0])
	}
	for _, name := range slices.Sorted(maps.Keys(n.Labels)) {
		details = append(details, name+"="+n.Labels[name])
	}
	if n.Runbook != "" {
		details = append(details, "runbook="+n.Runbook)
	}
	line = n.Time.UTC().AppendFormat(line, time.RFC3339)
	line = text.AppendLine(line, fmt.Sprintf(" %-8s %-8s %s [%s]", n.Status, n.Reason, record.Summary(n), strings.Join(details, " ")))
	if len(n.Messages) > 0 {
		line = text.AppendLine(append(line, ' '), text.Shorten(n.Messages[0], maxMessage))
	}
	return append(line, '\n')
}
