package sinks_test

import (
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/violation-exporter/violation-exporter/exporter/violation"
	"github.com/violation-exporter/violation-exporter/sinks"
	"github.com/violation-exporter/violation-exporter/test/internal/proc"
)

// opener opens an HTTP sink for a URL, with more keys if any.
type opener func(url, format string, args ...any) *rig

func eachHTTPSink(t *testing.T, test func(*testing.T, opener)) {
	t.Parallel()
	for name, keys := range map[string]string{"alertmanager": "alertmanager: {urls: [%q], %s}", "webhook": "webhook: {url: %q, %s}"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, func(url, format string, args ...any) *rig { return open(t, keys, url, fmt.Sprintf(format, args...)) })
		})
	}
}

func TestHTTPCredentials(t *testing.T) {
	eachHTTPSink(t, func(t *testing.T, open opener) {
		f, file := newFront(t, "", nil), proc.WriteFile(t, "secret", secret+"\n")
		basic := base64.StdEncoding.EncodeToString([]byte("exporter:" + secret))
		for _, c := range []struct{ url, keys, header, want string }{
			{f.URL, "bearer_token: " + secret, "Authorization", "Bearer " + secret},
			{f.URL, "bearer_token_file: " + file, "Authorization", "Bearer " + secret},
			{f.URL, "authorization: {type: Token, credentials_file: " + file + "}", "Authorization", "Token " + secret},
			{f.URL, "basic_auth: {username: exporter, password_file: " + file + "}", "Authorization", "Basic " + basic},
			{strings.Replace(f.URL, "//", "//exporter:"+secret+"@", 1), "", "Authorization", "Basic " + basic},
			{f.URL, "headers: {authorization: Key " + secret + "}", "Authorization", "Key " + secret},
			{f.URL, "header_files: {X-Api.Key: " + file + "}", "X-Api.Key", secret},
			{f.URL, "", "User-Agent", "violation-exporter/test"},
			{f.URL, "", "Content-Type", "application/json"},
		} {
			r := open(c.url, "%s", c.keys)
			f.fail(nil)
			r.deliver(t, firing("checkout"))
			if got := f.last(t).header.Get(c.header); got != c.want {
				t.Errorf("%s: %s = %q, want %q", c.keys, c.header, got, c.want)
			}
			f.fail(refuse(http.StatusUnauthorized))
			err := r.send(t, firing("checkout"))[0]
			wantClass(t, err, sinks.NeedsPerson, "401")
			if strings.Contains(err.Error(), secret) || strings.Contains(err.Error(), basic) {
				t.Errorf("%s: the error holds the secret: %v", c.keys, err)
			}
		}
	})
}

func TestHTTPTokenFileIsReread(t *testing.T) {
	eachHTTPSink(t, func(t *testing.T, open opener) {
		f, file := newFront(t, "", nil), proc.WriteFile(t, "token", "first")
		r := open(f.URL, "bearer_token_file: %q", file)
		r.deliver(t, firing("checkout"))
		rewrite(t, file, "two\nlines")
		wantClass(t, r.send(t, firing("checkout"))[0], sinks.NeedsPerson, "Authorization", "line break")
		rewrite(t, file, "second")
		r.deliver(t, firing("checkout"))
		if got := f.last(t).header.Get("Authorization"); got != "Bearer second" {
			t.Errorf("Authorization = %q", got)
		}
	})
}

func TestHTTPStatuses(t *testing.T) {
	eachHTTPSink(t, func(t *testing.T, open opener) {
		f := newFront(t, "", nil)
		r := open(f.URL, "")
		for status, class := range map[int]sinks.Class{
			400: sinks.BadMessage, 413: sinks.BadMessage, 422: sinks.BadMessage,
			401: sinks.NeedsPerson, 403: sinks.NeedsPerson, 404: sinks.NeedsPerson,
			408: sinks.Retry, 429: sinks.Retry, 500: sinks.Retry, 503: sinks.Retry,
		} {
			f.fail(refuse(status))
			wantClass(t, r.send(t, firing("checkout"))[0], class, fmt.Sprint(status), "Cannot POST")
		}

		f.fail(hangUp)
		wantClass(t, r.send(t, firing("checkout"))[0], sinks.Retry)

		f.fail(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", "17")
			w.WriteHeader(http.StatusTooManyRequests)
		})
		if _, wait := sinks.Classify(r.send(t, firing("checkout"))[0]); wait != 17*time.Second {
			t.Errorf("wait = %v, want 17s", wait)
		}

		login := newFront(t, "", nil)
		f.fail(http.RedirectHandler(login.URL, http.StatusFound).ServeHTTP)
		wantClass(t, r.send(t, firing("checkout"))[0], sinks.NeedsPerson, "redirects are not followed")
		if len(login.seen()) > 0 {
			t.Error("the redirect was followed")
		}
	})
}

