package pipeline

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/violation-exporter/violation-exporter/config"
	"github.com/violation-exporter/violation-exporter/exporter/internal/metrics"
)

// lockProbe is a log's output, which notes whether the pipeline was locked during a write.
type lockProbe struct {
	p      *Pipeline
	text   strings.Builder
	locked bool
}

func (l *lockProbe) Write(line []byte) (int, error) {
	if l.p.mu.TryLock() {
		l.p.mu.Unlock()
	} else {
		l.locked = true
	}
	return l.text.Write(line)
}

func TestWhatIsLoggedUnderTheLockIsWrittenAfterIt(t *testing.T) {
	probe := &lockProbe{}
	probe.p = New(config.Default(), time.Now, metrics.New(prometheus.NewRegistry()), slog.New(slog.NewTextHandler(probe, nil)))
	now := probe.p.lock()
	probe.p.log.With("receiver", "hook").Warn("delivery failed")
	probe.p.unlock(now)
	if probe.locked || !strings.Contains(probe.text.String(), `msg="delivery failed" receiver=hook`) {
		t.Errorf("locked is %t, and the log is %q", probe.locked, &probe.text)
	}
}
