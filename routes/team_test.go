package routes

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

func destinations(stops []*Route) string {
	var texts []string
	for _, stop := range stops {
		texts = append(texts, stop.ID+":"+stop.Receiver+stop.Target)
	}
	return strings.Join(texts, " ")
}

func finalRoutes(step Step) []*Route {
	var found []*Route
	if step.Final {
		found = append(found, step.Route)
	}
	for _, child := range step.Children {
		found = append(found, finalRoutes(child)...)
	}
	return found
}

func centralTree(t *testing.T) *Tree {
	return New(Spec{Receiver: "chat", Routes: []Spec{
		{Matchers: when(t, `action="dryrun"`), Receiver: "trials"},
		{Matchers: when(t, `action="audit"`), Drop: new(true), TeamRoutes: true},
		{Receiver: "chat", TeamRoutes: true, Continue: true, For: new(time.Minute)},
		{Receiver: "archive"},
	}}, nil)
}

func TestTeamRoutesTakeWhatStopsWhereTheyAreAdmitted(t *testing.T) {
	tree := centralTree(t).ForNamespace("shop", []TeamRules{
		{Source: "one", Routes: []Spec{
			{Matchers: when(t, `blocked="true"`), Receiver: "pager", Continue: true},
			{Matchers: when(t, `workload="api"`), Receiver: "chat", Target: "#api"},
			{Matchers: when(t, `workload=~"api|web"`), Receiver: "chat", Target: "#web"},
		}},
		{Source: "two", Routes: []Spec{{Matchers: when(t, `policy="limits"`), Receiver: "chat", Target: "#cost"}}},
	}, []Protection{{Matchers: when(t, `stuck="true"`)}})
	const chat, archive = "route.routes[2]:chat", "route.routes[3]:archive"
	for text, want := range map[string]string{
		"namespace=shop":                            chat + " " + archive,
		"namespace=shop workload=api":               archive + " route.routes[2].one[1]:chat#api",
		"namespace=shop workload=api policy=limits": archive + " route.routes[2].one[1]:chat#api route.routes[2].two[0]:chat#cost",
		"namespace=shop blocked=true":               chat + " " + archive + " route.routes[2].one[0]:pager",
		"namespace=shop workload=web stuck=true":    chat + " " + archive + " route.routes[2].one[2]:chat#web",
		"namespace=shop workload=api action=dryrun": "route.routes[0]:trials",
		"namespace=shop workload=api action=audit":  "route.routes[1].one[1]:chat#api",
		"namespace=shop action=audit":               "route.routes[1]:",
		"namespace=bank workload=api":               chat + " " + archive,
		"workload=api":                              chat + " " + archive,
	} {
		s := subject(t, text)
		stops := tree.Match(s)
		if got := destinations(stops); got != want {
			t.Errorf("%s\ngot  %s\nwant %s", text, got, want)
		}
		explained := finalRoutes(tree.Explain(s))
		if len(explained) != len(stops) || slices.ContainsFunc(stops, func(r *Route) bool { return !slices.Contains(explained, r) }) {
			t.Errorf("%s is explained as %s", text, destinations(explained))
		}
	}
	if own := tree.Match(subject(t, "namespace=shop workload=api"))[1]; own.For != time.Minute {
		t.Errorf("a team's route inherited for: %s", own.For)
	}
}

// Whatever a team writes, it changes nothing for another namespace, and takes
// nothing away from a receiver that is protected.
func TestTeamRulesKeepWithinTheirBounds(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(words ...string) string { return words[random.IntN(len(words))] }
	matcher := func() []Matcher {
		return when(t, pick(`namespace="bank"`, `namespace=~".*"`, `namespace!="shop"`, `stuck="true"`, `workload="api"`, `workload!="api"`))
	}
	now := time.Unix(1e9, 0)
	central := centralTree(t)
	protected := []Protection{{Matchers: when(t, `stuck="true"`)}, {Receivers: []string{"archive"}}}
	var moved, held int
	for range 300 {
		rules := TeamRules{Source: "own"}
		for range random.IntN(4) {
			rules.Routes = append(rules.Routes, Spec{Matchers: matcher(), Receiver: pick("chat", "pager"), Continue: random.IntN(2) == 0})
			rules.Mutes = append(rules.Mutes, Mute{Matchers: matcher(), Receivers: []string{"chat", "archive"}, Expires: now.Add(time.Hour)})
		}
		tree := central.ForNamespace("shop", []TeamRules{rules}, protected)
		s := subject(t, fmt.Sprintf("namespace=%s workload=%s stuck=%s", pick("shop", "bank", ""), pick("api", "web"), pick("true", "false")))
		stops := tree.Match(s)
		for _, stop := range central.Match(s) {
			kept, muted := slices.Contains(stops, stop), tree.Muted(s, stop.Receiver, now) != nil
			if (!kept || muted) && (s.Namespace != "shop" || s.Stuck || stop.Receiver == "archive") {
				t.Fatalf("%+v lost %s (muted: %v) to %+v", s, stop.ID, muted, rules)
			}
			if !kept {
				moved++
			}
			if muted {
				held++
			}
		}
		if s.Namespace != "shop" && !slices.Equal(stops, central.Match(s)) {
			t.Fatalf("%+v went to %s", s, destinations(stops))
		}
	}
	if moved == 0 || held == 0 {
		t.Errorf("the rules moved %d and held %d, so they showed nothing", moved, held)
	}
}

func TestProtectionDoesNotLiftACentralMute(t *testing.T) {
	now := time.Unix(1e9, 0)
	mute := Mute{Matchers: when(t, `stuck="true"`), Receivers: []string{"chat"}, Expires: now.Add(time.Hour)}
	tree := New(Spec{Receiver: "chat"}, []Mute{mute}).ForNamespace("shop", nil, []Protection{{Receivers: []string{"chat"}}})
	if tree.Muted(subject(t, "namespace=shop stuck=true"), "chat", now) == nil {
		t.Error("it is not muted")
	}
}

func TestCost(t *testing.T) {
	for text, want := range map[string]int{
		`workload="a.*"`:             0,
		`workload=~"api|web|worker"`: 0,
		`workload!~"api|web"`:        0,
		`workload=~"checkout-.*"`:    2,
		`workload=~".*-canary"`:      9,
		`workload!~"(?:.*a){200}"`:   600,
	} {
		if got := when(t, text)[0].Cost(); got != want {
			t.Errorf("%s costs %d, want %d", text, got, want)
		}
	}
}
