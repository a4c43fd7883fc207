package faults

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/violation-exporter/violation-exporter/test/internal/daemon"
	"github.com/violation-exporter/violation-exporter/test/internal/kube"
	"github.com/violation-exporter/violation-exporter/test/internal/proc"
)

const (
	quickEndings = "lifecycle: {resolve_delay: 200ms}"
	podsSpec     = `{"selector": {"matchLabels": {"app": "web"}}, "template": {"metadata": {"labels": {"app": "web"}},
		"spec": {"containers": [{"name": "web", "image": "registry.example.com/web"}]}}}`
)

var (
	reports = kube.Reports()[0]
	worlds  atomic.Int64
)

// world is one test's namespace, whose violations alone its daemons route.
// Each violation is known by the name of its workload.
type world struct {
	*testing.T
	cluster   *kube.Cluster
	namespace string
	// hook is a receiver that every daemon of the test has.
	hook *hook
	// receivers has the settings of the others, by name.
	receivers map[string]string
	// settings is the rest of the config.
	settings string
	// state is the flags that say where the state is kept.
	state []string
	// program is the build that is launched; empty for this checkout's.
	program string
	// deployed has the workloads that are Deployments.
	deployed  sync.Map
	launched  int
	sentinels int
}

// newWorld keeps the state in the API.
func newWorld(t *testing.T, cluster *kube.Cluster) *world {
	t.Helper()
	w := &world{
		T: t, cluster: cluster, namespace: fmt.Sprint("team-", worlds.Add(1)),
		hook: newHook(t), receivers: map[string]string{}, settings: quickEndings,
	}
	w.state = []string{"--state-namespace", w.namespace}
	cluster.Namespace(t, w.namespace, nil)
	return w
}

func (w *world) inDirectory() *world {
	w.state = []string{"--state", w.TempDir()}
	return w
}

// inEachStore runs a test with the state in a directory, and in the API.
func inEachStore(t *testing.T, test func(*world)) {
	t.Helper()
	t.Parallel()
	t.Run("directory", func(t *testing.T) {
		t.Parallel()
		test(newWorld(t, shared).inDirectory())
	})
	t.Run("API", func(t *testing.T) {
		t.Parallel()
		test(newWorld(t, shared))
	})
}

func (w *world) config() string {
	var routes, receivers strings.Builder
	add := func(name, settings string) {
		fmt.Fprintf(&routes, "    - {matchers: ['namespace=%q'], receiver: %s, continue: true}\n", w.namespace, name)
		fmt.Fprintf(&receivers, "  - {name: %s, %s}\n", name, settings)
	}
	add("hook", fmt.Sprintf("webhook: {url: '%s/%d'}", w.hook.url, w.launched))
	for name, settings := range w.receivers {
		add(name, settings)
	}
	return fmt.Sprintf("cluster: test\n%s\nroute:\n  receiver: hook\n  routes:\n%s    - drop: true\nreceivers:\n%s", w.settings, &routes, &receivers)
}

// launch starts a daemon and does not wait for it. The hook knows the first as 1, and so on.
func (w *world) launch(kubeconfig string, args ...string) *daemon.Daemon {
	w.Helper()
	w.launched++
	return daemon.Start(w, daemon.Options{Kubeconfig: kubeconfig, Config: w.config(), Program: w.program, Args: append(args, w.state...)})
}

// start returns a daemon that is delivering or standing by.
func (w *world) start(args ...string) *daemon.Daemon {
	w.Helper()
	return w.launch(w.cluster.Kubeconfig, args...).Ready(w)
}

// mode is what /readyz says: leading, standby, or nothing while it is not ready.
func (w *world) mode(d *daemon.Daemon) string {
	w.Helper()
	body, err := proc.Get(d.MetricsURL(w) + "/readyz")
	if err != nil {
		return ""
	}
	return strings.TrimSpace(string(body))
}

func (w *world) awaitMode(d *daemon.Daemon, want string) {
	w.Helper()
	d.Await(w, func() error {
		if got := w.mode(d); got != want {
			return fmt.Errorf("the replica is %q, want %s", got, want)
		}
		return nil
	})
}

// awaitAbove waits until a metric is more than least.
func (w *world) awaitAbove(d *daemon.Daemon, least float64, name string, labels ...string) {
	w.Helper()
	d.Await(w, func() error {
		if got := d.Metric(w, name, labels...); got <= least {
			return fmt.Errorf("%s%v = %v, want more than %v", name, labels, got, least)
		}
		return nil
	})
}

