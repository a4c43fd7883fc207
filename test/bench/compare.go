package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"text/tabwriter"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/violation-exporter/violation-exporter/test/internal/daemon"
	"github.com/violation-exporter/violation-exporter/test/internal/kube"
	"github.com/violation-exporter/violation-exporter/test/internal/proc"
)

const (
	teams   = 50
	writers = 8
	// warningEvery is how many routine Events there are for each warning among them.
	warningEvery = 10
	// appPrefix and a number name each refused Deployment, so that any exporter's output can be matched to it.
	appPrefix = "refused-app-"
)

type contestant struct {
	name string
	*proc.Process
	// arrivals is nil for the baseline, which delivers nothing.
	*arrivals
}

// compare has 2n routine Events in place, starts the contestants together, and
// then sends n refusals.
func compare(tb proc.T, n, rate int, peer string) {
	binaries := tb.TempDir()
	build := exec.Command("go", "build", "-o", binaries, "./test/bench/baseline")
	if output, err := build.CombinedOutput(); err != nil {
		tb.Fatalf("build the baseline, from the repository's root: %v\n%s", err, output)
	}
	daemon.Binary(tb)
	cluster := kube.Start(tb)
	defer cluster.Stop()
	cluster.Namespace(tb, "gatekeeper-system", nil)
	for team := range teams {
		cluster.Namespace(tb, teamName(team), nil)
	}
	var events load = &pacedLoad{tb: tb, cluster: cluster, rate: rate, routine: 2 * n}
	if rate <= 0 {
		events = realLoad{tb, cluster}
		events.send(2*n, routine)
	}

	baseline := contestant{name: "baseline", Process: proc.Spawn(tb, exec.Command(filepath.Join(binaries, "baseline"), events.join()))}
	ours := contestant{name: "violation-exporter", arrivals: newArrivals(n)}
	exporter := daemon.Start(tb, daemon.Options{Program: *program, Kubeconfig: events.join(), Args: []string{"--state", tb.TempDir()}, Stdout: ours.arrivals})
	ours.Process = exporter.Process
	contestants := []contestant{baseline, ours}
	if peer != "" {
		contestants = append(contestants, startPeer(tb, events.join(), peer, n))
	}
	exporter.Ready(tb)
	baseline.Await(tb, func() error {
		if !strings.Contains(baseline.Stdout(), "listed") {
			return errors.New("the baseline has not listed the Events")
		}
		return nil
	})
	for _, c := range contestants {
		awaitIdle(tb, c.Process)
	}

	sent, began := make([]time.Time, n), time.Now()
	events.send(n, func(i int) *corev1.Event {
		sent[i] = time.Now()
		return refusal(i, teamName(i%teams))
	})
	fmt.Printf("\nN = %d, at %.0f Events a second\n", n, float64(n)/time.Since(began).Seconds())
	for _, c := range contestants {
		awaitIdle(tb, c.Process)
	}

	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\tCPU\tof baseline\tpeak memory\tdelivered\tp50\tp99")
	least := usageOf(tb, baseline.Process)
	for _, c := range contestants {
		used := usageOf(tb, c.Process)
		fmt.Fprintf(table, "%s\t%.1f s\t%.2f\t%.0f MiB\t%s\n", c.name, used.cpu.Seconds(), used.cpu.Seconds()/least.cpu.Seconds(), used.peak, c.delays(sent))
		c.Kill()
	}
	if err := table.Flush(); err != nil {
		tb.Fatal(err)
	}
	if got := int(ours.count.Load()); got != n {
		tb.Errorf("%d of %d violations were delivered", got, n)
	}
}

// startPeer runs it at its best: with its defaults it looks up each Event's
// object, falls behind, and discards nearly all as too old.
func startPeer(tb proc.T, kubeconfig, path string, n int) contestant {
	config := proc.WriteFile(tb, "peer.yaml", `
logLevel: error
omitLookup: true
maxEventAgeSeconds: 60
route: {routes: [{match: [{receiver: out, reason: FailedAdmission}]}]}
receivers: [{name: out, stdout: {}}]
`)
	c := contestant{name: "kubernetes-event-exporter", arrivals: newArrivals(n)}
	cmd := exec.Command(path, "-conf", config, "-kubeconfig", kubeconfig, "-metrics-address", proc.FreeAddress(tb))
	cmd.Stdout = c.arrivals
	c.Process = proc.Spawn(tb, cmd)
	return c
}

// awaitIdle returns once a process has used next to no CPU for three seconds.
func awaitIdle(tb proc.T, p *proc.Process) {
	for before := usageOf(tb, p).cpu; ; {
		time.Sleep(3 * time.Second)
		now := usageOf(tb, p).cpu
		if now-before <= 30*time.Millisecond {
			return
		}
		before = now
	}
}

