package alertmanager

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/violation-exporter/violation-exporter/sinks"
	"github.com/violation-exporter/violation-exporter/sinks/internal/bisect"
	"github.com/violation-exporter/violation-exporter/sinks/internal/httpclient"
)

// job is one Send, as offered to every replica.
type job struct {
	// ctx ends if the Send gives up. It outlives one that was acknowledged.
	ctx context.Context
	// messages holds the alerts of each message, which travel together.
	messages [][]*alert
	// answers has room for every replica's.
	answers chan answer
}

type answer struct {
	job     *job
	results []sinks.Result
	// proven says that the replica has taken alerts before, so that its refusal
	// is about the message and not about the URL.
	proven bool
}

// replica feeds one Alertmanager, one request at a time so that an ending never
// overtakes its alert.
type replica struct {
	address string
	// name is the address without its secrets.
	name   string
	client *httpclient.Client
	traits sinks.Traits
	now    func() time.Time
	log    *slog.Logger
	// alone says that there is no other, so its failures are those of Send, which
	// the caller logs.
	alone bool
	wake  chan struct{}

	// These belong to run.
	proven       bool
	failing      bool
	pauses       wait.Backoff
	lastReadBack time.Time

	mu      sync.Mutex
	offered *job
	last    answer
	missed  backlog
	// overflowed is set from the first alert dropped until the backlog is empty.
	overflowed bool
	// failure is why the latest request failed, if it did.
	failure     error
	lastSuccess time.Time
	// lastDropped is when it was last found to lack an alert that it had taken.
	lastDropped time.Time
}

func (r *replica) offer(j *job) {
	r.mu.Lock()
	r.offered = j
	r.mu.Unlock()
	r.nudge()
}

func (r *replica) nudge() {
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

// conclude takes back j, and keeps what was acknowledged of it until this
// replica has it too. The rest is for the caller of Send to try again.
func (r *replica) conclude(j *job, results []sinks.Result) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.offered = nil
	dropped := 0
	for i, alerts := range j.messages {
		if results[i].Err != nil || (r.last.job == j && settled(r.last.results[i].Err)) {
			continue
		}
		for _, a := range alerts {
			dropped += r.missed.add(a)
		}
	}
	if dropped > 0 && !r.overflowed {
		r.overflowed = true
		r.log.Warn("an Alertmanager replica is too far behind; the oldest alerts for it wait for the next refresh, and the oldest endings lapse")
	}
	if len(r.missed.byKey) > 0 {
		r.nudge()
	}
}

// settled reports whether sending again would change nothing.
func settled(err error) bool {
	class, _ := sinks.Classify(err)
	return err == nil || class == sinks.BadMessage
}

// run works until ctx ends, or until closing is closed and nothing is left that
// the replica seems able to take.
func (r *replica) run(ctx context.Context, closing <-chan struct{}) {
	// paused is nil while the backlog may be sent. A Send never waits for it.
	var paused <-chan time.Time
	for closed := false; ctx.Err() == nil; {
		j := r.next(ctx, paused == nil)
		if j == nil && closed {
			return
		}
		if j == nil {
			select {
			case <-r.wake:
			case <-paused:
				paused = nil
			case <-closing:
				closed = true
			}
			continue
		}
		paused = nil
		results, failure := r.post(j)
		pause := r.backOff(j.ctx, failure)
		if pause > 0 {
			paused = time.After(pause)
		}
		r.readBack(ctx, j, results)
	}
}

// next returns the Send that is waiting, or else a part of the backlog.
func (r *replica) next(ctx context.Context, catchUp bool) *job {
	r.mu.Lock()
	defer r.mu.Unlock()
	if j := r.offered; j != nil || !catchUp {
		r.offered = nil
		return j
	}
	alerts := r.missed.oldest(r.traits.MaxBatch, r.now())
	if len(alerts) == 0 {
		r.overflowed = false
		return nil
	}
	j := &job{ctx: ctx, answers: make(chan answer, 1)}
	for i := range alerts {
		j.messages = append(j.messages, alerts[i:i+1])
	}
	return j
}

// post carries out j, and returns its results and the failure of the replica, if any.
func (r *replica) post(j *job) (results []sinks.Result, failure error) {
	ctx, cancel := context.WithTimeout(j.ctx, r.traits.Timeout)
	defer cancel()
	results = bisect.Send(j.messages, func(part [][]*alert) error {
		return r.client.Post(ctx, r.address, body(part))
	})
	r.mu.Lock()
	defer r.mu.Unlock()
	var refusal error
	taken := false
	for i, result := range results {
		if result.Err == nil {
			taken = true
		} else {
			refusal = result.Err
		}
		if !settled(result.Err) {
			failure = result.Err
			continue
		}
		for _, a := range j.messages[i] {
			r.missed.remove(a)
		}
	}
	r.failure = failure
	if taken {
		r.proven, r.lastSuccess = true, r.now()
	} else if !r.proven {
		// A server that has refused everything so far is probably no Alertmanager.
		r.failure = refusal
	}
	r.last = answer{job: j, results: results, proven: r.proven}
	j.answers <- r.last
	return results, failure
}

func body(messages [][]*alert) []byte {
	size := len("[]")
	for _, alerts := range messages {
		for _, a := range alerts {
			size += len(a.json) + len(",")
		}
	}
	out := append(make([]byte, 0, size), '[')
	for _, alerts := range messages {
		for _, a := range alerts {
			if len(out) > 1 {
				out = append(out, ',')
			}
			out = append(out, a.json...)
		}
	}
	return append(out, ']')
}