// report writes Kyverno's verdict on a Deployment that was admitted, or else on a ConfigMap.
func (w *world) report(name, result string) error {
	kind := `"apiVersion": "v1", "kind": "ConfigMap"`
	if _, ok := w.deployed.Load(name); ok {
		kind = `"apiVersion": "apps/v1", "kind": "Deployment"`
	}
	manifest := fmt.Sprintf(`{"apiVersion": "wgpolicyk8s.io/v1alpha2", "kind": "PolicyReport", "metadata": {"name": %q, "namespace": %q},
		"scope": {%s, "name": %[1]q, "namespace": %[2]q},
		"results": [{"source": "kyverno", "policy": "owner-label", "rule": "has-owner", "result": %[4]q,
			"message": "set the label owner", "timestamp": {"seconds": %d}}]}`, name, w.namespace, kind, result, time.Now().Unix())
	return w.apply(manifest)
}

// breach begins violations, and fix ends them.
func (w *world) breach(names ...string) { w.Helper(); w.reportAll(names, "fail") }
func (w *world) fix(names ...string)    { w.Helper(); w.reportAll(names, "pass") }

func (w *world) reportAll(names []string, result string) {
	w.Helper()
	var err error
	for _, name := range names {
		err = errors.Join(err, w.report(name, result))
	}
	if err != nil {
		w.Fatal(err)
	}
}

// refusalAge is how old a refusal's Event is. Within one second, nothing would show that a fix came after it.
const refusalAge = 2 * time.Second

// refusal is Gatekeeper's Event for a Deployment that a person could not create.
func (w *world) refusal(name string) *corev1.Event {
	now := metav1.NewTime(time.Now().Add(-refusalAge))
	return &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{GenerateName: name + ".", Namespace: w.namespace, Annotations: map[string]string{
			"constraint_action": "deny", "constraint_kind": "TrustedRegistry", "constraint_name": "trusted-registry",
			"event_type": "violation", "process": "admission", "request_username": "developer",
			"resource_api_version": "v1", "resource_group": "apps", "resource_kind": "Deployment",
			"resource_name": name, "resource_namespace": w.namespace,
		}},
		InvolvedObject: corev1.ObjectReference{Kind: "Deployment", Namespace: w.namespace, Name: name},
		Type:           corev1.EventTypeWarning, Reason: "FailedAdmission", Source: corev1.EventSource{Component: "gatekeeper-webhook"},
		Message: `Admission webhook "validation.gatekeeper.sh" denied request, Resource Namespace: ` + w.namespace +
			", Constraint: trusted-registry, Message: pull from registry.example.com",
		FirstTimestamp: now, LastTimestamp: now, Count: 1,
	}
}

func (w *world) post(event *corev1.Event) (*corev1.Event, error) {
	return w.cluster.Client.CoreV1().Events(w.namespace).Create(w.Context(), event, metav1.CreateOptions{})
}

// refuse begins violations that only an Event tells of.
func (w *world) refuse(names ...string) {
	w.Helper()
	for _, name := range names {
		if _, err := w.post(w.refusal(name)); err != nil {
			w.Fatal(err)
		}
	}
}

// admit creates Deployments, which fixes their refusals.
func (w *world) admit(names ...string) {
	w.Helper()
	for _, name := range names {
		if err := w.deploy(name); err != nil {
			w.Fatal(err)
		}
	}
}

func (w *world) deploy(name string) error {
	w.deployed.Store(name, true)
	return w.apply(fmt.Sprintf(`{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": %q, "namespace": %q}, "spec": %s}`, name, w.namespace, podsSpec))
}

// apply returns its error, so that any goroutine may call it.
func (w *world) apply(manifest string) error {
	object := &unstructured.Unstructured{}
	if err := object.UnmarshalJSON([]byte(manifest)); err != nil {
		return err
	}
	_, err := kube.Of(w.cluster.Dynamic, object).Apply(w.Context(), object.GetName(), object, metav1.ApplyOptions{FieldManager: "test"})
	return err
}

// sentinel takes a violation through its life. Whatever else was due, an ending
// included, has reached the hook by the time that it returns.
func (w *world) sentinel() {
	w.Helper()
	w.sentinels++
	name := fmt.Sprint(sentinelPrefix, w.sentinels)
	w.breach(name)
	w.hook.await(w, name, "new")
	w.fix(name)
	w.hook.await(w, name, "fixed")
}

// expect fails unless the hook hears exactly these stories, and then no more.
func (w *world) expect(want stories) {
	w.Helper()
	for name, story := range want {
		w.hook.await(w, name, story)
	}
	w.sentinel()
	if err := want.compare(w.hook.stories()); err != nil {
		w.Fatal(err)
	}
}

func numbered(prefix string, n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = fmt.Sprintf("%s-%03d", prefix, i)
	}
	return names
}
