package faults

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/violation-exporter/violation-exporter/test/internal/daemon"
	"github.com/violation-exporter/violation-exporter/test/internal/kube"
	"github.com/violation-exporter/violation-exporter/test/internal/proc"
)

const shortWatch = "--watch-timeout=4s"

var watched = []string{"namespaces", "deployments.apps", "events", "policyreports.wgpolicyk8s.io"}

// populate opens violations that would end if an object, a report or an Event
// seemed to be gone, and ends one whose Event remains.
func (w *world) populate() stories {
	w.Helper()
	w.admit("deployed")
	w.breach("deployed", "found", "fixed-meanwhile")
	w.refuse("refused", "admitted")
	want := stories{}.with([]string{"deployed", "found", "fixed-meanwhile", "refused", "admitted"}, "new")
	w.expect(want)
	w.admit("admitted")
	want["admitted"] = "new fixed"
	w.expect(want)
	w.awaitSaved()
	return want
}

// change does what the daemon must catch up on.
func (w *world) change(want stories) {
	w.Helper()
	w.fix("fixed-meanwhile")
	w.breach("found-meanwhile")
	w.refuse("refused-meanwhile")
	want["fixed-meanwhile"], want["found-meanwhile"], want["refused-meanwhile"] = "new fixed", "new", "new"
}

func (w *world) awaitWatches(d *daemon.Daemon, up float64) {
	w.Helper()
	for _, resource := range watched {
		d.AwaitMetric(w, up, "watch_up", "resource", resource)
	}
}

func TestTheAPIServerRestarts(t *testing.T) {
	t.Parallel()
	cluster := startCluster(t)
	// The last starts while the server is down, and the one before loses its Lease.
	worlds := []*world{newWorld(t, cluster).inDirectory(), newWorld(t, cluster), newWorld(t, cluster)}
	var daemons []*daemon.Daemon
	var wants []stories
	for _, w := range worlds {
		daemons, wants = append(daemons, w.start(shortLease)), append(wants, w.populate())
	}
	daemons[2].Stop(t)

	cluster.Stop()
	daemons[2] = worlds[2].launch(cluster.Kubeconfig, shortLease)
	worlds[0].awaitWatches(daemons[0], 0)
	daemons[1].AwaitLog(t, "no longer leading")
	for _, d := range daemons {
		if _, err := proc.Get(d.MetricsURL(t) + "/healthz"); err != nil {
			t.Errorf("an outage would have the Pod restarted: %v", err)
		}
	}
	if mode := worlds[2].mode(daemons[2]); mode != "" {
		t.Errorf("a replica that has listed nothing is %s", mode)
	}
	cluster.Restart(t)
	for i, w := range worlds {
		w.change(wants[i])
	}
	for i, w := range worlds {
		w.awaitWatches(daemons[i], 1)
		w.expect(wants[i])
	}
}

func TestWatchesThatAreGoneAreListedAgain(t *testing.T) {
	t.Parallel()
	w, proxy := newWorld(t, shared), shared.Proxy(t)
	d := w.launch(proxy.Kubeconfig).Ready(w)
	want := w.populate()
	for round := range 3 {
		w.awaitOpenWatches(proxy)
		if round == 1 {
			// What it has not been sent by now, only the list can show.
			proxy.Hang()
			w.change(want)
		}
		proxy.ExpireWatches()
		proxy.Heal()
		for _, resource := range watched {
			w.awaitAbove(d, float64(round+1), "lists_total", "resource", resource)
		}
		w.expect(want)
	}
	if gone := proxy.Count(func(r kube.Request) bool { return r.Status == http.StatusGone }); gone < 3*len(watched) {
		t.Errorf("only %d watches were answered with 410", gone)
	}
	if failures := d.Metric(w, "watch_errors_total"); failures > 0 {
		t.Errorf("a 410 is routine, and %v were counted as errors", failures)
	}
}

