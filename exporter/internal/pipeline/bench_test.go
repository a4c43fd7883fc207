package pipeline_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// crowd returns a world with a route for each of its namespaces, and Events for n violations in them.
func crowd(b *testing.B, routes, n int) (*world, []*corev1.Event) {
	var config strings.Builder
	config.WriteString("receivers: [{name: log, stdout: {}}]\nroute:\n  receiver: log\n  routes:\n")
	for i := range routes {
		fmt.Fprintf(&config, "    - {matchers: ['namespace=\"team-%d\"']}\n", i)
	}
	w := newWorld(b, config.String()+"limits: {violations: 1000000, violations_per_namespace: 1000000}")
	w.put(w.audit("deny", 0))
	for i := range routes {
		w.put(w.namespace(fmt.Sprint("team-", i)))
	}
	events := make([]*corev1.Event, n)
	for i := range events {
		events[i] = w.gatekeeperIn(fmt.Sprint("team-", i%routes), "FailedAdmission", "Deployment", fmt.Sprint("app-", i), person).Object.(*corev1.Event)
	}
	return w, events
}

// BenchmarkRepeat is an Event's update, from decoding to the decision that
// nothing is to be told. The same hundred violations repeat at every size, apart
// from the last, where all do, and so miss the processor's caches.
func BenchmarkRepeat(b *testing.B) {
	for _, size := range []struct{ routes, violations, repeating int }{{1, 100, 100}, {5000, 100, 100}, {5000, 100_000, 100}, {5000, 100_000, 100_000}} {
		b.Run(fmt.Sprintf("routes=%d/violations=%d/repeating=%d", size.routes, size.violations, size.repeating), func(b *testing.B) {
			w, events := crowd(b, size.routes, size.violations)
			feed := w.feeds["events"]
			for _, e := range events {
				feed.Put(e)
			}
			w.pass(time.Second)
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				e := events[i%size.repeating]
				e.Count++
				feed.Put(e)
			}
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "sightings/s")
			w.pass(time.Second)
			if len(w.heard) != size.violations || w.metric("folded_total") != float64(b.N) {
				b.Fatalf("%d notifications, and %.0f sightings folded", len(w.heard), w.metric("folded_total"))
			}
		})
	}
}

// BenchmarkOpen is a new violation, from decoding to its acknowledgement.
func BenchmarkOpen(b *testing.B) {
	for _, n := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint("violations=", n), func(b *testing.B) {
			var held int64
			for b.Loop() {
				b.StopTimer()
				w, events := crowd(b, 5000, n)
				w.heard = make([]heard, 0, 100)
				before := liveBytes()
				b.StartTimer()
				for i, e := range events {
					if w.feeds["events"].Put(e); i%100 == 99 {
						w.pass(0)
						w.heard = w.heard[:0]
					}
				}
				b.StopTimer()
				w.save()
				held = liveBytes() - before
				runtime.KeepAlive(events)
				if w.metric("delivered_total") != float64(n) {
					b.Fatalf("%.0f delivered", w.metric("delivered_total"))
				}
				b.StartTimer()
			}
			b.ReportMetric(float64(b.N*n)/b.Elapsed().Seconds(), "violations/s")
			b.ReportMetric(float64(held)/float64(n), "B/violation")
		})
	}
}

func liveBytes() int64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// BenchmarkDaemonSet has each Pod of one DaemonSet fail five rules, and then be
// replaced by one that passes. The time for a Pod must not grow with their number.
func BenchmarkDaemonSet(b *testing.B) {
	for _, n := range []int{500, 2000, 20_000} {
		b.Run(fmt.Sprint("pods=", n), func(b *testing.B) {
			for b.Loop() {
				w := newWorld(b, oneReceiver)
				w.put(w.kyvernoPolicy("ClusterPolicy", "", "Audit"))
				w.rollDaemonSet(1, n, "fail")
				w.rollDaemonSet(2, n, "pass")
				w.pass(2 * time.Minute)
				if fixed := w.metric("ended_total", "fixed"); len(w.heard) != 10 || fixed != 5 {
					b.Fatalf("%d notifications, and %.0f fixed", len(w.heard), fixed)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*n), "µs/pod")
		})
	}
}

// rollDaemonSet replaces the Pods of the revision before, one by one.
func (w *world) rollDaemonSet(revision, pods int, result string) {
	w.pass(2 * time.Second)
	set := w.podSet("DaemonSet", "agent", revision, int32(pods))
	w.put(set)
	var results []string
	for rule := range 5 {
		results = append(results, fmt.Sprintf(`"source": "kyverno", "policy": "hygiene", "rule": "r%d", "result": %q`, rule, result))
	}
	for i := range pods {
		if old, exists := w.objects[fmt.Sprintf("pods/shop/agent-%d-%d", revision-1, i)]; exists {
			w.delete(old, w.reportWith(old.name(), old))
		}
		pod := w.revisionPod(fmt.Sprintf("agent-%d-%d", revision, i), set, revision)
		w.put(pod, w.reportWith(pod.name(), pod, results...))
		w.pass(10 * time.Millisecond)
	}
}
