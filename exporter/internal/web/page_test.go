package web

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/go-rod/rod/lib/input"

	"github.com/violation-exporter/violation-exporter/exporter/internal/status"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
	"github.com/violation-exporter/violation-exporter/test/browser"
)

const (
	workloads = ".violation .workload strong"
	matches   = ".results > strong"
	searchBox = "document.querySelector('input[type=search]')"
)

// TestPage shows the page states that no recording has. test/browser shows it real data.
func TestPage(t *testing.T) {
	b := browser.Start(t)
	for _, test := range []struct {
		name string
		run  func(*testing.T, *browser.Browser)
	}{
		{"list", testList}, {"links", testLinks}, {"keyboard", testKeyboard}, {"detail", testDetail},
		{"routes", testRoutes}, {"health", testHealth}, {"hostile", testHostileText}, {"empty", testEmpty},
		{"standby", testStandby}, {"outage", testOutage}, {"large", testLargeCluster}, {"dry run", testDryRun},
		{"labels", testLabels}, {"ended", testEnded}, {"refresh", testRefreshKeepsFocus}, {"download", testDownload}, {"login", testLogin},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(t, b) })
	}
}

func serve(t *testing.T, h http.Handler) string {
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	return server.URL + "/"
}

// serveUnreliably serves the small cluster, and hangs up on each request while down is set.
func serveUnreliably(t *testing.T) (url string, down *atomic.Bool) {
	down = &atomic.Bool{}
	h := New(smallCluster(), nil)
	return serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if down.Load() {
			panic(http.ErrAbortHandler)
		}
		h.ServeHTTP(w, r)
	})), down
}

func testList(t *testing.T, b *browser.Browser) {
	p := b.Open(t, serve(t, New(smallCluster(), nil)))
	p.Shows(workloads, "acme:reader", "checkout", "report", "debug", "index")
	p.Shows(".group", "(cluster-scoped)", "payments Team=payments env=prod", "search Team=discovery env=staging")
	p.Shows(".tile .figure", "5", "2", "1", "1")
	p.Until("document.title", "Violations · prod-eu · violation-exporter")
	p.Fits("list")

	p.Shows(".chart .key", "5 open", "2 blocked", "1 stuck")
	p.Point(".chart svg", "")
	p.Shows(".chart .key", "2 open", "1 blocked", "0 stuck")

	p.Click(".tile", "Blocked")
	p.Shows(workloads, "checkout", "debug")
	p.Click(".group a", "search")
	p.Shows(workloads, "debug")
	p.Click(".chip", "blocked")
	p.Shows(workloads, "debug", "index")
	p.Until("document.querySelector('.download').search", "?namespace=search&status=firing")
	p.Click(".tile", "Ended")
	p.Shows(workloads, "api")
	p.Shows(".violation .standing", "fixed")
	p.Shows(".violation .badge", "was blocked", "warn")
}

// A proxy may serve the page under any path.
func testLinks(t *testing.T, b *browser.Browser) {
	url := serve(t, http.StripPrefix("/proxy", New(smallCluster(), nil))) + "proxy/"
	p := b.Open(t, url+"#/violations?q=memory&namespace=payments&status=all&sort=severity")
	p.Shows(workloads, "report", "api")
	p.Until(searchBox+".value", "memory")
	p.Until("[...document.querySelectorAll('select')].map((s) => s.selectedOptions[0].text)", "All,Default,Severity")
	p.Shows(".picker.chosen", "Namespace (1)")

	p.Click(".violation .workload", "api")
	p.Shows("h1", "Deployment/api broke memory-limit")
	shared := p.Eval("location.href")
	p.Eval("history.back()")
	p.Shows(workloads, "report", "api")
	b.Open(t, shared).Shows("h1", "Deployment/api broke memory-limit")

	p.Go(url + "#/violations?namespace=")
	p.Shows(workloads, "acme:reader")
	for fragment, want := range map[string]string{
		"#/violations?q=zebra":      "No violation matches",
		"#/violations?offset=50":    "Nothing on this page",
		"#/violations?severity=big": `"big" is not one of info, warning, critical`,
		"#/violations/0123":         "This violation is not here",
		"#/nowhere":                 "No such page",
	} {
		p.Go(url + fragment)
		p.Mentions(".empty", want)
	}
}

func testKeyboard(t *testing.T, b *browser.Browser) {
	p := b.Open(t, serve(t, New(smallCluster(), nil)))
	p.Shows(matches, "5 violations")
	p.Type("/registry ")
	p.Shows(workloads, "checkout", "debug")
	// Drawing the results must leave the cursor, and the space before it, alone.
	p.Type("payments/check")
	p.Shows(workloads, "checkout")
	p.Until("location.hash", "#/violations?q=registry+payments%2Fcheck")
	p.Press(input.Escape)
	p.Shows(matches, "5 violations")

	p.Press(input.Tab, input.Tab, input.Tab, input.Tab, input.Enter)
	p.Shows(".choices label", "(cluster-scoped) 1", "payments 2", "search 2")
	p.Press(input.Tab, input.Tab, input.Tab, input.Space)
	p.Shows(workloads, "debug", "index")
	p.Until("location.hash + ' ' + document.activeElement.name", "#/violations?namespace=search namespace")
	p.Press(input.Escape)
	p.Shows(".choices, .picker:focus", "Namespace (1)")

	for range 20 {
		p.Press(input.Tab)
		if len(p.Texts(".violation :focus-visible")) > 0 {
			break
		}
	}
	p.Press(input.Enter)
	p.Shows("h1", "Pod/debug breaks trusted-registry")
	p.Press(input.Tab)
	p.Shows(".crumbs :focus", "Violations")
}

