// Package httpclient is the HTTP client of the sinks. It reads secret files
// for each request, follows no redirect, and keeps secrets out of its errors.
package httpclient

import (
	"errors"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/violation-exporter/violation-exporter/sinks"
	"github.com/violation-exporter/violation-exporter/sinks/internal/check"
	"github.com/violation-exporter/violation-exporter/sinks/internal/tlsconfig"
)

// Transport says how to reach a server. A sink with credentials of its own
// embeds this in place of Config.
type Transport struct {
	TLSConfig            tlsconfig.Config `mapstructure:"tls_config" doc:"The certificates for https."`
	ProxyURL             sinks.Secret     `mapstructure:"proxy_url" doc:"The http, https or socks5 proxy to go through."`
	ProxyURLFile         string           `mapstructure:"proxy_url_file" doc:"A file that holds proxy_url."`
	NoProxy              string           `mapstructure:"no_proxy" doc:"Comma-separated hosts, domains and CIDR ranges that bypass proxy_url."`
	ProxyFromEnvironment bool             `mapstructure:"proxy_from_environment" doc:"Take the proxy from HTTPS_PROXY, HTTP_PROXY and NO_PROXY."`
}

// Config is the HTTP part of a sink's settings, with Prometheus's keys.
type Config struct {
	Transport       `mapstructure:",squash"`
	BasicAuth       BasicAuth               `mapstructure:"basic_auth" doc:"HTTP basic authentication."`
	Authorization   Authorization           `mapstructure:"authorization" doc:"The Authorization header."`
	BearerToken     sinks.Secret            `mapstructure:"bearer_token" doc:"A token to send as Authorization: Bearer."`
	BearerTokenFile string                  `mapstructure:"bearer_token_file" doc:"A file that holds bearer_token."`
	OAuth2          OAuth2                  `mapstructure:"oauth2" doc:"OAuth 2.0 with the client credentials grant."`
	Headers         map[string]sinks.Secret `mapstructure:"headers" doc:"Extra request headers, such as X-Scope-OrgID."`
	HeaderFiles     map[string]string       `mapstructure:"header_files" doc:"Extra request headers, each with a file that holds its value."`
}

// BasicAuth is a user name and password.
type BasicAuth struct {
	Username     string       `mapstructure:"username" doc:"The user name."`
	UsernameFile string       `mapstructure:"username_file" doc:"A file that holds username."`
	Password     sinks.Secret `mapstructure:"password" doc:"The password."`
	PasswordFile string       `mapstructure:"password_file" doc:"A file that holds password."`
}

// Authorization is the two halves of an Authorization header.
type Authorization struct {
	Type            string       `mapstructure:"type" doc:"The scheme; Bearer by default."`
	Credentials     sinks.Secret `mapstructure:"credentials" doc:"What follows the scheme."`
	CredentialsFile string       `mapstructure:"credentials_file" doc:"A file that holds credentials."`
}

// OAuth2 is a client of the client credentials grant.
type OAuth2 struct {
	ClientID         string            `mapstructure:"client_id" doc:"The client's ID."`
	ClientSecret     sinks.Secret      `mapstructure:"client_secret" doc:"The client's secret."`
	ClientSecretFile string            `mapstructure:"client_secret_file" doc:"A file that holds client_secret."`
	TokenURL         string            `mapstructure:"token_url" doc:"Where tokens are fetched, through the sink's proxy."`
	Scopes           []string          `mapstructure:"scopes" doc:"The scopes to ask for."`
	EndpointParams   map[string]string `mapstructure:"endpoint_params" doc:"Extra parameters of the token request, such as audience."`
	TLSConfig        tlsconfig.Config  `mapstructure:"tls_config" doc:"The certificates for token_url."`
}

// Validate returns the problems of the settings.
func (t Transport) Validate() []sinks.Problem {
	var p check.Problems
	p.Nest("tls_config", t.TLSConfig.Validate())
	proxied := p.Secret("proxy_url", t.ProxyURL, t.ProxyURLFile)
	if t.ProxyURL != "" {
		if _, err := parseProxy(string(t.ProxyURL)); err != nil {
			p.Add("proxy_url", "%v", err)
		}
	}
	if proxied && t.ProxyFromEnvironment {
		p.Add("proxy_from_environment", "set either proxy_url or proxy_from_environment, not both")
	}
	if t.NoProxy != "" && !proxied {
		p.Add("no_proxy", "no_proxy needs proxy_url")
	}
	return p
}

