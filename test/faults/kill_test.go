package faults

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/violation-exporter/violation-exporter/test/internal/proc"
)

const (
	kills = 20
	// repeatWindow is how far back from a kill a repeat may reach.
	repeatWindow = 5 * time.Second
)

func TestKillsUnderLoadLoseNothingAndRepeatLittle(t *testing.T) {
	t.Parallel()
	cluster := startCluster(t)
	t.Run("directory", func(t *testing.T) {
		t.Parallel()
		killRepeatedly(newWorld(t, cluster).inDirectory())
	})
	t.Run("API", func(t *testing.T) {
		t.Parallel()
		killRepeatedly(newWorld(t, cluster))
	})
}

func killRepeatedly(w *world) {
	w.Logf("-seed %d", *seed)
	random := rand.New(rand.NewPCG(*seed, 0))
	old := numbered("old", 200)
	w.breach(old...)
	want := stories{}.with(old, "new")
	first := w.start()
	w.expect(want)
	first.Stop(w)

	ctx, stopLoad := context.WithCancel(w.Context())
	var loading sync.WaitGroup
	defer loading.Wait()
	defer stopLoad()
	loading.Go(func() { w.load(ctx, old, want) })
	killed := map[int]time.Time{}
	for round := range kills {
		d := w.launch(w.cluster.Kubeconfig)
		life := 1500 * time.Millisecond
		switch {
		case round%4 == 1:
			// It dies while it loads, claims or lists.
			life = 400 * time.Millisecond
		case round%10 == 6:
			d.Ready(w)
			time.Sleep(repeatWindow)
		default:
			d.Ready(w)
		}
		time.Sleep(time.Duration(random.Int64N(int64(life))))
		d.Kill()
		killed[w.launched] = time.Now()
		if _, ok := w.directory(); !ok {
			// Waiting for the Lease to run out has a test of its own.
			w.setLeaseHolder("")
		}
	}
	stopLoad()
	loading.Wait()

	last := w.start()
	proc.Eventually(w, func() error { return want.compare(distinct(w.hook.arrivals())) })
	w.sentinel()
	last.Stop(w)
	arrivals := w.hook.arrivals()
	if err := want.compare(distinct(arrivals)); err != nil {
		w.Error(err)
	}
	checkRepeats(w, arrivals, killed)
}

// load begins and ends violations until ctx ends, and notes their stories in want.
func (w *world) load(ctx context.Context, findings []string, want stories) {
	random := rand.New(rand.NewPCG(*seed, 1))
	var refused []string
	for i := 0; ctx.Err() == nil; i++ {
		name := fmt.Sprint("load-", i)
		var err error
		switch choice := random.IntN(10); {
		case choice == 0 && len(findings) > 0:
			err, want[findings[0]], findings = w.report(findings[0], "pass"), "new fixed", findings[1:]
		case choice <= 2 && len(refused) > 0 && w.hook.stories()[refused[0]] != "":
			err, want[refused[0]], refused = w.deploy(refused[0]), "new fixed", refused[1:]
		case choice <= 6:
			_, err = w.post(w.refusal(name))
			want[name], refused = "new", append(refused, name)
		default:
			err, want[name] = w.report(name, "fail"), "new"
		}
		if err != nil {
			w.Error(err)
			return
		}
		time.Sleep(25 * time.Millisecond)
	}
}

// distinct is what a consumer hears that drops the IDs which it has seen.
func distinct(arrivals []arrival) stories {
	seen, s := map[string]bool{}, stories{}
	for _, a := range arrivals {
		if !seen[a.ID] {
			s.add(a.Workload.Name, a.Reason)
		}
		seen[a.ID] = true
	}
	return s
}

// checkRepeats measures a repeat's age in the time for which daemons were
// delivering, since one that dies before its first save passes the repeat on.
func checkRepeats(w *world, arrivals []arrival, killed map[int]time.Time) {
	w.Helper()
	began, first, last := map[int]time.Time{}, map[string]arrival{}, map[string]arrival{}
	var repeats int
	var oldest time.Duration
	for _, a := range arrivals {
		if _, ok := began[a.from]; !ok {
			began[a.from] = a.at
		}
		last[a.Workload.Name] = a
		original, repeated := first[a.ID]
		if !repeated {
			first[a.ID] = a
			continue
		}
		at, wasKilled := killed[original.from]
		age := at.Sub(original.at)
		for between := original.from + 1; between < a.from; between++ {
			if since, delivered := began[between]; delivered {
				age += killed[between].Sub(since)
			}
		}
		if repeats, oldest = repeats+1, max(oldest, age); !wasKilled || a.from == original.from || age > repeatWindow {
			w.Errorf("daemon %d repeated %s as %s, which daemon %d had told %v before a kill", a.from, a.Workload.Name, a.Reason, original.from, age)
		}
	}
	for _, a := range first {
		if a.Status == "resolved" && last[a.Workload.Name].Status != "resolved" {
			w.Errorf("%s ended, and a repeat left it firing", a.Workload.Name)
		}
	}
	w.Logf("%d notifications, %d repeats, the oldest from %v before a kill", len(first), repeats, oldest.Round(time.Millisecond))
}
