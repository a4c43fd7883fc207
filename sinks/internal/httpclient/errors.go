package httpclient

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/violation-exporter/violation-exporter/sinks"
	"github.com/violation-exporter/violation-exporter/sinks/internal/text"
	"github.com/violation-exporter/violation-exporter/sinks/internal/tlsconfig"
)

const (
	maxExcerpt = 300
	// maxWait keeps a wrong Retry-After from silencing a receiver for days.
	maxWait = time.Hour
)

// Class says what a status other than 2xx asks of the sender.
func Class(status int) sinks.Class {
	switch status {
	case http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity:
		return sinks.BadMessage
	case http.StatusRequestTimeout, http.StatusTooEarly, http.StatusTooManyRequests:
		return sinks.Retry
	}
	if status >= http.StatusInternalServerError {
		return sinks.Retry
	}
	return sinks.NeedsPerson
}

// RetryAfter returns the wait that header asks for, in seconds or as a date:
// at most an hour, and zero if there is none.
func RetryAfter(header http.Header, now time.Time) time.Duration {
	value := header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return min(time.Duration(seconds)*time.Second, maxWait)
	}
	at, err := http.ParseTime(value)
	if err != nil {
		return 0
	}
	// The server's date is on the same clock as at; ours may not be.
	if date, err := http.ParseTime(header.Get("Date")); err == nil {
		now = date
	}
	return min(max(at.Sub(now), 0), maxWait)
}

func statusError(server string, resp *http.Response, reply string, now time.Time) *sinks.Error {
	class := Class(resp.StatusCode)
	// Go and nginx answer 400 to plain HTTP on a TLS port. No message is at fault.
	if strings.Contains(reply, "HTTP request to an HTTPS server") || strings.Contains(reply, "HTTP request was sent to HTTPS port") {
		class = sinks.NeedsPerson
	}
	if resp.StatusCode/100 == 3 {
		reply = "redirects are not followed; configure the final URL"
	}
	message := strings.TrimSpace(fmt.Sprintf("%s answered %d %s", server, resp.StatusCode, http.StatusText(resp.StatusCode)))
	if said := excerpt(reply); said != "" {
		message += ": " + said
	}
	return &sinks.Error{Class: class, Wait: RetryAfter(resp.Header, now), Err: errors.New(message)}
}

func excerpt(reply string) string {
	return text.Shorten(text.Line(strings.Join(strings.Fields(reply), " ")), maxExcerpt)
}

// describe classifies a request that got no reply, and drops the URL that
// net/http puts in the error.
func describe(server string, err error, hidden secrets) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	class := sinks.Retry
	if tlsconfig.Refused(err) || errors.Is(err, http.ErrSchemeMismatch) {
		class = sinks.NeedsPerson
	}
	// Some errors quote what the server sent, which may echo the request.
	if safe := text.Shorten(text.Line(hidden.scrub(err.Error())), maxExcerpt); safe != err.Error() {
		err = errors.New(safe)
	}
	return &sinks.Error{Class: class, Err: fmt.Errorf("request to %s: %w", server, err)}
}

// secrets are the strings of one request that a reply must not repeat to the
// log. Servers do echo them: "Cannot POST /hook/TOKEN".
type secrets []string

// The shortest credential, and part of a URL, that is hidden. Anything shorter
// would blank out ordinary words, such as the "alerts" of a path.
const (
	minSecret  = 4
	minURLPart = 8
)

func (s *secrets) add(value string) {
	if len(value) >= minSecret {
		*s = append(*s, value, url.QueryEscape(value), url.PathEscape(value))
	}
}

func (s *secrets) addURL(u *url.URL) {
	if u.User != nil {
		password, _ := u.User.Password()
		s.add(u.User.Username())
		s.add(password)
		s.add(base64.StdEncoding.EncodeToString([]byte(u.User.Username() + ":" + password)))
	}
	s.add(u.Path)
	s.add(u.RawQuery)
	parts := strings.FieldsFunc(u.Path+"/"+u.EscapedPath()+"/"+u.RawQuery, func(r rune) bool { return strings.ContainsRune("/&=", r) })
	for _, values := range u.Query() {
		parts = append(parts, values...)
	}
	for _, part := range parts {
		if len(part) >= minURLPart {
			s.add(part)
		}
	}
}

func (s secrets) scrub(reply string) string {
	var pairs []string
	for _, secret := range slices.SortedFunc(slices.Values(s), func(a, b string) int { return cmp.Compare(len(b), len(a)) }) {
		pairs = append(pairs, secret, sinks.Secret(secret).String())
	}
	return strings.NewReplacer(pairs...).Replace(reply)
}
