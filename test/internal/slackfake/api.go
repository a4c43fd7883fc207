package slackfake

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	methodPost    = "chat.postMessage"
	methodUpdate  = "chat.update"
	methodWebhook = "webhook"

	updatesPerMinute  = 50
	rotatingTokenLife = 12 * time.Hour
)

// request is a call of the API or of a webhook.
type request struct {
	method, token string

	Channel     string          `json:"channel"`
	TS          string          `json:"ts"`
	ThreadTS    string          `json:"thread_ts"`
	Broadcast   bool            `json:"reply_broadcast"`
	Text        string          `json:"text"`
	Blocks      json.RawMessage `json:"blocks"`
	Parse       string          `json:"parse"`
	LinkNames   bool            `json:"link_names"`
	UnfurlLinks *bool           `json:"unfurl_links"`
	UnfurlMedia *bool           `json:"unfurl_media"`
}

// echo is the message that the API sends back.
type echo struct {
	TS       string `json:"ts"`
	ThreadTS string `json:"thread_ts,omitempty"`
}

type answer struct {
	OK      bool   `json:"ok"`
	Error   string `json:"error,omitempty"`
	Channel string `json:"channel,omitempty"`
	TS      string `json:"ts,omitempty"`
	Message echo   `json:"message,omitzero"`

	status     int
	retryAfter time.Duration
	drop       bool
	hang       <-chan struct{}
}

func (s *Server) serveAPI(w http.ResponseWriter, r *http.Request) {
	flag := func(name string) *bool {
		value, err := strconv.ParseBool(r.PostFormValue(name))
		if err != nil {
			return nil
		}
		return &value
	}
	set := func(name string) bool { return flag(name) != nil && *flag(name) }
	a := s.handle(&request{
		method:  r.PathValue("method"),
		token:   cmp.Or(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), r.PostFormValue("token")),
		Channel: r.PostFormValue("channel"), TS: r.PostFormValue("ts"), ThreadTS: r.PostFormValue("thread_ts"),
		Text: r.PostFormValue("text"), Blocks: json.RawMessage(r.PostFormValue("blocks")), Parse: r.PostFormValue("parse"),
		Broadcast: set("reply_broadcast"), LinkNames: set("link_names"),
		UnfurlLinks: flag("unfurl_links"), UnfurlMedia: flag("unfurl_media"),
	})
	if a.failOutright(w, r) {
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(a)
}

func (s *Server) serveWebhook(w http.ResponseWriter, r *http.Request) {
	call := request{method: methodWebhook}
	body, err := io.ReadAll(r.Body)
	if err != nil || json.Unmarshal(body, &call) != nil {
		http.Error(w, "invalid_payload", http.StatusBadRequest)
		return
	}
	// A webhook's channel is fixed, whatever the request says.
	call.Channel = r.PathValue("channel")
	a := s.handle(&call)
	if a.failOutright(w, r) {
		return
	}
	switch a.Error {
	case "":
		_, _ = io.WriteString(w, "ok")
	case "is_archived":
		http.Error(w, "channel_is_archived", http.StatusGone)
	case "channel_not_found", "no_service":
		http.Error(w, a.Error, http.StatusNotFound)
	case "not_in_channel", "action_prohibited", "invalid_token":
		http.Error(w, a.Error, http.StatusForbidden)
	default:
		http.Error(w, a.Error, http.StatusBadRequest)
	}
}

// failOutright gives the answers that are alike for the API and for webhooks.
func (a answer) failOutright(w http.ResponseWriter, r *http.Request) bool {
	if a.hang != nil {
		select {
		case <-a.hang:
		case <-r.Context().Done():
		}
	}
	if a.drop {
		panic(http.ErrAbortHandler)
	}
	if a.status == 0 {
		return false
	}
	if a.retryAfter > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(int(a.retryAfter/time.Second)))
	}
	http.Error(w, "<html>"+a.Error+"</html>", a.status)
	return true
}

func (s *Server) handle(r *request) answer {
	s.mu.Lock()
	defer s.mu.Unlock()
	a, faulty := s.fault(r)
	if !faulty {
		a = s.apply(r)
	}
	s.calls = append(s.calls, Call{Method: r.method, Error: a.Error})
	return a
}

func (s *Server) apply(r *request) answer {
	if r.method != methodWebhook {
		switch wait := s.limitedUntil.Sub(s.now()); {
		case r.method != methodPost && r.method != methodUpdate:
			return answer{Error: "unknown_method"}
		case r.token == "":
			return answer{Error: "not_authed"}
		case r.token != s.token:
			return answer{Error: "invalid_auth"}
		case strings.HasPrefix(r.token, "xoxe.") && s.now().Sub(s.tokenSet) >= rotatingTokenLife:
			return answer{Error: "token_expired"}
		case wait > 0:
			return s.limit(r, wait)
		}
	}
	c := s.find(r.Channel)
	if c == nil || r.method == methodUpdate && r.Channel != c.id {
		return answer{Error: "channel_not_found"}
	}
	if c.refusal != "" {
		return answer{Error: c.refusal}
	}
	content, refused := read(r)
	if refused != nil {
		s.tb.Errorf("slackfake: %s: %s: %s", r.method, refused.code, refused.why)
		return answer{Error: refused.code}
	}
	if r.method == methodUpdate {
		return s.update(r, c, content)
	}
	return s.post(r, c, content)
}

func (s *Server) post(r *request, c *channel, content Content) answer {
	if r.ThreadTS != "" && c.message(r.ThreadTS) == nil {
		// Slack posts a reply to a deleted message into the channel.
		r.ThreadTS, r.Broadcast = "", false
	}
	now := s.now()
	owed := max(c.paidUntil.Sub(now), 0)
	if wait := owed - time.Duration(s.burst-1)*time.Second; wait > 0 {
		return s.limit(r, wait)
	}
	c.paidUntil = now.Add(owed + time.Second)
	s.posts++
	ts := fmt.Sprintf("%d.%06d", now.Unix(), s.posts)
	c.messages = append(c.messages, Message{TS: ts, ThreadTS: r.ThreadTS, Broadcast: r.Broadcast, Content: content})
	return answer{OK: true, Channel: c.id, TS: ts, Message: echo{TS: ts, ThreadTS: r.ThreadTS}}
}

func (s *Server) update(r *request, c *channel, content Content) answer {
	now := s.now()
	s.updates = slices.DeleteFunc(s.updates, func(t time.Time) bool { return now.Sub(t) >= time.Minute })
	if len(s.updates) >= updatesPerMinute {
		return s.limit(r, s.updates[0].Add(time.Minute).Sub(now))
	}
	s.updates = append(s.updates, now)
	m := c.message(r.TS)
	if m == nil {
		return answer{Error: "message_not_found"}
	}
	m.Content = content
	m.Edits++
	return answer{OK: true, Channel: c.id, TS: m.TS}
}

// limit answers 429, and holds the whole token for that long.
func (s *Server) limit(r *request, wait time.Duration) answer {
	if r.method != methodWebhook {
		s.limitedUntil = s.now().Add(wait)
	}
	rounded := max((wait + time.Second - 1).Truncate(time.Second), time.Second)
	return answer{Error: "ratelimited", status: http.StatusTooManyRequests, retryAfter: rounded}
}
