package stdout

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/violation-exporter/violation-exporter/sinks"
	"github.com/violation-exporter/violation-exporter/sinks/internal/text"
	"github.com/violation-exporter/violation-exporter/sinks/internal/wording"
)

const (
	maxMessage = 1024
	maxTitle   = 200
)

// appendText appends one line. All of it is escaped, since any field may hold
// what a tenant wrote.
func appendText(line []byte, m *sinks.Message) []byte {
	n := &m.Notification
	details := []string{"receiver=" + n.Receiver, "action=" + string(n.Action), "severity=" + string(n.Severity)}
	if len(n.Users) > 0 {
		details = append(details, "user="+n.Users[0])
	}
	for _, name := range slices.Sorted(maps.Keys(n.Labels)) {
		details = append(details, name+"="+n.Labels[name])
	}
	if n.PolicyTitle != "" {
		details = append(details, `title="`+text.Shorten(n.PolicyTitle, maxTitle)+`"`)
	}
	if release := wording.Release(n); release != "" {
		details = append(details, `release="`+release+`"`)
	}
	if n.Runbook != "" {
		details = append(details, "runbook="+n.Runbook)
	}
	if n.URL != "" {
		details = append(details, "url="+n.URL)
	}
	parts := []string{fmt.Sprintf("%s %-8s %-8s %s [%s]",
		n.Time.UTC().Format(time.RFC3339), n.Status, n.Reason, wording.Summary(n), strings.Join(details, " "))}
	for _, note := range []string{enforcement(m), wording.Warning(n), wording.Basis(n)} {
		if note != "" {
			parts = append(parts, text.Shorten(note, maxMessage))
		}
	}
	if len(n.Messages) > 0 {
		parts = append(parts, text.Shorten(n.Messages[0], maxMessage))
	}
	return fmt.Appendln(line, text.Line(strings.Join(parts, " ")))
}

// enforcement tells of a change of enforcement, which no other part of the line shows.
func enforcement(m *sinks.Message) string {
	if m.Heard == nil || m.Heard.Enforced == m.Enforced {
		return ""
	}
	return wording.News(m)
}
