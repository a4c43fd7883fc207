package slack_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/violation-exporter/violation-exporter/sinks"
	"github.com/violation-exporter/violation-exporter/test/internal/slackfake"
)

func TestOkFalseIsAFailureThatNamesItsReason(t *testing.T) {
	classes := map[sinks.Class][]string{
		sinks.Retry:       {"ratelimited", "internal_error", "service_unavailable", "fatal_error", "request_timeout"},
		sinks.NoTarget:    {"channel_not_found", "not_in_channel", "is_archived", "restricted_action_thread_only_channel", "team_access_not_granted", "no_permission", "ekm_access_denied"},
		sinks.NeedsPerson: {"invalid_auth", "token_revoked", "missing_scope", "no_service", "a_code_from_the_future"},
		sinks.BadMessage:  {"invalid_blocks", "msg_too_long"},
	}
	bothWays(t, func(t *testing.T, via option) {
		for class, codes := range classes {
			for _, code := range codes {
				r := newRig(t, via)
				r.fake.Inject(slackfake.Fault{Error: code})
				r.fails(r.send(checkout())[0], class, code, r.config.Channel)
				r.fake.Heal()
				r.deliver(checkout())
				r.visible(1)
			}
		}
	})
}

func TestOutageCostsOneRequestABatch(t *testing.T) {
	bothWays(t, func(t *testing.T, via option) {
		for fault, class := range map[slackfake.Fault]sinks.Class{
			{Down: true}: sinks.Retry, {Status: 500}: sinks.Retry, {Status: 503}: sinks.Retry,
			{Status: 400}: sinks.NeedsPerson, {Status: 403}: sinks.NeedsPerson, {Status: 302}: sinks.NeedsPerson,
		} {
			r := newRig(t, via)
			r.fake.Inject(fault)
			for _, result := range r.send(findings(5, 5)...) {
				r.fails(result, class)
			}
			if calls := r.fake.Calls(); len(calls) != 1 {
				t.Errorf("%+v: calls: %v", fault, calls)
			}
		}
	})
}

func TestSendEndsWithItsContext(t *testing.T) {
	bothWays(t, func(t *testing.T, via option) {
		r := newRig(t, via)
		r.fake.Inject(slackfake.Fault{Hang: true})
		ctx, cancel := context.WithTimeout(t.Context(), second/20)
		defer cancel()
		r.fails(r.sink.Send(ctx, r.config.Channel, []sinks.Message{{Notification: checkout()}})[0], sinks.Retry, "deadline")
	})
}

func TestMissingChannelDelaysNoOther(t *testing.T) {
	r := newRig(t)
	r.fails(r.sendTo("#typo", checkout())[0], sinks.NoTarget, `"#typo"`, "channel_not_found")
	if took := r.deliver(checkout()); took != 0 {
		t.Errorf("the fallback waited %s", took)
	}
}

func TestRefusedBlocksAreSentAsText(t *testing.T) {
	bothWays(t, func(t *testing.T, via option) {
		r := newRig(t, via)
		r.fake.Inject(slackfake.Fault{Error: "invalid_blocks", Containing: `"section"`})
		r.deliver(checkout())
		r.has(r.visible(1)[0].Shown, "Rollout stuck: Deployment/checkout in payments")
		r.has(r.log.String(), "invalid_blocks")
	})
}

func TestBadMessageBlocksNoOther(t *testing.T) {
	r := newRig(t)
	r.fake.Inject(slackfake.Fault{Error: "msg_too_long", Containing: "poison"})
	poison, neighbour := finding("a", "poison"), finding("a", "api")
	results := r.send(poison, neighbour, finding("b", "api"))
	// Neither is given up until it is known which is at fault.
	r.fails(results[0], sinks.Retry)
	r.fails(results[1], sinks.Retry)
	r.has(r.visible(1)[0].Shown, "in b")
	r.pass(second)
	r.fails(r.send(poison)[0], sinks.BadMessage, "msg_too_long")
	r.deliver(neighbour)
	r.visible(2)
}

func TestSecretFilesAreTrimmedAndReadAgain(t *testing.T) {
	path := filepath.Join(t.TempDir(), "secret")
	write := func(content string) {
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	r := newRig(t, func(r *rig) { r.config.Token, r.config.TokenFile = "", path })
	r.fails(r.send(checkout())[0], sinks.NeedsPerson, path)
	write(slackfake.Token + "\n")
	r.deliver(finding("a", "api"))
	r.pass(second)
	r.fake.SetToken("xoxb-rotated")
	r.fails(r.send(checkout())[0], sinks.NeedsPerson, "invalid_auth")
	write(slackfake.Token + "\nxoxb-rotated\n")
	r.fails(r.send(checkout())[0], sinks.NeedsPerson, "token")
	write("\ufeffxoxb-rotated\r\n")
	r.deliver(checkout())
	r.visible(2)

	r = newRig(t, viaWebhook, func(r *rig) { r.config.WebhookURL, r.config.WebhookURLFile = "", path })
	write(slackfake.WebhookSecret)
	r.fails(r.send(checkout())[0], sinks.NeedsPerson, "webhook_url")
	write(r.fake.WebhookURL(team) + "-old")
	r.fails(r.send(checkout())[0], sinks.NeedsPerson, "no_service")
	write(r.fake.WebhookURL(team) + "\n")
	r.deliver(checkout())
	r.visible(1)
}

// at sends to a server of the test's in place of the fake.
func at(base string) option {
	return func(r *rig) {
		if r.config.WebhookURL != "" {
			r.config.WebhookURL = sinks.Secret(base + "/services/" + slackfake.WebhookSecret)
		} else {
			r.config.APIURL = base
		}
	}
}

func TestStrangeRepliesAreNoDeliveryAndLeakNothing(t *testing.T) {
	echo := func(status int, format string) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			w.WriteHeader(status)
			fmt.Fprintf(w, format, r.URL.Path+" "+slackfake.Token)
		}
	}
	for name, handler := range map[string]http.HandlerFunc{
		"a page":         echo(200, "<html>%s</html>"),
		"text":           echo(200, "%s"),
		"an error page":  echo(502, "Cannot POST %s"),
		"a wordy error":  echo(200, `{"ok": false, "error": %q}`),
		"a wordy 400":    echo(400, `{"ok": false, "error": %q}`),
		"a bare failure": echo(200, `{"ok": false, "request": %q}`),
		"a reply that breaks off": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", "100")
			_, _ = io.WriteString(w, `{"ok": fal`)
		},
		"no HTTP": func(w http.ResponseWriter, r *http.Request) {
			token := r.PostFormValue("token")
			_, _ = io.Copy(io.Discard, r.Body)
			if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
				fmt.Fprintf(conn, "%s%s\r\n\r\n", r.URL.Path, token)
				_ = conn.Close()
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewServer(handler)
			defer server.Close()
			bothWays(t, func(t *testing.T, via option) {
				r := newRig(t, via, at(server.URL))
				result := r.send(checkout())[0]
				if class, _ := sinks.Classify(result.Err); class == sinks.Retry {
					r.fails(result, sinks.Retry)
				} else {
					r.fails(result, sinks.NeedsPerson)
				}
			})
		})
	}
}

func TestReplyWithoutATimestampIsNoDelivery(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "{}") }))
	defer server.Close()
	r := newRig(t, at(server.URL))
	r.fails(r.send(checkout())[0], sinks.Retry, "api_url")
}
