package httpclient

import (
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"
)

func TestRetryAfter(t *testing.T) {
	now := time.Date(2026, 1, 2, 3, 0, 0, 0, time.UTC)
	for _, c := range []struct {
		after, date string
		want        time.Duration
	}{
		{"", "", 0},
		{"-5", "", 0},
		{"soon", "", 0},
		{"30", "", 30 * time.Second},
		{"99999999999999999999", "", time.Hour},
		{"Fri, 02 Jan 2026 03:02:00 GMT", "", 2 * time.Minute},
		{"Fri, 02 Jan 2026 02:00:00 GMT", "", 0},
		{"Fri, 02 Jan 2026 02:00:00 GMT", "Fri, 02 Jan 2026 01:59:00 GMT", time.Minute},
	} {
		if got := RetryAfter(http.Header{"Retry-After": {c.after}, "Date": {c.date}}, now); got != c.want {
			t.Errorf("Retry-After %q on %q = %v, want %v", c.after, c.date, got, c.want)
		}
	}
}

func TestScrubHidesEachFormOfASecretAndKeepsPlainWords(t *testing.T) {
	u, err := url.Parse("https://example.com/alerts/T0KEN%20IN%20PATH?sig=a%2Bb%2Fc-signed&v=2")
	if err != nil {
		t.Fatal(err)
	}
	var hidden secrets
	hidden.addURL(u)
	hidden.add("pass word")
	got := hidden.scrub("no alerts for T0KEN IN PATH, T0KEN%20IN%20PATH, a+b/c-signed, a%2Bb%2Fc-signed, pass+word, v2")
	if want := "no alerts for " + strings.Repeat("<secret>, ", 5) + "v2"; got != want {
		t.Errorf("scrub = %q, want %q", got, want)
	}
}
