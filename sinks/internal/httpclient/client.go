package httpclient

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"sync"
	"time"

	promconfig "github.com/prometheus/common/config"

	"github.com/violation-exporter/violation-exporter/sinks"
	"github.com/violation-exporter/violation-exporter/sinks/internal/tlsconfig"
)

// idleTimeout is below the 90 s at which some Alertmanagers hang up.
const idleTimeout = 75 * time.Second

// Client is safe for concurrent use. It has no timeout but the request's
// context.
type Client struct {
	config Config
	env    sinks.Env
	pool   pool
	tokens *Tokens
}

// New returns a client for valid settings. It reads no file.
func New(config Config, env sinks.Env) *Client {
	c := &Client{config: config, env: env, pool: pool{settings: config.Transport}}
	if config.OAuth2.isSet() {
		c.tokens = NewTokens(config.OAuth2, config.Transport, env.Now)
	}
	return c
}

// Do sends req with the configured credentials and headers. Its error is
// classified, and names no more of the URL than the host.
func (c *Client) Do(req *http.Request) (*http.Response, error) {
	return c.do(req.Clone(req.Context()), new(secrets))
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
		c.tokens.Forget()
	}
	return resp, nil
}

// Close drops the idle connections.
func (c *Client) Close() {
	c.pool.close()
	if c.tokens != nil {
		c.tokens.Close()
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
		proxyURL, err = parseProxy(proxy)
		if err != nil {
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