// Validate returns the problems of the settings.
func (c Config) Validate() []sinks.Problem {
	p := check.Problems(c.Transport.Validate())
	var methods []string
	if c.BasicAuth != (BasicAuth{}) {
		methods = append(methods, "basic_auth")
		p.Nest("basic_auth", c.BasicAuth.validate())
	}
	if c.Authorization != (Authorization{}) {
		methods = append(methods, "authorization")
		p.Nest("authorization", c.Authorization.validate())
	}
	if p.Secret("bearer_token", c.BearerToken, c.BearerTokenFile) {
		methods = append(methods, "bearer_token")
	}
	if c.OAuth2.isSet() {
		methods = append(methods, "oauth2")
		p.Nest("oauth2", c.OAuth2.Validate())
	}
	if len(methods) > 1 {
		p.Add("", "choose one way to authenticate, not %s", strings.Join(methods, " and "))
	}
	return append(p, c.validateHeaders(len(methods) > 0)...)
}

func (c Config) validateHeaders(authenticated bool) []sinks.Problem {
	var p check.Problems
	seen := map[string]bool{"Authorization": authenticated}
	checkName := func(key, name string) {
		path, canonical := []string{key, name}, http.CanonicalHeaderKey(name)
		switch {
		case !httpguts.ValidHeaderFieldName(name):
			p.AddAt(path, "%q is not a valid header name", name)
		case slices.Contains([]string{"Connection", "Content-Encoding", "Content-Length", "Transfer-Encoding"}, canonical):
			p.AddAt(path, "the header %s cannot be set", canonical)
		case seen[canonical]:
			p.AddAt(path, "the header %s is set twice", canonical)
		}
		seen[canonical] = true
	}
	for _, name := range slices.Sorted(maps.Keys(c.Headers)) {
		checkName("headers", name)
		if !httpguts.ValidHeaderFieldValue(strings.TrimSpace(string(c.Headers[name]))) {
			p.AddAt([]string{"headers", name}, "the value holds a line break or another control character")
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.HeaderFiles)) {
		checkName("header_files", name)
		if c.HeaderFiles[name] == "" {
			p.AddAt([]string{"header_files", name}, "a file name is required")
		}
	}
	return p
}

func (b BasicAuth) validate() []sinks.Problem {
	var p check.Problems
	p.RequiredSecret("username", sinks.Secret(b.Username), b.UsernameFile)
	p.Secret("password", b.Password, b.PasswordFile)
	return p
}

func (a Authorization) validate() []sinks.Problem {
	var p check.Problems
	p.RequiredSecret("credentials", a.Credentials, a.CredentialsFile)
	if a.Type != "" && !httpguts.ValidHeaderFieldName(a.Type) {
		p.Add("type", "type must be one word, such as Bearer")
	}
	return p
}

func (o OAuth2) isSet() bool {
	return o.ClientID != "" || o.ClientSecret != "" || o.ClientSecretFile != "" || o.TokenURL != "" ||
		len(o.Scopes) > 0 || len(o.EndpointParams) > 0 || o.TLSConfig != tlsconfig.Config{}
}

// Validate returns the problems of the settings.
func (o OAuth2) Validate() []sinks.Problem {
	var p check.Problems
	if o.ClientID == "" {
		p.Add("", "client_id is required")
	}
	p.Secret("client_secret", o.ClientSecret, o.ClientSecretFile)
	if o.TokenURL == "" {
		p.Add("", "token_url is required")
	} else if _, err := ParseURL(o.TokenURL); err != nil {
		p.Add("token_url", "%v", err)
	}
	p.Nest("tls_config", o.TLSConfig.Validate())
	return p
}

// RequireURL checks a secret URL that is given under key or in key_file.
func RequireURL(p *check.Problems, key string, inline sinks.Secret, file string) {
	p.RequiredSecret(key, inline, file)
	if inline == "" {
		return
	}
	if _, err := ParseURL(string(inline)); err != nil {
		p.Add(key, "%v", err)
	}
}

// ParseURL parses an absolute http or https URL. Its error does not quote it.
func ParseURL(raw string) (*url.URL, error) {
	return parse(raw, "http", "https")
}

func parseProxy(raw string) (*url.URL, error) {
	return parse(raw, "http", "https", "socks5", "socks5h")
}

func parse(raw string, schemes ...string) (*url.URL, error) {
	u, err := url.Parse(strings.TrimSpace(raw))
	if err != nil || u.Hostname() == "" || !slices.Contains(schemes, u.Scheme) {
		return nil, errors.New("not a valid URL: it needs a host, after " + strings.Join(schemes, ":// or ") + "://")
	}
	return u, nil
}