func create(tb proc.T, cluster *kube.Cluster, n int, event func(int) *corev1.Event) {
	var next atomic.Int64
	var group sync.WaitGroup
	ctx, fail := context.WithCancelCause(tb.Context())
	defer fail(nil)
	for range writers {
		group.Go(func() {
			for i := int(next.Add(1)) - 1; i < n && ctx.Err() == nil; i = int(next.Add(1)) - 1 {
				e := event(i)
				if _, err := cluster.Client.CoreV1().Events(e.Namespace).Create(ctx, e, metav1.CreateOptions{}); err != nil {
					fail(err)
				}
			}
		})
	}
	group.Wait()
	if err := context.Cause(ctx); err != nil {
		tb.Fatal(err)
	}
}

func teamName(i int) string { return fmt.Sprintf("team-%04d", i) }

func routine(i int) *corev1.Event {
	now, namespace, pod := metav1.Now(), teamName(i%teams), fmt.Sprintf("web-%07d", i)
	e := &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Namespace: namespace, Name: pod + ".routine"},
		InvolvedObject: corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: namespace, Name: pod},
		Type:           corev1.EventTypeNormal, Reason: "Pulled", Message: `Container image "registry.example.com/web:1.4.2" already present on machine`,
		Source: corev1.EventSource{Component: "kubelet", Host: "node-1"}, Count: 1, FirstTimestamp: now, LastTimestamp: now,
	}
	if i%warningEvery == 0 {
		e.Type, e.Reason, e.Message = corev1.EventTypeWarning, "BackOff", "Back-off restarting failed container web in pod "+pod
	}
	return e
}

func refusal(i int, namespace string) *corev1.Event {
	return refusalOf(appPrefix+strconv.Itoa(i), namespace)
}

// refusalOf is what Gatekeeper writes when it refuses a person's Deployment.
func refusalOf(name, namespace string) *corev1.Event {
	now := metav1.Now()
	return &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{Namespace: "gatekeeper-system", Name: name + ".refusal", Annotations: map[string]string{
			"constraint_action": "deny", "constraint_api_version": "v1beta1", "constraint_enforcement_actions": "",
			"constraint_group": "constraints.gatekeeper.sh", "constraint_kind": "TrustedRegistry", "constraint_name": "trusted-registry",
			"event_type": "violation", "process": "admission", "request_username": "dev@example.com",
			"resource_api_version": "v1", "resource_group": "apps", "resource_kind": "Deployment", "resource_name": name, "resource_namespace": namespace,
		}},
		InvolvedObject: corev1.ObjectReference{
			Kind: "Deployment", Namespace: "gatekeeper-system", Name: name,
			UID: types.UID("Deployment/" + namespace + "/" + name + "/TrustedRegistry//trusted-registry"),
		},
		Type: corev1.EventTypeWarning, Reason: "FailedAdmission",
		Message: `Admission webhook "validation.gatekeeper.sh" denied request, Resource Namespace: ` + namespace +
			", Constraint: trusted-registry, Message: container <web> pulls <docker.io/acme/" + name + ":1.27> from outside registry.example.com",
		Source: corev1.EventSource{Component: "gatekeeper-webhook"}, Count: 1, FirstTimestamp: now, LastTimestamp: now,
	}
}

// arrivals is an exporter's stdout. It counts lines, and notes when each refusal first came out.
type arrivals struct {
	lines, count atomic.Int64
	mu           sync.Mutex
	partial      []byte
	at           []time.Time
}

func newArrivals(n int) *arrivals { return &arrivals{at: make([]time.Time, n)} }

func (a *arrivals) Write(p []byte) (int, error) {
	now := time.Now()
	a.mu.Lock()
	defer a.mu.Unlock()
	a.partial = append(a.partial, p...)
	whole := bytes.LastIndexByte(a.partial, '\n') + 1
	for line := range bytes.Lines(a.partial[:whole]) {
		a.lines.Add(1)
		_, rest, _ := bytes.Cut(line, []byte(appPrefix))
		digits := rest[:len(rest)-len(bytes.TrimLeft(rest, "0123456789"))]
		if i, err := strconv.Atoi(string(digits)); err == nil && i < len(a.at) && a.at[i].IsZero() {
			a.at[i] = now
			a.count.Add(1)
		}
	}
	a.partial = slices.Delete(a.partial, 0, whole)
	return len(p), nil
}

// delays returns the table's last cells: from the request that creates an Event to the line of output.
func (a *arrivals) delays(sent []time.Time) string {
	if a == nil {
		return "-\t-\t-"
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	var delays []time.Duration
	for i, at := range a.at {
		if !at.IsZero() {
			delays = append(delays, at.Sub(sent[i]))
		}
	}
	slices.Sort(delays)
	if len(delays) == 0 {
		return "0\t-\t-"
	}
	const grain = 100 * time.Microsecond
	return fmt.Sprintf("%d\t%s\t%s", len(delays), delays[len(delays)/2].Round(grain), delays[len(delays)*99/100].Round(grain))
}
