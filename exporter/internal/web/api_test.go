package web

import (
	"encoding/json"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/violation-exporter/violation-exporter/exporter/internal/status"
)

// ask calls the handler directly, so no request leaves the process.
func ask(h http.Handler, method, host, target string) *httptest.ResponseRecorder {
	r, w := httptest.NewRequest(method, target, nil), httptest.NewRecorder()
	r.Host = host
	h.ServeHTTP(w, r)
	return w
}

func get(h http.Handler, target string) *httptest.ResponseRecorder {
	return ask(h, http.MethodGet, "localhost:8081", target)
}

func getJSON[T any](tb testing.TB, h http.Handler, target string, code int) (body T) {
	tb.Helper()
	w := get(h, target)
	if w.Code != code || w.Header().Get("Content-Type") != "application/json" {
		tb.Fatalf("GET %s: %d %s, want %d and JSON\n%s", target, w.Code, w.Header().Get("Content-Type"), code, w.Body)
	}
	if err := json.Unmarshal(w.Body.Bytes(), &body); err != nil {
		tb.Fatalf("GET %s: %v", target, err)
	}
	return body
}

func wantError(t *testing.T, h http.Handler, target string, code int, want string) {
	t.Helper()
	if got := getJSON[map[string]string](t, h, target, code)["error"]; !strings.Contains(got, want) {
		t.Errorf("GET %.80s: the error is %q, want %q in it", target, got, want)
	}
}

func everyPath() []string {
	return []string{
		"/", "/assets/app.js", "/api/v1/overview", "/api/v1/routes",
		"/api/v1/violations", "/api/v1/violations.csv", "/api/v1/violations.jsonl", "/api/v1/violations/" + checkout().Fingerprint,
	}
}

// The names are public, and an empty list is never null.
func TestJSONNames(t *testing.T) {
	fingerprint := checkout().Fingerprint
	row := `"fingerprint":"` + fingerprint + `","namespace":"payments","workload":{"kind":"Deployment","name":"checkout","group":""},` +
		`"engine":"gatekeeper","policy":"trusted-registry","policy_kind":"Constraint","rule":"",` +
		`"action":"deny","blocked":true,"stuck":true,"severity":"critical","enforced":false,"status":"firing",` +
		`"message":"container \u003cweb\u003e pulls from an Untrusted registry","count":14,` +
		`"first_seen":"2026-01-02T09:00:00Z","last_seen":"2026-01-02T11:58:00Z"`
	const ended = `"ended":{"window_seconds":86400}}`
	h := New(sourceOf(checkout()), nil)
	for target, want := range map[string]string{
		"overview": `{"version":"v1.2.3","cluster":"prod-eu","mode":"leading","now":"2026-01-02T12:00:00Z","receivers":[],"sources":[],"history":[]}`,
		"routes":   `{"id":"route","matchers":[],"receiver":"platform","open":0}`,
		"violations": `{"total":1,"offset":0,"limit":50,"violations":[{` + row + `}],"counts":{"open":1,"blocked":1,"stuck":1,"resolved":0},` +
			`"facets":{"engine":[{"value":"gatekeeper","count":1}],"namespace":[{"value":"payments","count":1}],"policy":[{"value":"trusted-registry","count":1}]},` + ended,
		"violations?q=nothing": `{"total":0,"offset":0,"limit":50,"violations":[],"counts":{"open":1,"blocked":1,"stuck":1,"resolved":0},` +
			`"facets":{"engine":[],"namespace":[],"policy":[]},` + ended,
		"violations/" + fingerprint: `{` + row + `,"cluster":"","episode":"","messages":[],"objects":[],"object_count":0,"users":[],"evidence":[],` +
			`"path":{"route":"","matchers":[],"matched":false,"final":false},"deliveries":[]}`,
	} {
		if diff := cmp.Diff(want+"\n", get(h, "/api/v1/"+target).Body.String()); diff != "" {
			t.Errorf("%s (-want +got):\n%s", target, diff)
		}
	}
}

func TestOneViolation(t *testing.T) {
	source := smallCluster()
	h := New(source, nil)
	got := getJSON[status.Detail](t, h, "/api/v1/violations/"+strings.ToUpper(checkout().Fingerprint), http.StatusOK)
	if diff := cmp.Diff(source.detail.Deliveries, got.Deliveries); diff != "" || !cmp.Equal(got.Row, source.rows[1]) {
		t.Errorf("got %+v with deliveries (-want +got):\n%s", got.Row, diff)
	}
	if got.Path.Children[0].Matchers == nil || source.detail.Path.Children[0].Matchers != nil {
		t.Error("a step's empty matchers must become [] in the answer, and only there")
	}
	wantError(t, h, "/api/v1/violations/0123", http.StatusNotFound, `has the fingerprint "0123"`)
	wantError(t, h, "/api/v2/violations", http.StatusNotFound, "under /api/v1/ are overview")
}

