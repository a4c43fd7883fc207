package podlog

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
)

type collector struct{ lines []string }

func (c *collector) Line(text []byte) { c.lines = append(c.lines, string(text)) }
func (c *collector) CaughtUp()        {}
func (c *collector) Close()           {}

func TestRequestsThatBreakOffAnywhereGiveEachLineOnce(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 100 {
		// Many lines share a second, and some share their time and text.
		var times []time.Time
		var want []string
		at := time.Date(2026, time.March, 4, 12, 0, 0, 0, time.UTC)
		for range 20 {
			at = at.Add(time.Duration(random.IntN(3)) * 300 * time.Millisecond)
			times = append(times, at)
			want = append(want, fmt.Sprint("line ", random.IntN(3)))
		}
		got := &collector{}
		s := &stream{reader: got}
		for whole := false; !whole; {
			since := s.cursor.resume()
			var body strings.Builder
			for i, at := range times {
				if since == nil || !at.Before(since.Time) {
					fmt.Fprintln(&body, at.Format(time.RFC3339Nano), want[i])
				}
			}
			sent := min(random.IntN(body.Len()+100), body.Len())
			whole = sent == body.Len()
			_ = s.copyLines(strings.NewReader(body.String()[:sent]), func() {})
		}
		if !slices.Equal(got.lines, want) {
			t.Fatalf("got  %q\nwant %q", got.lines, want)
		}
	}
}

func TestAClockThatIsSetBackLosesNoLineOfAnOpenRequest(t *testing.T) {
	got := &collector{}
	s := &stream{reader: got}
	err := s.copyLines(strings.NewReader("2026-03-04T12:00:09Z before\n2026-03-04T12:00:01Z after\n"), func() {})
	if !slices.Equal(got.lines, []string{"before", "after"}) || err != nil {
		t.Errorf("got %q, error %v", got.lines, err)
	}
}

func TestTheKubeletsOwnComplaintIsAnError(t *testing.T) {
	got := &collector{}
	s := &stream{reader: got}
	err := s.copyLines(strings.NewReader("2026-03-04T12:00:00Z a line\nfailed to create fsnotify watcher: too many open files"), func() {})
	if err == nil || !strings.Contains(err.Error(), "too many open files") || len(got.lines) != 1 {
		t.Errorf("got %q, error %v", got.lines, err)
	}
}

// silentServer answers 200, and then says nothing until the request is cancelled.
type silentServer struct{}

func (silentServer) RoundTrip(r *http.Request) (*http.Response, error) {
	body, writer := io.Pipe()
	go func() {
		<-r.Context().Done()
		writer.CloseWithError(r.Context().Err())
	}()
	return &http.Response{StatusCode: http.StatusOK, Body: body}, nil
}

func TestASilentRequestIsGivenUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := corev1.NewForConfigOrDie(&rest.Config{Host: "http://127.0.0.1", Transport: silentServer{}})
		s := &stream{
			follower: NewFollower(Options{Client: client, Timeout: time.Minute, Log: slog.New(slog.DiscardHandler)}),
			pod:      Pod{Namespace: "engine", Name: "audit"}, reader: &collector{},
		}
		began := time.Now()
		if err := s.read(t.Context(), true); err != nil || time.Since(began) != time.Minute {
			t.Errorf("a quiet log was followed for %v, and ended with %v", time.Since(began), err)
		}
		if err := s.read(t.Context(), false); !errors.Is(err, errSilent) {
			t.Errorf("a log whose end never came ended with %v", err)
		}
	})
}
