package record

import (
	"encoding/json"
	"errors"
	"math/rand"
	"reflect"
	"strings"
	"testing"
	"testing/quick"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"github.com/violation-exporter/violation-exporter/exporter/violation"
	"github.com/violation-exporter/violation-exporter/sinks/internal/tmpl"
)

// agree fails unless AppendJSON and encoding/json say the same of n.
func agree(t *testing.T, n violation.Notification) {
	t.Helper()
	ours, err := AppendJSON(nil, &n)
	if err != nil || !utf8.Valid(ours) || strings.ContainsFunc(string(ours), unicode.IsControl) {
		t.Fatalf("AppendJSON = %q, %v", ours, err)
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

// Every field is filled by reflection, so one that AppendJSON lacks fails this.
func TestJSONAgreesWithTheStandardLibrary(t *testing.T) {
	random := rand.New(rand.NewSource(1))
	for range 30 {
		var n violation.Notification
		for _, field := range reflect.ValueOf(&n).Elem().Fields() {
			if field.Type() == reflect.TypeFor[time.Time]() {
				field.Set(reflect.ValueOf(time.Unix(random.Int63n(1<<32), random.Int63n(1e9))))
			} else if value, ok := quick.Value(field.Type(), random); ok {
				field.Set(value)
			} else {
				t.Fatalf("cannot make up a %s", field.Type())
			}
		}
		agree(t, n)
	}
}

func FuzzAppendJSON(f *testing.F) {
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
	got, err := AppendJSON(nil, &violation.Notification{})
	if want := `"labels":{},"messages":[],"objects":[],"object_count":0,"users":[]`; err != nil || !strings.Contains(string(got), want) {
		t.Errorf("AppendJSON = %s, %v; want it to hold %s", got, err, want)
	}
}

func TestAppendJSONAllocatesNothing(t *testing.T) {
	n, buf := tmpl.Sample(), make([]byte, 0, 4096)
	if allocs := testing.AllocsPerRun(10, func() { buf, _ = AppendJSON(buf[:0], &n) }); allocs > 0 {
		t.Errorf("%v allocations", allocs)
	}
}

func TestSummary(t *testing.T) {
	n := tmpl.Sample()
	for _, step := range []struct {
		change func()
		want   string
	}{
		{func() {}, "Deployment/checkout in prod-eu/payments is stuck: its Pods are refused by kyverno policy trusted-registry, rule from-our-registry"},
		{func() { n.Stuck, n.Rule, n.Namespace = false, "", "" }, "Deployment/checkout in prod-eu was blocked by kyverno policy trusted-registry"},
		{func() { n.Blocked, n.Cluster, n.Workload.Name = false, "", "" }, "Deployment violates kyverno policy trusted-registry"},
	} {
		step.change()
		if got := Summary(&n); got != step.want {
			t.Errorf("Summary = %q, want %q", got, step.want)
		}
	}
}
