package rehearse

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/violation-exporter/violation-exporter/exporter/internal/status"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
	"github.com/violation-exporter/violation-exporter/sinks/terminal"
)

// destinations prints one table for each destination, and names the receivers that get nothing.
func (a *Account) destinations(page *bytes.Buffer) {
	rest := slices.Clone(a.told)
	slices.SortStableFunc(rest, func(x, y told) int { return cmp.Or(x.order-y.order, cmp.Compare(x.target, y.target)) })
	layout := time.TimeOnly
	if a.day() == "" {
		layout = time.DateTime
	}
	reached := make([]bool, len(a.receivers))
	for len(rest) > 0 {
		first := rest[0]
		reached[first.order] = true
		rows := [][]string{{"TIME", "TOLD", "NAMESPACE", "WORKLOAD", "POLICY", "ACTION", "MESSAGE"}}
		for ; len(rest) > 0 && rest[0].order == first.order && rest[0].target == first.target; rest = rest[1:] {
			n := &rest[0].Notification
			rows = append(rows, slices.Concat([]string{n.Time.Format(layout), string(n.Reason)}, describe(&n.Identity, n.Facts), []string{message(n)}))
		}
		where := strings.TrimSpace(a.receivers[first.order].Sink + " " + first.target)
		what := terminal.Plural(len(rows)-1, "notification")
		if sendsSummaries(a.receivers[first.order]) {
			what += ", gathered into its scheduled summaries"
		}
		fmt.Fprintf(page, "%s (%s) would get %s:\n", terminal.Printable(first.Receiver), terminal.Printable(where), what)
		a.table(page, rows)
	}
	var quiet []string
	for i, r := range a.receivers {
		if !reached[i] {
			quiet = append(quiet, terminal.Printable(r.Name))
		}
	}
	const named = 10
	if len(quiet) > named {
		quiet = append(quiet[:named], fmt.Sprintf("and %d more", len(quiet)-named))
	}
	if len(quiet) > 0 && len(a.told) > 0 {
		fmt.Fprintf(page, "%s would get nothing.\n\n", strings.Join(quiet, ", "))
	}
}

// day returns the date of the notifications, if they have one in common.
func (a *Account) day() string {
	if len(a.told) == 0 {
		return ""
	}
	if day := a.told[0].Time.Format(time.DateOnly); day == a.told[len(a.told)-1].Time.Format(time.DateOnly) {
		return day
	}
	return ""
}

// unheard lists the violations that a route dropped or held back from everyone.
func (a *Account) unheard(page *bytes.Buffer, violations []status.Row) {
	heard := map[string]bool{}
	for i := range a.told {
		heard[a.told[i].Fingerprint] = true
	}
	unheard := slices.DeleteFunc(slices.Clone(violations), func(v status.Row) bool { return heard[v.Fingerprint] })
	if len(unheard) == 0 {
		return
	}
	slices.SortFunc(unheard, func(x, y status.Row) int { return compare(&x.Identity, &y.Identity) })
	rows := [][]string{{"NAMESPACE", "WORKLOAD", "POLICY", "ACTION", "MESSAGE"}}
	for i := range unheard {
		rows = append(rows, append(describe(&unheard[i].Identity, unheard[i].Facts), unheard[i].Message))
	}
	fmt.Fprintf(page, "Nobody would hear of %s, dropped or held back:\n", terminal.Plural(len(unheard), "violation"))
	a.table(page, rows)
}

// leastMessage is the narrowest column in which a message is still worth reading.
const leastMessage = 30

// table aligns the rows. The last cell is a message, which is cut to what is
// left of a terminal's line or, if that is too little, goes on a line of its own.
func (a *Account) table(page *bytes.Buffer, rows [][]string) {
	const gap = "  "
	last := len(rows[0]) - 1
	widths, used := make([]int, last), len(gap)
	for i := range widths {
		for _, row := range rows {
			widths[i] = max(widths[i], utf8.RuneCountInString(row[i]))
		}
		used += widths[i] + len(gap)
	}
	room := maxMessage
	if a.width > 0 {
		room = a.width - used
	}
	for n, row := range rows {
		line := gap
		for i, width := range widths {
			line += fmt.Sprintf("%-*s%s", width, row[i], gap)
		}
		if room >= leastMessage {
			line += fit(row[last], room)
		} else if n > 0 && row[last] != "" {
			const indent = gap + gap
			line = strings.TrimRight(line, " ") + "\n" + indent + fit(row[last], max(a.width-len(indent), leastMessage))
		}
		page.WriteString(strings.TrimRight(line, " ") + "\n")
	}
	page.WriteByte('\n')
}

func (a *Account) summary(page *bytes.Buffer, violations []status.Row) {
	for _, notice := range a.Notices {
		fmt.Fprintln(page, terminal.Printable(strings.TrimSpace(notice.Text+" "+notice.Cure)))
	}
	if a.Unreadable > 0 {
		fmt.Fprintf(page, "%s could not be read, so this may be incomplete; the log says why.\n", terminal.Plural(a.Unreadable, "object"))
	}
	if a.Untrusted > 0 {
		fmt.Fprintf(page, "%s left out for speaking for another namespace; the log says which.\n", terminal.Plural(a.Untrusted, "object"))
	}
	if len(violations) == 0 && len(a.told) == 0 {
		page.WriteString("No violations. Nothing was sent.\n")
		return
	}
	var open, stuck int
	ended := map[violation.Reason]int{}
	for i := range violations {
		v := &violations[i]
		if v.Status != violation.Firing {
			ended[v.Reason]++
			continue
		}
		open++
		if v.Stuck {
			stuck++
		}
	}
	fmt.Fprintf(page, "%s: %d open", terminal.Plural(len(violations), "violation"), open)
	if stuck > 0 {
		fmt.Fprintf(page, " (%d stuck)", stuck)
	}
	for _, reason := range [...]violation.Reason{violation.Fixed, violation.Exempted, violation.Deleted, violation.Expired} {
		if ended[reason] > 0 {
			fmt.Fprintf(page, ", %d %s", ended[reason], reason)
		}
	}
	page.WriteString(".")
	if day := a.day(); day != "" {
		fmt.Fprintf(page, " Times are UTC, on %s.", day)
	} else if len(a.told) > 0 {
		page.WriteString(" Times are UTC.")
	}
	page.WriteString(" Nothing was sent.\n")
}
