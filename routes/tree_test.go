package routes

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/alertmanager/timeinterval"
)

func when(tb testing.TB, text string) []Matcher {
	tb.Helper()
	matchers, err := ParseMatchers(text)
	if err != nil {
		tb.Fatal(err)
	}
	return matchers
}

// subject reads "name=value name=value".
func subject(tb testing.TB, text string) *Subject {
	tb.Helper()
	s := &Subject{}
	for pair := range strings.FieldsSeq(text) {
		name, value, _ := strings.Cut(pair, "=")
		if err := s.Set(name, value); err != nil {
			tb.Fatal(err)
		}
	}
	return s
}

func TestMatch(t *testing.T) {
	tree := New(Spec{Receiver: "root", Routes: []Spec{
		{Matchers: when(t, `namespace=~"kube-.*"`), Drop: new(true), Routes: []Spec{
			{Matchers: when(t, `stuck="true"`), Receiver: "pager"},
			{Matchers: when(t, `blocked="true"`), Drop: new(false)},
			{Matchers: when(t, `action="warn"`)},
		}},
		{Matchers: when(t, `stuck="true", namespace.labels.env="prod"`), Receiver: "pager", Continue: true},
		{Matchers: when(t, `namespace.labels.team="payments"`), Receiver: "payments", Routes: []Spec{
			{Matchers: when(t, `policy="limits"`)},
		}},
		{Matchers: when(t, `namespace="payments"`), Receiver: "late"},
		{Matchers: when(t, `namespace=""`), Receiver: "cluster"},
	}}, nil)
	for given, want := range map[string]string{
		"namespace=other":                                   "route:root",
		"namespace=my-kube-system":                          "route:root",
		"namespace=kube-system":                             "route.routes[0]:",
		"namespace=kube-system action=warn":                 "route.routes[0].routes[2]:",
		"namespace=kube-system stuck=true":                  "route.routes[0].routes[0]:pager",
		"namespace=kube-system blocked=true":                "route.routes[0].routes[1]:root",
		"namespace=a stuck=true":                            "route:root",
		"namespace=a stuck=true namespace.labels.env=prod":  "route.routes[1]:pager",
		"namespace=payments namespace.labels.team=payments": "route.routes[2]:payments",
		"namespace=payments":                                "route.routes[3]:late",
		"policy=limits":                                     "route.routes[4]:cluster",
		"namespace=a policy=limits stuck=true namespace.labels.env=prod namespace.labels.team=payments": "route.routes[1]:pager route.routes[2].routes[0]:payments",
	} {
		var got []string
		for _, r := range tree.Match(subject(t, given)) {
			got = append(got, r.ID+":"+r.Receiver)
			if r.Drop != (r.Receiver == "") {
				t.Errorf("%s: drop is %v with receiver %q", r.ID, r.Drop, r.Receiver)
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %v, want %s", given, got, want)
		}
	}
}

func TestChildrenInheritWhatTheyDoNotSet(t *testing.T) {
	night := []TimeInterval{{Name: "night"}}
	root := New(Spec{
		Name: "root", Receiver: "a", For: new(time.Minute), MinCount: new(3), RepeatInterval: new(time.Hour),
		SendResolved: new(false), ActiveTimeIntervals: night, MuteTimeIntervals: night,
		Routes: []Spec{
			{Continue: true, Routes: []Spec{{}}},
			{
				For: new(time.Duration(0)), MinCount: new(0), RepeatInterval: new(time.Duration(0)), SendResolved: new(true),
				ActiveTimeIntervals: []TimeInterval{}, MuteTimeIntervals: []TimeInterval{},
			},
		},
	}, nil).Root()
	describe := func(r *Route) string {
		return fmt.Sprintf("%q %s %v %v %d %v %v %d %d", r.Name, r.Receiver, r.Continue, r.For, r.MinCount, r.RepeatInterval,
			r.SendResolved, len(r.ActiveTimeIntervals), len(r.MuteTimeIntervals))
	}
	if got, want := describe(root.Children[0].Children[0]), `"" a false 1m0s 3 1h0m0s false 1 1`; got != want {
		t.Errorf("grandchild: got %s, want %s", got, want)
	}
	if got, want := describe(root.Children[1]), `"" a false 0s 0 0s true 0 0`; got != want {
		t.Errorf("child that resets: got %s, want %s", got, want)
	}
	if !New(Spec{Receiver: "a"}, nil).Root().SendResolved {
		t.Error("endings are not told by default")
	}
}

func TestExplainNamesTheMatcherThatRefused(t *testing.T) {
	tree := New(Spec{Receiver: "root", Routes: []Spec{
		{Matchers: when(t, `namespace="a", policy=~"x|y"`), Receiver: "first"},
		{Matchers: when(t, `namespace="a"`), Receiver: "second"},
		{Receiver: "untried"},
	}}, nil)
	root := tree.Root()
	want := Step{Route: root, Matched: true, Children: []Step{
		{Route: root.Children[0], RefusedBy: `policy=~"x|y"`, Value: "z"},
		{Route: root.Children[1], Matched: true, Final: true},
	}}
	sameRoute := cmp.Comparer(func(a, b *Route) bool { return a == b })
	if diff := cmp.Diff(want, tree.Explain(subject(t, "namespace=a policy=z")), sameRoute); diff != "" {
		t.Error(diff)
	}
}

func TestLabels(t *testing.T) {
	word := regexp.MustCompile(`^(?s:[a-z\n]+)$`)
	root := New(Spec{
		Receiver: "a",
		Labels:   map[string]Label{"Region": {Value: "eu"}, "team": {Key: "team", Allow: word, Value: "unowned"}},
		Routes:   []Spec{{Labels: map[string]Label{"Region": {}, "owner": {Key: "example.com/owner", Allow: word}}}},
	}, nil).Root()
	child := root.Children[0]
	team := func(value string) *Subject { return &Subject{NamespaceAnnotations: map[string]string{"team": value}} }
	for name, c := range map[string]struct {
		route *Route
		given *Subject
		want  map[string]string
	}{
		"label":             {root, subject(t, "namespace.labels.team=web"), map[string]string{"Region": "eu", "team": "web"}},
		"annotation first":  {root, subject(t, "namespace.labels.team=web namespace.annotations.team=db"), map[string]string{"Region": "eu", "team": "db"}},
		"space is trimmed":  {root, team(" web\n"), map[string]string{"Region": "eu", "team": "web"}},
		"missing":           {root, &Subject{}, map[string]string{"Region": "eu", "team": "unowned"}},
		"not allowed":       {root, team("Web"), map[string]string{"Region": "eu", "team": "unowned"}},
		"two lines":         {root, team("a\nb"), map[string]string{"Region": "eu", "team": "unowned"}},
		"too long":          {root, team(strings.Repeat("a", 257)), map[string]string{"Region": "eu", "team": "unowned"}},
		"removed, left out": {child, &Subject{}, map[string]string{"team": "unowned"}},
		"merged":            {child, subject(t, "namespace.labels.example.com/owner=ann"), map[string]string{"team": "unowned", "owner": "ann"}},
	} {
		if diff := cmp.Diff(c.want, c.route.Labels(c.given)); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestQuiet(t *testing.T) {
	hours := func(from, to int) []TimeInterval {
		return []TimeInterval{{Periods: []timeinterval.TimeInterval{{Times: []timeinterval.TimeRange{{StartMinute: from * 60, EndMinute: to * 60}}}}}}
	}
	route := New(Spec{ActiveTimeIntervals: hours(9, 17), MuteTimeIntervals: hours(12, 13)}, nil).Root()
	tokyo := time.FixedZone("", 9*3600)
	for hour, want := range map[int]bool{8: true, 9: false, 12: true, 13: false, 16: false, 17: true} {
		now := time.Date(2030, 1, 1, hour, 0, 0, 0, time.UTC)
		if route.Quiet(now) != want || route.Quiet(now.In(tokyo)) != want {
			t.Errorf("at %d:00 UTC, want quiet = %v in any zone of the host", hour, want)
		}
	}
	if New(Spec{}, nil).Root().Quiet(time.Now()) {
		t.Error("a route with no intervals is quiet")
	}
}

func TestMuted(t *testing.T) {
	start := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	tree := New(Spec{Receiver: "chat"}, []Mute{
		{Comment: "short", Matchers: when(t, `namespace="a"`), Receivers: []string{"chat"}, Expires: start.Add(time.Hour)},
		{Comment: "long", Matchers: when(t, `namespace=~"a|b", stuck!="true"`), Receivers: []string{"chat", "pager"}, Expires: start.Add(2 * time.Hour)},
	})
	for _, c := range []struct {
		given, receiver string
		after           time.Duration
		want            string
	}{
		{"namespace=a", "chat", 0, "short"},
		{"namespace=a", "pager", 0, "long"},
		{"namespace=a", "archive", 0, ""},
		{"namespace=a", "chat", time.Hour, "long"},
		{"namespace=a", "chat", 2 * time.Hour, ""},
		{"namespace=b stuck=true", "chat", 0, ""},
		{"namespace=c", "chat", 0, ""},
	} {
		got := ""
		if mute := tree.Muted(subject(t, c.given), c.receiver, start.Add(c.after)); mute != nil {
			got = mute.Comment
		}
		if got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

// BenchmarkMatch routes a violation that only the last of many siblings takes.
func BenchmarkMatch(b *testing.B) {
	for _, style := range []struct{ name, matcher string }{
		{"equal", `namespace="team-%d-prod"`},
		{"prefix", `namespace=~"team-%d-.*"`},
		{"unindexed", `namespace=~".*-%d-prod"`},
	} {
		for _, n := range []int{50, 5000} {
			b.Run(fmt.Sprintf("%s/%d", style.name, n), func(b *testing.B) {
				root := Spec{Receiver: "root"}
				for i := range n {
					root.Routes = append(root.Routes, Spec{Matchers: when(b, fmt.Sprintf(style.matcher, i)), Receiver: "team"})
				}
				tree, s := New(root, nil), subject(b, fmt.Sprintf("namespace=team-%d-prod", n-1))
				b.ReportAllocs()
				for b.Loop() {
					if tree.Match(s)[0] != tree.Root().Children[n-1] {
						b.Fatal("the last route did not match")
					}
				}
			})
		}
	}
}
