package watch

import (
	"context"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/violation-exporter/violation-exporter/exporter/internal/pipeline"
)

// widgetCluster is a server with Secrets and, while version is set, a CRD of Widgets with one object.
type widgetCluster struct {
	t      *testing.T
	w      *Watcher
	events *pipeline.Feed
	serial int

	mu sync.Mutex
	// version is the one that is served. defined says that the CRD exists, and down that discovery fails.
	version       string
	defined, down bool
	paths         []string
	// endWatches closes the watches that are open.
	endWatches []func() error
}

func withWidgets(t *testing.T, test func(c *widgetCluster)) {
	synctest.Test(t, func(t *testing.T) {
		c := &widgetCluster{t: t, version: "v1", defined: true}
		c.w = newWatcher(t, c.serve)
		ctx, cancel := context.WithCancel(t.Context())
		var running sync.WaitGroup
		defer running.Wait()
		defer cancel()
		running.Go(func() { c.w.Engines(ctx, func([]string) {}) })
		synctest.Wait()
		c.events = c.w.pipeline.Feed(kindNamed("Event"))
		c.w.pipeline.Start()
		test(c)
	})
}

func (c *widgetCluster) serve(r *http.Request) (*http.Response, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.paths = append(c.paths, r.URL.Path)
	resources := func(plural, kind string) *http.Response {
		return encoded(metav1.APIResourceList{APIResources: []metav1.APIResource{{Name: plural, Kind: kind, Namespaced: true, Verbs: []string{"list", "watch"}}}})
	}
	group, resource := "/apis/example.com/"+c.version, path.Base(r.URL.Path)
	switch {
	case r.URL.Path == "/apis" && c.down:
		return refusal(http.StatusServiceUnavailable), nil
	case r.URL.Path == "/apis" && c.version == "":
		return encoded(metav1.APIGroupList{}), nil
	case r.URL.Path == "/apis":
		return encoded(metav1.APIGroupList{Groups: []metav1.APIGroup{{Name: "example.com", Versions: []metav1.GroupVersionForDiscovery{{Version: c.version}}}}}), nil
	case r.URL.Path == "/api/v1":
		return resources("secrets", "Secret"), nil
	case r.URL.Path == group:
		return resources("widgets", "Widget"), nil
	case resource == "widgets" && r.URL.Path != group+"/widgets":
		return refusal(http.StatusNotFound), nil
	case r.URL.Query().Has("watch"):
		answer, stream := open(r)
		expire := func() error {
			_, err := fmt.Fprintf(stream, `{"type": "ERROR", "object": %s}`, statusJSON(http.StatusGone))
			return err
		}
		c.endWatches = append(c.endWatches, expire)
		return answer, nil
	case resource == "widgets":
		return page("1", "", `{"metadata": {"namespace": "shop", "name": "one", "uid": "1"}}`), nil
	case resource == "customresourcedefinitions" && c.defined:
		return page("1", "", item("widgets.example.com", "1")), nil
	default:
		return page("1", ""), nil
	}
}

// change alters the server, has everything listed again, and lets half a minute pass.
func (c *widgetCluster) change(alter func()) {
	c.mu.Lock()
	alter()
	ends := c.endWatches
	c.endWatches = nil
	c.mu.Unlock()
	for _, end := range ends {
		// One that has been given up takes nothing.
		_ = end()
	}
	time.Sleep(30 * time.Second)
}

// violate sends Kyverno's Event about an object.
func (c *widgetCluster) violate(apiVersion, kind string) {
	c.serial++
	c.events.Put(&corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Namespace: "shop", Name: fmt.Sprint(c.serial)},
		InvolvedObject: corev1.ObjectReference{APIVersion: apiVersion, Kind: kind, Namespace: "shop", Name: "one"},
		Type:           corev1.EventTypeWarning, Reason: "PolicyViolation", Message: "policy hygiene/limit fail: no limit", LastTimestamp: metav1.Now(),
	})
	synctest.Wait()
}

func (c *widgetCluster) requests(suffix string) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(slices.DeleteFunc(slices.Clone(c.paths), func(p string) bool { return !strings.HasSuffix(p, suffix) }))
}

// expect checks the state of the Widgets' watch, and the rule that decides the one violation.
func (c *widgetCluster) expect(state, basis string) {
	c.t.Helper()
	synctest.Wait()
	var got string
	for _, source := range c.w.Sources() {
		if source.Resource == "widgets.example.com" {
			got = source.State
		}
	}
	rows := c.w.pipeline.Violations()
	if got != state || len(rows) != 1 || rows[0].Basis != basis {
		c.t.Fatalf("the watch is %q and the violations are %+v, want %q and %s", got, rows, state, basis)
	}
}

func TestKindIsFollowedToAnotherVersionAndOutOfTheCluster(t *testing.T) {
	withWidgets(t, func(c *widgetCluster) {
		c.violate("example.com/v1", "Widget")
		c.expect(watching, "open")
		c.change(func() { c.version = "v2" })
		c.expect(watching, "open")

		// A server that is starting does not serve it yet, and has its CRD.
		c.change(func() { c.version = "" })
		c.expect(failing, "open")

		c.change(func() { c.defined = false })
		c.expect("", "workload-deleted")
	})
}

func TestViolationOpensWhileDiscoveryFails(t *testing.T) {
	withWidgets(t, func(c *widgetCluster) {
		c.change(func() { c.down = true })
		c.violate("example.com/v1", "Widget")
		c.expect("", "source-down")
		c.change(func() { c.down = false })
		c.expect(watching, "open")
	})
}

func TestSecretsAndLookAlikesAreNotWatched(t *testing.T) {
	for _, kind := range [][2]string{{"v1", "Secret"}, {"v1", "secret"}, {"v1", "SecretList"}, {"example.com/v1", "WidgetList"}, {"none.example.com/v1", "Widget"}} {
		withWidgets(t, func(c *widgetCluster) {
			c.violate(kind[0], kind[1])
			c.expect("", "open")
			if lists := c.requests("secrets") + c.requests("widgets"); lists != 0 {
				t.Errorf("%v: %d requests", kind, lists)
			}
		})
	}
}

func TestInventedKindsCauseFewRequests(t *testing.T) {
	withWidgets(t, func(c *widgetCluster) {
		for i := range 500 {
			c.violate(fmt.Sprintf("group%d.example.com/v1", i), "Invented")
			time.Sleep(20 * time.Millisecond)
		}
		if requests := c.requests(""); requests > 60 {
			t.Errorf("%d requests in ten seconds", requests)
		}
	})
}
