package watch

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"
)

// synced lists the reports a and b, and opens the watch.
func (s *script) synced() (send func(change, object string), stream *io.PipeWriter) {
	s.t.Helper()
	s.asked("list 50").answer <- page("5", "", item("a", "1"), item("b", "2"))
	send, stream = s.watching("5")
	s.fed("begin", "put a", "put b", "end", "settle", "watching")
	return send, stream
}

func (s *script) health(state, reason string) {
	s.t.Helper()
	if got := s.w.Sources()[0]; got.State != state || !strings.Contains(got.Error, reason) {
		s.t.Errorf("Health has %+v, want %s with %q", got, state, reason)
	}
}

func TestWatchGoesOnWhereTheLastOneEnded(t *testing.T) {
	scripted(t, func(s *script) {
		send, stream := s.synced()
		send("ADDED", item("c", "6"))
		send("DELETED", item("a", "7"))
		stream.Close()
		send, stream = s.watching("7")
		s.fed("put c", "delete a")

		// The connection breaks within an event.
		send("BOOKMARK", `{"metadata": {"resourceVersion": "20"}}`)
		_, _ = io.WriteString(stream, `{"type": "ADDED", "object": {"metadata": {"resourceVersion": "21"}`)
		stream.CloseWithError(io.ErrClosedPipe)
		s.watching("20")
		s.fed()
	})
}

func TestRelistDecodesOnlyWhatHasChanged(t *testing.T) {
	scripted(t, func(s *script) {
		send, _ := s.synced()
		send("ADDED", item("c", "6"))
		send("ERROR", statusJSON(http.StatusGone))
		s.fed("put c")
		// The last is another object, at a version that one had before.
		s.asked("list 50").answer <- page("9", "", item("a", "1"), item("b", "8"), item("c", "6"), item("d", "1"))
		s.watching("9")
		s.fed("begin", "keep a", "put b", "keep c", "put d", "end")

		s.w.Reread()
		s.asked("list 50").answer <- page("9", "", item("a", "1"))
		s.fed("begin", "put a", "end")
	})
}

func TestRelistAsksForMetadataWhileNothingHasChanged(t *testing.T) {
	scripted(t, func(s *script) {
		send, _ := s.synced()
		send("ADDED", item("c", "6"))
		send("ADDED", item("d", "7"))
		send("ERROR", statusJSON(http.StatusGone))
		s.fed("put c", "put d")
		s.asked("list 50").answer <- page("9", "one", item("a", "1"))
		s.asked("list 500 one, metadata").answer <- page("9", "two", item("b", "2"))
		s.asked("list 500 two, metadata").answer <- page("9", "three", item("c", "8"))
		s.fed("begin", "keep a", "keep b")

		// The change is not lost with a list that breaks off before it has been read in full.
		s.asked("list 500 two").answer <- refusal(http.StatusGatewayTimeout)
		s.asked("list 50").answer <- page("9", "two", item("a", "1"), item("b", "2"))
		s.asked("list 125 two, metadata").answer <- page("9", "three", item("c", "8"))
		s.asked("list 125 two").answer <- page("9", "three", item("c", "8"))
		s.asked("list 125 three").answer <- page("9", "", item("d", "7"))
		s.watching("9")
		s.fed("failing", "begin", "keep a", "keep b", "put c", "keep d", "end", "watching")
	})
}

func TestListThatBreaksOffDeletesNothing(t *testing.T) {
	scripted(t, func(s *script) {
		s.asked("list 50").answer <- response(http.StatusOK, strings.NewReader(`{"items": [`+item("a", "1")))
		s.fed("begin", "put a", "failing")
		s.asked("list 50").answer <- page("5", "", item("a", "1"), item("b", "2"))
		s.watching("5")
		s.fed("begin", "keep a", "put b", "end", "settle", "watching")
	})
}

func TestPagesFollowTheSizeOfObjects(t *testing.T) {
	scripted(t, func(s *script) {
		large := `{"padding": "` + strings.Repeat("x", 1_000_000) + `"}`
		s.asked("list 50").answer <- page("5", "one", large)
		s.asked("list 16 one").answer <- page("5", "two", item("a", "1"))
		// A page that the server fails to make is asked for in parts.
		s.asked("list 500 two").answer <- refusal(http.StatusGatewayTimeout)
		s.asked("list 50").answer <- page("5", "two", item("a", "1"))
		s.asked("list 125 two, metadata")
	})
}

func TestUnreadableObjectHidesNoOther(t *testing.T) {
	scripted(t, func(s *script) {
		odd := `{"metadata": {"name": "a", "uid": "a", "resourceVersion": "1"}, "results": "none"}`
		s.asked("list 50").answer <- page("5", "", odd, item("b", "2"))
		send, _ := s.watching("5")
		send("DELETED", odd)
		s.fed("begin", "unreadable a", "put b", "end", "settle", "watching", "delete a")
	})
}

func TestServerThatRestartsIsNotAskedForAList(t *testing.T) {
	scripted(t, func(s *script) {
		_, stream := s.synced()
		stream.Close()
		s.asked("watch 5").answer <- nil
		s.asked("watch 5").answer <- refusal(http.StatusTooManyRequests)
		s.fed("failing")
		s.health(failing, "429")
		s.watching("5")
		s.fed("watching")
	})
}

func TestSilentWatchIsGivenUp(t *testing.T) {
	scripted(t, func(s *script) {
		s.synced()
		time.Sleep(timeout - time.Second)
		s.fed()
		time.Sleep(time.Second)
		s.fed("failing")
		s.health(failing, "stopped answering")
		s.asked("list 50")
	})
}

func TestWatchesThatEndAtOnceArePaced(t *testing.T) {
	scripted(t, func(s *script) {
		_, stream := s.synced()
		began := time.Now()
		for range 10 {
			stream.Close()
			_, stream = s.watching("5")
		}
		if took := time.Since(began); took < 30*time.Second {
			t.Errorf("ten watches in %v", took)
		}
	})
}

func TestForbiddenKindDelaysNoStart(t *testing.T) {
	scripted(t, func(s *script) {
		s.asked("list 50").answer <- refusal(http.StatusForbidden)
		s.fed("begin", "forbidden", "settle")
		s.health(forbidden, "403")

		// The role now grants list, and still not watch.
		s.asked("list 50").answer <- page("5", "", item("a", "1"))
		s.asked("watch 5").answer <- refusal(http.StatusForbidden)
		s.asked("watch 5").answer <- refusal(http.StatusForbidden)
		s.fed("begin", "put a", "end", "forbidden")

		s.watching("5")
		s.asked("list 50").answer <- page("6", "", item("a", "1"))
		s.watching("6")
		s.fed("begin", "put a", "end", "watching")
	})
}

func TestAddOnThatKeepsFailingDelaysTheStartBriefly(t *testing.T) {
	scripted(t, func(s *script) {
		for range 3 {
			s.asked("list 50").answer <- refusal(http.StatusInternalServerError)
		}
		s.fed("begin", "failing", "begin", "begin", "settle")
	})
}
