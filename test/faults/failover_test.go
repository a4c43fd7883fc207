package faults

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/violation-exporter/violation-exporter/test/internal/amtest"
	"github.com/violation-exporter/violation-exporter/test/internal/daemon"
	"github.com/violation-exporter/violation-exporter/test/internal/kube"
	"github.com/violation-exporter/violation-exporter/test/internal/proc"
)

// A leader keeps this Lease on a busy machine, and a standby does not wait long for it.
const shortLease = "--lease-duration=6s"

func (w *world) setLeaseHolder(holder string) {
	w.Helper()
	patch := fmt.Appendf(nil, `{"spec": {"holderIdentity": %q, "leaseDurationSeconds": 3600}}`, holder)
	_, err := w.cluster.Client.CoordinationV1().Leases(w.namespace).Patch(w.Context(), "violation-exporter", types.MergePatchType, patch, metav1.PatchOptions{})
	if err != nil {
		w.Fatal(err)
	}
}

// onlyFrom fails unless one daemon sent all that the hook heard of these workloads.
func (w *world) onlyFrom(number int, names ...string) {
	w.Helper()
	for _, a := range w.hook.arrivals() {
		if slices.Contains(names, a.Workload.Name) && a.from != number {
			w.Errorf("daemon %d told %s as %s, which was for daemon %d to do", a.from, a.Workload.Name, a.Reason, number)
		}
	}
}

func TestTwoReplicasThatStartTogetherTellEachFindingOnce(t *testing.T) {
	t.Parallel()
	w := newWorld(t, shared)
	findings := numbered("found", 40)
	w.breach(findings...)
	a, b := w.launch(shared.Kubeconfig), w.launch(shared.Kubeconfig)
	w.expect(stories{}.with(findings, "new"))
	modes := []string{w.mode(a.Ready(w)), w.mode(b.Ready(w))}
	slices.Sort(modes)
	if !slices.Equal(modes, []string{"leading", "standby"}) {
		t.Errorf("the replicas are %q", modes)
	}
	if leaders := a.Metric(w, "leader") + b.Metric(w, "leader"); leaders != 1 {
		t.Errorf("the metrics show %v leaders", leaders)
	}
}

func TestHandoversUnderLoadRepeatNothingAndLoseNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t, shared)
	leader, want := w.start(), stories{}
	var earlier []string
	for round := range 3 {
		standby := w.start()
		w.awaitMode(standby, "standby")
		found, refused := numbered(fmt.Sprint("found", round), 20), numbered(fmt.Sprint("refused", round), 20)
		for i := range found {
			if i == len(found)/2 {
				leader.Signal(w, syscall.SIGTERM)
			}
			w.breach(found[i])
			w.refuse(refused[i])
			if earlier != nil {
				w.fix(earlier[i])
			}
		}
		if state := leader.Wait(w); !state.Success() {
			t.Fatalf("the leader after SIGTERM: %s", state)
		}
		lease, err := shared.Client.CoordinationV1().Leases(w.namespace).Get(t.Context(), "violation-exporter", metav1.GetOptions{})
		if err != nil || *lease.Spec.HolderIdentity != "" && strings.Contains(leader.Stderr(), "identity="+*lease.Spec.HolderIdentity) {
			t.Fatalf("the leader left without releasing the Lease: %v %v", lease, err)
		}
		w.expect(want.with(found, "new").with(refused, "new").with(earlier, "new fixed"))
		leader, earlier = standby, found
	}
}

// It runs alone, since it holds the default settings to their promise of 20 seconds.
func TestAStandbyTakesOverFromAKilledLeaderAndNoAlertLapses(t *testing.T) {
	w, alertmanager := newWorld(t, shared), amtest.Start(t)
	w.receivers["pager"] = fmt.Sprintf("alertmanager: {urls: [%q]}", alertmanager.URL)
	leader, standby := w.start(), w.start()
	findings := numbered("found", 5)
	w.breach(findings...)
	want := stories{}.with(findings, "new")
	w.expect(want)
	before := w.awaitAlerts(alertmanager, findings...)
	w.awaitSaved()

	// An alert that ended and came back would have a new start.
	stillFiring := func() (refreshed int) {
		alerts := w.alerts(alertmanager)
		for name, was := range before {
			now, firing := alerts[name]
			if !firing || !now.StartsAt.Equal(was.StartsAt) || now.Fingerprint != was.Fingerprint || time.Until(now.EndsAt) < 5*time.Minute {
				t.Fatalf("the alert of %s was %+v, and is %+v", name, was, now)
			}
			if now.EndsAt.After(was.EndsAt) {
				refreshed++
			}
		}
		return refreshed
	}
	takesOver := func(successor *daemon.Daemon) {
		successor.Await(w, func() error {
			if refreshed := stillFiring(); refreshed < len(before) {
				return fmt.Errorf("%d of %d alerts were sent again", refreshed, len(before))
			}
			return nil
		})
	}
	leader.Kill()
	killed := time.Now()
	w.breach("found-meanwhile")
	takesOver(standby)
	w.hook.await(w, "found-meanwhile", "new")
	arrivals := w.hook.arrivals()
	took := arrivals[len(arrivals)-1].at.Sub(killed)
	t.Logf("the standby delivered %v after the kill", took.Round(time.Millisecond))
	if took > 20*time.Second {
		t.Error("that is more than 20 seconds")
	}
	want["found-meanwhile"] = "new"
	w.expect(want)

	third := w.start()
	before = w.awaitAlerts(alertmanager, slices.Collect(maps.Keys(want))...)
	standby.Stop(w)
	takesOver(third)
}

