package web

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-rod/rod/lib/input"

	"github.com/violation-exporter/violation-exporter/exporter/internal/status"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
	"github.com/violation-exporter/violation-exporter/test/browser"
)

func testLabels(t *testing.T, b *browser.Browser) {
	url := serve(t, New(smallCluster(), nil))
	p := b.Open(t, url)

	// Which production rollouts are stuck?
	p.Click(".tile", "Stuck")
	p.Shows(workloads, "checkout")
	p.Click(".group .tag", "env=prod")
	p.Until("location.hash", "#/violations?stuck=true&namespace.labels.env=prod")
	p.Shows(workloads, "checkout")

	p.Shows(".picker.chosen", "Labels (1)", "Effect (1)")

	// A filter takes several values.
	p.Click(".chip", "stuck")
	p.Shows(workloads, "checkout", "report")
	p.Click(".picker", "Labels")
	p.Click(".choices label", "staging 2")
	p.Shows(workloads, "checkout", "report", "debug", "index")
	p.Shows(".chips .chip", "namespace label env: prod, staging ×")
	p.Fits("labels")
	p.Click(".choices label", "prod 2")
	p.Shows(workloads, "debug", "index")

	// Which teams would this policy block?
	p.Go(url + "#/violations?policy=trusted-registry")
	p.Shows(workloads, "checkout", "debug")
	p.Eval("document.querySelector('select[name=group]').focus()")
	p.Type("namespace label T")
	p.Shows(".breakdown a", "discovery 1", "payments 1")
	p.Shows(".group", "Team: discovery", "Team: payments")
	p.Click(".picker", "Labels")
	p.Fits("grouped")
	p.Click(".breakdown a", "payments")
	p.Shows(workloads, "checkout")

	p.Go(url + "#/violations")
	p.Shows(matches, "5 violations")
	p.Click(".picker", "Effect")
	p.Click("fieldset:has([name=enforced]) label", "true")
	p.Shows(".violation .badge", "enforced", "audit")
}

func testEnded(t *testing.T, b *browser.Browser) {
	ended := func(name string, before time.Duration) status.Row {
		return row("payments", "Deployment", name, "memory-limit", func(r *status.Row) {
			r.Status, r.Reason, r.ResolvedAt, r.LastSeen = violation.Resolved, violation.Fixed, noon.Add(-before), noon.Add(-5*time.Hour)
			r.BasisText = "A complete audit no longer lists it."
		})
	}
	source := sourceOf(ended("api", 3*time.Hour), ended("worker", 10*time.Minute), checkout())
	source.detail.Path = status.Step{Route: "route", Matched: true, Final: true, Receiver: "platform"}
	source.detail.Deliveries = []status.Delivery{
		{State: status.Dropped, Route: "trial", Why: "The route trial dropped it."},
		{Receiver: "tickets", State: status.Failed, GivenUp: true, Why: "The receiver answered 400."},
	}
	source.retention.Cut = map[string]time.Time{"search": noon.Add(-time.Hour)}
	url := serve(t, New(source, nil))
	p := b.Open(t, url)
	p.Click(".tile", "Ended 2 or more, in the last 24 hours")
	p.Shows(workloads, "worker", "api")
	p.Mentions(".window", "Some that ended up to Jan 2, 11:00:00 UTC may be missing")
	p.Fits("ended")
	p.Look("light", 375, 800)
	p.Shows(".violation .seen", "ended 10 min ago", "ended 3 h ago")

	p.Go(url + "#/violations?status=resolved&namespace=payments&q=worker")
	p.Shows(workloads, "worker")
	p.Shows(".cut")
	p.Click(".chips a", "Clear all")
	p.Until("location.hash", "#/violations?status=resolved")
	p.Click(".violation .workload", "api")
	p.Shows(".basis", "Why it ended: A complete audit no longer lists it.")
	p.Mentions(".card p", "This is the path that it would take now")
	p.Fits("ended-detail")
	p.Shows(".deliveries tbody tr", "nobody dropped The route trial dropped it. nothing", "tickets given up The receiver answered 400. nothing")
	address := p.Eval("location.href")
	p.Click(".crumbs a", "Violations")
	p.Shows(workloads, "worker", "api")

	// Someone who comes from a message has seen no list yet.
	p = b.Open(t, address)
	p.Click(".crumbs a", "payments")
	p.Until("location.hash", "#/violations?namespace=payments&status=resolved")
}

