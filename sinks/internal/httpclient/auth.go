package httpclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/net/http/httpguts"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/violation-exporter/violation-exporter/sinks"
)

// authorize sets the headers of req, and notes every secret that it used.
func (c *Client) authorize(req *http.Request, hidden *secrets) error {
	var errs []error
	read := func(inline sinks.Secret, file string) string {
		value, err := inline.Or(file)
		errs = append(errs, err)
		hidden.add(value)
		return value
	}
	for name, value := range c.config.Headers {
		req.Header.Set(name, read(value, ""))
	}
	for name, file := range c.config.HeaderFiles {
		req.Header.Set(name, read("", file))
	}
	switch basic, auth := c.config.BasicAuth, c.config.Authorization; {
	case basic != BasicAuth{}:
		req.SetBasicAuth(read(sinks.Secret(basic.Username), basic.UsernameFile), read(basic.Password, basic.PasswordFile))
	case auth != Authorization{}:
		req.Header.Set("Authorization", cmp.Or(auth.Type, "Bearer")+" "+read(auth.Credentials, auth.CredentialsFile))
	case c.config.BearerToken != "" || c.config.BearerTokenFile != "":
		req.Header.Set("Authorization", "Bearer "+read(c.config.BearerToken, c.config.BearerTokenFile))
	case c.tokens != nil:
		token, err := c.tokens.Get(req.Context())
		if err != nil {
			return err
		}
		token.SetAuthHeader(req)
	}
	if _, credentials, ok := strings.Cut(req.Header.Get("Authorization"), " "); ok {
		hidden.add(credentials)
	}
	req.Host = cmp.Or(req.Header.Get("Host"), req.Host)
	for name := range req.Header {
		if !httpguts.ValidHeaderFieldValue(req.Header.Get(name)) {
			errs = append(errs, &sinks.Error{Class: sinks.NeedsPerson, Err: fmt.Errorf("the value for the header %s holds a line break or another control character", name)})
		}
	}
	return errors.Join(errs...)
}

// Tokens fetches and keeps an OAuth2 token. Prometheus's own round tripper
// fetches with no deadline and under a lock, so one hung request to the token
// endpoint would stop the sink for good.
type Tokens struct {
	settings OAuth2
	now      func() time.Time
	pool     pool
	current  atomic.Pointer[grant]
}

type grant struct {
	token   *oauth2.Token
	secret  string
	renewAt time.Time
}

// NewTokens returns a source for valid settings, which goes through the proxy
// of transport.
func NewTokens(settings OAuth2, transport Transport, now func() time.Time) *Tokens {
	transport.TLSConfig = settings.TLSConfig
	return &Tokens{settings: settings, now: now, pool: pool{settings: transport}}
}

// Forget drops a token that was refused.
func (t *Tokens) Forget() { t.current.Store(nil) }

// Close drops the idle connections.
func (t *Tokens) Close() { t.pool.close() }

// Get returns a token, and fetches a new one when a tenth of its life is left.
func (t *Tokens) Get(ctx context.Context) (*oauth2.Token, error) {
	secret, err := t.settings.ClientSecret.Or(t.settings.ClientSecretFile)
	if err != nil {
		return nil, err
	}
	if g := t.current.Load(); g != nil && g.secret == secret && t.now().Before(g.renewAt) {
		return g.token, nil
	}
	var hidden secrets
	client, err := t.pool.client(&hidden)
	if err != nil {
		return nil, err
	}
	request := clientcredentials.Config{
		ClientID: t.settings.ClientID, ClientSecret: secret,
		TokenURL: strings.TrimSpace(t.settings.TokenURL), Scopes: t.settings.Scopes, EndpointParams: url.Values{},
	}
	hidden.add(secret)
	for name, value := range t.settings.EndpointParams {
		request.EndpointParams.Set(name, value)
		hidden.add(value)
	}
	token, err := request.Token(context.WithValue(ctx, oauth2.HTTPClient, client))
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		failure := statusError("the OAuth2 token endpoint", refusal.Response, hidden.scrub(refusal.ErrorCode), t.now())
		if failure.Class == sinks.BadMessage {
			failure.Class = sinks.NeedsPerson
		}
		return nil, failure
	} else if err != nil {
		return nil, describe("the OAuth2 token endpoint", err, hidden)
	}
	lifetime := time.Hour
	if !token.Expiry.IsZero() {
		// The library dates Expiry by the system's clock.
		lifetime = time.Until(token.Expiry)
	}
	t.current.Store(&grant{token: token, secret: secret, renewAt: t.now().Add(lifetime / 10 * 9)})
	return token, nil
}
