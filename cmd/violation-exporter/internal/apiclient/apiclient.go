// Package apiclient reads a running exporter's JSON API. It shows the caller's
// Kubernetes token only to a server that asks for one, and follows no redirect.
package apiclient

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"

	"github.com/violation-exporter/violation-exporter/sinks/terminal"
)

const timeout = 2 * time.Minute

// Options says where the exporter is, and who asks.
type Options struct {
	// Server is the address of the page.
	Server string
	// CAFile, if set, has the authorities to trust in place of the system's.
	CAFile string
	// AllowHTTP lets a token go unencrypted to another machine.
	AllowHTTP bool
	// Credentials is called only if the server wants a login.
	Credentials func() (*rest.Config, error)
}

// Overview is what the commands need of /api/v1/overview.
type Overview struct {
	Mode       string    `json:"mode"`
	Now        time.Time `json:"now"`
	Restricted bool      `json:"restricted"`
	Incomplete bool      `json:"incomplete"`
}

// Client asks one exporter.
type Client struct {
	// Overview is the exporter's when the Client connected.
	Overview Overview

	server *url.URL
	http   http.Client
}

// Connect reads the exporter's overview, and logs in if that takes a token.
func Connect(ctx context.Context, o Options) (*Client, error) {
	anonymous, err := transport.New(&transport.Config{TLS: transport.TLSConfig{CAFile: o.CAFile}})
	if err != nil {
		return nil, fmt.Errorf("--certificate-authority: %w", err)
	}
	return connect(ctx, o, anonymous)
}

func connect(ctx context.Context, o Options, anonymous http.RoundTripper) (*Client, error) {
	server, err := url.Parse(strings.TrimSpace(o.Server))
	if err != nil || server.Hostname() == "" || server.Scheme != "http" && server.Scheme != "https" {
		return nil, errors.New("--server must be the address of the exporter's page, such as https://violations.example.com")
	}
	// An address that was copied from the browser ends in a view.
	server.Fragment, server.RawQuery = "", ""
	c := &Client{server: server, http: http.Client{
		Transport: anonymous, Timeout: timeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	err = c.readOverview(ctx)
	refused, ok := errors.AsType[*refusal](err)
	if !ok || !refused.wantsLogin() {
		return c, err
	}
	if server.Scheme == "http" && !isLoopback(server.Hostname()) && !o.AllowHTTP {
		return nil, fmt.Errorf("%w\nYour token was not sent, since anyone on the way could read it and act as you in the cluster. Use an https address, or give --allow-http", err)
	}
	c.http.Transport, err = withToken(anonymous, o.Credentials)
	if err != nil {
		return nil, err
	}
	return c, c.readOverview(ctx)
}

func isLoopback(host string) bool {
	addr, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && addr.IsLoopback()
}

// withToken adds a kubeconfig's token, token file or credential plugin to each request, and nothing else of it.
func withToken(next http.RoundTripper, credentials func() (*rest.Config, error)) (http.RoundTripper, error) {
	const cure = "give one with --token, as from kubectl create token SERVICEACCOUNT"
	cfg, err := credentials()
	if err != nil {
		return nil, fmt.Errorf("the exporter wants a token, and the kubeconfig cannot be used: %w; %s", err, cure)
	}
	if cfg.BearerToken == "" && cfg.BearerTokenFile == "" && cfg.ExecProvider == nil && cfg.AuthProvider == nil {
		return nil, fmt.Errorf("the exporter wants a token, and the kubeconfig has none (a client certificate cannot be passed on); %s", cure)
	}
	bearer := rest.CopyConfig(cfg)
	bearer.Username, bearer.Password, bearer.Impersonate = "", "", rest.ImpersonationConfig{}
	return rest.HTTPWrappersForConfig(bearer, next)
}

func (c *Client) readOverview(ctx context.Context) error {
	body, err := c.Get(ctx, "overview", nil)
	if err != nil {
		return err
	}
	defer body.Close()
	if err := json.NewDecoder(body).Decode(&c.Overview); err != nil || c.Overview.Mode == "" {
		return fmt.Errorf("%s does not answer as violation-exporter's page does", c.server.Redacted())
	}
	return nil
}

// Get returns the body of a successful answer to a path under /api/v1/.
func (c *Client) Get(ctx context.Context, path string, query url.Values) (io.ReadCloser, error) {
	address := c.server.JoinPath("api/v1", path)
	address.RawQuery = query.Encode()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return nil, err
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, fmt.Errorf("cannot reach the exporter: %w; name its page with --server, or forward its port 8081", err)
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	defer response.Body.Close()
	refused := &refusal{server: c.server.Redacted(), code: response.StatusCode}
	// A proxy's refusal is not our JSON, and then the status says all that is known.
	_ = json.NewDecoder(io.LimitReader(response.Body, 4096)).Decode(refused)
	return nil, refused
}

type refusal struct {
	server  string
	code    int
	Message string `json:"error"`
}

func (r *refusal) Error() string {
	text := fmt.Sprintf("%s answered %d %s", r.server, r.code, http.StatusText(r.code))
	if r.Message != "" {
		text += ": " + terminal.Printable(r.Message)
	}
	return text
}

// wantsLogin also covers a proxy, which turns a stranger away with a 403 or a redirect to its login page.
func (r *refusal) wantsLogin() bool {
	return r.code == http.StatusUnauthorized || r.code == http.StatusForbidden || r.code == http.StatusFound
}
