package rehearse

import (
	"encoding/json"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/google/go-cmp/cmp"

	"github.com/violation-exporter/violation-exporter/config"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
	"github.com/violation-exporter/violation-exporter/sinks"
)

func batchOf(name, message string) []sinks.Message {
	return []sinks.Message{{Notification: violation.Notification{
		Time: time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC), Receiver: "stdout", Status: violation.Firing, Reason: violation.New,
		Identity: violation.Identity{Namespace: "shop", Workload: violation.Ref{Kind: "Job", Name: name}, Policy: "limits"},
		Facts:    violation.Facts{Action: violation.Warn}, Messages: []string{message},
	}}}
}

func TestATableFitsTheTerminal(t *testing.T) {
	for width, want := range map[int]string{
		90: `
  TIME      TOLD  NAMESPACE  WORKLOAD  POLICY  ACTION  MESSAGE
  03:04:05  new   shop       Job/é     limits  warn    one two three four five six seven…
`,
		60: `
  TIME      TOLD  NAMESPACE  WORKLOAD  POLICY  ACTION
  03:04:05  new   shop       Job/é     limits  warn
    one two three four five six seven eight nine ten eleven…
`,
	} {
		var out strings.Builder
		a := NewAccount(config.Default(), &out, false)
		a.width = width
		a.Tell("stdout", "", batchOf("é", "one two three four five six seven eight nine ten eleven twelve"))
		if err := a.Close(nil); err != nil || !strings.Contains(out.String(), want) {
			t.Errorf("at %d columns: %v\n%s", width, err, &out)
		}
	}
}

func TestADryRunPrintsTextAsText(t *testing.T) {
	const hostile = "\x1b[2J\u009b1m\u202e\x7f\U000e0041\r\nforged"
	for _, asJSON := range []bool{false, true} {
		var out strings.Builder
		batch := batchOf(hostile, hostile)
		if err := (Printer{Out: &out, JSON: asJSON}).Send(t.Context(), hostile, batch)[0].Err; err != nil {
			t.Fatal(err)
		}
		line := strings.TrimSuffix(out.String(), "\n")
		if !strings.Contains(line, "forged") || strings.ContainsFunc(line, func(r rune) bool { return !unicode.IsGraphic(r) }) {
			t.Errorf("%q", line)
		}
		if asJSON {
			var back violation.Notification
			if err := json.Unmarshal([]byte(line), &back); err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(batch[0].Notification, back); diff != "" {
				t.Error(diff)
			}
		}
	}
}
