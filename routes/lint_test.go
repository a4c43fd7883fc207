package routes

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestWarnings(t *testing.T) {
	to := func(receiver, matchers string, children ...Spec) Spec {
		spec := Spec{Receiver: receiver, Routes: children}
		if matchers != "" {
			spec.Matchers = when(t, matchers)
		}
		return spec
	}
	also := func(spec Spec) Spec {
		spec.Continue = true
		return spec
	}
	for name, c := range map[string]struct {
		routes   []Spec
		at, want string
	}{
		"two values":          {[]Spec{to("a", `namespace="a", namespace="b"`)}, "[0]", `for either value, write =~"a|b"`},
		"against its parent":  {[]Spec{to("a", `stuck="true"`, to("b", `stuck!="true"`))}, "[0].routes[0]", "can never match"},
		"no such action":      {[]Spec{to("a", `action="block"`)}, "[0]", "action is one of dryrun, audit, warn, deny"},
		"capital boolean":     {[]Spec{to("a", `stuck="True"`)}, "[0]", "stuck is one of true, false"},
		"pattern after =":     {[]Spec{to("a", `namespace="team-.*"`)}, "[0]", `write namespace=~"team-.*"`},
		"group with version":  {[]Spec{to("a", `workload_group="apps/v1"`)}, "[0]", "has no version"},
		"lower-case kind":     {[]Spec{to("a", `workload_kind="deployment"`)}, "[0]", "such as Deployment"},
		"capital engine":      {[]Spec{to("a", `engine="Kyverno"`)}, "[0]", "lower case"},
		"repeated":            {[]Spec{to("a", `namespace="a"`), to("b", `namespace="a"`)}, "[1]", "route.routes[0] comes first"},
		"narrow after wide":   {[]Spec{to("a", `namespace=~"team-.*"`), to("b", `namespace="team-b", stuck="true"`)}, "[1]", "route.routes[0] comes first"},
		"split in two items":  {[]Spec{to("", `namespace="a"`), to("a", ""), to("b", `namespace="b"`)}, "[1]", "takes everything and hides the 1 after it"},
		"continue hides root": {[]Spec{also(to("archive", "")), to("b", `namespace="b"`)}, "[0]", "end the list with `- receiver: root`"},
		"drop and continue":   {[]Spec{{Matchers: when(t, `namespace="a"`), Drop: new(true), Continue: true}}, "[0]", "drop with continue"},

		"wide after narrow":     {routes: []Spec{to("b", `namespace="team-b"`), to("a", `namespace=~"team-.*"`)}},
		"continue, then a last": {routes: []Spec{also(to("archive", "")), to("b", `namespace="b"`), to("root", "")}},
		"continue, then a twin": {routes: []Spec{also(to("a", `namespace="b"`)), to("b", `namespace="b"`)}},
		"another producer":      {routes: []Spec{to("a", `engine="Trivy Vulnerability"`)}},
	} {
		got := New(Spec{Receiver: "root", Routes: c.routes}, nil).Warnings()
		if c.want == "" && len(got) > 0 {
			t.Errorf("%s: got %s", name, got[0].Message)
		}
		if c.want != "" && (len(got) != 1 || got[0].Route.ID != "route.routes"+c.at || !strings.Contains(got[0].Message, c.want)) {
			t.Errorf("%s: got %v, want %q at %s", name, got, c.want, c.at)
		}
	}
}

func randomSpec(t *testing.T, r *rand.Rand, depth int) Spec {
	pick := func(words ...string) string { return words[r.IntN(len(words))] }
	spec := Spec{Receiver: pick("", "a", "b"), Continue: r.IntN(3) == 0}
	for range r.IntN(3) {
		text := fmt.Sprintf("%s%s%q", pick("namespace", "policy"), pick("=", "!="), pick("", "a", "ab", "b"))
		switch r.IntN(4) {
		case 0:
			text = "stuck" + pick("=", "!=", "=~") + pick("true", "false")
		case 1, 2:
			text = fmt.Sprintf("%s%s%q", pick("namespace", "policy"), pick("=~", "=~", "!~"),
				pick("a.*", "a|b", "ab?", "[ab]c?", ".+", ".*b", "(?i)A", "a(b|c.*)", "", "^a$|b+"))
		}
		spec.Matchers = append(spec.Matchers, when(t, text)...)
	}
	for range r.IntN(3*depth + 1) {
		spec.Routes = append(spec.Routes, randomSpec(t, r, depth-1))
	}
	return spec
}

// Explain tries each child in turn, and so checks the index that Match uses.
func TestRandomTreesMatchAsExplainedAndWarningsAreTrue(t *testing.T) {
	var subjects []*Subject
	values := []string{"", "a", "ab", "abc", "ac", "b", "bb", "c"}
	for _, namespace := range values {
		for _, policy := range values {
			for _, stuck := range []string{"true", "false"} {
				subjects = append(subjects, subject(t, fmt.Sprintf("namespace=%s policy=%s stuck=%s", namespace, policy, stuck)))
			}
		}
	}
	blamed := 0
	for seed := range uint64(300) {
		tree := New(randomSpec(t, rand.New(rand.NewPCG(seed, 0)), 3), nil)
		reached := map[*Route]bool{}
		for _, s := range subjects {
			var final []*Route
			var walk func(Step)
			walk = func(step Step) {
				reached[step.Route] = reached[step.Route] || step.Matched
				if step.Final {
					final = append(final, step.Route)
				}
				for _, child := range step.Children {
					walk(child)
				}
			}
			walk(tree.Explain(s))
			if !slices.Equal(final, tree.Match(s)) {
				t.Fatalf("seed %d: Match and Explain differ for %+v", seed, s)
			}
		}
		for _, warning := range tree.Warnings() {
			if !strings.Contains(warning.Message, "can never match") {
				continue
			}
			blamed++
			if reached[warning.Route] {
				t.Fatalf("seed %d: %s matched, yet: %s", seed, warning.Route.ID, warning.Message)
			}
		}
	}
	if blamed < 100 {
		t.Errorf("only %d routes were blamed, which is too few to test the warnings", blamed)
	}
}
