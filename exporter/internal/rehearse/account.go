package rehearse

import (
	"bytes"
	"cmp"
	"io"
	"slices"

	"golang.org/x/term"

	"github.com/violation-exporter/violation-exporter/config"
	"github.com/violation-exporter/violation-exporter/exporter/internal/status"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
	"github.com/violation-exporter/violation-exporter/sinks"
	"github.com/violation-exporter/violation-exporter/sinks/redact"
	"github.com/violation-exporter/violation-exporter/sinks/terminal"
)

// Account collects all that a replay tells, and prints it in order of time.
type Account struct {
	// Unreadable and Untrusted count the objects that were left out.
	Unreadable, Untrusted int
	// Notices are the gaps that the Health page would show.
	Notices []status.Notice

	out  io.Writer
	json bool
	// width is the terminal's, or zero.
	width     int
	receivers []config.Receiver
	told      []told
	err       error
}

type told struct {
	violation.Notification
	target string
	// order is the receiver's place in the config.
	order int
}

// NewAccount returns an Account that prints records, or else a table for each receiver.
func NewAccount(cfg *config.Config, out io.Writer, json bool) *Account {
	a := &Account{out: out, json: json, receivers: cfg.Receivers}
	if file, ok := out.(interface{ Fd() uintptr }); ok {
		if width, _, err := term.GetSize(int(file.Fd())); err == nil {
			a.width = width
		}
	}
	return a
}

// Tell takes a batch, and acknowledges all of it.
func (a *Account) Tell(receiver, target string, batch []sinks.Message) []sinks.Result {
	order := slices.IndexFunc(a.receivers, func(r config.Receiver) bool { return r.Name == receiver })
	for _, m := range batch {
		n, err := redacted(m.Notification, a.receivers[order].Redact)
		a.err = cmp.Or(a.err, err)
		if err == nil {
			a.told = append(a.told, told{n, target, order})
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
		return cmp.Or(x.Time.Compare(y.Time), x.order-y.order, compare(&x.Identity, &y.Identity))
	})
	var page bytes.Buffer
	if a.json {
		for i := range a.told {
			if err := terminal.WriteJSON(&page, &a.told[i].Notification, ""); err != nil {
				return err
			}
		}
	} else {
		a.destinations(&page)
		a.unheard(&page, violations)
		a.summary(&page, violations)
	}
	_, err := page.WriteTo(a.out)
	return err
}

func compare(x, y *violation.Identity) int {
	return cmp.Or(
		cmp.Compare(x.Namespace, y.Namespace), cmp.Compare(x.Workload.Kind, y.Workload.Kind), cmp.Compare(x.Workload.Name, y.Workload.Name),
		cmp.Compare(x.Policy, y.Policy), cmp.Compare(x.Rule, y.Rule), cmp.Compare(x.Engine, y.Engine), cmp.Compare(x.PolicyKind, y.PolicyKind),
	)
}
