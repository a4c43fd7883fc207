package alertmanager

import (
	"context"
	"math"
	"time"

	"github.com/violation-exporter/violation-exporter/sinks"
)

// Alertmanager keeps an ending in memory until its group is next flushed. One
// that restarts before then never tells its receivers, and their incident stays
// open. So, as Prometheus does, the sink repeats recent endings.

// forgetEndings drops the endings of the label sets that j is about to send,
// since repeating one would end an alert that has fired again.
func (s *sink) forgetEndings(j *job) {
	for _, alerts := range j.messages {
		for _, a := range alerts {
			s.recent.remove(a)
		}
	}
}

// rememberEndings keeps the endings of j that were delivered.
func (s *sink) rememberEndings(j *job, results []sinks.Result) {
	for i, alerts := range j.messages {
		for _, a := range alerts {
			if results[i].Err == nil && a.ended && !a.rerouted {
				s.recent.add(a)
			}
		}
	}
}

// repeatEndings hands the recent endings to every replica at each interval,
// until they lapse.
func (s *sink) repeatEndings(ctx context.Context, interval time.Duration) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.closing:
			return
		case <-ticker.C:
		}
		s.sending.Lock()
		endings := s.recent.oldest(math.MaxInt, s.now())
		for _, r := range s.replicas {
			r.repeat(endings)
		}
		s.sending.Unlock()
	}
}

func (r *replica) repeat(endings []*alert) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, a := range endings {
		r.missed.add(a)
	}
	if len(endings) > 0 {
		r.nudge()
	}
}
