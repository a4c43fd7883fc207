package web

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/violation-exporter/violation-exporter/exporter/internal/status"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

func list(tb testing.TB, h http.Handler, query string) listing {
	tb.Helper()
	return getJSON[listing](tb, h, "/api/v1/violations?"+query, http.StatusOK)
}

func TestQueries(t *testing.T) {
	h := New(smallCluster(), nil)
	fingerprint := checkout().Fingerprint
	for query, want := range map[string]string{
		"":                                       "acme:reader api checkout report debug index",
		"namespace=search":                       "debug index",
		"namespace=":                             "acme:reader",
		"namespace=pay":                          "",
		"namespace=search&namespace=":            "acme:reader debug index",
		"Namespace=search&namespace=":            "acme:reader debug index",
		"namespace=payments&status=firing":       "checkout report",
		"workload=acme%3Areader":                 "acme:reader",
		"workload_kind=Deployment":               "api checkout",
		"engine=kyverno":                         "index",
		"policy=memory-limit":                    "api report",
		"policy_kind=ClusterPolicy":              "index",
		"rule=limits":                            "index",
		"action=deny&action=audit":               "checkout debug index",
		"blocked=true&stuck=false&status=firing": "debug",
		"STUCK=True&severity=Critical":           "checkout",
		"reason=fixed":                           "api",
		"enforced=true":                          "index",
		"namespace.labels.env=prod&stuck=true":   "checkout",
		"namespace.labels.env=prod&namespace.labels.env=staging&status=firing": "checkout report debug index",
		"namespace.labels.env=":                                       "acme:reader",
		"Namespace.Labels.Team=discovery":                             "debug index",
		"namespace.labels.team=discovery":                             "",
		"route.labels.pager=money&status=firing":                      "checkout report",
		"route=route":                                                 "acme:reader debug index",
		"below_route=route&status=firing":                             "checkout report",
		"below_route=route.routes[1]":                                 "",
		"group=namespace.labels.Team":                                 "debug index api checkout report acme:reader",
		"group=namespace.labels.Team&sort=last_seen&offset=1&limit=2": "debug checkout",
		"sort=resolved_at&limit=1":                                    "api",
		"q=":                                                          "acme:reader api checkout report debug index",
		"q=uNTRUSTED":                                                 "checkout",
		"q=registry+payments":                                         "checkout",
		"q=registry&q=search":                                         "debug",
		"q=deployment/api":                                            "api",
		"q=search/index":                                              "index",
		"q=pod-hygiene/limits":                                        "index",
		"q=kyverno":                                                   "index",
		"q=" + url.QueryEscape("üBERWACHUNG"):                         "debug",
		"q=" + url.QueryEscape("イメージ"):                                "debug",
		"q=.*":                                                        "",
		"q=" + fingerprint:                                            "checkout",
		"q=" + fingerprint[:8]:                                        "",
		"q=memory&engine=gatekeeper":                                  "api report",
		"sort=severity":                                               "checkout debug report index acme:reader api",
		"sort=last_seen":                                              "index checkout acme:reader api report debug",
		"sort=first_seen&limit=2":                                     "debug acme:reader",
		"sort=COUNT&limit=3":                                          "checkout debug acme:reader",
		"offset=4&limit=5":                                            "debug index",
		"offset=6":                                                    "",
		"limit=0":                                                     "",
	} {
		var got []string
		for _, r := range list(t, h, query).Violations {
			got = append(got, r.Workload.Name)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%q gives %v, want [%s]", query, got, want)
		}
	}
}

func TestBadQueries(t *testing.T) {
	h := New(smallCluster(), nil)
	for query, want := range map[string]string{
		"namespce=a":                            `parameter "namespce": unknown; use q, sort, offset, limit, namespace,`,
		"status=open":                           `parameter "status": "open" is not one of firing, resolved`,
		"stuck":                                 `parameter "stuck": "" is not one of true, false`,
		"sort=size":                             `parameter "sort": "size" is not one of namespace, severity,`,
		"group=team":                            `parameter "group": "team" is not one of namespace,`,
		"namespace.labels.=a":                   `parameter "namespace.labels.": unknown`,
		"limit=1001":                            `parameter "limit": "1001" is not a whole number from 0 to 1000`,
		"limit=ten":                             `"ten" is not a whole number`,
		"offset=-1":                             `parameter "offset": "-1" is not a whole number`,
		"offset=9999999999999999999":            "is not a whole number",
		"q=100%":                                "cannot read the query string",
		"q=" + strings.Repeat("a+", maxWords+1): `parameter "q": has 65 words; the most is 64`,
		strings.Repeat("rule=a&", maxValues+1):  `parameter "rule": is given 201 times; the most is 200`,
	} {
		wantError(t, h, "/api/v1/violations?"+query, http.StatusBadRequest, want)
		wantError(t, h, "/api/v1/violations.csv?"+query, http.StatusBadRequest, want)
	}
}

