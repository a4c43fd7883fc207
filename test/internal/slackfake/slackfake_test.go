package slackfake

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// probe calls a Server directly, and counts how often that fails its test.
type probe struct {
	testing.TB
	*Server
	failures, seconds atomic.Int64
}

func (p *probe) Errorf(string, ...any) { p.failures.Add(1) }

func newProbe(t *testing.T) *probe {
	p := &probe{TB: t}
	p.Server = New(p, Options{Channels: []string{"a", "b"}, Now: func() time.Time { return time.Unix(p.seconds.Load(), 0) }})
	return p
}

// call sends a valid request, but for changes. A 429 gives its Retry-After as the error.
func (p *probe) call(method string, changes url.Values) answer {
	p.Helper()
	form := url.Values{"token": {Token}, "channel": {"#a"}, "text": {"hello"}, "unfurl_links": {"false"}, "unfurl_media": {"false"}}
	maps.Copy(form, changes)
	resp, err := p.server.Client().PostForm(p.APIURL()+method, form)
	if err != nil {
		p.Fatal(err)
	}
	defer resp.Body.Close()
	if resp.StatusCode == http.StatusTooManyRequests {
		return answer{Error: "wait " + resp.Header.Get("Retry-After")}
	}
	var a answer
	if err := json.NewDecoder(resp.Body).Decode(&a); err != nil {
		p.Fatal(err)
	}
	return a
}

func blocks(n int, block string) url.Values {
	return url.Values{"blocks": {"[" + strings.Join(slices.Repeat([]string{block}, n), ",") + "]"}}
}

func plain(kind, text string) string {
	return fmt.Sprintf(`{"type": %q, "text": {"type": "plain_text", "text": %q}}`, kind, text)
}

func TestContentRules(t *testing.T) {
	a := func(n int) string { return strings.Repeat("a", n) }
	for name, c := range map[string]struct {
		changes url.Values
		want    string
	}{
		"50 blocks":      {blocks(50, `{"type": "divider"}`), ""},
		"51 blocks":      {blocks(51, `{"type": "divider"}`), "invalid_blocks"},
		"full section":   {blocks(1, plain("section", a(3000))), ""},
		"long section":   {blocks(1, plain("section", a(3001))), "invalid_blocks"},
		"wide letters":   {blocks(1, plain("section", strings.Repeat("🔥", 1501))), "invalid_blocks"},
		"empty section":  {blocks(1, plain("section", "")), "invalid_blocks"},
		"full header":    {blocks(1, plain("header", a(150))), ""},
		"long header":    {blocks(1, plain("header", a(151))), "invalid_blocks"},
		"long in all":    {blocks(4, plain("section", a(3000))), "msg_blocks_too_long"},
		"empty context":  {blocks(1, `{"type": "context"}`), "invalid_blocks"},
		"11 fields":      {blocks(1, `{"type": "section", "fields": [`+strings.Repeat(`{"type": "plain_text", "text": "a"},`, 10)+`{"type": "plain_text", "text": "a"}]}`), "invalid_blocks"},
		"not verbatim":   {blocks(1, `{"type": "section", "text": {"type": "mrkdwn", "text": "a"}}`), "invalid_blocks"},
		"not JSON":       {blocks(1, `{`), "invalid_blocks_format"},
		"no fallback":    {url.Values{"text": {""}}, "no_text"},
		"long fallback":  {url.Values{"text": {a(4001)}}, "msg_too_long"},
		"not UTF-8":      {url.Values{"text": {"\xff"}}, "invalid_arguments"},
		"unfurling":      {url.Values{"unfurl_links": nil}, "invalid_arguments"},
		"names are read": {url.Values{"parse": {"full"}}, "invalid_arguments"},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProbe(t)
			if got := p.call(methodPost, c.changes).Error; got != c.want || (p.failures.Load() > 0) != (c.want != "") {
				t.Errorf("answered %q and failed the test %d times, want %q", got, p.failures.Load(), c.want)
			}
		})
	}
}

func TestLinksAndMentionsAreNoted(t *testing.T) {
	p := newProbe(t)
	p.call(methodPost, url.Values{"text": {"<!here> <https://example.com/?a&amp;b|c> &lt;@U1&gt;"}})
	m := p.Messages("a")[0]
	if !slices.Equal(m.Mentions, []string{"!here"}) || !slices.Equal(m.Links, []string{"https://example.com/?a&b"}) {
		t.Errorf("mentions %q, links %q", m.Mentions, m.Links)
	}
}

func TestRateLimitsAndUpdates(t *testing.T) {
	p := newProbe(t)
	expect := func(want, method string, changes url.Values) answer {
		t.Helper()
		a := p.call(method, changes)
		if a.Error != want {
			t.Fatalf("answered %q, want %q", a.Error, want)
		}
		return a
	}
	posted := expect("", methodPost, nil)
	expect("", methodPost, nil)
	expect("", methodPost, nil)
	expect("wait 1", methodPost, nil)
	expect("wait 1", methodPost, url.Values{"channel": {"b"}})
	p.seconds.Add(1)
	expect("", methodPost, nil)

	expect("invalid_auth", methodPost, url.Values{"token": {"other"}})
	expect("channel_not_found", methodUpdate, url.Values{"ts": {posted.TS}})
	for range updatesPerMinute {
		expect("", methodUpdate, url.Values{"ts": {posted.TS}, "channel": {posted.Channel}})
	}
	expect("wait 60", methodUpdate, url.Values{"ts": {posted.TS}, "channel": {posted.Channel}})
}
