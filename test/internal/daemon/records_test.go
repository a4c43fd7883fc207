package daemon

import (
	"strings"
	"testing"

	"github.com/violation-exporter/violation-exporter/test/internal/recording"
)

// The end-to-end tests rest on Compare, so it must notice each way of being wrong.
func TestCompare(t *testing.T) {
	line := func(name, status, reason, action string) string {
		return `{"namespace":"shop","workload":{"kind":"Pod","name":"` + name + `"},"status":"` + status + `","reason":"` + reason + `","action":"` + action + "\"}\n"
	}
	table := []recording.Violation{{Key: recording.Key{Namespace: "shop", Kind: "Pod", Name: "a"}, Action: "deny", InTheEnd: "fixed"}}
	announced, fixed := line("a", "firing", "new", "deny"), line("a", "resolved", "fixed", "deny")
	for _, c := range []struct {
		name, output string
		inTheEnd     bool
		problem      string
	}{
		{"firing", announced, false, ""},
		{"changed", line("a", "firing", "new", "warn") + line("a", "firing", "changed", "deny"), false, ""},
		{"ended", announced + fixed, true, ""},
		{"half a line", announced + fixed[:20], false, ""},
		{"lost", "", false, "announced 0 times"},
		{"repeated", announced + announced, false, "announced 2 times"},
		{"another action", line("a", "firing", "new", "warn"), false, "warn"},
		{"ended early", announced + fixed, false, "fixed; want"},
		{"never ended", announced, true, "firing; want"},
		{"another ending", announced + line("a", "resolved", "expired", "deny"), true, "expired; want"},
		{"a stranger", announced + line("b", "firing", "new", "deny"), false, "not in the table"},
	} {
		err := Compare(ParseRecords(t, c.output), table, c.inTheEnd)
		if (err == nil) != (c.problem == "") || err != nil && !strings.Contains(err.Error(), c.problem) {
			t.Errorf("%s: got %v, want %q", c.name, err, c.problem)
		}
	}
}