func TestHTTPMutualTLS(t *testing.T) {
	eachHTTPSink(t, func(t *testing.T, open opener) {
		server, client, stranger := newIdentity(t), newIdentity(t), newIdentity(t)
		// Before TLS 1.3 a refused client is told so during the handshake, with no race.
		settings := server.servingOnly(client)
		settings.MaxVersion = tls.VersionTLS12
		f, m := newFront(t, "", settings), firing("checkout")
		ca, cert, key := proc.WriteFile(t, "ca", stranger.cert), proc.WriteFile(t, "cert", stranger.cert), proc.WriteFile(t, "key", stranger.key)
		r := open(f.URL, "tls_config: {ca_file: %q, cert_file: %q, key_file: %q}", ca, cert, key)
		wantClass(t, r.send(t, m)[0], sinks.NeedsPerson, "unknown authority")
		rewrite(t, ca, "\ufeff"+strings.ReplaceAll(server.cert, "\n", "\r\n"))
		wantClass(t, r.send(t, m)[0], sinks.NeedsPerson, "remote error")
		rewrite(t, cert, client.cert)
		wantClass(t, r.send(t, m)[0], sinks.NeedsPerson, "does not match")
		rewrite(t, key, client.key)
		r.deliver(t, m)

		const inline = "tls_config: {cert: %q, key: %q, %s}"
		open(f.URL, inline, client.cert, client.key, "insecure_skip_verify: true").deliver(t, m)
		wantClass(t, open(f.URL, inline, client.cert, client.key, "ca_file: "+ca+", server_name: other.example.com").send(t, m)[0], sinks.NeedsPerson, "other.example.com")
		wantClass(t, open(f.URL, inline, client.cert, client.key, "ca_file: "+ca+", min_version: tls13").send(t, m)[0], sinks.NeedsPerson, "protocol version")
	})
}

func TestHTTPWithTheWrongScheme(t *testing.T) {
	eachHTTPSink(t, func(t *testing.T, open opener) {
		secure, plain := newFront(t, "", newIdentity(t).serving()), newFront(t, "", nil)
		for _, url := range []string{"http://" + secure.Listener.Addr().String(), "https://" + plain.Listener.Addr().String()} {
			r := open(url, "")
			// The server may hang up before its answer is read, which passes for an outage.
			proc.Eventually(t, func() error {
				err := r.send(t, firing("checkout"))[0]
				if class, _ := sinks.Classify(err); err != nil && class == sinks.Retry {
					return err
				}
				wantClass(t, err, sinks.NeedsPerson, "HTTP")
				return nil
			})
		}
	})
}

func TestHTTPProxy(t *testing.T) {
	eachHTTPSink(t, func(t *testing.T, open opener) {
		server, proxy := newFront(t, "", nil), newFront(t, "", nil)
		r := open(server.URL, "proxy_url: %q", strings.Replace(proxy.URL, "//", "//exporter:"+secret+"@", 1))
		r.deliver(t, firing("checkout"))
		credentials := base64.StdEncoding.EncodeToString([]byte("exporter:" + secret))
		if got := proxy.last(t); !strings.HasPrefix(got.uri, server.URL) || got.header.Get("Proxy-Authorization") != "Basic "+credentials || len(server.seen()) > 0 {
			t.Errorf("the proxy got %s with %v, and the server %d requests", got.uri, got.header, len(server.seen()))
		}

		proxy.fail(func(w http.ResponseWriter, r *http.Request) {
			http.Error(w, "refused: "+r.Header.Get("Proxy-Authorization"), http.StatusProxyAuthRequired)
		})
		err := r.send(t, firing("checkout"))[0]
		wantClass(t, err, sinks.NeedsPerson, "407")
		if strings.Contains(err.Error(), credentials) {
			t.Errorf("the error holds the proxy's password: %v", err)
		}

		open(server.URL, "proxy_url: %q, no_proxy: 127.0.0.1", proxy.URL).deliver(t, firing("checkout"))
	})
}

