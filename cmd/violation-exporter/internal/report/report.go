// Package report prints the result of a command as text or as JSON.
package report

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/violation-exporter/violation-exporter/sinks/terminal"
)

// Report is a result. Its fields are its JSON form.
type Report interface {
	// Text writes the form for people.
	Text(*Page)
}

// Format is the value of an --output flag.
type Format string

// The formats.
const (
	Text Format = "text"
	JSON Format = "json"
)

// Set implements pflag.Value.
func (f *Format) Set(value string) error {
	chosen := Format(strings.ToLower(value))
	if chosen != Text && chosen != JSON {
		return errors.New("must be text or json")
	}
	*f = chosen
	return nil
}

func (f *Format) String() string { return string(*f) }

// Type implements pflag.Value.
func (*Format) Type() string { return "text|json" }

// Write prints r in this format.
func (f *Format) Write(w io.Writer, r Report) error {
	if *f == JSON {
		return terminal.WriteJSON(w, r, "  ")
	}
	page := Page{bufio.NewWriter(w)}
	r.Text(&page)
	return page.out.Flush()
}

// Page is text for a terminal. Names come from tenants, so it escapes whatever
// could break a line or move the cursor.
type Page struct{ out *bufio.Writer }

// Linef writes one line.
func (p *Page) Linef(format string, args ...any) {
	fmt.Fprintln(p.out, terminal.Printable(fmt.Sprintf(format, args...)))
}

// Table writes rows in aligned columns, with a dash for an empty cell.
func (p *Page) Table(rows [][]string) {
	table := tabwriter.NewWriter(p.out, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = terminal.Printable(cmp.Or(cell, "-"))
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	_ = table.Flush() // The buffer keeps the error for Write.
}
