package sinks_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/violation-exporter/violation-exporter/exporter/violation"
	"github.com/violation-exporter/violation-exporter/sinks"
)

// workflow stands in for a Workflows webhook. Like the real one it answers 202
// to anything, so it fails the test for what Teams would then not post, and for
// any element that reads its text as Markdown.
type workflow struct {
	url   string
	mu    sync.Mutex
	cards []string
}

type teamsAction struct{ Type, Title, URL string }

type teamsMessage struct {
	Type        string
	Attachments []struct {
		ContentType string
		Content     struct {
			Schema        string `json:"$schema"`
			Type, Version string
			MSTeams       struct{ Width string }
			Body          []struct {
				Type, Spacing string
				Separator     bool
				Actions       []teamsAction
				Inlines       []struct {
					Type, Text, Weight, Size, Color, FontType string
					IsSubtle                                  bool
					SelectAction                              *teamsAction
				}
			}
		}
	}
}

func startWorkflow(t *testing.T) *workflow {
	w := &workflow{}
	server := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		shown, err := renderCard(body)
		if err != nil {
			t.Errorf("Teams would not post this: %v: %.2000s", err, body)
		}
		w.mu.Lock()
		defer w.mu.Unlock()
		w.cards = append(w.cards, shown)
		reply.WriteHeader(http.StatusAccepted)
	}))
	t.Cleanup(server.Close)
	w.url = server.URL
	return w
}

func (w *workflow) shown() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return strings.Join(w.cards, "--\n")
}

// renderCard returns a line for each element of a card.
func renderCard(body []byte) (string, error) {
	var m teamsMessage
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&m); err != nil {
		return "", err
	}
	if len(body) > 28_000 || m.Type != "message" || len(m.Attachments) != 1 ||
		m.Attachments[0].ContentType != "application/vnd.microsoft.card.adaptive" || m.Attachments[0].Content.Type != "AdaptiveCard" {
		return "", fmt.Errorf("%d bytes, or no message with one Adaptive Card", len(body))
	}
	var shown strings.Builder
	for _, element := range m.Attachments[0].Content.Body {
		if (element.Type != "RichTextBlock" || len(element.Inlines) == 0) && (element.Type != "ActionSet" || len(element.Actions) == 0) {
			return "", fmt.Errorf("an unexpected or empty %s", element.Type)
		}
		actions := element.Actions
		for _, run := range element.Inlines {
			if run.SelectAction != nil {
				actions = append(actions, *run.SelectAction)
			} else {
				shown.WriteString(run.Text)
			}
		}
		for _, action := range actions {
			if action.Type != "Action.OpenUrl" || !strings.HasPrefix(action.URL, "https://") {
				return "", fmt.Errorf("the action %+v", action)
			}
			fmt.Fprintf(&shown, "[%s %s]", action.Title, action.URL)
		}
		shown.WriteString("\n")
	}
	return shown.String(), nil
}

func teamsService(t *testing.T) service {
	w := startWorkflow(t)
	s := httpService(newFront(t, w.url, nil), "msteams: {webhook_url: %q, bearer_token_file: %q, post_interval: 0s}")
	s.shortens, s.received = true, func(*rig) string { return w.shown() }
	return s
}

func TestTeamsCard(t *testing.T) {
	t.Parallel()
	w, m := startWorkflow(t), firing("checkout")
	m.FirstSeen, m.Runbook, m.URL = time.Date(2026, 1, 2, 3, 4, 0, 0, time.UTC), "https://wiki.example.com/registry", "https://vx.example.com/1"
	m.Messages = []string{"[click](https://example.org) <at>all</at>"}
	scripted := fixed(firing("search"))
	scripted.URL = "javascript:alert(1)"
	r := open(t, "msteams: {webhook_url: %q, post_interval: 0s}", w.url)
	r.deliver(t, scripted, m)
	expired := fixed(m)
	expired.Reason = violation.Expired
	r.deliver(t, expired)
	if diff := cmp.Diff(`2 policy violations in payments · prod-eu
1 blocked, 1 fixed.
Blocked: Deployment/checkout in payments was refused by policy trusted-registry
A request to create or change it did not go through.
Why: [click](https://example.org) <at>all</at>
kubectl -n payments describe trustedregistry/trusted-registry
gatekeeper, action deny, severity warning · First seen 2 Jan 03:04 UTC · Requested by dev@example.com
[Details https://vx.example.com/1][Runbook https://wiki.example.com/registry]
Fixed: Deployment/search in payments no longer breaks policy trusted-registry
`, w.shown()); diff != "" {
		t.Error(diff)
	}
}

func TestTeamsFoldsABacklogIntoOneCardThatFits(t *testing.T) {
	t.Parallel()
	for _, filler := range []string{"a", strings.Repeat("<", 5000), strings.Repeat("禁\x00", 2000)} {
		w, batch := startWorkflow(t), many(300)
		for i := range batch {
			m := &batch[i]
			m.Messages, m.Users = []string{filler, filler, filler, filler}, []string{filler}
			m.Policy, m.PolicyDescription, m.Cluster = filler, filler, filler
			m.URL = "https://vx.example.com/?" + strings.Repeat("&", min(len(filler), 1100))
		}
		batch[299].Stuck = true
		r := open(t, "msteams: {webhook_url: %q, post_interval: 0s}", w.url)
		r.deliver(t, batch...)
		if got := w.shown(); strings.Contains(got, "--\n") || !strings.Contains(got, "1 stuck, 299 blocked.\nRollout stuck: Deployment/app-299") || !strings.Contains(got, " more\nkubectl get events") {
			t.Errorf("want one card with the stuck workload first, and a count of the rest:\n%.1500s", got)
		}
	}
}

func TestTeamsPacesItselfAndKeepsWhatIsRefused(t *testing.T) {
	t.Parallel()
	f, clock := newFront(t, "", nil), newClock(time.Now())
	r := openAt(t, clock.now, fmt.Sprintf("msteams: {webhook_url: '%s/invoke?sig=%s'}", f.URL, secret))
	r.deliver(t, firing("first"))
	clock.advance(2 * time.Second)
	if class, wait := sinks.Classify(r.send(t, firing("second"))[0]); class != sinks.Later || wait != 10*time.Second {
		t.Errorf("the second card got %s after %v, want later after 10s", class, wait)
	}
	clock.advance(10 * time.Second)
	f.fail(refuse(http.StatusBadRequest))
	err := r.send(t, firing("second"))[0]
	wantClass(t, err, sinks.NeedsPerson, "400", "turned on")
	if strings.Contains(err.Error(), secret) {
		t.Errorf("the error holds the signature: %v", err)
	}
}
