package pipeline_test

import (
	"fmt"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/violation-exporter/violation-exporter/exporter/internal/deliver"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
)

// cpuTime is what the process has used, which other programs disturb less than the time of day.
func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// feed hands objects to the exporter, and keeps no copy that would count as its memory.
func (w *world) feed(objects ...object) {
	for _, o := range objects {
		w.feeds[o.kind.Resource].Put(o.Object)
	}
}

// feedLarge is the large cluster of test/bench: each namespace has five Deployments
// of six Pods, and each object has a report in which four of ten rules fail.
func (w *world) feedLarge(namespaces int) {
	w.serial = 0
	for n := range namespaces {
		namespace := fmt.Sprint("team-", n)
		w.feed(w.namespace(namespace, "team", namespace))
		for i := range 5 {
			meta := w.meta("Deployment", namespace, fmt.Sprintf("service-%06d", 5*n+i))
			meta.Labels = map[string]string{"name": meta.Name, "part-of": "shop", "version": "1.4.2"}
			deployment := object{kindNamed("Deployment"), &appsv1.Deployment{ObjectMeta: meta, Spec: appsv1.DeploymentSpec{Template: template("web")}}}
			set := w.replicaSet(deployment, 595547, 6)
			w.feed(deployment, set, w.tenResults(deployment, "autogen-"), w.tenResults(set, "autogen-"))
			for p := range 6 {
				meta := w.meta("Pod", namespace, fmt.Sprint(set.name(), "-zrwd", p), set)
				pod := object{kindNamed("Pod"), &metav1.PartialObjectMetadata{ObjectMeta: meta}}
				w.feed(pod, w.tenResults(pod, ""))
			}
		}
	}
}

func (w *world) tenResults(o object, prefix string) object {
	results := make([]string, 10)
	for n := range results {
		outcome := `"pass"`
		if n < 4 {
			outcome = fmt.Sprintf(`"fail", "message": "validation error: set a limit on every container. rule %srule-%d failed at path /spec/containers/0/"`, prefix, n)
		}
		results[n] = fmt.Sprintf(`"source": "kyverno", "policy": "policy-%d", "rule": "%srule-%[1]d", "result": %[3]s`, n, prefix, outcome)
	}
	return w.reportWith(o.name(), o, results...)
}

// BenchmarkTakeover is a tenth of the large cluster, without the API server. It
// gives the live heap of a standby and of a leader, and the CPU time between the two.
func BenchmarkTakeover(b *testing.B) {
	const namespaces, violations = 500, 10_000
	w := stoppedWorld(b, parse(b, oneReceiver))
	w.start()
	created := w.now
	w.feedLarge(namespaces)
	w.pass(0)
	w.stop()
	equal(b, "notifications", len(w.heard), violations)
	w.heard, w.receivers = nil, nil

	var standbyBytes, leaderBytes int64
	var spent time.Duration
	for b.Loop() {
		b.StopTimer()
		w.Pipeline, w.feeds, w.registry, w.receivers = nil, nil, nil, nil
		w.now = created
		empty := liveBytes()
		standby := w.standBy()
		w.feeds = standby.feeds
		w.feedLarge(namespaces)
		standbyBytes = liveBytes() - empty
		writes, began := w.store.writes, cpuTime(b)
		b.StartTimer()
		w.takeOver(standby)
		b.StopTimer()
		spent += cpuTime(b) - began
		w.pass(time.Minute)
		w.save()
		leaderBytes = liveBytes() - empty
		equal(b, "notifications", len(w.heard), 0)
		equal(b, "writes", w.store.writes-writes, 0)
		equal(b, "open violations", w.metric("open_violations"), violations)
		b.StartTimer()
	}
	b.ReportMetric(float64(spent.Milliseconds())/float64(b.N), "cpu-ms")
	b.ReportMetric(float64(standbyBytes)/(1<<20), "standby-MiB")
	b.ReportMetric(float64(leaderBytes)/(1<<20), "leader-MiB")
	keptForProfile = w
}

// keptForProfile lets -memprofile show what a leader holds.
var keptForProfile *world

// BenchmarkGrowth takes n violations or objects through their life, in each
// direction in which a cluster can be large. It gives the time for one of them.
func BenchmarkGrowth(b *testing.B) {
	for _, direction := range []struct {
		name  string
		usual int
		run   func(b *testing.B, n int)
	}{
		{"results-of-one-report", 1000, growResults},
		{"pods-of-one-workload", 1000, growPods},
		{"policies-of-one-workload", 100, growPolicies},
		{"constraints", 100, growConstraints},
		{"namespaces", 500, growNamespaces},
		{"receivers", 200, growReceivers},
		{"runs-of-one-cronjob", 50, growRuns},
		{"exceptions", 100, growExceptions},
	} {
		for _, n := range []int{direction.usual, 10 * direction.usual} {
			b.Run(fmt.Sprint(direction.name, "=", n), func(b *testing.B) {
				runtime.GC()
				began := cpuTime(b)
				for b.Loop() {
					direction.run(b, n)
				}
				b.ReportMetric(float64((cpuTime(b)-began).Microseconds())/float64(b.N*n), "cpu-µs/each")
			})
		}
	}
}

const noLimits = "limits: {violations: 1000000, violations_per_namespace: 1000000}\n"

// finish saves, restarts, lets all that is due happen, and checks how many violations began and ended.
func (w *world) finish(n int) {
	w.pass(10 * time.Second)
	w.restart()
	w.pass(5 * time.Minute)
	w.save()
	equal(w.tb, "notifications", len(w.heard), 2*n)
}

