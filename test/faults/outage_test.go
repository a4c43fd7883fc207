package faults

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"testing"

	"github.com/violation-exporter/violation-exporter/test/internal/amtest"
	"github.com/violation-exporter/violation-exporter/test/internal/daemon"
)

// A stop waits this long for a receiver that hangs.
const shortShutdown = "--shutdown-timeout=4s"

func TestAnOutageAcrossARestartLosesNothingAndDelaysNoOther(t *testing.T) {
	t.Parallel()
	for name, f := range map[string]fault{"down": down, "hung": hung, "429": http.StatusTooManyRequests, "500": http.StatusInternalServerError} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			outage(newWorld(t, shared), f)
		})
	}
}

// outage has two receivers of each kind, and breaks one of them.
func outage(w *world, f fault) {
	broken, sound := map[string]receiver{}, map[string]receiver{}
	for kind, start := range kindsOfReceiver {
		broken["broken-"+kind], sound[kind] = start(w), start(w)
		w.receivers["broken-"+kind], w.receivers[kind] = broken["broken-"+kind].settings, sound[kind].settings
	}
	want := stories{}
	hear := func(receivers map[string]receiver) {
		w.Helper()
		for name, r := range receivers {
			w.awaitStories(name, r, want)
		}
	}
	step := func(act func(...string), story string, names ...string) {
		w.Helper()
		act(names...)
		want.with(names, story)
		hear(sound)
	}

	first := w.start(shortShutdown)
	step(w.breach, "new", "ends-during", "ends-after")
	hear(broken)
	first.AwaitMetric(w, 0, "backlog")
	for _, r := range broken {
		r.set(f)
	}
	step(w.breach, "new", "within-first", "spans-restart", "stays", "twice")
	step(w.fix, "new fixed", "ends-during", "within-first", "twice")
	step(w.breach, "new fixed new", "twice")
	first.Stop(w)

	second := w.start(shortShutdown)
	step(w.breach, "new", "within-second")
	step(w.fix, "new fixed", "spans-restart", "within-second")
	step(w.fix, "new fixed new fixed", "twice")
	for name := range broken {
		w.awaitAbove(second, 0, "backlog", "receiver", name)
		w.awaitAbove(second, 0, "backlog_age_seconds", "receiver", name)
		if f != hung {
			second.AwaitMetric(w, 0, "receiver_up", "receiver", name)
		}
	}
	for _, r := range broken {
		r.set(healthy)
	}
	hear(broken)
	step(w.fix, "new fixed", "ends-after")
	second.AwaitMetric(w, 0, "backlog")
	second.Stop(w)
	hear(broken)
	hear(sound)
}

func TestABacklogGrowsWithViolationsAndOnlyToItsLimit(t *testing.T) {
	t.Parallel()
	const limit, episodes = 20, 60
	w := newWorld(t, shared).inDirectory()
	w.settings += fmt.Sprintf("\nlimits: {undelivered_endings: %d}", limit)
	broken := map[string]receiver{}
	for kind, start := range kindsOfReceiver {
		broken[kind] = start(w)
		broken[kind].set(hung)
		w.receivers[kind] = broken[kind].settings
	}
	d := w.start()
	w.refuse("retried")
	w.hook.await(w, "retried", "new")
	goroutines := d.Metric(w, "go_goroutines")

	for range 200 {
		w.refuse("retried")
	}
	// In rounds, since the limit also counts the endings that the hook has yet to take.
	want := stories{"retried": "new"}
	for round := range episodes / 10 {
		names := numbered(fmt.Sprint("brief", round), 10)
		w.breach(names...)
		w.hook.await(w, names[len(names)-1], "new")
		w.fix(names...)
		w.hook.await(w, names[len(names)-1], "fixed")
		want.with(names, "new fixed")
	}
	w.expect(want)
	for kind := range broken {
		// Each ending that waits has its beginning before it.
		if backlog := d.Metric(w, "backlog", "receiver", kind); backlog < 1 || backlog > 2*limit+1 {
			t.Errorf("%s has a backlog of %v", kind, backlog)
		}
	}
	d.AwaitMetric(w, episodes+1-limit, "limit_hits_total", "limit", "undelivered_endings")
	if now := d.Metric(w, "go_goroutines"); now > goroutines+40 {
		t.Errorf("the goroutines went from %v to %v", goroutines, now)
	}
}

func TestAStdoutThatNobodyReadsDelaysNeitherOthersNorAStop(t *testing.T) {
	t.Parallel()
	w := newWorld(t, shared).inDirectory()
	w.receivers["log"] = "stdout: {}"
	unread, pipe, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer unread.Close()
	first := daemon.Start(t, daemon.Options{Kubeconfig: shared.Kubeconfig, Config: w.config(), Args: append(w.state, shortShutdown), Stdout: pipe}).Ready(t)
	pipe.Close()
	// These are more than a pipe holds.
	names := numbered("found", 120)
	w.breach(names...)
	w.expect(stories{}.with(names, "new"))
	w.fix(names...)
	want := stories{}.with(names, "new fixed")
	w.expect(want)
	w.awaitAbove(first, 0, "backlog", "receiver", "log")
	first.Stop(t)
	before, err := io.ReadAll(unread)
	if err != nil {
		t.Fatal(err)
	}

	second := w.start()
	second.Await(t, func() error {
		var heard []arrival
		for _, record := range append(daemon.ParseRecords(t, string(before)), second.Records(t)...) {
			heard = append(heard, arrival{Record: record})
		}
		return want.compare(distinct(heard))
	})
	w.expect(want)
}

func TestARestartedAlertmanagerGetsItsAlertsBack(t *testing.T) {
	t.Parallel()
	w, alertmanager := newWorld(t, shared), amtest.Start(t)
	w.receivers["pager"] = fmt.Sprintf("alertmanager: {urls: [%q], refresh_interval: 1s}", alertmanager.URL)
	w.start()
	w.breach("stays", "fixed-meanwhile")
	before := w.awaitAlerts(alertmanager, "stays", "fixed-meanwhile")
	alertmanager.Restart(t)
	if after := w.awaitAlerts(alertmanager, "stays", "fixed-meanwhile"); !after["stays"].StartsAt.Equal(before["stays"].StartsAt) {
		t.Errorf("the alert began at %v, and now at %v", before["stays"].StartsAt, after["stays"].StartsAt)
	}

	alertmanager.Stop()
	w.fix("fixed-meanwhile")
	w.breach("found-meanwhile")
	w.expect(stories{"stays": "new", "fixed-meanwhile": "new fixed", "found-meanwhile": "new"})
	alertmanager.Restart(t)
	w.awaitAlerts(alertmanager, "stays", "found-meanwhile")
}
