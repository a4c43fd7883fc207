package teamroutes

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/violation-exporter/violation-exporter/config"
	"github.com/violation-exporter/violation-exporter/config/v1alpha1"
	"github.com/violation-exporter/violation-exporter/routes"
)

var today = time.Date(2040, 1, 1, 0, 0, 0, 0, time.UTC)

func central(t *testing.T) *config.Config {
	t.Helper()
	cfg, err := config.Parse("config.yaml", []byte(`
route:
  receiver: chat
  routes: [{receiver: archive, continue: true}, {receiver: chat, team_routes: true}]
receivers:
  - {name: chat, slack: {token: t, channel_from: {allow: '#[a-z-]+', fallback: '#all'}}}
  - {name: log, stdout: {}}
  - {name: archive, stdout: {}}
self_service:
  receivers: [{name: chat, targets: '#{namespace}(-.+)?'}, log]
  max_snooze: 7d
  protected: [{matchers: ['stuck="true"']}]`))
	if err != nil {
		t.Fatal(err)
	}
	return cfg
}

const head = "apiVersion: violation-exporter.github.io/v1alpha1\nkind: ViolationRoute\nmetadata: {name: own, namespace: shop}\n"

func object(t *testing.T, spec string) *v1alpha1.ViolationRoute {
	t.Helper()
	manifests, err := Parse("own.yaml", []byte(head+"spec: {"+spec+"}"))
	if err != nil {
		t.Fatal(err)
	}
	return manifests[0].Object
}

func violationOf(workload string, stuck bool) routes.Subject {
	var s routes.Subject
	s.Namespace, s.Workload.Name, s.Stuck = "shop", workload, stuck
	return s
}

func route(keys string) string { return "routes: [{" + keys + "}]" }

func snooze(keys string) string { return "snoozes: [{matchers: [policy=a], reason: r, " + keys + "}]" }

// Each spec has a » before the place of its one fault.
func TestEachFaultIsOneErrorAtItsPlace(t *testing.T) {
	cfg := central(t)
	for marked, want := range map[string]string{
		route("receiver: »archive"):                                           `spec.routes[0].receiver: "archive" is not offered to teams; the choices are: chat, log`,
		route("receiver: chat, target: »'#bank'"):                             "must match #shop(-.+)?",
		route("receiver: chat, target: »'#shop-1'"):                           "must match #[a-z-]+",
		route("receiver: chat, target: »'https://hooks.example.com/s'"):       "never a URL",
		route("receiver: log, target: »a"):                                    "one fixed target",
		route("receiver: log, matchers: [policy=a, »polcy=a]"):                `did you mean "policy"?`,
		route(`receiver: log, matchers: [»'workload=~"(.*a){99}"']`):          "the limit is 100",
		route("receiver: log, matchers: [»" + strings.Repeat("a", 257) + "]"): "limit of 256",
		route("receiver: log, for: »8d"):                                      "longer than 1w",
		route("receiver: log, for: »1.5h"):                                    "whole numbers",
		route("receiver: log, for: »5"):                                       "must be text in quotes",
		route("receiver: log, repeatInterval: »1s"):                           "at least 1h",
		route("receiver: log, minCount: »101"):                                "from 0 to 100",
		route("receiver: log, minCountWindow: »1m"):                           "needs minCount",
		route("receiver: log, min_count: »3"):                                 "spec.routes[0].min_count: unknown field",
		route("receiver: log, drop: »true"):                                   "unknown field",
		route("receiver: log, matchers: »policy=a"):                           "must be a list",
		route(`receiver: log, name: »"a\e[2J"`):                               "control character",
		route("receiver: »log, receiver: chat"):                               "given again on line 4",
		route("receiver: chat, target: »~"):                                   "needs quotes",
		"routes: [»{name: a}]":                                                "needs a receiver",
		"routes: »[" + strings.Repeat("{receiver: log},", 21) + "]":           "the limit is 20",
		snooze("until: »2040-01-09"):                                          "more than 1w ahead",
		snooze("until: »2040-02-31"):                                          "must be a date",
		snooze("until: 2040-01-02, receivers: [»archive]"):                    "not offered",
		"snoozes: [»{reason: r, until: 2040-01-02}]":                          "needs matchers",
		"snoozes: [»{matchers: [policy=a], reason: ' ', until: 2040-01-02}]":  "needs a reason",
	} {
		before, after, _ := strings.Cut("spec: {"+marked+"}", "»")
		manifests, err := Parse("own.yaml", []byte(head+before+after))
		problems, _ := Check(cfg, manifests, today)
		if invalid, ok := errors.AsType[*config.InvalidError](err); ok {
			problems = invalid.Problems
		}
		if len(problems) != 1 || problems[0].Line != 4 || problems[0].Column != len(before)+1 || !strings.Contains(problems[0].Message, want) {
			t.Errorf("%.80s\ngot  %v\nwant 4:%d: …%s…", marked, problems, len(before)+1, want)
		}
	}
}

