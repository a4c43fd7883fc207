// Package slackfake is a strict stand-in for Slack: chat.postMessage,
// chat.update, threads and incoming webhooks, with Slack's limits and errors.
//
// It refuses what Slack refuses. It also fails the test for such a request, and
// for one that Slack would take but that lets text become a link or a mention.
package slackfake

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// Token is the bot token that a new Server accepts.
const Token = "xoxb-fake-token" //nolint:gosec // It opens nothing but the fake.

// Options sets up a Server.
type Options struct {
	// Channels exist and have the bot as a member. Any other is unknown.
	Channels []string
	// Now is the clock of the rate limits; time.Now by default.
	Now func() time.Time
	// Burst is how many posts a channel takes at once before it allows only one
	// a second. The default is 3, as Slack puts up with short bursts.
	Burst int
}

// Message is a message as it stands now.
type Message struct {
	TS string
	// ThreadTS is the TS of the parent, for a reply.
	ThreadTS string
	// Broadcast marks a reply that is also shown in the channel.
	Broadcast bool
	// Edits counts the calls of chat.update that changed the message.
	Edits int
	Content
}

// Call is one request, whatever became of it.
type Call struct {
	// Method is chat.postMessage, chat.update or webhook.
	Method string
	// Error is empty for a call that succeeded.
	Error string
}

// Server is one workspace, on a loopback port. It is safe for concurrent use.
type Server struct {
	tb     testing.TB
	server *httptest.Server
	now    func() time.Time
	burst  int

	mu       sync.Mutex
	token    string
	tokenSet time.Time
	channels []*channel
	calls    []Call
	faults   []*Fault
	// healed is closed, and replaced, to let hung requests go.
	healed chan struct{}
	// limitedUntil is when the token's last Retry-After runs out.
	limitedUntil time.Time
	updates      []time.Time
	posts        int
}

type channel struct {
	id, name string
	// refusal is the error that every write to the channel gets.
	refusal  string
	messages []Message
	// paidUntil is when the posts so far will have had their second each.
	paidUntil time.Time
}

// New starts a Server, which stops with the test.
func New(tb testing.TB, options Options) *Server {
	tb.Helper()
	s := &Server{tb: tb, now: options.Now, burst: options.Burst, token: Token, healed: make(chan struct{})}
	if s.now == nil {
		s.now = time.Now
	}
	if s.burst == 0 {
		s.burst = 3
	}
	for _, name := range options.Channels {
		s.AddChannel(name)
	}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /api/{method}", s.serveAPI)
	mux.HandleFunc("POST /services/T0FAKE/{channel}/"+WebhookSecret, s.serveWebhook)
	mux.HandleFunc("POST /services/", func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "no_service", http.StatusNotFound)
	})
	s.server = httptest.NewServer(mux)
	tb.Cleanup(func() {
		s.Heal()
		s.server.Close()
	})
	return s
}

// APIURL is the value for a receiver's api_url.
func (s *Server) APIURL() string { return s.server.URL + "/api/" }

// WebhookSecret is the last part of every webhook's URL.
const WebhookSecret = "fake-webhook-secret" //nolint:gosec // It opens nothing but the fake.

// WebhookURL returns an incoming webhook for a channel, which it creates if need be.
func (s *Server) WebhookURL(name string) string {
	return s.server.URL + "/services/T0FAKE/" + s.AddChannel(name) + "/" + WebhookSecret
}

// SetToken makes the Server accept this token and no other. One that begins
// with "xoxe." is a rotating token, and expires after 12 hours.
func (s *Server) SetToken(token string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.token, s.tokenSet = token, s.now()
}

// AddChannel creates a channel, or undoes Archive and Kick, and returns its ID.
// Here and elsewhere a name may have a leading '#'.
func (s *Server) AddChannel(name string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := s.find(name)
	if c == nil {
		c = &channel{id: fmt.Sprintf("C%010d", len(s.channels)+1), name: strings.TrimPrefix(name, "#")}
		s.channels = append(s.channels, c)
	}
	c.refusal = ""
	return c.id
}

// Archive makes a channel answer is_archived.
func (s *Server) Archive(name string) {
	s.with(name, func(c *channel) { c.refusal = "is_archived" })
}

// Kick removes the bot from a channel, which then answers not_in_channel.
func (s *Server) Kick(name string) {
	s.with(name, func(c *channel) { c.refusal = "not_in_channel" })
}

// Delete removes a message, as an administrator can.
func (s *Server) Delete(name, ts string) {
	s.with(name, func(c *channel) {
		c.messages = slices.DeleteFunc(c.messages, func(m Message) bool { return m.TS == ts })
	})
}

// Messages returns a channel's messages and replies, oldest first.
func (s *Server) Messages(name string) []Message {
	var messages []Message
	s.with(name, func(c *channel) { messages = slices.Clone(c.messages) })
	return messages
}

// Visible returns the messages that show in a channel without opening a thread.
func (s *Server) Visible(name string) []Message {
	return slices.DeleteFunc(s.Messages(name), func(m Message) bool { return m.ThreadTS != "" && !m.Broadcast })
}

// Replies returns the thread of the message ts.
func (s *Server) Replies(name, ts string) []Message {
	return slices.DeleteFunc(s.Messages(name), func(m Message) bool { return m.ThreadTS != ts })
}

// Transcript returns all that can be read in a channel and its threads.
func (s *Server) Transcript(name string) string {
	var all strings.Builder
	for _, m := range s.Messages(name) {
		all.WriteString(m.Shown + "\n\n")
	}
	return all.String()
}

// Calls returns every request so far.
func (s *Server) Calls() []Call {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.calls)
}

// with fails the test for an unknown channel, so that a misspelt name cannot
// pass for a quiet one.
func (s *Server) with(name string, f func(*channel)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := s.find(name)
	if c == nil {
		s.tb.Errorf("slackfake: there is no channel %q", name)
		return
	}
	f(c)
}

func (s *Server) find(nameOrID string) *channel {
	for _, c := range s.channels {
		if c.id == nameOrID || c.name == strings.TrimPrefix(nameOrID, "#") {
			return c
		}
	}
	return nil
}

func (c *channel) message(ts string) *Message {
	if i := slices.IndexFunc(c.messages, func(m Message) bool { return m.TS == ts }); i >= 0 {
		return &c.messages[i]
	}
	return nil
}
