package web

import (
	"encoding/csv"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/violation-exporter/violation-exporter/exporter/internal/status"
)

// Excel reads a file without this mark in the machine's legacy encoding.
const byteOrderMark = "\ufeff"

func writeCSV(w io.Writer, columns []field, rows []*status.Row) error {
	if _, err := io.WriteString(w, byteOrderMark); err != nil {
		return err
	}
	out := csv.NewWriter(w)
	out.UseCRLF = true
	record := make([]string, len(columns))
	for i, column := range columns {
		record[i] = inert(column.name)
	}
	if err := out.Write(record); err != nil {
		return err
	}
	for _, r := range rows {
		for i, column := range columns {
			record[i] = inert(column.value(r))
		}
		if err := out.Write(record); err != nil {
			return err
		}
	}
	out.Flush()
	return out.Error()
}

// csvColumns returns the fixed columns, and then one for each label.
func csvColumns(cluster string, labels []field) []field {
	return slices.Concat(
		[]field{{name: "cluster", value: func(*status.Row) string { return cluster }}},
		leadingFields(),
		[]field{
			{name: "count", value: func(r *status.Row) string { return strconv.Itoa(r.Count) }},
			{name: "first_seen", value: func(r *status.Row) string { return timestamp(r.FirstSeen) }},
			{name: "last_seen", value: func(r *status.Row) string { return timestamp(r.LastSeen) }},
			{name: "resolved_at", value: func(r *status.Row) string { return timestamp(r.ResolvedAt) }},
			{name: "fingerprint", value: func(r *status.Row) string { return r.Fingerprint }},
			{name: "message", value: func(r *status.Row) string { return r.Message }},
			{name: "routes", value: func(r *status.Row) string { return strings.Join(r.Routes, " ") }},
		},
		trailingFields(),
		labels,
	)
}

func timestamp(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}

// inert puts an apostrophe before whatever a spreadsheet could take for a
// formula. Where the list separator is a semicolon, a spreadsheet does not see
// our quoting, and a cell can also begin after any semicolon or line break.
func inert(text string) string {
	text = strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || r == '\u2028' || r == '\u2029' {
			return ' '
		}
		return r
	}, text)
	if !strings.Contains(text, ";") && !isFormula(text) {
		return text
	}
	cells := strings.Split(text, ";")
	for i, cell := range cells {
		if isFormula(cell) {
			cells[i] = "'" + cell
		}
	}
	return strings.Join(cells, ";")
}

func isFormula(cell string) bool {
	for _, r := range cell {
		if r != '"' && !unicode.IsSpace(r) {
			return strings.ContainsRune("=+-@＝＋－＠", r)
		}
	}
	return false
}