func rules(n int, result string) []string {
	results := make([]string, n)
	for i := range results {
		results[i] = fmt.Sprintf(`"source": "kyverno", "policy": "policy-%d", "rule": "rule", "result": %q`, i, result)
	}
	return results
}

func growResults(b *testing.B, n int) {
	w := newWorld(b, oneReceiver+noLimits)
	api := w.deployment("api", "v1", 1)
	w.put(api, w.reportWith("api", api, rules(n, "fail")...))
	w.pass(2 * time.Second)
	w.put(w.deployment("api", "v2", 1), w.reportWith("api", api, rules(n, "pass")...))
	w.finish(n)
}

func growPods(b *testing.B, n int) {
	w := newWorld(b, oneReceiver)
	w.rollDaemonSet(1, n, "fail")
	w.rollDaemonSet(2, n, "pass")
	w.finish(5)
}

// growPolicies has a report for each policy, so that each arrives by itself.
func growPolicies(b *testing.B, n int) {
	w := newWorld(b, oneReceiver+noLimits)
	for _, result := range []string{"fail", "pass"} {
		api := w.deployment("api", result, 1)
		w.put(api)
		for i, rule := range rules(n, result) {
			w.put(w.reportWith(fmt.Sprint("api-", i), api, rule))
		}
		w.pass(2 * time.Second)
	}
	w.finish(n)
}

// growConstraints has each Constraint list the same workload. Every other list is cut off.
func growConstraints(b *testing.B, n int) {
	w := newWorld(b, oneReceiver+noLimits)
	api := w.deployment("api", "v1", 1)
	w.put(api)
	for range 2 {
		w.pass(time.Minute)
		for i := range n {
			meta := w.meta("Limits", "", fmt.Sprint("limits-", i))
			meta.Generation = 1
			w.put(w.custom("Limits", meta, fmt.Sprintf(`{"spec": {"enforcementAction": "warn"}, "status": {"auditTimestamp": %q, "totalViolations": %d,
				"violations": [{"kind": "Deployment", "namespace": "shop", "name": "api", "message": "no limit", "enforcementAction": "warn"}]}}`,
				w.now.Format(time.RFC3339), 1+i%2)))
		}
	}
	w.pass(time.Second)
	w.delete(api)
	w.finish(n)
}

// refuseInEach has one refusal in each of n namespaces, which are then deleted.
func (w *world) refuseInEach(n int) {
	namespaces := make([]object, n)
	for i := range namespaces {
		namespaces[i] = w.namespace(fmt.Sprint("team-", i))
		w.put(namespaces[i], w.gatekeeperIn(namespaces[i].name(), "FailedAdmission", "Deployment", "api", person))
	}
	w.pass(time.Second)
	w.delete(namespaces...)
	w.finish(n)
}

func growNamespaces(b *testing.B, n int) { newWorld(b, oneReceiver+noLimits).refuseInEach(n) }

func growReceivers(b *testing.B, n int) {
	var receivers, routes strings.Builder
	for i := range n {
		fmt.Fprintf(&receivers, "  - {name: team-%d, stdout: {}}\n", i)
		fmt.Fprintf(&routes, "    - {matchers: ['namespace=team-%d'], receiver: team-%[1]d}\n", i)
	}
	w := newWorld(b, fmt.Sprintf("receivers:\n%sroute:\n  receiver: team-0\n  routes:\n%s", &receivers, &routes))
	w.refuseInEach(n)
	// A reload changes the settings of all of them.
	w.Reconfigure(w.config, func(func(string) *deliver.Receiver) {
		for _, r := range w.receivers {
			r.Retry(schedule.At(w.now))
		}
	})
}

// growRuns keeps every finished Job of a CronJob, with its Pod and their reports.
func growRuns(b *testing.B, n int) {
	w := newWorld(b, oneReceiver)
	cron := w.cronJob("backup", "v1")
	w.put(cron)
	for run := range n {
		job := w.job(cron, run, false)
		pod := w.pod(job.name()+"-aaaaa", job)
		w.put(job, pod, w.report(job, "fail"), w.report(pod, "fail"))
		w.put(w.job(cron, run, true))
		w.pass(time.Second)
	}
	w.delete(w.namespace("shop"))
	w.finish(1)
}

// growExceptions has an exception to one policy for each of as many namespaces as have a violation of it.
func growExceptions(b *testing.B, n int) {
	w := newWorld(b, oneReceiver+noLimits)
	w.put(w.kyvernoPolicy("ClusterPolicy", "", "Audit"))
	deployments := make([]object, n)
	for i := range deployments {
		namespace := w.namespace(fmt.Sprint("team-", i))
		deployments[i] = object{kindNamed("Deployment"), &appsv1.Deployment{ObjectMeta: w.meta("Deployment", namespace.name(), "api")}}
		w.put(namespace, deployments[i], w.report(deployments[i], "fail"))
	}
	w.pass(2 * time.Second)
	for i, deployment := range deployments {
		w.put(w.custom("PolicyException", w.meta("PolicyException", "platform", fmt.Sprint("team-", i)), fmt.Sprintf(
			`{"spec": {"exceptions": [{"policyName": "hygiene"}], "match": {"any": [{"resources": {"namespaces": ["team-%d"]}}]}}}`, i)))
		w.put(w.report(deployment, "skip"))
	}
	w.finish(n)
}
