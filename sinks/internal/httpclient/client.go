package httpclient

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"sync"
	"time"

	promconfig "github.com/prometheus/common/config"

	"github.com/violation-exporter/violation-exporter/sinks"
	"github.com/violation-exporter/violation-exporter/sinks/internal/tlsconfig"
)

const (
	// idleTimeout is below the 90 s at which some Alertmanagers hang up.
	idleTimeout = 75 * time.Second
	maxReply    = 16 << 10
)

// Client is safe for concurrent use. It has no timeout but the request's
// context.
type Client struct {
	config Config
	env    sinks.Env
	pool   pool
	tokens *tokens
}

// New returns a client for valid settings. It reads no file.
func New(config Config, env sinks.Env) *Client {
	c := &Client{config: config, env: env, pool: pool{settings: config.Transport}}
	if config.OAuth2.isSet() {
		c.tokens = newTokens(config, env.Now)
	}
	return c
}

// Do sends req with the configured credentials and headers. Its error is
// classified, and names no more of the URL than the host.
func (c *Client) Do(req *http.Request) (*http.Response, error) {
	return c.do(req.Clone(req.Context()), new(secrets))
}

// Post sends a JSON body, and returns nil for a 2xx reply or else a classified
// error.
func (c *Client) Post(ctx context.Context, address string, body []byte) error {
	u, err := ParseURL(address)
	if err != nil {
		return &sinks.Error{Class: sinks.NeedsPerson, Err: err}
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, u.String(), bytes.NewReader(body))
	if err != nil {
		return describe(u.Host, err, nil)
	}
	req.Header.Set("Content-Type", "application/json")
	var hidden secrets
	resp, err := c.do(req, &hidden)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	// The status decides; a reply that breaks off only explains less.
	reply, _ := io.ReadAll(io.LimitReader(resp.Body, maxReply))
	if resp.StatusCode/100 == 2 {
		return nil
	}
	return statusError(u.Host, resp, hidden.scrub(string(reply)), c.env.Now())
}

func (c *Client) do(req *http.Request, hidden *secrets) (*http.Response, error) {
	hidden.addURL(req.URL)
	if c.env.UserAgent != "" {
		req.Header.Set("User-Agent", c.env.UserAgent)
	}
	client, err := c.pool.client(hidden)
	if err != nil {
		return nil, err
	}
	if err := c.authorize(req, hidden); err != nil {
		return nil, err
	}
	resp, err := client.Do(req)
	if err != nil {
		return nil, describe(req.URL.Host, err, *hidden)
	}
	if resp.StatusCode == http.StatusUnauthorized && c.tokens != nil {
		c.tokens.forget()
	}
	return resp, nil
}

// Close drops the idle connections.
func (c *Client) Close() {
	c.pool.close()
	if c.tokens != nil {
		c.tokens.pool.close()
	}
}

// pool holds the connections, and starts afresh when a certificate or the
// proxy's file changes.
type pool struct {
	settings Transport

	mu      sync.Mutex
	current *http.Client
	tls     tlsconfig.Config
	proxy   string
}

// client also notes the proxy's credentials in hidden.
func (p *pool) client(hidden *secrets) (*http.Client, error) {
	tls, errTLS := p.settings.TLSConfig.Read()
	proxy, errProxy := p.settings.ProxyURL.Or(p.settings.ProxyURLFile)
	if err := errors.Join(errTLS, errProxy); err != nil {
		return nil, err
	}
	var proxyURL *url.URL
	if proxy != "" {
		var err error
		if proxyURL, err = parseProxy(proxy); err != nil {
			return nil, &sinks.Error{Class: sinks.NeedsPerson, Err: fmt.Errorf("proxy_url: %w", err)}
		}
		hidden.addURL(proxyURL)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.current != nil && tls == p.tls && proxy == p.proxy {
		return p.current, nil
	}
	// FollowRedirects stays off: most redirects turn a POST into a GET, whose
	// 200 would pass for a delivery.
	client, err := promconfig.NewClientFromConfig(promconfig.HTTPClientConfig{
		TLSConfig:   tls.Prometheus(),
		EnableHTTP2: true,
		ProxyConfig: promconfig.ProxyConfig{
			ProxyURL:             promconfig.URL{URL: proxyURL},
			NoProxy:              p.settings.NoProxy,
			ProxyFromEnvironment: p.settings.ProxyFromEnvironment,
		},
	}, "sink", promconfig.WithIdleConnTimeout(idleTimeout))
	if err != nil {
		return nil, &sinks.Error{Class: sinks.NeedsPerson, Err: fmt.Errorf("tls_config: %w", err)}
	}
	if p.current != nil {
		p.current.CloseIdleConnections()
	}
	p.current, p.tls, p.proxy = client, tls, proxy
	return client, nil
}

func (p *pool) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.current != nil {
		p.current.CloseIdleConnections()
	}
}
