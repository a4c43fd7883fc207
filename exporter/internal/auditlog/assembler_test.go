package auditlog

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

var (
	noon   = time.Date(2026, time.March, 4, 12, 0, 0, 0, time.UTC)
	limits = Constraint{Kind: "MemoryLimit", Name: "memory-limit"}
	owners = Constraint{Kind: "OwnerLabel", Name: "owner"}
)

// writer writes the lines of one audit as Gatekeeper does, a millisecond apart.
type writer struct {
	began time.Time
	lines []string
}

func begin(at time.Time) *writer {
	return (&writer{began: at}).add("auditing constraints and violations", `"event_type":"audit_started"`)
}

func (w *writer) add(message, fields string) *writer {
	seconds := float64(w.began.Unix()) + float64(len(w.lines))/1000
	w.lines = append(w.lines, fmt.Sprintf(`{"level":"info","ts":%f,"logger":"controller","msg":%q,"process":"audit","audit_id":%q,%s}`,
		seconds, message, w.began.Format(time.RFC3339), fields))
	return w
}

func (w *writer) finding(c Constraint, pod, message string) *writer {
	return w.add(message, fmt.Sprintf(`"details":{"event_type":"audit_finished"},"event_type":"violation_audited",`+
		`"constraint_kind":%q,"constraint_name":%q,"constraint_action":"scoped","constraint_enforcement_actions":["warn","deny"],`+
		`"constraint_annotations":null,"resource_group":"","resource_kind":"Pod","resource_namespace":"shop","resource_name":%q,`+
		`"resource_labels":{"resource_name":"other"}`, c.Kind, c.Name, pod))
}

func (w *writer) count(c Constraint, n int) *writer {
	return w.add("audit results for constraint",
		fmt.Sprintf(`"event_type":"constraint_audited","constraint_kind":%q,"constraint_name":%q,"constraint_violations":"%d"`, c.Kind, c.Name, n))
}

func (w *writer) finish() []string {
	return w.add("auditing is complete", `"event_type":"audit_finished","duration":"1s"`).lines
}

func assemble(lines ...[]string) (audits []*Audit, errs []error) {
	assembler := NewAssembler(func(a *Audit) { audits = append(audits, a) })
	for _, line := range slices.Concat(lines...) {
		if err := assembler.Line([]byte(line)); err != nil {
			errs = append(errs, err)
		}
	}
	assembler.Flush()
	return audits, errs
}

func TestAnAuditIsPutTogetherFromItsLines(t *testing.T) {
	w := begin(noon).finding(limits, "cart", "main has no limit").finding(owners, "till", "no owner").finding(limits, "cart", "proxy has no limit")
	w.lines = append(w.lines, "", "I0304 plain text", `{"level":"info","ts":1,"msg":"handling","kind":{"of":"another shape"}}`)
	audits, errs := assemble(w.count(limits, 2).count(owners, 1).finish())
	if len(audits) != 1 || len(errs) > 0 {
		t.Fatalf("%d audits, errors %v", len(audits), errs)
	}
	pod := func(name, message string) Finding {
		return Finding{Object{Kind: "Pod", Namespace: "shop", Name: name}, message, "scoped,warn,deny"}
	}
	want := map[Constraint]*Result{
		limits: {Total: 2, Findings: []Finding{pod("cart", "main has no limit"), pod("cart", "proxy has no limit")}},
		owners: {Total: 1, Findings: []Finding{pod("till", "no owner")}},
	}
	if diff := cmp.Diff(want, audits[0].Results); diff != "" {
		t.Error(diff)
	}
	if got := audits[0]; !got.Began.Equal(noon) || got.Ended.Sub(noon).Round(time.Millisecond) != 9*time.Millisecond {
		t.Errorf("it ran from %v to %v", got.Began, got.Ended)
	}
}

func TestAResultIsCompleteOnlyWhenItsLinesAddUp(t *testing.T) {
	audit := func(at time.Time) []string {
		return begin(at).finding(limits, "a", "m").finding(limits, "b", "m").finding(limits, "c", "m").count(limits, 3).finish()
	}
	first, second := audit(noon), audit(noon.Add(time.Minute))
	for name, c := range map[string]struct {
		lines [][]string
		want  string
	}{
		"whole":                         {[][]string{first, second}, "3 complete, 3 complete"},
		"without its first line":        {[][]string{first[1:]}, "3 complete"},
		"rotated":                       {[][]string{first[2:]}, "2 incomplete"},
		"sampled":                       {[][]string{first[:2], first[3:]}, "2 incomplete"},
		"cut before the count":          {[][]string{first[:4]}, "3 incomplete"},
		"restarted":                     {[][]string{first[:3], second}, "2 incomplete, 3 complete"},
		"the halves of two audits":      {[][]string{first[:3], second[3:]}, "2 incomplete, 1 incomplete"},
		"saved twice":                   {[][]string{first[:3], first}, "2 incomplete, 3 complete"},
		"a line repeated":               {[][]string{first[:3], first[2:]}, "4 incomplete"},
		"a repeat that hides a loss":    {[][]string{first[:3], first[1:2], first[4:]}, "3 incomplete"},
		"a line that was cut":           {[][]string{first[:2], {first[2][:200]}, first[3:]}, "2 incomplete"},
		"the count of an earlier audit": {[][]string{second[:4], first[4:]}, "3 incomplete, 0 incomplete"},
	} {
		audits, _ := assemble(c.lines...)
		var got []string
		for _, a := range audits {
			result := a.Results[limits]
			got = append(got, fmt.Sprint(len(result.Findings), map[bool]string{true: " complete", false: " incomplete"}[result.Complete()]))
		}
		if got := strings.Join(got, ", "); got != c.want {
			t.Errorf("%s: %s; want %s", name, got, c.want)
		}
	}
}

