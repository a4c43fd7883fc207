package kubelet

import (
	"fmt"
	"net/http"
	"sync"
	"time"
)

// stampFormat is the kubelet's: RFC 3339 with all nine digits.
const stampFormat = "2006-01-02T15:04:05.000000000Z07:00"

// Log is one container's output. Its zero value is empty, and ready for use.
type Log struct {
	mu    sync.Mutex
	lines []entry
	// file is the index of the first line since the last rotation.
	file int
	// cuts holds the indexes of lines in the middle of which a response has yet to break off.
	cuts map[int]bool
	// restarts counts the container's restarts, each of which ends the open responses.
	restarts int
	down     bool
	// grew is closed when anything above changes.
	grew chan struct{}
}

type entry struct {
	at   time.Time
	text string
}

// Write adds lines, which share one time, as those of one read by a container runtime can.
func (l *Log) Write(lines ...string) {
	l.change(func() {
		now := time.Now().UTC()
		for _, text := range lines {
			l.lines = append(l.lines, entry{now, text})
		}
	})
}

// CutNextLine makes the first response that reaches the next line break off in the middle of it.
func (l *Log) CutNextLine() {
	l.change(func() {
		if l.cuts == nil {
			l.cuts = map[int]bool{}
		}
		l.cuts[len(l.lines)] = true
	})
}

// Rotate begins a new file. An open response goes on, but a new one lacks the lines so far.
func (l *Log) Rotate() { l.change(func() { l.file = len(l.lines) }) }

// Restart ends the open responses and begins a new file, as a new container does.
func (l *Log) Restart() {
	l.change(func() {
		l.file = len(l.lines)
		l.restarts++
	})
}

// SetDown ends the open responses and fails new ones, or stops doing so.
func (l *Log) SetDown(down bool) {
	l.change(func() {
		l.down = down
		if down {
			l.restarts++
		}
	})
}

func (l *Log) change(apply func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	apply()
	if l.grew != nil {
		close(l.grew)
		l.grew = nil
	}
}

// ServeHTTP answers as the kubelet's containerLogs does, with follow, timestamps and sinceTime.
func (l *Log) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	// A request without sinceTime leaves it zero, which is before every line.
	since, _ := time.Parse(time.RFC3339, query.Get("sinceTime"))
	l.mu.Lock()
	next, restarts, down := l.file, l.restarts, l.down
	l.mu.Unlock()
	if down {
		http.Error(w, "the container runtime is down", http.StatusInternalServerError)
		return
	}
	for {
		lines, grew, alive := l.from(next, restarts)
		if !alive {
			return
		}
		for i, line := range lines {
			if line.at.Before(since) {
				continue
			}
			text := line.text + "\n"
			if query.Get("timestamps") == "true" {
				text = line.at.Format(stampFormat) + " " + text
			}
			if l.takeCut(next + i) {
				fmt.Fprint(w, text[:len(text)/2])
				_ = http.NewResponseController(w).Flush()
				panic(http.ErrAbortHandler)
			}
			fmt.Fprint(w, text)
		}
		next += len(lines)
		if query.Get("follow") != "true" || http.NewResponseController(w).Flush() != nil {
			return
		}
		select {
		case <-grew:
		case <-r.Context().Done():
			return
		}
	}
}

// from returns the lines from an index on, and a channel that closes at the next
// change. alive is false if the container has restarted.
func (l *Log) from(index, restarts int) (lines []entry, grew <-chan struct{}, alive bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.grew == nil {
		l.grew = make(chan struct{})
	}
	return l.lines[index:], l.grew, l.restarts == restarts
}

func (l *Log) takeCut(index int) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	cut := l.cuts[index]
	delete(l.cuts, index)
	return cut
}