func testDetail(t *testing.T, b *browser.Browser) {
	p := b.Open(t, serve(t, New(smallCluster(), nil))+"#/violations/"+checkout().Fingerprint)
	p.Shows("h1", "Deployment/checkout breaks trusted-registry")
	p.Shows(".quote", checkout().Message)
	p.Shows(".command", "kubectl -n payments describe deployment/checkout", "kubectl -n payments get events --field-selector reason=FailedCreate")
	p.Shows(".deliveries tbody tr",
		"payments #payments delivered It has heard the latest change. new, 1 h ago",
		"archive failed connection refused nothing yet",
		"pager muted muted until Monday nothing yet",
		"tickets waiting not yet open for 1d nothing yet")
	p.Shows(".step > div",
		"route matches everything",
		`system namespace=~"kube-.*" but it is “payments”`,
		`route.routes[1] namespace.labels.team="payments" → payments`)
	p.Shows(".evidence tbody tr", "Pod/checkout-7d9f8-x2x4v Refused at admission deny live just now")
	p.Mentions("dd", "and 13 more")
	p.Until("document.querySelector('a[target]').href", "https://runbooks.example.com/registry")
	p.Fits("detail")

	p.Click(".step a", "system")
	p.Shows(".target .branch a", "system")
}

func testRoutes(t *testing.T, b *browser.Browser) {
	const names = ".branch a"
	p := b.Open(t, serve(t, New(smallCluster(), nil))+"#/routes")
	p.Shows(".routes td.receiver, .routes td.number", "platform", "3", "2", "dropped", "0", "", "payments", "2", "")
	p.Fits("routes")
	p.Click(".routes .number a", "3")
	p.Shows(workloads, "acme:reader", "debug", "index")
	p.Eval("history.back()")
	p.Click(".routes .below a", "2")
	p.Shows(workloads, "checkout", "report")
	p.Eval("history.back()")
	p.Click(".toggle", "")
	p.Shows(names, "route")
	p.Press(input.Enter)
	p.Shows(names, "route", "system", "route.routes[1]")
	p.Click(".check", "Only routes")
	p.Shows(names, "route", "route.routes[1]")
	p.Click(".check", "Only routes")
	p.Shows(matches, "3 routes")
	p.Type("/KUBE")
	p.Shows(names, "route", "system")
}

func testHealth(t *testing.T, b *browser.Browser) {
	source := smallCluster()
	source.overview.ConfigError, source.overview.StateError = `config.yaml:7:5: unknown key "recevier"`, "disk full"
	source.overview.Notices = []status.Notice{{Text: "Reports of Trivy are passed over.", Cure: "Name it in sources.reports.producers."}}
	archive := &source.overview.Receivers[1]
	archive.Rejected, archive.GivenUp = 1, 4
	archive.Waiting = []status.Pending{{
		Fingerprint: checkout().Fingerprint, Identity: checkout().Identity, Reason: violation.New, Since: archive.OldestSince, Why: "It was rejected.",
	}}
	source.overview.Receivers = append(source.overview.Receivers, status.Receiver{Name: "pager", Sink: "alertmanager", Healthy: true, Replicas: []status.Replica{
		{Address: "am-0:9093", Healthy: true, LastSuccess: noon}, {Address: "am-1:9093", Error: "no route to host"},
	}})
	p := b.Open(t, serve(t, New(source, nil)))
	p.Click(".tabs a", "Health 3 problems")
	p.Shows(".receivers tbody tr",
		"archive connection refused kafka failing 3 1 rejected oldest: 5 min ago 0 4 never",
		"pager am-0:9093 healthy, last success just now am-1:9093 failing no route to host alertmanager degraded 0 0 0 never",
		"payments slack healthy 0 1,200 0 1 min ago")
	p.Shows("table.waiting tbody tr, table.waiting + p",
		"Deployment/checkout: trusted-registry payments archive new It was rejected. 5 min ago", "archive has 2 more, which are newer.")
	p.Shows(".gaps tbody td", "Reports of Trivy are passed over.", "Name it in sources.reports.producers.")
	p.Shows(".sources tbody tr", "policyreports.wgpolicyk8s.io cannot list policyreports forbidden never", "events watching just now")
	p.Shows(".notice .error", source.overview.ConfigError, source.overview.StateError)
	p.Fits("health")
}

