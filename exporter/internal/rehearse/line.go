package rehearse

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/violation-exporter/violation-exporter/exporter/violation"
	"github.com/violation-exporter/violation-exporter/sinks"
	"github.com/violation-exporter/violation-exporter/sinks/terminal"
)

const maxMessage = 100

// describe returns the namespace, workload, policy and action of a violation.
func describe(id *violation.Identity, facts violation.Facts) []string {
	policy, state := id.Policy, string(facts.Action)
	if id.Rule != "" {
		policy += "/" + id.Rule
	}
	switch {
	case facts.Stuck:
		state += ", stuck"
	case facts.Blocked:
		state += ", blocked"
	case facts.Enforced && facts.Action != violation.Deny:
		state += ", enforced"
	}
	return []string{terminal.Printable(cmp.Or(id.Namespace, "-")), terminal.Printable(id.Workload.String()), terminal.Printable(policy), cmp.Or(state, "-")}
}

// message says why an ending is one, since the policy's text is then no longer true.
func message(n *violation.Notification) string {
	switch {
	case n.Exception != "":
		return "Exception " + n.Exception + ". " + n.BasisText
	case n.Status != violation.Firing:
		return n.BasisText
	case len(n.Messages) == 0:
		return ""
	default:
		return n.Messages[0]
	}
}

// fit returns text as one printable line of at most width characters.
func fit(text string, width int) string {
	line := []rune(terminal.Printable(strings.Join(strings.Fields(text), " ")))
	if len(line) > width {
		return strings.TrimRight(string(line[:width-1]), " ") + "…"
	}
	return string(line)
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
	for i := range batch {
		if n := &batch[i].Notification; !p.JSON {
			writeLine(&lines, n, target)
		} else if err := terminal.WriteJSON(&lines, n, ""); err != nil {
			return sinks.All(len(batch), &sinks.Error{Class: sinks.BadMessage, Err: err})
		}
	}
	_, err := p.Out.Write(lines.Bytes())
	return sinks.All(len(batch), err)
}

// Close implements sinks.Sink.
func (Printer) Close() error { return nil }

func writeLine(out *bytes.Buffer, n *violation.Notification, target string) {
	to := n.Receiver
	if target != "" {
		to += " (" + target + ")"
	}
	c := describe(&n.Identity, n.Facts)
	line := fmt.Sprintf("%s  %-24s  %-8s  %-16s  %-32s  %-32s  %-13s  %s",
		n.Time.Format(time.TimeOnly), terminal.Printable(to), n.Reason, c[0], c[1], c[2], c[3], fit(message(n), maxMessage))
	out.WriteString(strings.TrimRight(line, " ") + "\n")
}