func testRefreshKeepsFocus(t *testing.T, b *browser.Browser) {
	source := smallCluster()
	var current atomic.Value
	current.Store(New(source, nil))
	p := b.Open(t, serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		current.Load().(http.Handler).ServeHTTP(w, r)
	}))+"#/violations?sort=count")
	p.Shows(workloads, "checkout", "debug", "acme:reader", "report", "index")
	p.Eval("[...document.querySelectorAll('.violation .policy a:first-child')].at(-1).focus()")

	// One row goes, one comes, and the one with the focus moves to the top. A new handler has no snapshot yet.
	source.change(func() {
		source.rows[0] = row("batch", "Job", "import", "owner", nil)
		source.rows[2].Count = 100
	})
	current.Store(New(source, nil))
	p.Eval("dispatchEvent(new Event('adjust'))")
	p.Shows(workloads, "index", "checkout", "acme:reader", "import", "report")
	p.Press(input.Enter)
	p.Shows("h1", "StatefulSet/index breaks pod-hygiene")
}

func testDownload(t *testing.T, b *browser.Browser) {
	url, down := serveUnreliably(t)
	p := b.Open(t, url+"#/violations?stuck=true")
	p.Shows(workloads, "checkout")
	down.Store(true)
	p.Click(".download", "")
	p.Mentions(".results .error", "The download failed")
	p.Shows(workloads, "checkout")

	down.Store(false)
	file := p.Download(".download", "violations.csv")
	if !strings.HasPrefix(file, byteOrderMark+"cluster,") || strings.Count(file, "\n") != 2 || !strings.Contains(file, ",checkout,") {
		t.Errorf("the file holds %q", file)
	}
	p.Shows(".results .error")
}

func testLogin(t *testing.T, b *browser.Browser) {
	h, _ := sharedPage(smallCluster())
	url := serve(t, h)
	p := b.Open(t, url+"#/violations/"+checkout().Fingerprint)
	p.Click(".login input", "")
	p.Type("stale")
	p.Press(input.Enter)
	p.Mentions(".login .error", "does not accept this token")
	p.Fits("login")

	// The link that was opened is still the one that shows.
	p.Click(".login input", "")
	p.Type(" payments ")
	p.Press(input.Enter)
	p.Shows("h1", "Deployment/checkout breaks trusted-registry")
	p.Shows(".step > div", "route", "route.routes[1] → payments")
	p.Shows(".tabs a", "Violations")
	p.Fits("tenant-detail")
	p.Click(".crumbs a", "Violations")
	p.Shows(".tile .figure", "2", "1", "1", "1")
	p.Fits("tenant-list")
	if file := p.Download(".download", "violations.csv"); strings.Count(file, "\n") != 3 {
		t.Errorf("the file holds %q", file)
	}
	for _, fragment := range []string{"#/health", "#/violations?namespace=search", "#/routes"} {
		p.Go(url + fragment)
		p.Shows(".empty h2", "You may not see this")
	}
	p.Click("footer button", "Sign out")
	p.Shows("main h1", "Sign in")
	p.Until("sessionStorage.length", "0")
}

func testLargeCluster(t *testing.T, b *browser.Browser) {
	p := b.Open(t, serve(t, New(largeCluster(), nil)))
	small := func() {
		t.Helper()
		p.Until("document.querySelectorAll('*').length < 2000", "true")
	}
	const atPager = "document.querySelector('.pager')?.getBoundingClientRect().top < innerHeight + 100 && scrollY > 0"
	p.Shows(".pager span", "1–50 of 100,000")
	p.Fits("large")
	small()
	p.Click(".pager a", "Last")
	p.Shows(".pager span", "99,951–100,000 of 100,000")
	// The new page shows from its first row, and Enter turns it again.
	p.Until("Math.round(document.querySelector('.results').getBoundingClientRect().top)", "0")
	p.Shows(".turner :focus", "‹ Previous")
	p.Press(input.Enter)
	p.Shows(".pager span", "99,901–99,950 of 100,000")
	p.Shows(".turner :focus", "‹ Previous")
	p.Click(".pager a", "Next")
	p.Shows(".pager span", "99,951–100,000 of 100,000")
	p.Eval("history.back()")
	p.Shows(".pager :focus", "Next")
	p.Until(atPager, "true")
	p.Eval("history.forward()")
	p.Shows(".pager span", "99,951–100,000 of 100,000")

	// Back from a violation, the list is where it was left.
	p.Click(".violation .workload", "app-99999")
	p.Shows(".path summary", "4,999 routes did not match")
	small()
	p.Eval("history.back()")
	p.Until(atPager, "true")
	p.Shows(".violation:has(:focus) .workload strong", "app-99999")
	p.Press(input.Enter)
	p.Click(".crumbs a", "Violations")
	p.Shows(".violation:has(:focus) .workload strong", "app-99999")

	p.Type("/app-99999")
	p.Shows(workloads, "app-99999")
	p.Click(".violation .policy a", "")
	p.Click(".path summary", "")
	p.Until("document.querySelectorAll('details .step').length", "4999")
	p.Click(".path summary", "")
	small()
	p.Click(".step a", "route.routes[4999]")
	p.Shows(".target .branch a", "route.routes[4999]")
	p.Shows(matches, "5,001 routes")
	small()
}