func TestHTTPOAuth2(t *testing.T) {
	eachHTTPSink(t, func(t *testing.T, open opener) {
		server, issuer, m := newFront(t, "", nil), newFront(t, "", nil), firing("checkout")
		var issued atomic.Int32
		issue := func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			id, password, _ := r.BasicAuth()
			if id != "exporter" || password != secret || r.FormValue("grant_type") != "client_credentials" ||
				r.FormValue("scope") != "a b" || r.FormValue("audience") != "alerts" {
				http.Error(w, `{"error": "invalid_client"}`, http.StatusBadRequest)
				return
			}
			fmt.Fprintf(w, `{"access_token": "token-%d", "token_type": "bearer", "expires_in": 3600}`, issued.Add(1))
		}
		file := proc.WriteFile(t, "secret", "wrong")
		r := open(server.URL, "oauth2: {client_id: exporter, client_secret_file: %q, token_url: %q, scopes: [a, b], endpoint_params: {audience: alerts}}", file, issuer.URL)
		wantToken := func(want string) {
			t.Helper()
			r.deliver(t, m)
			if got := server.last(t).header.Get("Authorization"); got != "Bearer "+want {
				t.Fatalf("Authorization = %q, want %s", got, want)
			}
		}

		issuer.fail(hang)
		wantClass(t, r.sendTo(t, 100*time.Millisecond, "", m)[0], sinks.Retry)
		issuer.fail(issue)
		wantClass(t, r.send(t, m)[0], sinks.NeedsPerson, "token endpoint", "400")
		rewrite(t, file, secret+"\n")
		wantToken("token-1")
		wantToken("token-1")

		server.fail(refuse(http.StatusUnauthorized))
		if err := r.send(t, m)[0]; err == nil || strings.Contains(err.Error(), "token-1") {
			t.Errorf("error = %v, want one without the token", err)
		}
		server.fail(nil)
		wantToken("token-2")
	})
}

func TestOAuth2TokenIsRenewedBeforeItExpires(t *testing.T) {
	t.Parallel()
	server, issuer, clock := newFront(t, "", nil), newFront(t, "", nil), newClock(time.Now())
	issuer.fail(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"access_token": "token", "expires_in": 3600}`)
	})
	r := openAt(t, clock.now, fmt.Sprintf("webhook: {url: %q, oauth2: {client_id: a, client_secret: b, token_url: %q}}", server.URL, issuer.URL))
	for _, want := range []int{1, 1, 2} {
		r.deliver(t, firing("checkout"))
		if got := len(issuer.seen()); got != want {
			t.Errorf("after %v, %d tokens were fetched, want %d", clock.now().Sub(clock.start), got, want)
		}
		clock.advance(29 * time.Minute)
	}
}

func TestWebhookURLStaysSecret(t *testing.T) {
	t.Parallel()
	f := newFront(t, "", nil)
	f.fail(refuse(http.StatusNotFound))
	closed := proc.FreeAddress(t)
	for url, words := range map[string]string{
		"http://" + closed + "/hook/" + secret: "request to " + closed,
		f.URL + "/hook/" + secret:              "Cannot POST",
		f.URL + "/hook?key=" + secret:          "Cannot POST",
		"htp://" + closed + "/" + secret:       "not a valid URL",
	} {
		r := open(t, "webhook: {url_file: %q}", proc.WriteFile(t, "url", url+"\n"))
		if err := r.send(t, firing("checkout"))[0]; err == nil || !strings.Contains(err.Error(), words) || strings.Contains(err.Error()+r.log.String(), secret) {
			t.Errorf("error = %v, want %q and no secret", err, words)
		}
	}
}

func TestWebhookFindsTheBadMessages(t *testing.T) {
	t.Parallel()
	f, batch := newFront(t, "", nil), many(100)
	batch[17].Messages, batch[60].Messages = []string{"poison"}, []string{"poison"}
	batch[80].Time = time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC)
	taken := make(chan string, len(batch))
	f.fail(func(w http.ResponseWriter, r *http.Request) {
		var records []violation.Notification
		err := json.NewDecoder(r.Body).Decode(&records)
		switch {
		case len(records) > 30:
			w.WriteHeader(http.StatusRequestEntityTooLarge)
		case err != nil || slices.ContainsFunc(records, func(n violation.Notification) bool { return n.Messages[0] == "poison" }):
			w.WriteHeader(http.StatusUnprocessableEntity)
		default:
			for _, n := range records {
				taken <- n.ID
			}
		}
	})
	for i, err := range open(t, "webhook: {url: %q}", f.URL).send(t, batch...) {
		if i == 17 || i == 60 || i == 80 {
			wantClass(t, err, sinks.BadMessage)
		} else if err != nil || len(taken) == 0 || <-taken != batch[i].ID {
			t.Fatalf("message %d was not taken once and in order: %v", i, err)
		}
	}
	if requests := len(f.seen()); requests > 40 || len(taken) > 0 {
		t.Errorf("%d requests, %d messages too many", requests, len(taken))
	}
}
