package browser_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/violation-exporter/violation-exporter/test/browser"
	"github.com/violation-exporter/violation-exporter/test/internal/daemon"
	"github.com/violation-exporter/violation-exporter/test/internal/kube"
	"github.com/violation-exporter/violation-exporter/test/internal/proc"
	"github.com/violation-exporter/violation-exporter/test/internal/recording"
)

// TestLive looks at two replicas on a real API server, while their receiver is failing.
func TestLive(t *testing.T) {
	const secret = "hook-s3cr3t"
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusBadGateway)
	}))
	t.Cleanup(receiver.Close)
	cluster := kube.Start(t)
	cluster.Namespace(t, "exporter", nil)
	recording.Read(t, "gatekeeper-own-namespace").Player(t, cluster).Hurried().Timeline(t)
	start := func(identity string) *daemon.Daemon {
		return daemon.Start(t, daemon.Options{
			Kubeconfig: cluster.Kubeconfig,
			Config:     "cluster: live\nroute: {receiver: tickets}\nreceivers:\n  - {name: tickets, webhook: {url: '" + receiver.URL + "/" + secret + "'}}\n",
			Args:       []string{"--state-namespace", "exporter", "--identity", identity},
		}).Ready(t)
	}
	leader := start("first").UIURL(t) + "/"
	standby := start("second").UIURL(t) + "/"

	b := browser.Start(t)
	b.Open(t, standby).Shows(".empty .command", "kubectl port-forward pod/first 8081")

	p := b.Open(t, leader+"#/violations?stuck=true")
	p.Click(".violation .workload", "checkout")
	p.Shows(".deliveries .state", "failed")
	p.Mentions(".deliveries td", "502")
	p.Fits("live-detail")
	detail := p.Eval("location.hash.slice(2)")

	p.Click(".tabs a", "Health 1 problem")
	p.Mentions(".receivers .error", "502")
	p.Mentions(".sources tbody tr", "events watching")
	p.Fits("live-health")

	for _, path := range []string{detail, "overview", "routes"} {
		if body, err := proc.Get(leader + "api/v1/" + path); err != nil || strings.Contains(string(body), secret) {
			t.Errorf("%s must answer, and without the webhook's path: %v\n%s", path, err, body)
		}
	}
}
