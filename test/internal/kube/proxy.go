package kube

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/violation-exporter/violation-exporter/test/internal/proc"
)

// Request is one request that reached a Proxy.
type Request struct {
	Method, Path string
	Watch        bool
	// Resumes marks a watch that goes on from a resource version, as opposed to a streaming list.
	Resumes bool
	// Status is the answer, or 0 while there is none.
	Status int
}

// Writes reports whether the request asks for a change.
func (r Request) Writes() bool { return r.Method != http.MethodGet }

// Proxy stands between clients and the API server, to count their requests and to break things.
// It passes each client's own token on.
type Proxy struct {
	// Kubeconfig is the path of the administrator's kubeconfig, through the proxy.
	Kubeconfig string

	tb       proc.T
	keys     keys
	address  string
	target   *url.URL
	upstream http.RoundTripper

	mu       sync.Mutex
	server   *http.Server  // nil while refusing
	flowing  chan struct{} // open while hanging
	fault    func(Request) int
	requests []Request
	watches  map[int]context.CancelFunc // by index into requests
	expired  map[string]bool            // paths whose next watch may not resume
}

// Proxy starts a proxy that passes everything.
func (c *Cluster) Proxy(tb proc.T) *Proxy {
	tb.Helper()
	target, parseErr := url.Parse(c.Config.Host)
	upstream, err := rest.TransportFor(rest.AnonymousClientConfig(c.Config))
	if err := errors.Join(parseErr, err); err != nil {
		tb.Fatal(err)
	}
	p := &Proxy{
		tb: tb, keys: c.keys, address: proc.FreeAddress(tb), target: target, upstream: upstream,
		flowing: make(chan struct{}), watches: map[int]context.CancelFunc{}, expired: map[string]bool{},
	}
	p.Kubeconfig = p.KubeconfigFor(tb, c.Config.BearerToken)
	p.Heal()
	tb.Cleanup(p.Refuse)
	return p
}

// KubeconfigFor writes a kubeconfig that presents a token through the proxy, and returns its path.
func (p *Proxy) KubeconfigFor(tb proc.T, token string) string {
	tb.Helper()
	return p.keys.kubeconfig(tb, "https://"+p.address, token)
}

// Hang holds new requests and stalls open watches without a word. Connections stay up
// and HTTP/2 pings are answered, so only a client's own deadline notices.
func (p *Proxy) Hang() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.hanging() {
		p.flowing = make(chan struct{})
	}
}

func (p *Proxy) hanging() bool {
	select {
	case <-p.flowing:
		return false
	default:
		return true
	}
}

// Refuse closes every connection and stops listening.
func (p *Proxy) Refuse() {
	p.mu.Lock()
	server := p.server
	p.server = nil
	p.mu.Unlock()
	if server != nil {
		server.Close()
	}
}

// Fail answers each request with the status that fault returns for it; 0 lets it pass.
func (p *Proxy) Fail(fault func(Request) int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.fault = fault
}

// ExpireWatches ends every open watch and answers 410 when it tries to resume, so that its client must list again.
func (p *Proxy) ExpireWatches() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, cancel := range p.watches {
		p.expired[p.requests[i].Path] = true
		cancel()
	}
}

// Heal undoes Hang, Refuse and Fail. Requests that were held, and whose clients still wait, go through.
func (p *Proxy) Heal() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.fault = nil
	if p.hanging() {
		close(p.flowing)
	}
	if p.server != nil {
		return
	}
	cert, err := tls.X509KeyPair(p.keys.cert, p.keys.key)
	if err != nil {
		p.tb.Fatal(err)
	}
	listener := proc.Listen(p.tb, p.address)
	server := &http.Server{
		Handler: http.HandlerFunc(p.serve), ErrorLog: log.New(io.Discard, "", 0),
		TLSConfig: &tls.Config{Certificates: []tls.Certificate{cert}},
	}
	p.server = server
	go func() { _ = server.ServeTLS(listener, "", "") }() // It ends with Refuse.
}

// Requests returns every request so far, in order of arrival.
func (p *Proxy) Requests() []Request {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.requests)
}

// Count returns how many requests so far match, such as Request.Writes.
func (p *Proxy) Count(match func(Request) bool) int {
	return len(slices.DeleteFunc(p.Requests(), func(r Request) bool { return !match(r) }))
}

// await blocks while the proxy hangs.
func (p *Proxy) await(ctx context.Context) error {
	p.mu.Lock()
	flowing := p.flowing
	p.mu.Unlock()
	select {
	case <-flowing:
	case <-ctx.Done():
	}
	return ctx.Err()
}

func (p *Proxy) serve(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	request := Request{Method: r.Method, Path: r.URL.Path, Watch: query.Get("watch") == "true" || query.Get("watch") == "1"}
	request.Resumes = request.Watch && query.Get("resourceVersion") != "" && query.Get("sendInitialEvents") != "true"
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()

	p.mu.Lock()
	index, fault := len(p.requests), p.fault
	p.requests = append(p.requests, request)
	gone := request.Resumes && p.expired[request.Path]
	if !request.Writes() {
		delete(p.expired, request.Path)
	}
	p.mu.Unlock()
	answered := func(status int) {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.requests[index].Status = status
		if request.Watch && status == http.StatusOK {
			p.watches[index] = cancel
		}
	}
	defer func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.watches, index)
	}()

	if p.await(ctx) != nil {
		return
	}
	status := 0
	if gone {
		status = http.StatusGone
	} else if fault != nil {
		status = fault(request)
	}
	if status != 0 {
		answered(status)
		writeStatus(w, status)
		return
	}
	forward := httputil.ReverseProxy{
		Transport: p.upstream, FlushInterval: -1, ErrorLog: log.New(io.Discard, "", 0),
		Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(p.target) },
		ModifyResponse: func(reply *http.Response) error {
			answered(reply.StatusCode)
			reply.Body = gatedBody{reply.Body, ctx, p}
			return nil
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) {
			answered(http.StatusBadGateway)
			writeStatus(w, http.StatusBadGateway)
		},
	}
	forward.ServeHTTP(w, r.WithContext(ctx))
}

func writeStatus(w http.ResponseWriter, code int) {
	reasons := map[int]metav1.StatusReason{
		http.StatusForbidden: metav1.StatusReasonForbidden,
		http.StatusConflict:  metav1.StatusReasonConflict,
		http.StatusGone:      metav1.StatusReasonExpired,
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(metav1.Status{ // The client may have left.
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"},
		Status:   metav1.StatusFailure, Code: int32(code), Reason: reasons[code], Message: "injected: " + http.StatusText(code),
	})
}

// gatedBody holds back what it has read while the proxy hangs, and ends cleanly when its watch is expired.
type gatedBody struct {
	io.ReadCloser
	ctx   context.Context
	proxy *Proxy
}

func (b gatedBody) Read(data []byte) (int, error) {
	n, err := b.ReadCloser.Read(data)
	if b.proxy.await(b.ctx) != nil {
		return 0, io.EOF
	}
	return n, err
}
