package faults

import (
	"context"
	"errors"
	"flag"
	"math/rand/v2"
	"strconv"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/violation-exporter/violation-exporter/test/internal/proc"
)

var kills = flag.Int("kills", killsPerRound, "how often the daemon is killed, for each store")

const (
	// killsPerRound share one state. Each round starts afresh, so that a long run does not slow down.
	killsPerRound = 20
	// repeatWindow is how far back from a kill a repeat may reach.
	repeatWindow = 5 * time.Second
)

func TestKillsUnderLoadLoseNothingAndRepeatLittle(t *testing.T) {
	t.Parallel()
	cluster := startCluster(t)
	t.Run("directory", func(t *testing.T) {
		t.Parallel()
		killInRounds(t, func(t *testing.T) *world { return newWorld(t, cluster).inDirectory() })
	})
	t.Run("API", func(t *testing.T) {
		t.Parallel()
		killInRounds(t, func(t *testing.T) *world { return newWorld(t, cluster) })
	})
}

func killInRounds(t *testing.T, newWorld func(*testing.T) *world) {
	var total outcome
	var repeated repeats
	for round := range max(*kills/killsPerRound, 1) {
		t.Run(strconv.Itoa(round), func(t *testing.T) {
			w := newWorld(t)
			result, killed := killRepeatedly(w, uint64(round))
			total.add(result)
			repeated.check(w, killed)
			for _, problem := range result.problems() {
				t.Error(problem)
			}
			w.empty()
		})
		t.Logf("-seed %d, %d kills: %d beginnings and %d endings (%d deletions); %d lost, %d wrong; %d workloads came and went unseen; "+
			"%d of %d notifications repeated, the oldest from %v before a kill",
			*seed, (round+1)*killsPerRound, total.beginnings, total.endings, total.deletions, len(total.lost), len(total.wrong), total.untold,
			repeated.count, repeated.of, repeated.oldest.Round(time.Millisecond))
	}
}

// killRepeatedly also returns when each daemon was killed.
func killRepeatedly(w *world, round uint64) (outcome, map[int]time.Time) {
	random := rand.New(rand.NewPCG(*seed, 2*round))
	w.start().Stop(w)
	ctx, stopLoad := context.WithCancel(w.Context())
	var lives []*life
	var loading sync.WaitGroup
	defer loading.Wait()
	defer stopLoad()
	loading.Go(func() { lives = w.load(ctx, rand.New(rand.NewPCG(*seed, 2*round+1))) })

	killed := map[int]time.Time{}
	for kill := range killsPerRound {
		d := w.launch(w.cluster.Kubeconfig)
		longest := 1500 * time.Millisecond
		switch {
		case kill%4 == 1:
			// It dies while it loads, claims or lists.
			longest = 400 * time.Millisecond
		case kill == killsPerRound/2:
			// It lives long enough for a repeat to be too old.
			d.Ready(w)
			time.Sleep(repeatWindow)
		default:
			d.Ready(w)
		}
		time.Sleep(time.Duration(random.Int64N(int64(longest))))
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
	// What is lost is counted, and does not end the run.
	deadline := time.Now().Add(proc.Patience / 4)
	for len(outcomeOf(lives, w.hook.arrivals()).lost) > 0 && time.Now().Before(deadline) {
		time.Sleep(100 * time.Millisecond)
	}
	w.sentinel()
	last.Stop(w)
	return outcomeOf(lives, w.hook.arrivals()), killed
}

// empty deletes what the daemons of later rounds would list.
func (w *world) empty() {
	w.Helper()
	ctx, apps := w.Context(), w.cluster.Client.AppsV1()
	var how metav1.DeleteOptions
	var all metav1.ListOptions
	err := errors.Join(
		apps.Deployments(w.namespace).DeleteCollection(ctx, how, all),
		apps.ReplicaSets(w.namespace).DeleteCollection(ctx, how, all),
		w.cluster.Client.CoreV1().Events(w.namespace).DeleteCollection(ctx, how, all),
		w.cluster.Dynamic.Resource(reports.Resource()).Namespace(w.namespace).DeleteCollection(ctx, how, all),
	)
	if err != nil {
		w.Error(err)
	}
}

// distinct is the beginnings and endings that a consumer hears if it drops the IDs which it has seen.
func distinct(arrivals []arrival) stories {
	seen, s := map[string]bool{}, stories{}
	for _, a := range arrivals {
		if !seen[a.ID] && a.Reason != "changed" {
			s.add(a.Workload.Name, a.Reason)
		}
		seen[a.ID] = true
	}
	return s
}

// repeats counts the notifications that arrived again.
type repeats struct {
	count, of int
	oldest    time.Duration
}

// check adds a world's repeats. It measures their age in the time for which daemons
// were delivering, since one that dies before it saves passes the repeat on.
func (r *repeats) check(w *world, killed map[int]time.Time) {
	w.Helper()
	began, first, repeated := map[int]time.Time{}, map[string]arrival{}, map[string]bool{}
	for _, a := range w.hook.arrivals() {
		if _, ok := began[a.from]; !ok {
			began[a.from] = a.at
		}
		original, known := first[a.ID]
		if !known {
			first[a.ID] = a
			continue
		}
		repeated[a.ID] = true
		at, wasKilled := killed[original.from]
		age := at.Sub(original.at)
		for between := original.from + 1; between < a.from; between++ {
			if since, delivered := began[between]; delivered {
				age += killed[between].Sub(since)
			}
		}
		r.oldest = max(r.oldest, age)
		if !wasKilled || a.from == original.from || age > repeatWindow {
			w.Errorf("daemon %d repeated %s as %s, which daemon %d had told %v before a kill", a.from, a.Workload.Name, a.Reason, original.from, age)
		}
	}
	r.count += len(repeated)
	r.of += len(first)
}