func TestStandbyGivesNoEmptyList(t *testing.T) {
	for leader, want := range map[string]string{"exporter-1": `ask Pod "exporter-1"`, "": "no Pod leads"} {
		source := sourceOf()
		source.overview.Mode, source.overview.Leader = "standby", leader
		h := New(source, nil)
		for _, target := range []string{"violations", "violations.csv", "violations.jsonl", "violations/0123"} {
			wantError(t, h, "/api/v1/"+target, http.StatusServiceUnavailable, want)
		}
		if got := getJSON[status.Overview](t, h, "/api/v1/overview", http.StatusOK); got.Leader != leader {
			t.Errorf("the overview names %q as leader, want %q", got.Leader, leader)
		}
	}
}

func TestHosts(t *testing.T) {
	h := New(smallCluster(), []string{" Violations.Example.com ", "other.example.com:443", "192.0.2.7", ""})
	for code, hosts := range map[int][]string{
		http.StatusOK: {
			"localhost", "LOCALHOST:9000", "localhost.:8081", "127.0.0.1:8081", "127.0.0.2", "[::1]:8081", "[::1]",
			"violations.example.com", "VIOLATIONS.example.com.:8443", "other.example.com", "192.0.2.7:8081",
		},
		http.StatusForbidden: {
			"", ":8081", "example.com", "localhost.example.com", "127.0.0.1.example.com:8081", "a.violations.example.com",
			"localhost@example.com", "0.0.0.0:8081", "[::]:8081", "192.0.2.8",
		},
	} {
		for _, host := range hosts {
			for _, target := range everyPath() {
				w := ask(h, http.MethodGet, host, target)
				if w.Code != code || (code == http.StatusForbidden && !strings.HasSuffix(w.Body.String(), "--ui-allowed-hosts.\n")) {
					t.Errorf("GET %s for host %q: %d %.100q, want %d", target, host, w.Code, w.Body, code)
				}
			}
		}
	}
}

func TestForwardedHostIsIgnored(t *testing.T) {
	r, w := httptest.NewRequest(http.MethodGet, "/api/v1/violations", nil), httptest.NewRecorder()
	r.Host = "example.com"
	r.Header.Set("X-Forwarded-Host", "localhost")
	New(smallCluster(), nil).ServeHTTP(w, r)
	if w.Code != http.StatusForbidden {
		t.Errorf("got %d, want 403", w.Code)
	}
}

func TestReadOnly(t *testing.T) {
	h := New(smallCluster(), nil)
	for _, target := range everyPath() {
		if w := ask(h, http.MethodHead, "localhost", target); w.Code != http.StatusOK {
			t.Errorf("HEAD %s: %d", target, w.Code)
		}
		for _, method := range []string{http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete, http.MethodOptions} {
			if w := ask(h, method, "localhost", target); w.Code != http.StatusMethodNotAllowed || w.Header().Get("Allow") != "GET, HEAD" {
				t.Errorf("%s %s: %d, Allow %q", method, target, w.Code, w.Header().Get("Allow"))
			}
		}
	}
}

func TestHeaders(t *testing.T) {
	h := New(smallCluster(), nil)
	for _, target := range append(everyPath(), "/missing", "/api/v1/violations?bad") {
		got := get(h, target).Header()
		if !strings.HasPrefix(got.Get("Content-Security-Policy"), "default-src 'none';") ||
			!strings.Contains(got.Get("Content-Security-Policy"), "require-trusted-types-for 'script'") ||
			got.Get("X-Content-Type-Options") != "nosniff" || got.Get("Cache-Control") != "no-store" ||
			got.Get("Cross-Origin-Resource-Policy") != "same-origin" || got.Get("Access-Control-Allow-Origin") != "" {
			t.Errorf("GET %s: headers %v", target, got)
		}
	}
}

func TestAssets(t *testing.T) {
	h := New(sourceOf(), nil)
	names, err := fs.Glob(assets, "assets/*.*s*")
	if err != nil || len(names) == 0 {
		t.Fatalf("assets: %v, %v", names, err)
	}
	types := map[string]string{".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
	for _, name := range names {
		w := get(h, "/"+name)
		if got, _, _ := strings.Cut(w.Header().Get("Content-Type"), ";"); w.Code != http.StatusOK || got != types[path.Ext(name)] {
			t.Errorf("GET /%s: %d %s", name, w.Code, got)
		}
	}
	for _, target := range []string{"/assets/", "/assets/missing.js", "/assets/%2E", "/assets/..%2Fweb.go", "/web.go"} {
		if w := get(h, target); w.Code != http.StatusNotFound && w.Code != http.StatusBadRequest {
			t.Errorf("GET %s: %d, want a refusal", target, w.Code)
		}
	}
}

func TestRequestsShareASnapshotForAWhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source := smallCluster()
		h := New(source, nil)
		var wg sync.WaitGroup
		for _, o := range orders() {
			wg.Go(func() { get(h, "/api/v1/violations?q=web&sort="+o.name) })
			wg.Go(func() { get(h, "/api/v1/violations.csv?sort="+o.name) })
		}
		wg.Wait()
		if source.loads != 1 {
			t.Errorf("the source was copied %d times, want once", source.loads)
		}
		source.rows = source.rows[:1]
		time.Sleep(snapshotLife)
		synctest.Wait()
		if got := list(t, h, ""); got.Total != 1 {
			t.Errorf("after %v the list has %d violations, want 1", snapshotLife, got.Total)
		}
	})
}
