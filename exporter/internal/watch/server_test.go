package watch

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	"github.com/violation-exporter/violation-exporter/config"
	"github.com/violation-exporter/violation-exporter/exporter/internal/catalog"
	"github.com/violation-exporter/violation-exporter/exporter/internal/decode"
	"github.com/violation-exporter/violation-exporter/exporter/internal/metrics"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/internal/pipeline"
)

// These tests script the API server's answers, with no socket, so that they can run on
// synctest's clock. test/e2e and test/faults have the same code beside the real server.

const timeout = 4 * time.Minute

type transport func(*http.Request) (*http.Response, error)

func (t transport) RoundTrip(r *http.Request) (*http.Response, error) { return t(r) }

// newWatcher returns one whose pipeline leads, and has not started.
func newWatcher(tb testing.TB, server transport) *Watcher {
	tb.Helper()
	cfg, err := config.Parse("config.yaml", []byte(`
route: {receiver: log}
receivers: [{name: log, stdout: {}}]
limits: {violations: 1000000, violations_per_namespace: 1000000}`))
	if err != nil {
		tb.Fatal(err)
	}
	m, log := metrics.New(prometheus.NewRegistry()), slog.New(slog.DiscardHandler)
	p := pipeline.New(cfg, time.Now, m, log)
	if err := p.Lead(context.Background(), nil); err != nil {
		tb.Fatal(err)
	}
	w, err := New(&rest.Config{Host: "http://api.test", Transport: server, QPS: -1}, p, timeout, m, log)
	if err != nil {
		tb.Fatal(err)
	}
	return w
}

func response(code int, body io.Reader) *http.Response {
	return &http.Response{StatusCode: code, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(body)}
}

func statusJSON(code int) string {
	reasons := map[int]metav1.StatusReason{403: metav1.StatusReasonForbidden, 404: metav1.StatusReasonNotFound, 410: metav1.StatusReasonExpired}
	return fmt.Sprintf(`{"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": %d, "reason": %q, "message": "code %d"}`, code, reasons[code], code)
}

func refusal(code int) *http.Response { return response(code, strings.NewReader(statusJSON(code))) }

func encoded(value any) *http.Response {
	// The tests' values are all encodable.
	data, _ := json.Marshal(value)
	return response(http.StatusOK, bytes.NewReader(data))
}

// open returns a response that goes on until its writer is closed, or its request is given up.
func open(r *http.Request) (*http.Response, *io.PipeWriter) {
	body, writer := io.Pipe()
	context.AfterFunc(r.Context(), func() { body.CloseWithError(context.Cause(r.Context())) })
	return response(http.StatusOK, body), writer
}

// script is an informer of reports, a server that answers as a test says, and a feed that takes notes.
type script struct {
	t        *testing.T
	w        *Watcher
	requests chan request
	mu       sync.Mutex
	notes    []string
}

type request struct {
	*http.Request
	// answer takes nil for a connection that is refused.
	answer chan *http.Response
}

// scripted runs a test on synctest's clock.
func scripted(t *testing.T, test func(s *script)) {
	synctest.Test(t, func(t *testing.T) {
		s := &script{t: t, requests: make(chan request)}
		s.w = newWatcher(t, s.serve)
		kind, _ := catalog.Kind("wgpolicyk8s.io", "PolicyReport", "policyreports")
		_, stop := s.w.startInformer(t.Context(), endpoint{kind, "v1alpha2"}, s)
		defer stop()
		test(s)
	})
}

func (s *script) serve(r *http.Request) (*http.Response, error) {
	asked := request{r, make(chan *http.Response, 1)}
	for requests := s.requests; ; requests = nil {
		select {
		case requests <- asked:
		case answer := <-asked.answer:
			if answer == nil {
				return nil, syscall.ECONNREFUSED
			}
			return answer, nil
		case <-r.Context().Done():
			return nil, r.Context().Err()
		}
	}
}

// asked waits for a request, such as "list 50", "list 500 TOKEN" or "watch VERSION".
func (s *script) asked(want string) request {
	s.t.Helper()
	r := <-s.requests
	query := r.URL.Query()
	got := strings.TrimSpace("list " + query.Get("limit") + " " + query.Get("continue") + query.Get("resourceVersion"))
	if strings.Contains(r.Header.Get("Accept"), "PartialObjectMetadata") {
		got += ", metadata"
	}
	if query.Has("watch") {
		got = "watch " + query.Get("resourceVersion")
	}
	if got != want {
		s.t.Fatalf("the request is %q, want %q", got, want)
	}
	return r
}

// item is a report whose UID is its name.
func item(name, version string) string {
	return fmt.Sprintf(`{"metadata": {"name": %q, "uid": %q, "resourceVersion": %q}}`, name, name, version)
}

func page(version, next string, items ...string) *http.Response {
	return response(http.StatusOK, strings.NewReader(
		fmt.Sprintf(`{"items": [%s], "metadata": {"resourceVersion": %q, "continue": %q}}`, strings.Join(items, ","), version, next)))
}

// watching answers a watch, and returns a function that sends an event, with the stream itself.
func (s *script) watching(version string) (send func(change, object string), stream *io.PipeWriter) {
	s.t.Helper()
	r := s.asked("watch " + version)
	answer, stream := open(r.Request)
	r.answer <- answer
	return func(change, object string) { fmt.Fprintf(stream, `{"type": %q, "object": %s}`+"\n", change, object) }, stream
}

// fed checks all that the feed was told since the last call.
func (s *script) fed(want ...string) {
	s.t.Helper()
	synctest.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	if diff := cmp.Diff(want, s.notes, cmpopts.EquateEmpty()); diff != "" {
		s.t.Fatalf("-want +got:\n%s", diff)
	}
	s.notes = nil
}

func (s *script) note(words ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.notes = append(s.notes, strings.Join(words, " "))
}

func (s *script) BeginList()                           { s.note("begin") }
func (s *script) EndList()                             { s.note("end") }
func (s *script) Put(o runtime.Object)                 { s.note("put", decode.Meta(o).Name) }
func (s *script) Delete(o runtime.Object)              { s.note("delete", decode.Meta(o).Name) }
func (s *script) Unreadable(o runtime.Object, _ error) { s.note("unreadable", decode.Meta(o).Name) }
func (s *script) Watching()                            { s.note("watching") }
func (s *script) Failing()                             { s.note("failing") }
func (s *script) Forbidden()                           { s.note("forbidden") }
func (s *script) Settle()                              { s.note("settle") }

func (s *script) Keep(uid model.Hash) bool {
	for _, name := range []string{"a", "b", "c", "d"} {
		if model.HashOf(name) == uid {
			s.note("keep", name)
		}
	}
	return true
}
