package peer

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
)

// replica answers with what it was asked, and counts its requests.
func replica(t *testing.T, address string) (contact string, requests *atomic.Int32) {
	listener, contact, err := Listen(address, &url.URL{Host: "127.0.0.1:6443"})
	if err != nil {
		t.Fatal(err)
	}
	requests = &atomic.Int32{}
	server := &http.Server{ErrorLog: log.New(io.Discard, "", 0), Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		fmt.Fprint(w, r.RequestURI, " ", r.Header.Get("Authorization"), r.Header.Get("Cookie"))
	})}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
	return contact, requests
}

func TestOnlyTheLeaseChoosesWhereARequestGoes(t *testing.T) {
	leader, _ := replica(t, ":0")
	other, reachedOther := replica(t, "127.0.0.1:0")
	otherAddress, _, _ := strings.Cut(other, "/")
	_, leaderPin, _ := strings.Cut(leader, "/")
	if !strings.HasPrefix(leader, "127.0.0.1:") {
		t.Fatalf("a listener on every interface advertises %q, want the address that leads to the API server", leader)
	}
	r := httptest.NewRequest(http.MethodGet, "https://"+otherAddress+"/api/v1/violations?q=a+b", nil)
	r.Header = http.Header{"Authorization": {"Bearer secret"}, "Cookie": {"session"}, "X-Forwarded-Host": {otherAddress}}

	var f Forwarder
	w := httptest.NewRecorder()
	if err := f.Forward(w, r, leader); err != nil || w.Body.String() != "/api/v1/violations?q=a+b Bearer secret" {
		t.Errorf("the leader answers %q, %v", w.Body, err)
	}

	// Another process now has the address that the Lease names.
	w = httptest.NewRecorder()
	err := f.Forward(w, r, otherAddress+"/"+leaderPin)
	if err == nil || !strings.Contains(err.Error(), "not the one that the Lease names") || w.Body.Len() > 0 {
		t.Errorf("got %q, %v", w.Body, err)
	}
	if n := reachedOther.Load(); n != 0 {
		t.Errorf("the token reached another server %d times", n)
	}

	// That process has become the leader.
	if err := f.Forward(httptest.NewRecorder(), r, other); err != nil || reachedOther.Load() != 1 {
		t.Errorf("after a takeover: %v", err)
	}
}
