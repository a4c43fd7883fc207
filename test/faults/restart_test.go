package faults

import (
	"bytes"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/violation-exporter/violation-exporter/test/internal/daemon"
	"github.com/violation-exporter/violation-exporter/test/internal/kube"
)

func TestARestartRepeatsNothingAndTellsWhatItMissed(t *testing.T) {
	inEachStore(t, func(w *world) {
		first := w.start()
		w.breach("stays", "fixed-before", "fixed-meanwhile", "fixed-after", "comes-back")
		w.refuse("refused", "admitted-meanwhile")
		want := stories{}.with([]string{"stays", "fixed-before", "fixed-meanwhile", "fixed-after", "comes-back", "refused", "admitted-meanwhile"}, "new")
		w.expect(want)
		w.fix("fixed-before", "comes-back")
		w.expect(want.with([]string{"fixed-before", "comes-back"}, "new fixed"))
		first.Stop(w)

		w.fix("fixed-meanwhile")
		w.breach("found-meanwhile", "comes-back")
		w.refuse("refused-meanwhile", "came-and-went")
		w.admit("admitted-meanwhile", "came-and-went")
		second := w.start()
		want.with([]string{"fixed-meanwhile", "admitted-meanwhile", "came-and-went"}, "new fixed")
		want.with([]string{"found-meanwhile", "refused-meanwhile"}, "new")
		want["comes-back"] = "new fixed new"
		w.expect(want)
		second.Stop(w)

		w.start()
		w.fix("fixed-after")
		want["fixed-after"] = "new fixed"
		w.expect(want)
	})
}

func TestASlackThreadGoesOnAfterARestart(t *testing.T) {
	inEachStore(t, func(w *world) {
		slack := slackReceiver(w)
		// Only the stop ends this wait.
		w.receivers["team"] = strings.Replace(slack.settings, "group_wait: 100ms", "group_wait: 10m", 1)
		first := w.start()
		w.breach("api", "web")
		want := stories{"api": "new", "web": "new"}
		w.hook.await(w, "api", "new")
		w.hook.await(w, "web", "new")
		first.Stop(w)
		if err := want.compare(slack.stories()); err != nil {
			w.Fatal(err)
		}

		w.fix("api")
		w.receivers["team"] = slack.settings
		second := w.start()
		want["api"] = "new fixed"
		w.awaitStories("team", slack, want)
		w.fix("web")
		want["web"] = "new fixed"
		w.awaitStories("team", slack, want)
		second.Stop(w)
		w.awaitStories("team", slack, want)
	})
}

// leaveState has a daemon tell one violation, save and stop.
func (w *world) leaveState() {
	w.Helper()
	d := w.start()
	w.breach("found")
	w.hook.await(w, "found", "new")
	d.Stop(w)
}

func TestADamagedShardIsSetAsideAndReported(t *testing.T) {
	inEachStore(t, func(w *world) {
		w.leaveState()
		shards := w.shards()
		damaged := shards[0][:len(shards[0])/2]
		w.overwrite(damaged)
		d := w.start()
		d.AwaitLog(w, "a shard of the state is damaged")
		d.AwaitMetric(w, 1, "state_damaged_shards_total")
		var kept []byte
		if path, ok := w.directory(); ok {
			kept, _ = os.ReadFile(filepath.Join(path, "0000.shard.damaged"))
		} else if aside, err := shared.Client.CoreV1().ConfigMaps(w.namespace).Get(w.Context(), headShard+"-damaged", metav1.GetOptions{}); err == nil {
			kept = aside.BinaryData["shard"]
		}
		if !bytes.Equal(kept, damaged) {
			w.Errorf("%d bytes were set aside, want the %d damaged ones", len(kept), len(damaged))
		}
		w.sentinel()
		d.Stop(w)

		// Whether it was told again depends on its shard, and so on what other tests have open.
		told := w.hook.stories()
		if again := w.start(); again.Metric(w, "state_damaged_shards_total") != 0 {
			w.Error("the damage outlived a restart")
		}
		w.fix("found")
		w.expect(stories{"found": told["found"] + " fixed"})
	})
}

