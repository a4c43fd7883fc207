package web

import (
	"encoding/csv"
	"io"
	"iter"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/violation-exporter/violation-exporter/exporter/internal/status"
)

// Excel reads a file without this mark in the machine's legacy encoding.
const byteOrderMark = "\ufeff"

func writeCSV(w io.Writer, cluster string, rows iter.Seq[*status.Row]) error {
	if _, err := io.WriteString(w, byteOrderMark); err != nil {
		return err
	}
	out := csv.NewWriter(w)
	out.UseCRLF = true
	columns := fields()
	record := []string{"cluster"}
	for _, f := range columns {
		record = append(record, f.name)
	}
	record = append(record, "count", "first_seen", "last_seen", "resolved_at", "fingerprint", "message")
	if err := out.Write(record); err != nil {
		return err
	}
	for r := range rows {
		record = append(record[:0], inert(cluster))
		for _, f := range columns {
			record = append(record, inert(f.value(r)))
		}
		record = append(record, strconv.Itoa(r.Count), timestamp(r.FirstSeen), timestamp(r.LastSeen), timestamp(r.ResolvedAt), r.Fingerprint, inert(r.Message))
		if err := out.Write(record); err != nil {
			return err
		}
	}
	out.Flush()
	return out.Error()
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
