package rehearse

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/violation-exporter/violation-exporter/config"
	"github.com/violation-exporter/violation-exporter/exporter/internal/status"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
	"github.com/violation-exporter/violation-exporter/sinks"
	"github.com/violation-exporter/violation-exporter/sinks/redact"
)

// Account collects all that a replay tells, and prints it in order of time.
type Account struct {
	out       io.Writer
	json      bool
	receivers []config.Receiver
	told      []told
	err       error
}

type told struct {
	sinks.Message
	target string
	// order is the receiver's place in the config.
	order int
}

// NewAccount returns an Account that prints records, or else a table for each receiver.
func NewAccount(cfg *config.Config, out io.Writer, json bool) *Account {
	return &Account{out: out, json: json, receivers: cfg.Receivers}
}

// Tell takes a batch, and acknowledges all of it.
func (a *Account) Tell(receiver, target string, batch []sinks.Message) []sinks.Result {
	order := slices.IndexFunc(a.receivers, func(r config.Receiver) bool { return r.Name == receiver })
	for _, m := range batch {
		n, err := redacted(m.Notification, a.receivers[order].Redact)
		if a.err = cmp.Or(a.err, err); err == nil {
			a.told = append(a.told, told{sinks.Message{Notification: n}, target, order})
		}
	}
	return sinks.All(len(batch), nil)
}

func redacted(n violation.Notification, c *redact.Config) (violation.Notification, error) {
	if c == nil {
		return n, nil
	}
	redactor, err := redact.New(*c)
	if err != nil {
		return n, err
	}
	return redactor.Apply(n)
}

// Close prints the account. The violations are those known at the end.
func (a *Account) Close(violations []status.Row) error {
	if a.err != nil {
		return a.err
	}
	// The order within one instant is fixed, so that two replays can be compared.
	slices.SortStableFunc(a.told, func(x, y told) int {
		return cmp.Or(
			x.Time.Compare(y.Time), x.order-y.order, cmp.Compare(x.Namespace, y.Namespace),
			cmp.Compare(x.Workload.String(), y.Workload.String()), cmp.Compare(x.Policy, y.Policy), cmp.Compare(x.Fingerprint, y.Fingerprint),
		)
	})
	if a.json {
		for _, t := range a.told {
			if err := (Printer{Out: a.out, JSON: true}).Send(context.Background(), t.target, []sinks.Message{t.Message})[0].Err; err != nil {
				return err
			}
		}
		return nil
	}
	var page bytes.Buffer
	a.tables(&page)
	a.summary(&page, violations)
	var trimmed bytes.Buffer
	for line := range bytes.Lines(page.Bytes()) {
		trimmed.Write(append(bytes.TrimRight(line, " \n"), '\n'))
	}
	_, err := a.out.Write(trimmed.Bytes())
	return err
}

// tables prints one table for each destination.
func (a *Account) tables(page *bytes.Buffer) {
	byDestination := slices.Clone(a.told)
	slices.SortStableFunc(byDestination, func(x, y told) int { return cmp.Or(x.order-y.order, cmp.Compare(x.target, y.target)) })
	severalDays := len(a.told) > 0 && a.told[0].Time.YearDay() != a.told[len(a.told)-1].Time.YearDay()
	for len(byDestination) > 0 {
		first := byDestination[0]
		count := slices.IndexFunc(byDestination, func(t told) bool { return t.order != first.order || t.target != first.target })
		if count < 0 {
			count = len(byDestination)
		}
		where := strings.TrimSpace(a.receivers[first.order].Sink + " " + first.target)
		fmt.Fprintf(page, "%s (%s) would get %s:\n", printable(first.Receiver), printable(where), plural(count, "notification"))
		table := tabwriter.NewWriter(page, 0, 0, 2, ' ', 0)
		// The heading has named the receiver.
		row := func(cells []string) { fmt.Fprintf(table, "  %s\t%s\n", cells[0], strings.Join(cells[2:], "\t")) }
		row(headings)
		for _, t := range byDestination[:count] {
			cells := columns(&t.Notification, "")
			if severalDays {
				cells[0] = t.Time.Format(time.DateTime)
			}
			row(cells)
		}
		// It writes to a buffer, which cannot fail.
		_ = table.Flush()
		page.WriteByte('\n')
		byDestination = byDestination[count:]
	}
}

func (a *Account) summary(page *bytes.Buffer, violations []status.Row) {
	heard := map[string]bool{}
	for _, t := range a.told {
		heard[t.Fingerprint] = true
	}
	var open, unheard int
	for _, v := range violations {
		if v.Status == violation.Firing {
			open++
		}
		if !heard[v.Fingerprint] {
			unheard++
		}
	}
	fmt.Fprintf(page, "%s: %d open, %d ended.", plural(len(violations), "violation"), open, len(violations)-open)
	if unheard > 0 {
		fmt.Fprintf(page, " %d dropped or held back, and told to nobody.", unheard)
	}
	if len(a.told) > 0 {
		page.WriteString(" Times are UTC.")
	}
	page.WriteString(" Nothing was sent.\n")
}

func plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