// awaitOpenWatches waits until the last request for each resource is a watch that was granted.
func (w *world) awaitOpenWatches(proxy *kube.Proxy) {
	w.Helper()
	proc.Eventually(w, func() error {
		last := map[string]kube.Request{}
		for _, r := range proxy.Requests() {
			if !strings.Contains(r.Path, "/namespaces/") {
				last[r.Path[strings.LastIndex(r.Path, "/")+1:]] = r
			}
		}
		for _, resource := range watched {
			plural, _, _ := strings.Cut(resource, ".")
			if r := last[plural]; !r.Watch || r.Status != http.StatusOK {
				return fmt.Errorf("the last request for %s is %+v", resource, r)
			}
		}
		return nil
	})
}

func TestListsThatFailEndNothing(t *testing.T) {
	t.Parallel()
	for status, cause := range map[int]string{http.StatusInternalServerError: "other", http.StatusTooManyRequests: "other", http.StatusForbidden: "forbidden"} {
		t.Run(fmt.Sprint(status), func(t *testing.T) {
			t.Parallel()
			w, proxy := newWorld(t, shared).inDirectory(), shared.Proxy(t)
			d := w.launch(proxy.Kubeconfig).Ready(w)
			want := w.populate()
			w.awaitOpenWatches(proxy)
			proxy.Fail(func(kube.Request) int { return status })
			proxy.ExpireWatches()
			for _, resource := range watched {
				w.awaitAbove(d, 0, "watch_errors_total", "resource", resource, "cause", cause)
			}
			w.awaitWatches(d, 0)
			w.change(want)
			proxy.Heal()
			w.awaitWatches(d, 1)
			w.expect(want)
			if lines := strings.Count(d.Stderr(), "resource=events error="); lines != 1 {
				t.Errorf("the log has the fault of one watch %d times", lines)
			}
		})
	}
}

func TestAStallShowsInMetricsAndExpiresNothing(t *testing.T) {
	t.Parallel()
	w, proxy := newWorld(t, shared).inDirectory(), shared.Proxy(t)
	d := w.launch(proxy.Kubeconfig, shortWatch).Ready(w)
	want := w.populate()

	proxy.Hang()
	hung := time.Now()
	w.change(want)
	w.awaitWatches(d, 0)
	usual := w.config()
	d.SetConfig(w, strings.Replace(usual, "lifecycle: {", "lifecycle: {expire_denials_after: 1s, ", 1))
	d.AwaitMetric(w, 1, "config_reloads_total", "result", "success")
	for _, resource := range watched {
		// The second stall is that of a list, and takes longer than the expiry.
		w.awaitAbove(d, d.Metric(w, "watch_errors_total", "resource", resource, "cause", "stalled"), "watch_errors_total", "resource", resource, "cause", "stalled")
		if contact := d.Metric(w, "watch_last_contact_timestamp_seconds", "resource", resource); contact == 0 || contact > float64(hung.Unix()+2) {
			t.Errorf("the last contact about %s is %v, and the stall began at %d", resource, contact, hung.Unix())
		}
	}
	d.SetConfig(w, usual)
	d.AwaitMetric(w, 2, "config_reloads_total", "result", "success")
	proxy.Heal()
	w.awaitWatches(d, 1)
	w.expect(want)
}

func TestAHangThatCostsTheLeaseIsRiddenOut(t *testing.T) {
	t.Parallel()
	w, proxy := newWorld(t, shared), shared.Proxy(t)
	d := w.launch(proxy.Kubeconfig, shortWatch, shortLease).Ready(w)
	want := w.populate()
	proxy.Hang()
	w.change(want)
	d.AwaitMetric(w, 0, "leader")
	proxy.Heal()
	w.expect(want)

	proxy.Hang()
	w.stopUnsaved(d)
}

func TestRefusedCredentialsAreNamed(t *testing.T) {
	t.Parallel()
	w := newWorld(t, shared)
	d := w.launch(shared.KubeconfigFor(t, "wrong"))
	d.AwaitLog(w, "the API server refuses the credentials")
	if mode := w.mode(d); mode != "" {
		t.Errorf("a replica that can read nothing is %s", mode)
	}
	d.Stop(w)
}