func TestASpecHasALimitOfSize(t *testing.T) {
	rule := fmt.Sprintf("{matchers: [workload=%s], reason: %[1]s, until: 2040-01-02},", strings.Repeat("a", 200))
	faults := Apply(central(t), "shop", []*v1alpha1.ViolationRoute{object(t, "snoozes: ["+strings.Repeat(rule, 50)+"]")}, today).Faults()
	if len(faults) != 1 || !strings.Contains(faults[0], "limit of 16 KiB") {
		t.Error(faults)
	}
}

func TestStatusCountsWhatEachRuleMatches(t *testing.T) {
	own := object(t, `routes: [
		{name: api, matchers: [workload=api], receiver: chat, target: '#shop-api'},
		{matchers: [namespace=bank], receiver: log},
		{receiver: log}],
	  snoozes: [
		{matchers: ['workload=~"api|db"'], reason: migrating, until: 2040-01-08},
		{matchers: [workload=web], reason: over, until: 2039-12-31}]`)
	own.Generation = 3
	open := []routes.Subject{violationOf("api", false), violationOf("api", true), violationOf("web", false)}
	got := Apply(central(t), "shop", []*v1alpha1.ViolationRoute{own}, today).Statuses(open, today)["own"]
	const elsewhere = "can never match: a ViolationRoute applies only to its own namespace, shop"
	want := v1alpha1.Status{
		ObservedGeneration: 3, Routed: 3, Snoozed: 2, LastValidSpec: &own.Spec,
		Conditions: []metav1.Condition{{
			Type: "Ready", Status: "True", Reason: "Accepted", Message: "In force, but spec.routes[1]: " + elsewhere,
			ObservedGeneration: 3, LastTransitionTime: metav1.NewTime(today),
		}},
		Rules: []v1alpha1.RuleStatus{
			{Rule: "routes[0]", Name: "api", Matches: 2},
			{Rule: "routes[1]", Warning: elsewhere},
			{Rule: "routes[2]", Matches: 1},
			{Rule: "snoozes[0]", Name: "migrating", Matches: 2, Protected: 1},
			{Rule: "snoozes[1]", Name: "over", Warning: "has ended, and can be removed"},
		},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func lastStop(n *Namespace) string {
	stops := n.Tree.Match(new(violationOf("api", false)))
	return stops[len(stops)-1].ID
}

func TestAFaultLeavesViolationsWhereTheyWere(t *testing.T) {
	cfg := central(t)
	bad := object(t, route("receiver: nowhere"))
	if got := lastStop(Apply(cfg, "shop", []*v1alpha1.ViolationRoute{bad}, today)); got != "route.routes[1]" {
		t.Errorf("with an object that was never valid, it goes to %s", got)
	}

	bad.Status.LastValidSpec = &object(t, route("receiver: log")).Spec
	n := Apply(cfg, "shop", []*v1alpha1.ViolationRoute{bad}, today)
	status := n.Statuses(nil, today)["own"]
	if ready := status.Conditions[0]; lastStop(n) != "route.routes[1].shop/own[0]" || ready.Status != "False" ||
		!strings.HasSuffix(ready.Message, "stays in force)") || status.LastValidSpec != bad.Status.LastValidSpec {
		t.Errorf("after a bad edit it goes to %s, with %+v", lastStop(n), status)
	}

	// Whoever can write the status gains nothing by it.
	bad.Status.LastValidSpec = &object(t, route("receiver: archive")).Spec
	if got := lastStop(Apply(cfg, "shop", []*v1alpha1.ViolationRoute{bad}, today)); got != "route.routes[1]" {
		t.Errorf("with a forged status, it goes to %s", got)
	}

	good := object(t, route("receiver: log"))
	good.Name = "sound"
	if got := lastStop(Apply(cfg, "shop", []*v1alpha1.ViolationRoute{bad, good}, today)); got != "route.routes[1].shop/sound[0]" {
		t.Errorf("beside a sound object, it goes to %s", got)
	}
}

func TestRecheckIsWhenTheVerdictChanges(t *testing.T) {
	cfg, objects := central(t), []*v1alpha1.ViolationRoute{object(t, snooze("until: 2040-01-10"))}
	recheck := Apply(cfg, "shop", objects, today).Recheck
	before, after := Apply(cfg, "shop", objects, recheck.Add(-time.Second)), Apply(cfg, "shop", objects, recheck)
	if len(before.Rules) != 0 || len(after.Rules) != 1 || !after.Recheck.IsZero() {
		t.Errorf("around %s: %v, then %v", recheck, before.Faults(), after.Faults())
	}
}

func TestOnlyTheOldestOfANamespaceAreUsed(t *testing.T) {
	var objects []*v1alpha1.ViolationRoute
	for i := range MaxPerNamespace + 1 {
		o := object(t, route("receiver: log"))
		o.Name, o.CreationTimestamp = fmt.Sprint("r", i), metav1.NewTime(today.Add(-time.Duration(i)*time.Hour))
		objects = append(objects, o)
	}
	n := Apply(central(t), "shop", objects, today)
	if reason := n.Statuses(nil, today)["r0"].Conditions[0].Reason; reason != "TooMany" || len(n.Rules) != MaxPerNamespace {
		t.Errorf("the newest is %s, and %d are used", reason, len(n.Rules))
	}
	if off := Apply(config.Default(), "shop", objects, today); len(off.Rules) != 0 || len(off.Faults()) != len(objects) {
		t.Errorf("without self_service: %v", off.Faults())
	}
}

func TestANamespaceHasALimitOfDestinations(t *testing.T) {
	var manifests []Manifest
	var objects []*v1alpha1.ViolationRoute
	for name, letters := range []string{"abcdef", "abcghij", "k", "aj"} {
		var rules strings.Builder
		for _, letter := range letters {
			fmt.Fprintf(&rules, "{receiver: chat, target: '#shop-%c', continue: true},", letter)
		}
		parsed, err := Parse("own.yaml", []byte(head+"spec: {routes: ["+rules.String()+"]}"))
		if err != nil {
			t.Fatal(err)
		}
		parsed[0].Object.Name = fmt.Sprint("r", name)
		manifests, objects = append(manifests, parsed...), append(objects, parsed[0].Object)
	}
	applied := Apply(central(t), "shop", objects, today).Faults()
	checked, _ := Check(central(t), manifests, today)
	if len(applied) != 1 || !strings.Contains(applied[0], "shop/r2 is not ready") || len(checked) != 1 || !strings.Contains(checked[0].Message, "at most 10 different") {
		t.Errorf("the daemon says %q, and check %v", applied, checked)
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	plain := head + "spec:\n  snoozes:\n    - {matchers: [policy=a], reason: r, until: 2040-01-02}\n"
	want := object(t, snooze("until: '2040-01-02'"))
	for name, text := range map[string]string{
		"BOM and CRLF": "\ufeff" + strings.ReplaceAll(plain, "\n", "\r\n"),
		"among others": "apiVersion: v1\nkind: Namespace\nmetadata: {name: shop}\n---\n" + plain + "---\n",
		"in a list":    "apiVersion: v1\nkind: List\nitems:\n- " + strings.ReplaceAll(plain, "\n", "\n  "),
		"as JSON": `{"apiVersion": "violation-exporter.github.io/v1alpha1", "kind": "ViolationRoute", "metadata": {"name": "own", "namespace": "shop"},
			"spec": {"snoozes": [{"matchers": ["policy=a"], "reason": "r", "until": "2040-01-02"}]}}`,
	} {
		manifests, err := Parse("own.yaml", []byte(text))
		if err != nil || len(manifests) != 1 || !cmp.Equal(want, manifests[0].Object) {
			t.Errorf("%s: %+v, %v", name, manifests, err)
		}
	}
}

func TestDamagedManifestsAreReadOrRefused(t *testing.T) {
	cfg, random := central(t), rand.New(rand.NewPCG(3, 4))
	sound := head + "spec: {" + route("receiver: chat, target: &t '#shop', name: *t, minCount: 3") + ", " + snooze("until: 2040-01-02") + "}\n"
	const debris = "{}[]:,'\"&*\n -0a\x00"
	for range 2000 {
		data := []byte(sound)
		for range 1 + random.IntN(3) {
			data[random.IntN(len(data))] = debris[random.IntN(len(debris))]
		}
		manifests, err := Parse("own.yaml", data)
		if err != nil && !strings.HasPrefix(err.Error(), "own.yaml:") {
			t.Fatalf("%q: the error names no place: %v", data, err)
		}
		// What check passes, the daemon must accept, and the reverse.
		for _, m := range manifests {
			faults, _ := Check(cfg, []Manifest{m}, today)
			applied := Apply(cfg, m.Object.Namespace, []*v1alpha1.ViolationRoute{m.Object}, today)
			if (len(faults) == 0) != (len(applied.Rules) == 1) {
				t.Fatalf("%q: check says %v, the daemon %v", data, faults, applied.Faults())
			}
		}
	}
}
