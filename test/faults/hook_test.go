package faults

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/violation-exporter/violation-exporter/test/internal/daemon"
	"github.com/violation-exporter/violation-exporter/test/internal/proc"
)

const sentinelPrefix = "sentinel-"

// stories has, for each workload, the reasons that a receiver heard, in order and joined by spaces.
type stories map[string]string

func (s stories) add(name, reason string) {
	if !strings.HasPrefix(name, sentinelPrefix) {
		s[name] = strings.TrimSpace(s[name] + " " + reason)
	}
}

func (s stories) with(names []string, story string) stories {
	for _, name := range names {
		s[name] = story
	}
	return s
}

func (s stories) compare(got stories) error {
	var problems []error
	for name, want := range s {
		if got[name] != want {
			problems = append(problems, fmt.Errorf("%s: heard %q, want %q", name, got[name], want))
		}
	}
	for name, story := range got {
		if _, wanted := s[name]; !wanted {
			problems = append(problems, fmt.Errorf("%s: heard %q, want nothing", name, story))
		}
	}
	return errors.Join(problems[:min(len(problems), 20)]...)
}

// hook is a webhook's server. It outlives the daemons, and so hears them all.
type hook struct {
	url   string
	mu    sync.Mutex
	heard []arrival
}

type arrival struct {
	daemon.Record
	at time.Time
	// from is the number of the daemon that sent it.
	from int
}

func newHook(t *testing.T) *hook {
	h := &hook{}
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	h.url = server.URL
	return h
}

func (h *hook) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var records []daemon.Record
	if err := json.NewDecoder(r.Body).Decode(&records); err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	from, _ := strconv.Atoi(strings.TrimPrefix(r.URL.Path, "/"))
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, record := range records {
		h.heard = append(h.heard, arrival{record, time.Now(), from})
	}
}

func (h *hook) arrivals() []arrival {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.heard)
}

func (h *hook) stories() stories {
	s := stories{}
	for _, a := range h.arrivals() {
		s.add(a.Workload.Name, a.Reason)
	}
	return s
}

// await waits until a workload's story has these words.
func (h *hook) await(tb proc.T, name, words string) {
	tb.Helper()
	proc.Eventually(tb, func() error {
		var reasons []string
		for _, a := range h.arrivals() {
			if a.Workload.Name == name {
				reasons = append(reasons, a.Reason)
			}
		}
		if story := strings.Join(reasons, " "); !strings.Contains(story, words) {
			return fmt.Errorf("%s: heard %q, want %q", name, story, words)
		}
		return nil
	})
}
