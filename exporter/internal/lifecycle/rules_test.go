package lifecycle

import (
	"flag"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

var update = flag.Bool("update", false, "rewrite the table of rules in docs/guarantees.md")

func TestEachRule(t *testing.T) {
	cases := map[string][]Observation{
		"moved-to-owner":    {{HasOwner: true, Check: model.Failed}},
		"listed":            {{Check: model.Failed, Silent: true, Spec: Changed}, {Check: model.Failed, Exception: model.Covered}},
		"source-down":       {{SourceDown: true, WorkloadGone: true}, {SourceDown: true, Check: model.Passed}, {SourceDown: true, Silent: true}},
		"namespace-deleted": {{NamespaceGone: true, WorkloadGone: true}},
		"workload-deleted":  {{WorkloadGone: true, Check: model.AuditClean}, {WorkloadGone: true, Check: model.Failed}},
		"policy-deleted":    {{PolicyGone: true, Check: model.Failed}, {PolicyGone: true, Refusal: true, Admitted: true}},
		"release-deleted":   {{Release: ReleaseGone, Refusal: true}},
		"release-refused":   {{Release: ReleaseRefused, Refusal: true, Silent: true}, {Release: ReleaseRefused, Refusal: true, Admitted: true, Spec: Changed}},
		"release-synced":    {{Release: ReleaseSynced, Refusal: true}, {Release: ReleaseSynced, Refusal: true, Spec: Changed}},
		"exception": {
			{Check: model.Exempt, Spec: Changed}, {Exception: model.Covered, Check: model.AuditClean, Object: Present, Spec: Changed},
			{Refusal: true, Admitted: true, Exception: model.Covered, Spec: Changed},
		},
		"stuck":              {{Refusal: true, Stuck: true, Spec: Changed}, {Refusal: true, Stuck: true, Silent: true, Exception: model.Covered}},
		"possible-exception": {{Refusal: true, Admitted: true, Exception: model.MaybeCovered, Spec: Changed}},
		"policy-changed": {
			{Check: model.Passed, PolicyChanged: true}, {Check: model.AuditClean, Object: Present, PolicyChanged: true, Spec: Unchanged},
			{Refusal: true, Admitted: true, PolicyChanged: true, Spec: Changed},
		},
		"namespace-relabelled": {{Check: model.Passed, Relabelled: true}, {Refusal: true, Admitted: true, Relabelled: true}},
		"workload-unchanged": {
			{Check: model.Passed, Spec: Unchanged}, {Check: model.AuditClean, SecondAudit: true, Object: Present, Spec: Unchanged},
			{Refusal: true, Stuck: true, Admitted: true, Spec: Unchanged},
		},
		"out-of-scope":       {{Check: model.Stale, PolicyChanged: true}, {Check: model.NoResult, WasListed: true, Relabelled: true}},
		"successor-passed":   {{Check: model.Passed, Successor: true, Spec: Changed, PolicyChanged: true}},
		"passed":             {{Check: model.Passed}, {Refusal: true, Admitted: true, Check: model.Passed, Exception: model.MaybeCovered}},
		"audit-clean":        {{Check: model.AuditClean, Object: Present, Spec: Changed}},
		"admitted":           {{Refusal: true, Admitted: true}, {Refusal: true, Stuck: true, Admitted: true, Spec: Changed, Relabelled: true}},
		"unlisted":           {{Check: model.AuditClean, SecondAudit: true}},
		"silent":             {{Silent: true}, {Silent: true, Check: model.Inconclusive, Spec: Changed}, {Silent: true, Object: Gone}},
		"awaiting-successor": {{Object: Gone, Spec: Changed}},
		"open": {
			{}, {Spec: Changed, Object: Present}, {Check: model.NoResult, WasListed: true, Spec: Changed}, {Check: model.Inconclusive, PolicyChanged: true},
			{Check: model.AuditClean, Object: Present, Spec: Unchanged}, {Check: model.AuditClean, Spec: Changed}, {Exception: model.MaybeCovered},
			{Refusal: true, Exception: model.Covered},
		},
	}
	for _, r := range Rules {
		if len(cases[r.Name]) == 0 {
			t.Errorf("rule %s has no case", r.Name)
		}
	}
	for name, observations := range cases {
		for _, o := range observations {
			if got := Decide(o); got.Name != name {
				t.Errorf("%+v: rule %s decided, want %s", o, got.Name, name)
			}
		}
	}
}

// everyObservation calls visit with each value that an Observation can have. It
// goes by the fields' types, so a new field is covered too.
func everyObservation(t *testing.T, visit func(*Observation)) {
	var o Observation
	var counters []func() (carry bool)
	fields := reflect.ValueOf(&o).Elem()
	for i := range fields.NumField() {
		switch field := fields.Field(i).Addr().Interface().(type) {
		case *bool:
			counters = append(counters, func() bool {
				*field = !*field
				return !*field
			})
		case *Presence:
			counters = append(counters, counter(field, Gone))
		case *ReleaseState:
			counters = append(counters, counter(field, ReleaseGone))
		case *Change:
			counters = append(counters, counter(field, Changed))
		case *model.Outcome:
			counters = append(counters, counter(field, model.Outcomes-1))
		case *model.Coverage:
			counters = append(counters, counter(field, model.Covered))
		default:
			t.Fatalf("cannot enumerate %T", field)
		}
	}
	for {
		visit(&o)
		digit := 0
		for digit < len(counters) && counters[digit]() {
			digit++
		}
		if digit == len(counters) {
			return
		}
	}
}

func counter[T ~uint8](value *T, last T) func() bool {
	return func() bool {
		*value = (*value + 1) % (last + 1)
		return *value == 0
	}
}

func TestNoObservationIsFixedWithoutProof(t *testing.T) {
	decided := map[*model.Basis]bool{}
	everyObservation(t, func(o *Observation) {
		basis := Decide(*o)
		decided[basis] = true
		if fault := faultOf(o, basis.Ending); fault != "" {
			t.Fatalf("rule %s says %q, although %s: %+v", basis.Name, basis.Ending, fault, *o)
		}
	})
	for _, r := range Rules {
		if !decided[&r.Basis] {
			t.Errorf("rule %s never decides", r.Name)
		}
	}
}

// faultOf states the promises of docs/guarantees.md without the rules' help.
func faultOf(o *Observation, ending violation.Reason) string {
	gone := o.NamespaceGone || o.WorkloadGone || o.PolicyGone || o.Release == ReleaseGone
	checked := o.Check == model.Passed || o.Check == model.AuditClean && o.Object == Present
	admitted := o.Refusal && o.Admitted
	switch {
	case ending == stillOpen || o.HasOwner && ending == violation.Expired:
		return ""
	case o.SourceDown:
		return "a source is down"
	case gone != (ending == violation.Deleted):
		return "that is not whether something is gone"
	case gone:
		return ""
	case o.Check == model.Failed:
		return "it is still listed"
	case o.Release == ReleaseRefused:
		return "its release is still refused"
	case ending != violation.Fixed:
		return ""
	case !checked && !admitted:
		return "nothing passed, and nothing was admitted"
	case o.Spec == Unchanged:
		return "the workload did not change"
	case o.Check == model.Exempt || o.Exception == model.Covered && (admitted || !o.Refusal):
		return "an exception applies"
	case o.Stuck && !o.Admitted:
		return "it is still stuck"
	case !checked && (o.PolicyChanged || o.Exception != model.NotCovered):
		return "something else explains the admission"
	case o.Spec != Changed && (o.PolicyChanged || o.Relabelled):
		return "only the policy is known to have changed"
	case o.Check == model.AuditClean && !admitted && o.Spec != Changed && !o.SecondAudit:
		return "one audit may have skipped its kind"
	default:
		return ""
	}
}

func TestCombine(t *testing.T) {
	type piece struct {
		basis        string
		seen, closed int
	}
	for name, c := range map[string]struct {
		pieces []piece
		want   string
	}{
		"open while any is":               {[]piece{{"passed", 0, 5}, {"open", 0, 0}, {"listed", 0, 0}}, "listed"},
		"the last to close decides":       {[]piece{{"policy-changed", 0, 5}, {"passed", 0, 30}}, "passed"},
		"even if it only expired":         {[]piece{{"admitted", 0, 5}, {"silent", 0, 400}}, "silent"},
		"fixed gives way at one moment":   {[]piece{{"exception", 0, 5}, {"successor-passed", 0, 6}}, "exception"},
		"gone objects and a later proof":  {[]piece{{"awaiting-successor", 3, 0}, {"passed", 0, 5}}, "passed"},
		"gone objects and an earlier one": {[]piece{{"awaiting-successor", 9, 0}, {"passed", 0, 5}}, "awaiting-successor"},
		"gone objects and no proof":       {[]piece{{"awaiting-successor", 3, 0}, {"silent", 0, 5}}, "awaiting-successor"},
	} {
		var evidence []model.Evidence
		for _, p := range c.pieces {
			minute := schedule.Instant(time.Minute)
			evidence = append(evidence, model.Evidence{Basis: Named(p.basis), At: schedule.Instant(p.seen) * minute, Closed: schedule.Instant(p.closed) * minute})
		}
		if got := Combine(evidence).Name; got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestTheManualHasTheRules(t *testing.T) {
	const page, head = "../../../docs/guarantees.md", "| `basis` | Verdict | Meaning |\n| --- | --- | --- |\n"
	content, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	before, rest, found := strings.Cut(string(content), head)
	if !found {
		t.Fatalf("%s has no table of rules", page)
	}
	table, after, _ := strings.Cut(rest, "\n\n")
	var rows []string
	for _, r := range Rules {
		verdict := "open"
		if r.Ending != stillOpen {
			verdict = "`" + string(r.Ending) + "`"
		}
		rows = append(rows, fmt.Sprintf("| `%s` | %s | %s |", r.Name, verdict, r.Text))
	}
	want := strings.Join(rows, "\n")
	if *update {
		if err := os.WriteFile(page, []byte(before+head+want+"\n\n"+after), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if diff := cmp.Diff(want, table); diff != "" {
		t.Errorf("run make generate:\n%s", diff)
	}
}