func TestAPausedLeaderNeitherSendsNorSavesWhenItWakes(t *testing.T) {
	t.Parallel()
	w := newWorld(t, shared)
	paused, successor := w.start(shortLease), w.start(shortLease)
	w.breach("before")
	w.expect(stories{"before": "new"})
	w.awaitSaved()

	// These wait in its sockets, so that it has news to tell the moment it wakes.
	paused.Signal(w, syscall.SIGSTOP)
	meanwhile := numbered("meanwhile", 10)
	w.breach(meanwhile...)
	w.fix("before")
	want := stories{"before": "new fixed"}.with(meanwhile, "new")
	w.expect(want)
	w.awaitSaved()
	paused.Signal(w, syscall.SIGCONT)
	paused.AwaitLog(w, "no longer leading")
	w.awaitMode(paused, "standby")
	w.expect(want)
	w.onlyFrom(2, meanwhile...)
	if head := w.configMaps()[0]; head.Name != headShard || head.Annotations["violation-exporter/term"] != "2" {
		t.Errorf("the first shard is %v, want term 2", head.ObjectMeta)
	}

	// It leads again from its successor's state, and not from what it remembers.
	successor.Stop(w)
	w.fix(meanwhile[0])
	want[meanwhile[0]] = "new fixed"
	w.expect(want)
}

func TestALeaderThatCannotRenewStopsSending(t *testing.T) {
	t.Parallel()
	w, proxy := newWorld(t, shared), shared.Proxy(t)
	cutOff := w.launch(proxy.Kubeconfig, shortLease).Ready(w)
	successor := w.start(shortLease)
	w.breach("before")
	want := stories{"before": "new"}
	w.expect(want)
	w.awaitSaved()

	// Its watches go on, and its last save has failed too.
	proxy.Fail(func(r kube.Request) int { return statusIf(!r.Watch, http.StatusInternalServerError) })
	w.breach("unsaved")
	w.awaitMode(successor, "leading")
	after := numbered("after", 10)
	w.breach(after...)
	for _, name := range after {
		w.hook.await(w, name, "new")
	}
	cutOff.AwaitMetric(w, 0, "leader")
	proxy.Heal()
	w.awaitMode(cutOff, "standby")
	if up := cutOff.Metric(w, "state_up"); up != 1 {
		t.Errorf("a standby shows state_up %v", up)
	}
	w.sentinel()
	got := w.hook.stories()
	// What could not be saved may be told twice.
	got["unsaved"] = strings.Replace(got["unsaved"], "new new", "new", 1)
	if err := want.with(append(after, "unsaved"), "new").compare(got); err != nil {
		t.Error(err)
	}
	w.onlyFrom(2, after...)
}

func TestALeaderWhoseLeaseIsTakenStandsByUntilItIsFree(t *testing.T) {
	t.Parallel()
	w := newWorld(t, shared)
	d := w.start()
	w.breach("before")
	w.expect(stories{"before": "new"})
	w.awaitSaved()

	w.setLeaseHolder("another")
	w.awaitMode(d, "standby")
	w.breach("after")
	d.AwaitLog(w, "no longer leading")
	released := time.Now()
	w.setLeaseHolder("")
	w.expect(stories{"before": "new", "after": "new"})
	for _, a := range w.hook.arrivals() {
		if a.Workload.Name == "after" && a.at.Before(released) {
			t.Errorf("a standby told %s", a.Workload.Name)
		}
	}
}

// Two replicas that both believe in their Lease are told apart by the state's term.
func TestALeaderThatMeetsALaterTermWritesNothingOverIt(t *testing.T) {
	t.Parallel()
	w := newWorld(t, shared)
	d := w.start()
	w.sentinel()
	w.awaitSaved()

	patch := []byte(`{"metadata": {"annotations": {"violation-exporter/term": "7"}}}`)
	if _, err := shared.Client.CoreV1().ConfigMaps(w.namespace).Patch(t.Context(), headShard, types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
		t.Fatal(err)
	}
	w.breach("found")
	d.AwaitLog(w, "another replica has taken over the state")
	// Nobody else wants the Lease, so it loads the state and claims a term of its own.
	proc.Eventually(w, func() error {
		switch term := w.configMaps()[0].Annotations["violation-exporter/term"]; term {
		case "7":
			return fmt.Errorf("the term is still %s", term)
		case "8":
		default:
			t.Fatalf("term %s was written over term 7", term)
		}
		return nil
	})
	w.sentinel()
	w.awaitSaved()
}

func statusIf(fails bool, status int) int {
	if fails {
		return status
	}
	return 0
}

func (w *world) alerts(server *amtest.Server) map[string]amtest.Alert {
	w.Helper()
	alerts := map[string]amtest.Alert{}
	for _, alert := range server.Alerts(w) {
		alerts[alert.Labels["workload"]] = alert
	}
	return alerts
}

// awaitAlerts waits until these workloads are firing, and no other.
func (w *world) awaitAlerts(server *amtest.Server, names ...string) (alerts map[string]amtest.Alert) {
	w.Helper()
	names = slices.Sorted(slices.Values(names))
	proc.Eventually(w, func() error {
		alerts = w.alerts(server)
		if got := slices.Sorted(maps.Keys(alerts)); !slices.Equal(got, names) {
			return fmt.Errorf("Alertmanager has %q, want %q", got, names)
		}
		return nil
	})
	return alerts
}