func TestALostLineIsAnErrorThatSaysWhy(t *testing.T) {
	lines := begin(noon).finding(limits, "cart", "m").count(limits, 1).finish()
	for want, line := range map[string]string{
		"cut, too long or malformed":  lines[1][:200],
		`audit_id "noon" is not`:      strings.Replace(lines[1], "2026-03-04T12:00:00Z", "noon", 1),
		"no resource_name":            strings.Replace(lines[1], `"cart"`, `""`, 1),
		"no constraint_name":          strings.Replace(lines[1], `"memory-limit"`, `""`, 1),
		`violations "-1" is not a co`: strings.Replace(lines[2], `"1"`, `"-1"`, 1),
	} {
		if _, errs := assemble([]string{line}); len(errs) != 1 || !strings.Contains(errs[0].Error(), want) {
			t.Errorf("got %v, want an error with %q", errs, want)
		}
	}
}

func TestWhatGatekeeperCouldNotCheckIsSkipped(t *testing.T) {
	objects := map[string]Object{
		"pod":     {Kind: "Pod", Namespace: "shop", Name: "cart"},
		"service": {Kind: "Service", Namespace: "edge", Name: "door"},
		"knative": {Group: "serving.knative.dev", Kind: "Service", Namespace: "edge", Name: "hello"},
	}
	for _, c := range []struct{ message, fields, want string }{
		{"Unable to list objects for gvk", `"group":"","version":"v1","kind":"Service"`, "service"},
		{"Unable to review object from file", `"fileName":"3","objNs":"edge"`, "knative service"},
		{"Unable to look up object namespace", `"objNs":"shop"`, "pod"},
		{"unable to expand object", `"objName":"cart"`, "pod"},
		{"Unable to review expanded object", `"objName":"cart-pod","objNs":{"metadata":{"name":"shop"}}`, "knative pod service"},
		{"Unable to get files from directory", `"error":"disk"`, "knative pod service"},
		{"Kubernetes has an orphaned APIService. Delete orphaned APIService using kubectl delete apiservice <name>", `"error":"x"`, ""},
	} {
		audits, errs := assemble(begin(noon).add(c.message, c.fields).finish(), begin(noon.Add(time.Minute)).finish())
		var got []string
		for name, object := range objects {
			if audits[0].Skipped.Covers(object) {
				got = append(got, name)
			}
			if audits[1].Skipped.Covers(object) {
				t.Errorf("%s: the next audit skips %s too", c.message, name)
			}
		}
		slices.Sort(got)
		if got := strings.Join(got, " "); got != c.want || len(errs) > 0 {
			t.Errorf("%s: skips %q, want %q; errors %v", c.message, got, c.want, errs)
		}
	}
}

// However lines are lost, cut or mixed with another audit's, a complete result names every object.
func TestNoDamageMakesAPartLookComplete(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	complete := 0
	for range 500 {
		truth := map[time.Time][]string{}
		var lines []string
		for minute := range 3 {
			began := noon.Add(time.Duration(minute) * time.Minute)
			w := begin(began)
			for _, pod := range random.Perm(8)[:1+random.IntN(4)] {
				truth[began] = append(truth[began], fmt.Sprint("pod-", pod))
				w.finding(limits, fmt.Sprint("pod-", pod), "m")
			}
			lines = append(lines, w.count(limits, len(truth[began])).finish()...)
		}
		for range random.IntN(4) {
			i, j := random.IntN(len(lines)), random.IntN(len(lines))
			switch random.IntN(3) {
			case 0:
				lines = slices.Delete(lines, i, i+1)
			case 1:
				lines[i] = lines[i][:len(lines[i])/2]
			case 2:
				lines[i], lines[j] = lines[j], lines[i]
			}
		}
		audits, _ := assemble(lines)
		for _, audit := range audits {
			result := audit.Results[limits]
			if result == nil || !result.Complete() {
				continue
			}
			complete++
			var got []string
			for _, finding := range result.Findings {
				got = append(got, finding.Name)
			}
			if !slices.Equal(got, truth[audit.Began]) {
				t.Fatalf("a complete result lists %v, but the audit found %v:\n%s", got, truth[audit.Began], strings.Join(lines, "\n"))
			}
		}
	}
	if complete < 500 {
		t.Errorf("only %d results were complete", complete)
	}
}

func FuzzLine(f *testing.F) {
	lines := begin(noon).finding(limits, "cart", "m").count(limits, 1).finish()
	for _, line := range lines {
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, line string) {
		audits, _ := assemble(lines[:2], []string{line}, lines[2:])
		for _, audit := range audits {
			if audit.Ended.Before(audit.Began) {
				t.Errorf("an audit ran from %v to %v", audit.Began, audit.Ended)
			}
		}
	})
}

// BenchmarkAudit reports the heap that an audit of 100,000 findings holds, each with a message of its own.
func BenchmarkAudit(b *testing.B) {
	const findings = 100_000
	w := begin(noon)
	for i := range findings {
		pod := fmt.Sprintf("checkout-%09d-x7k2p", i)
		w.finding(limits, pod, "container <main> of pod <"+pod+"> sets no memory limit")
	}
	lines := w.count(limits, findings).finish()
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc) / (1 << 20)
	}
	for b.Loop() {
		before := heap()
		audits, _ := assemble(lines)
		b.ReportMetric(heap()-before, "MiB-held")
		if !audits[0].Results[limits].Complete() {
			b.Fatal("the audit is incomplete")
		}
	}
}