func TestCountsIgnoreTheQueryAndFacetsTheirOwnFilter(t *testing.T) {
	got := list(t, New(smallCluster(), nil), "namespace=search&status=firing&limit=0")
	want := listing{
		Total: 2, Violations: []*status.Row{}, Counts: counts{Open: 5, Blocked: 2, Stuck: 1, Resolved: 1},
		Ended: endings{WindowSeconds: 86400},
		Facets: map[string][]facetValue{
			"namespace":             {{"payments", 2}, {"search", 2}, {"", 1}},
			"namespace.labels.env":  {{"staging", 2}},
			"namespace.labels.Team": {{"discovery", 2}},
			"engine":                {{"gatekeeper", 1}, {"kyverno", 1}},
			"policy":                {{"pod-hygiene", 1}, {"trusted-registry", 1}},
		},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestLabelFacetsAndGroups(t *testing.T) {
	got := list(t, New(smallCluster(), nil), "namespace.labels.env=prod&status=firing&group=policy&limit=1")
	for name, want := range map[string][]facetValue{
		"namespace.labels.env":  {{"prod", 2}, {"staging", 2}, {"", 1}},
		"namespace.labels.Team": {{"payments", 2}},
		"route.labels.pager":    {{"money", 2}},
	} {
		if diff := cmp.Diff(want, got.Facets[name]); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
	if want := []facetValue{{"memory-limit", 1}, {"trusted-registry", 1}}; !slices.Equal(got.Groups, want) || got.GroupCount != 2 {
		t.Errorf("the groups of all pages are %v, want %v", got.Groups, want)
	}
}

func TestACutIsToldWhereItApplies(t *testing.T) {
	source := smallCluster()
	source.retention.Cut = map[string]time.Time{"search": noon.Add(-time.Hour), "batch": noon}
	h := New(source, nil)
	for query, want := range map[string]time.Time{"": noon, "namespace=search": noon.Add(-time.Hour), "namespace=payments": {}} {
		if got := list(t, h, query).Ended.CutUntil; !got.Equal(want) {
			t.Errorf("%q: cut until %v, want %v", query, got, want)
		}
	}
}

func TestFacetsKeepTheLargest(t *testing.T) {
	rows := []status.Row{row("zoo", "Pod", "a", "p", nil), row("zoo", "Pod", "b", "p", nil)}
	for i := range 2 * maxFacetValues {
		rows = append(rows, row(fmt.Sprint("team-", i), "Pod", "a", "p", nil))
	}
	if got := list(t, New(sourceOf(rows...), nil), "").Facets["namespace"]; len(got) != maxFacetValues || got[0] != (facetValue{"zoo", 2}) {
		t.Errorf("got %v", got)
	}
}

// Each page comes from a snapshot of its own, in another order, as it does when a client is slow.
func TestPagesAddUpToTheMatches(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(prefix string) string { return fmt.Sprint(prefix, random.IntN(3)) }
	for range 50 {
		var rows []status.Row
		var want []string
		namespace, word := pick("team-"), pick("word-")
		for i := range 100 {
			r := row(pick("team-"), pick("Kind"), pick("app-"), pick("policy-"), func(r *status.Row) {
				r.PolicyKind, r.Message, r.Count = fmt.Sprint("Kind", i), strings.ToUpper(pick("word-")), random.IntN(2)
				r.LastSeen = noon.Add(time.Duration(random.IntN(2)) * time.Second)
				r.Severity = []violation.Severity{violation.Info, violation.Critical}[random.IntN(2)]
			})
			rows = append(rows, r)
			if r.Namespace == namespace && strings.EqualFold(r.Message, word) {
				want = append(want, r.Fingerprint)
			}
		}
		limit := 1 + random.IntN(5)
		query := fmt.Sprintf("namespace=%s&q=%s&sort=%s&limit=%d", namespace, word, orders()[random.IntN(len(orders()))].name, limit)
		var got []string
		for offset := 0; offset <= len(want); offset += limit {
			random.Shuffle(len(rows), func(i, j int) { rows[i], rows[j] = rows[j], rows[i] })
			page := list(t, New(sourceOf(rows...), nil), fmt.Sprint(query, "&offset=", offset))
			if page.Total != len(want) {
				t.Fatalf("%s: the total is %d, want %d", query, page.Total, len(want))
			}
			for _, r := range page.Violations {
				got = append(got, r.Fingerprint)
			}
		}
		slices.Sort(got)
		slices.Sort(want)
		if diff := cmp.Diff(want, got); diff != "" {
			t.Fatalf("%s (-want +got):\n%s", query, diff)
		}
	}
}

func FuzzQuery(f *testing.F) {
	for _, seed := range []string{"", "namespace=&status=firing", "q=%C3%9Cber+pod&sort=count", "offset=2&limit=1", "q=%ff;%", "Stuck=TRUE", "group=route.labels.pager&namespace.labels.env=prod"} {
		f.Add(seed)
	}
	s := newSnapshot(smallCluster().rows, status.Retention{})
	f.Fuzz(func(t *testing.T, raw string) {
		q, err := parseQuery(raw)
		if err != nil {
			return
		}
		page := s.list(q)
		all, _ := s.match(q)
		rest := all[min(q.offset, len(all)):]
		if page.Total != len(all) || !slices.Equal(page.Violations, rest[:min(q.limit, len(rest))]) {
			t.Errorf("%q: the page has %d of %d, and the download %d", raw, len(page.Violations), page.Total, len(all))
		}
	})
}

// BenchmarkLargeCluster asks about 100,000 open violations. "first" copies and
// sorts them; the others find that done.
func BenchmarkLargeCluster(b *testing.B) {
	source := largeCluster()
	run := func(name, target string, take func() *snapshot) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				a := &api{source: source, cache: &cache{current: take()}}
				handle := a.violations
				if strings.Contains(target, ".csv") {
					handle = a.download
				}
				if err := handle(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/api/v1/"+target, nil), viewer{}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
	fresh := func() *snapshot { return newSnapshot(source.Violations(), source.Retention()) }
	latest := fresh()
	shared := func() *snapshot { return latest }
	run("first", "violations?status=firing", fresh)
	run("page", "violations?status=firing&offset=99950", shared)
	run("filter", "violations?status=firing&namespace=team-0042", shared)
	run("search", "violations?status=firing&q=trusted+app-4242", shared)
	run("group", "violations?status=firing&namespace.labels.env=env-1&group=namespace.labels.team", shared)
	run("csv", "violations.csv", shared)
}
