package record

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"github.com/violation-exporter/violation-exporter/exporter/violation"
	"github.com/violation-exporter/violation-exporter/sinks/internal/tmpl"
)

// agree fails unless JSON and encoding/json say the same of n.
func agree(t *testing.T, n violation.Notification) {
	t.Helper()
	ours, err := JSON(&n)
	if err != nil || !utf8.Valid(ours) || strings.ContainsFunc(string(ours), unicode.IsControl) {
		t.Fatalf("JSON = %q, %v", ours, err)
	}
	theirs, err := json.Marshal(n)
	if err != nil {
		t.Fatal(err)
	}
	var got, want map[string]any
	if err := errors.Join(json.Unmarshal(ours, &got), json.Unmarshal(theirs, &want)); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatal(diff)
	}
}

func FuzzJSON(f *testing.F) {
	f.Add(`"quoted" \ <b>`, "\x00\x7f\u009b\u2028\n")
	f.Add("\xe6\x97", "\ufffd😀")
	f.Add("", "")
	f.Fuzz(func(t *testing.T, a, b string) {
		n := tmpl.Sample()
		n.Messages, n.Labels, n.Workload.Name, n.Runbook = []string{a, b}, map[string]string{a: b}, b, a
		agree(t, n)
	})
}

func TestEmptyListsAreNotNull(t *testing.T) {
	got, err := JSON(&violation.Notification{})
	if want := `"labels":{},"messages":[],"objects":[],"object_count":0,"users":[]`; err != nil || !strings.Contains(string(got), want) {
		t.Errorf("JSON = %s, %v; want it to hold %s", got, err, want)
	}
}
