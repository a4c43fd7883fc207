package rehearse

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/violation-exporter/violation-exporter/exporter/violation"
	"github.com/violation-exporter/violation-exporter/sinks"
)

const maxMessage = 100

// columns returns the cells of a notification's line, under the headings.
func columns(n *violation.Notification, target string) []string {
	to, policy, state := n.Receiver, n.Policy, string(n.Action)
	if target != "" {
		to += " (" + target + ")"
	}
	if n.Rule != "" {
		policy += "/" + n.Rule
	}
	if n.Stuck {
		state += ", stuck"
	} else if n.Blocked {
		state += ", blocked"
	}
	var message string
	if len(n.Messages) > 0 && n.Status == violation.Firing {
		if message = strings.Join(strings.Fields(n.Messages[0]), " "); len([]rune(message)) > maxMessage {
			message = string([]rune(message)[:maxMessage-1]) + "…"
		}
	}
	cells := []string{n.Time.Format(time.TimeOnly), to, string(n.Reason), cmp.Or(n.Namespace, "-"), n.Workload.String(), policy, state, message}
	for i, cell := range cells {
		cells[i] = printable(cell)
	}
	return cells
}

var headings = []string{"TIME", "RECEIVER", "TOLD", "NAMESPACE", "WORKLOAD", "POLICY", "ACTION", "MESSAGE"}

// printable spells out what a terminal would act on, since tenants write the text.
func printable(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return out.String()
}

// Printer is a sink that prints each notification as it comes, on one line.
type Printer struct {
	// Out must keep each Write whole.
	Out  io.Writer
	JSON bool
}

// Send implements sinks.Sink.
func (p Printer) Send(_ context.Context, target string, batch []sinks.Message) []sinks.Result {
	var lines bytes.Buffer
	records := json.NewEncoder(&lines)
	records.SetEscapeHTML(false)
	for i := range batch {
		if n := &batch[i].Notification; !p.JSON {
			c := columns(n, target)
			line := fmt.Sprintf("%s  %-24s  %-8s  %-16s  %-32s  %-32s  %-13s  %s", c[0], c[1], c[2], c[3], c[4], c[5], c[6], c[7])
			lines.WriteString(strings.TrimRight(line, " ") + "\n")
		} else if err := records.Encode(n); err != nil {
			return sinks.All(len(batch), &sinks.Error{Class: sinks.BadMessage, Err: err})
		}
	}
	_, err := p.Out.Write(lines.Bytes())
	return sinks.All(len(batch), err)
}

// Close implements sinks.Sink.
func (Printer) Close() error { return nil }
