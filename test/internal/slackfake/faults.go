package slackfake

import (
	"net/http"
	"slices"
	"strings"
	"time"
)

// Fault is a way to fail. Set one of Down, Hang, Status and Error.
type Fault struct {
	// Down drops the connection.
	Down bool
	// Hang gives no answer until the client leaves or Heal is called.
	Hang bool
	// Status is an HTTP status to answer with, such as 429 or 500.
	Status int
	// RetryAfter goes with a Status of 429, and is a second at least.
	RetryAfter time.Duration
	// Error is answered as "ok": false, or in a webhook's own way.
	Error string

	// Method, if set, limits the fault to chat.postMessage, chat.update or webhook.
	Method string
	// Containing, if set, limits it to requests whose text or blocks have this.
	Containing string
	// Times, if set, limits it to so many requests.
	Times int
}

// Inject adds a fault. The oldest one that fits a request decides its answer.
func (s *Server) Inject(fault Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults = append(s.faults, &fault)
}

// Heal removes every fault, and drops the requests that hang.
func (s *Server) Heal() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults = nil
	close(s.healed)
	s.healed = make(chan struct{})
}

// fault returns the answer of the first fault that fits, if any does.
func (s *Server) fault(r *request) (answer, bool) {
	for i, f := range s.faults {
		if f.Method != "" && f.Method != r.method || !strings.Contains(r.Text+string(r.Blocks), f.Containing) {
			continue
		}
		f.Times--
		if f.Times == 0 {
			s.faults = slices.Delete(s.faults, i, i+1)
		}
		switch {
		case f.Down:
			return answer{Error: "down", drop: true}, true
		case f.Hang:
			return answer{Error: "hung", drop: true, hang: s.healed}, true
		case f.Status == http.StatusTooManyRequests:
			return s.limit(r, f.RetryAfter), true
		case f.Status != 0:
			return answer{Error: http.StatusText(f.Status), status: f.Status}, true
		default:
			return answer{Error: f.Error}, true
		}
	}
	return answer{}, false
}
