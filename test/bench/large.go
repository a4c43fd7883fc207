package main

import (
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/violation-exporter/violation-exporter/test/internal/daemon"
	"github.com/violation-exporter/violation-exporter/test/internal/kube"
	"github.com/violation-exporter/violation-exporter/test/internal/proc"
)

const patience = 15 * time.Minute

// largeRun is the large cluster, and the replica that is being measured on it.
type largeRun struct {
	tb proc.T
	bigCluster
	cluster  *kube.Cluster
	server   *synthetic
	options  daemon.Options
	exporter *daemon.Daemon
	out      *arrivals
	// began and spent are the time, and the replica's CPU, at the start of a step.
	began time.Time
	spent time.Duration
}

// large measures a start, a relist and a takeover, with the chart's GOMEMLIMIT.
func large(tb proc.T, scale float64, limit int) {
	r := &largeRun{tb: tb, cluster: kube.Start(tb), out: newArrivals(0)}
	r.bigCluster = bigCluster{namespaces: max(int(largeNamespaces*scale), 1), created: metav1.NewTime(time.Now().Add(-time.Hour))}
	r.cluster.InstallCRDs(tb, bigCRDs...)
	r.cluster.Namespace(tb, "gatekeeper-system", nil)
	r.options = daemon.Options{
		Program: *program, Config: r.config(), Stdout: r.out,
		Args: []string{"--state-namespace", "default"}, Env: []string{fmt.Sprintf("GOMEMLIMIT=%dMiB", limit*9/10)},
	}
	r.server, r.options.Kubeconfig = startSynthetic(tb, r.cluster, r.sources())
	daemon.Binary(tb)
	fmt.Printf("%d namespaces, routes and releases, %d Pods, %d reports, %d findings in a log, %d violations\n",
		r.namespaces, r.pods(), r.reports(), r.auditedPods(), r.violations())

	r.firstStart()
	r.relist()
	r.takeOver()
}

func (r *largeRun) config() string {
	var config strings.Builder
	config.WriteString("cluster: large\nsources: {gatekeeper: {audit_log: true}}\nreceivers: [{name: log, stdout: {}}]\nroute:\n  receiver: log\n  routes:\n")
	for team := range r.namespaces {
		fmt.Fprintf(&config, "    - {matchers: ['namespace.labels.team=%q'], labels: {owner: owner-%d}}\n", teamName(team), team)
	}
	return config.String()
}

func (r *largeRun) startReplica() {
	r.began, r.spent = time.Now(), 0
	r.exporter = daemon.Start(r.tb, r.options)
}

// beginStep waits for the replica to be idle, and measures from then on.
func (r *largeRun) beginStep() {
	awaitIdle(r.tb, r.exporter.Process)
	r.began, r.spent = time.Now(), usageOf(r.tb, r.exporter.Process).cpu
}

// await prints what the step has cost by the time that something is done. done must cost the replica next to nothing.
func (r *largeRun) await(what string, done func() bool) {
	for !done() {
		if r.exporter.Exited() || time.Since(r.began) > patience {
			r.tb.Fatalf("not reached: %s", what)
		}
		time.Sleep(20 * time.Millisecond)
	}
	used := usageOf(r.tb, r.exporter.Process)
	fmt.Printf("%-32s after %5.1f s: CPU %5.1f s, peak memory so far %.0f MiB\n", what, time.Since(r.began).Seconds(), (used.cpu - r.spent).Seconds(), used.peak)
}

func (r *largeRun) logged(text string) func() bool {
	return func() bool { return strings.Contains(r.exporter.Stderr(), text) }
}

func (r *largeRun) delivered(n int) func() bool {
	return func() bool { return int(r.out.lines.Load()) >= n }
}

func (r *largeRun) answers(url string) func() bool {
	return func() bool {
		_, err := proc.Get(url)
		return err == nil
	}
}

func (r *largeRun) idle() bool {
	awaitIdle(r.tb, r.exporter.Process)
	return true
}

func (r *largeRun) firstStart() {
	r.startReplica()
	r.await("all is listed", r.logged("in sync and delivering"))
	r.await("all is delivered", r.delivered(r.violations()))
	r.await("all is saved", r.idle)
}

func (r *largeRun) relist() {
	writes := r.exporter.Metric(r.tb, "state_writes_total")
	r.beginStep()
	r.server.expire()
	r.await("all is listed again", func() bool { return r.server.listed(2, "policyreports", "pods") && r.idle() })

	r.beginStep()
	r.await("a scrape is answered", r.answers(r.exporter.MetricsURL(r.tb)+"/metrics"))
	fmt.Printf("the state has %.1f MiB, and the relist wrote %.0f shards\n",
		r.exporter.Metric(r.tb, "state_bytes")/(1<<20), r.exporter.Metric(r.tb, "state_writes_total")-writes)
	r.beginStep()
	r.await("the page has listed them", r.answers(r.exporter.UIURL(r.tb)+"/api/v1/violations"))
}

func (r *largeRun) takeOver() {
	leader := r.exporter
	r.startReplica()
	r.await("a standby is ready", r.answers(r.exporter.MetricsURL(r.tb)+"/readyz"))
	r.idle()
	leader.Stop(r.tb)

	// These two happen while nobody leads. The refusal of an edit is told only once it has been saved.
	create(r.tb, r.cluster, 1, func(int) *corev1.Event { return refusal(0, teamName(0)) })
	edited := r.meta("Deployment", 1, "")
	create(r.tb, r.cluster, 1, func(int) *corev1.Event { return refusalOf(edited.Name, edited.Namespace) })
	for !r.leaseHeld() {
		time.Sleep(20 * time.Millisecond)
	}
	r.began, r.spent = time.Now(), usageOf(r.tb, r.exporter.Process).cpu
	r.await("it has loaded the state", r.logged("state loaded"))
	r.await("it tells of a refused creation", r.delivered(r.violations()+1))
	r.await("it tells of a refused edit", r.delivered(r.violations()+2))
	r.await("it is idle", r.idle)
	fmt.Printf("the takeover wrote %.0f shards besides stamping them\n", r.exporter.Metric(r.tb, "state_writes_total"))
	if got := int(r.out.lines.Load()); got != r.violations()+2 {
		r.tb.Errorf("%d notifications for %d violations", got, r.violations()+2)
	}
}

func (r *largeRun) leaseHeld() bool {
	lease, err := r.cluster.Client.CoordinationV1().Leases("default").Get(r.tb.Context(), "violation-exporter", metav1.GetOptions{})
	if err != nil {
		r.tb.Fatal(err)
	}
	return *lease.Spec.HolderIdentity != ""
}
