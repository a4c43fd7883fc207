package sinks_test

import (
	"bytes"
	"crypto/tls"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"sync"
	"testing"
)

// front is an HTTP server that notes what is posted to it and can be made to fail.
// It passes requests on to the server behind it, or else answers 200 itself.
type front struct {
	*httptest.Server

	mu       sync.Mutex
	fault    http.HandlerFunc
	requests []request
}

type request struct {
	uri    string
	header http.Header
	body   []byte
	// faulted says that a fault had the request in place of the server.
	faulted bool
}

func newFront(tb testing.TB, behind string, secure *tls.Config) *front {
	tb.Helper()
	var next http.Handler = http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})
	if behind != "" {
		target, err := url.Parse(behind)
		if err != nil {
			tb.Fatal(err)
		}
		proxy := httputil.NewSingleHostReverseProxy(target)
		proxy.Transport, proxy.ErrorLog = &http.Transport{DisableKeepAlives: true}, log.New(io.Discard, "", 0)
		next = proxy
	}
	f := &front{}
	f.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		f.mu.Lock()
		fault := f.fault
		if r.Method != http.MethodGet {
			f.requests = append(f.requests, request{r.RequestURI, r.Header.Clone(), body, fault != nil})
		}
		f.mu.Unlock()
		if fault != nil {
			fault(w, r)
		} else {
			next.ServeHTTP(w, r)
		}
	}))
	f.Config.ErrorLog = log.New(io.Discard, "", 0)
	f.TLS = secure
	if secure != nil {
		f.EnableHTTP2 = true
		f.StartTLS()
	} else {
		f.Start()
	}
	tb.Cleanup(func() {
		f.CloseClientConnections()
		f.Close()
	})
	return f
}

// fail has fault answer every request, until it is called with nil.
func (f *front) fail(fault http.HandlerFunc) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.fault = fault
}

func (f *front) seen() []request {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.requests)
}

func (f *front) last(tb testing.TB) request {
	tb.Helper()
	seen := f.seen()
	if len(seen) == 0 {
		tb.Fatal("the server was sent nothing")
	}
	return seen[len(seen)-1]
}

func hang(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

func hangUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

// refuse answers with a status, and repeats the request as careless servers do.
func refuse(status int) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		http.Error(w, "Cannot POST "+r.RequestURI+" as "+r.Header.Get("Authorization")+" "+password, status)
	}
}