func testHostileText(t *testing.T, b *browser.Browser) {
	const markup = `"'><img src=x onerror=alert(1)><script>alert(2)</script>&amp;#?=%`
	text, shown := markup+"\u202e\x1b"+strings.Repeat("w", 200), markup+`\u202e\u001b`+strings.Repeat("w", 200)
	texts, ref := []string{text}, violation.Ref{Kind: text, Name: text}
	source := sourceOf(row(text, "Pod", text, text, func(r *status.Row) {
		r.Engine, r.PolicyKind, r.Rule, r.Message = text, text, text, text
		r.BasisText = text
		r.Routing = &status.Routing{NamespaceLabels: map[string]string{text: text}, RouteLabels: map[string]string{text: text}}
	}))
	source.overview.Cluster, source.overview.ConfigError = text, text
	source.overview.Receivers = []status.Receiver{{Name: text, Sink: "slack", Error: text}}
	source.overview.Sources = []status.Source{{Resource: text, State: "failing", Error: text}}
	source.routes = status.Route{ID: "route", Name: text, Matchers: texts, Receiver: text}
	source.detail = status.Detail{
		Cluster: text, Messages: texts, Users: texts, Objects: []violation.Ref{ref}, Runbook: "javascript:alert(3)//https://",
		Evidence:   []status.Evidence{{Kind: "finding", Object: ref, Action: violation.Warn, Verdict: "live"}},
		Deliveries: []status.Delivery{{Receiver: text, Target: text, State: status.Failed, Why: text}},
		Path:       status.Step{Route: "route", Name: text, RefusedBy: text, Value: text},
	}
	p := b.Open(t, serve(t, New(source, nil)))
	check := func(view, selector string) {
		t.Helper()
		p.Shows(selector, shown)
		p.Until(`document.body.querySelectorAll('script, img:not(.brand > img), [onerror], a[href^=javascript]').length`, "0")
		p.Until(`/[\u202e\x1b]/.test(document.documentElement.textContent)`, "false")
		p.Fits("hostile-" + view)
	}
	p.Click(".picker", "Labels")
	check("list", ".message")
	p.Click(".group a", "")
	p.Shows(".chip", "namespace: "+shown+" ×")
	p.Shows(matches, "1 violation")
	p.Click(".violation .policy a", "")
	check("detail", ".quote")
	p.Shows(".command")
	p.Click(".tabs a", "Routes")
	check("routes", ".branch .matcher")
	p.Click(".tabs a", "Health")
	check("health", ".receivers .error")
}

func testEmpty(t *testing.T, b *browser.Browser) {
	source := sourceOf()
	url := serve(t, New(source, nil))
	p := b.Open(t, url)
	p.Shows(".empty", "No open violations No engine reports a workload that breaks a policy.")
	p.Shows(".download, .pager, .notice")
	p.Fits("empty")

	// An empty list is no good news while a source cannot be read, or is still being read.
	source.change(func() { source.overview.Sources = []status.Source{{Resource: "events", State: "forbidden"}} })
	p.Go(url + "#/violations")
	p.Mentions(".empty", "violations may be missing")
	source.change(func() { source.overview.Mode = "starting" })
	p.Go(url + "#/")
	p.Shows(".empty h2", "No violations so far")
	p.Mentions(".notice", "the list may be incomplete")
}

func testStandby(t *testing.T, b *browser.Browser) {
	source := smallCluster()
	source.overview.Mode, source.overview.Leader = "standby", "exporter-6c9f-abcde"
	p := b.Open(t, serve(t, New(source, nil)))
	p.Shows(".empty .command", "kubectl port-forward pod/exporter-6c9f-abcde 8081")
	p.Shows(".tile, .notice")
	p.Fits("standby")
	p.Click(".tabs a", "Routes")
	p.Mentions(".notice", "Pod exporter-6c9f-abcde leads")
	p.Click(".tabs a", "Violations")
	p.Shows(".empty h2", "This replica is standing by")

	// Nobody touches the page: its own timer must find that the replica has taken over.
	source.change(func() { source.overview.Mode = "leading" })
	p.Shows(matches, "5 violations")
}

func testDryRun(t *testing.T, b *browser.Browser) {
	source := smallCluster()
	source.overview.DryRun = true
	p := b.Open(t, serve(t, New(source, nil)))
	p.Mentions(".notice", "Dry run.")
	p.Click(".tabs a", "Health")
	p.Mentions("main", "not contacted")
}

func testOutage(t *testing.T, b *browser.Browser) {
	url, down := serveUnreliably(t)
	p := b.Open(t, url)
	p.Shows(matches, "5 violations")
	p.Click("button", "Pause updates")
	p.Shows(".mode .state", "paused")
	down.Store(true)
	p.Click("button", "Resume updates")
	p.Mentions(".notice", "What you see is from Jan 2, 12:00:00 UTC.")
	p.Shows(".mode .state", "unreachable")
	p.Shows(matches, "5 violations")
	// With the timer stopped, only the button can end the notice.
	p.Click("button", "Pause updates")

	// The open violations must not stand under the address of the ended ones.
	p.Click(".tile", "Ended")
	p.Shows("main h2", "This view could not be loaded")
	p.Until("document.querySelector('.notice').innerText.includes('What you see')", "false")
	down.Store(false)
	p.Click("button", "Try again")
	p.Shows(".notice")
	p.Shows(workloads, "api")
}