func TestANewerFormatIsRefusedAndLeftAsItIs(t *testing.T) {
	inEachStore(t, func(w *world) {
		w.leaveState()
		w.overwrite(bytes.Replace(w.shards()[0], []byte("-state 1 "), []byte("-state 2 "), 1))
		before := w.shards()
		d := w.launch(shared.Kubeconfig)
		if state := d.Wait(w); state.ExitCode() != 1 || !strings.Contains(d.Stderr(), "has format 2") || !strings.Contains(d.Stderr(), "Run the newer version again") {
			w.Errorf("%s, want exit status 1 and advice", state)
		}
		if !slices.EqualFunc(before, w.shards(), bytes.Equal) {
			w.Error("the state was changed")
		}
		if err := (stories{"found": "new"}).compare(w.hook.stories()); err != nil {
			w.Error(err)
		}
	})
}

func TestAFailedLoadHoldsDeliveryBackAndAFailedSaveDoesNot(t *testing.T) {
	t.Parallel()
	w, proxy := newWorld(t, shared), shared.Proxy(t)
	w.leaveState()
	var failures atomic.Int64
	failures.Store(1 << 30)
	proxy.Fail(func(r kube.Request) int {
		return statusIf(strings.Contains(r.Path, "/configmaps") && failures.Add(-1) >= 0, http.StatusInternalServerError)
	})
	w.breach("held-back")
	d := w.launch(proxy.Kubeconfig)
	w.awaitAbove(d, 1, "state_errors_total", "operation", "load")
	if err := (stories{"found": "new"}).compare(w.hook.stories()); err != nil || w.mode(d) != "" || d.Metric(w, "state_up") != 0 {
		t.Errorf("without its state the replica is %q, and state_up is %v: %v", w.mode(d), d.Metric(w, "state_up"), err)
	}
	failures.Store(0)
	want := stories{"found": "new", "held-back": "new"}
	w.expect(want)

	failures.Store(1 << 30)
	w.breach("unsaved")
	w.awaitAbove(d, 0, "state_errors_total", "operation", "save")
	d.AwaitMetric(w, 0, "state_up")
	want["unsaved"] = "new"
	w.expect(want)
	// The last save fails twice more.
	failures.Store(2)
	d.Stop(w)
	w.start()
	w.expect(want)
}

// stopUnsaved fails unless the daemon exits with 1 on SIGTERM, and says that it could not save.
func (w *world) stopUnsaved(d *daemon.Daemon) {
	w.Helper()
	d.Signal(w, syscall.SIGTERM)
	if state := d.Wait(w); state.ExitCode() != 1 || !strings.Contains(d.Stderr(), "stopped without saving") {
		w.Errorf("%s, want exit status 1 and the cause", state)
	}
}

func TestAFailedLastSaveIsAnError(t *testing.T) {
	t.Parallel()
	w, proxy := newWorld(t, shared), shared.Proxy(t)
	d := w.launch(proxy.Kubeconfig).Ready(w)
	proxy.Fail(func(r kube.Request) int {
		return statusIf(strings.Contains(r.Path, "/configmaps") && r.Writes(), http.StatusInternalServerError)
	})
	w.sentinel()
	w.stopUnsaved(d)
}

func TestStateThatIsDeletedIsWrittenAgain(t *testing.T) {
	inEachStore(t, func(w *world) {
		w.leaveState()
		// The first time it is noticed while the daemon runs, and the second time when it stops.
		d := w.start()
		w.deleteState()
		d.AwaitLog(w, "shards of the state were deleted")
		w.awaitSaved()
		w.deleteState()
		d.Stop(w)
		w.start()
		w.expect(stories{"found": "new"})
	})
}

func TestADirectoryServesOneProcess(t *testing.T) {
	t.Parallel()
	w := newWorld(t, shared).inDirectory()
	w.start()
	second := w.launch(shared.Kubeconfig)
	if state := second.Wait(w); state.ExitCode() != 1 || !strings.Contains(second.Stderr(), "in use by another process") {
		t.Errorf("%s, want exit status 1 and the cause", state)
	}
}
