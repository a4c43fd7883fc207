package faults

import (
	"net/http"
	"strings"
	"testing"

	"github.com/violation-exporter/violation-exporter/test/internal/kube"
)

func readsFindings(r kube.Request) bool {
	return strings.HasSuffix(r.Path, "/policyreports") || strings.HasSuffix(r.Path, "/events")
}

func TestAStandbyWritesNothingAndTakesOverWithoutListing(t *testing.T) {
	t.Parallel()
	w, proxy := newWorld(t, shared), shared.Proxy(t)
	leader := w.start()
	standby := w.launch(proxy.Kubeconfig).Ready(w)
	w.breach("stays", "fixed-before", "fixed-during")
	w.refuse("refused-before")
	want := stories{"stays": "new", "fixed-before": "new", "fixed-during": "new", "refused-before": "new"}
	w.expect(want)
	w.fix("fixed-before")
	want["fixed-before"] = "new fixed"
	w.expect(want)
	if writes := proxy.Count(kube.Request.Writes); writes != 0 {
		t.Errorf("the standby made %d writes", writes)
	}

	// Nobody leads for a while, and from now on a list would fail.
	proxy.Fail(func(r kube.Request) int {
		return statusIf(strings.Contains(r.Path, "/leases") || readsFindings(r) && !r.Watch, http.StatusInternalServerError)
	})
	leader.Stop(w)
	w.breach("found-during")
	w.refuse("refused-during")
	w.fix("fixed-during")
	proxy.Fail(func(r kube.Request) int {
		return statusIf(readsFindings(r) && !r.Watch, http.StatusInternalServerError)
	})
	w.awaitMode(standby, "leading")
	want["fixed-during"] = "new fixed"
	w.expect(want.with([]string{"found-during", "refused-during"}, "new"))
	w.onlyFrom(1, "stays", "fixed-before", "refused-before")
	w.onlyFrom(2, "found-during", "refused-during")
}

func TestAStandbyWhoseWatchIsDownReopensNothing(t *testing.T) {
	t.Parallel()
	w, proxy := newWorld(t, shared), shared.Proxy(t)
	leader := w.start()
	w.breach("fixed-unseen")
	standby := w.launch(proxy.Kubeconfig).Ready(w)
	w.expect(stories{"fixed-unseen": "new"})

	proxy.Fail(func(r kube.Request) int { return statusIf(readsFindings(r), http.StatusInternalServerError) })
	proxy.ExpireWatches()
	standby.AwaitMetric(w, 0, "watch_up", "resource", "policyreports.wgpolicyk8s.io")
	w.fix("fixed-unseen")
	want := stories{"fixed-unseen": "new fixed"}
	w.expect(want)
	leader.Stop(w)
	standby.AwaitLog(w, "this takeover will be slower")
	proxy.Heal()
	w.awaitMode(standby, "leading")
	w.expect(want)
}
